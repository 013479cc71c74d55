"""How calls that run at the same time divide a host's connections. No clock and no I/O."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

EQUAL_AFTER = 300.0  # seconds in which a later project's guarantee grows to an equal share
TOGETHER = 10.0  # seconds within which chance decides which of two jobs is ready first


class Demand(Struct, frozen=True):
    """What one call wants of one host, in connections. The call never uses more than it holds."""

    cap: int
    level: int  # that its controller has chosen for the host as a whole
    wanted: int  # the cap, if it has more work than connections
    held: int
    step: Annotated[int, Meta(ge=1)] = 1  # connections that one transfer takes: axel's
    alone: float = 0  # the rate of a connection with no others in its way, if that is known


class Call(Struct, frozen=True):
    id: str
    began: float  # ranks the calls, so clocks that differ change only the order
    folder: str
    age: float  # moves on while the call is awake
    hosts: dict[str, Demand]
    batch: str = ""  # the first that it fetches


class Grant(Struct, frozen=True):
    limit: int
    others: int = 0  # connections of other calls, which count towards the level
    governs: bool = True  # no other call's controller sets the level
    alone: float = 0  # as another call has measured it, which spares this one the same try


def grant(calls: Sequence[Call], id: str, host: str) -> Grant:
    """What call `id` may use now. More comes only as the others let go of it."""
    calls = _in_order([call for call in calls if host in call.hosts])
    demands = {call.id: call.hosts[host] for call in calls}
    own, cap = demands[id], max(demand.cap for demand in demands.values())
    others = [demand for other, demand in demands.items() if other != id]
    if not others:
        return Grant(own.cap)
    # One controller speaks for the host, or each call would fill what the other's has given up.
    governor = next((other for other, demand in demands.items() if demand.wanted >= cap), None)
    level = demands[governor].level if governor else cap
    total = min(cap, max(level, sum(demand.step for demand in demands.values() if demand.wanted)))
    share = _shares(calls, host, total)[id]
    limit = max(0, min(share, cap - sum(demand.held for demand in others)))
    working = sum(min(demand.held, demand.wanted) for demand in others)
    return Grant(
        limit - limit % own.step,
        max(0, working - max(0, total - level)),
        governor in (None, id),
        max(demand.alone for demand in others),
    )


def _in_order(calls: Sequence[Call]) -> list[Call]:
    """By their start, but a project's jobs that start together go by batch, the small one first."""

    def rank(call: Call) -> tuple[float, str, float, str]:
        starts = (other.began for other in calls if other.folder == call.folder)
        first = min(start for start in starts if call.began - start < TOGETHER)
        return first, call.batch, call.began, call.id

    return sorted(calls, key=rank)


def _shares(calls: Sequence[Call], host: str, total: int) -> dict[str, int]:
    """Each gets its guarantee, then the earliest all that it wants, then the next."""
    shares = {call.id: 0 for call in calls}

    def raise_to(call: Call, amount: int) -> None:
        demand = call.hosts[host]
        amount = min(amount, demand.cap, shares[call.id] + total - sum(shares.values()))
        shares[call.id] = max(shares[call.id], amount - amount % demand.step)

    waiting = [call for call in calls if call.hosts[host].wanted]
    for call in waiting:
        raise_to(call, call.hosts[host].step)
    projects = {call.folder: call for call in reversed(waiting)}  # the earliest call of each
    for call in waiting:
        if projects[call.folder] is call:
            equal = total // len(projects) * min(1, call.age / EQUAL_AFTER)
            raise_to(call, min(int(equal), call.hosts[host].wanted))
    for call in waiting:
        raise_to(call, call.hosts[host].wanted)
    for call in calls:  # what nobody wants is then at hand without asking
        raise_to(call, total)
    return shares


def speed_share(calls: Sequence[Call], id: str) -> float:
    """The part of --speed for call `id`, among those that fill the same folder."""
    folder = next(call.folder for call in calls if call.id == id)
    working = {
        call.id: sum(min(demand.held, demand.wanted) for demand in call.hosts.values())
        for call in calls
        if call.folder == folder
    }
    working[id] = max(1, working[id])
    return working[id] / sum(working.values())
