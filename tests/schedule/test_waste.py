from adaptiseq_wf.schedule.waste import WasteBudget

MB = 10**6


def test_a_spent_budget_still_allows_a_cut_that_saves_many_seconds():
    budget, rate = WasteBudget(), 3 * MB
    budget.tick(1, 0, 100 * MB, backlog=0)
    budget.spend(2 * MB)
    cost = budget.cost(80 * MB, in_flight=0.1 * rate, drained=False)
    assert not budget.affords(cost, gain=1 * rate)
    assert budget.affords(cost, gain=10 * rate)


def test_a_client_that_is_behind_pays_for_all_that_it_drops():
    budget = WasteBudget()
    budget.tick(1, 0, 100 * MB, backlog=5 * MB)
    assert not budget.affords(budget.cost(40 * MB, in_flight=0, drained=False), gain=40 * MB)
