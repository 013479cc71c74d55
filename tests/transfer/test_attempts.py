"""What faults cost a file, on a virtual clock."""

import pytest

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net import faults
from adaptiseq_wf.transfer.attempts import Attempts
from adaptiseq_wf.transfer.routes import Routes

FILE = File("a", "other", "https://front.invalid/a", 10)
SIGNED = faults.Moved("https://bucket.invalid/a?signed")


class Trial:
    def __init__(self):
        self.now, self.routes = 0, Routes(Settings(), aspera=False)
        self.next_file()

    def next_file(self):
        self.attempts = Attempts(FILE, self.routes, Settings().retry_wait, print, self.now)

    def wait(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self.now += 0.1
            self.attempts.tick(self.now, idle=True)

    def meet(self, fault, suspended=0):
        self.wait(self.attempts.paused_until - self.now + 0.1)
        asked, self.now = self.now, self.now + suspended
        self.attempts.broke(fault, 0, asked, self.now)

    def lost_after(self, *series):
        began = self.now
        with pytest.raises(RunError) as caught:
            for fault in series * 1000:
                self.meet(fault)
        return self.now - began, caught.value.cause


def test_a_404_is_believed_once_it_has_outlasted_a_burst_and_sooner_for_the_next_file():
    trial = Trial()
    seconds, cause = trial.lost_after(faults.Missing("404"))
    assert 45 < seconds < 90 and cause is Cause.MISSING_FILE
    trial.next_file()
    assert trial.lost_after(faults.Missing("404"))[0] < 5


def test_a_directory_is_not_waited_for():
    seconds, cause = Trial().lost_after(faults.NotAFile("a directory"))
    assert seconds < 5 and cause is Cause.MISSING_FILE


@pytest.mark.parametrize("expiry", [faults.Missing("403"), faults.Fault("400")])
def test_a_redirect_that_expires_in_the_queue_costs_nothing_but_a_fresh_one_does(expiry):
    trial = Trial()
    for _ in range(20):
        trial.meet(SIGNED)
        trial.wait(5)
        trial.meet(expiry)
        assert trial.attempts.route.url == FILE.url
    assert trial.lost_after(SIGNED, expiry)[0] < 90


@pytest.mark.parametrize("fault", [faults.Unanswered("timed out"), faults.Fault("stalled")])
def test_time_spent_suspended_is_neither_an_outage_nor_a_round(fault):
    trial = Trial()
    trial.meet(faults.Refused("503"))
    for _ in range(5):
        trial.meet(fault, suspended=3600)
    assert 150 < trial.lost_after(faults.Refused("503"))[0] < 200
