import errno
import fcntl
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from adaptiseq_wf.store import locks
from adaptiseq_wf.store.locks import Flock, Lease, kind_for, take_all


@pytest.mark.parametrize(
    ("system", "kind"),
    [("nfs4", "lease"), ("lustre", "lease"), ("fuse.sshfs", "lease"), ("xfs", "flock")],
)
def test_the_kind_of_lock_follows_the_nearest_mount(tmp_path, system, kind):
    folder = tmp_path / "lab data" / "cache"
    folder.mkdir(parents=True)
    mounts = tmp_path / "mounts"
    mounts.write_text(
        f"a {tmp_path}/lab\\040data {system} rw 0 0\nb / ext4 rw 0 0\nc {tmp_path}/lab nfs rw 0 0\n"
    )
    assert kind_for(folder, mounts) == kind


def test_a_file_system_without_flock_gets_leases(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert kind_for(tmp_path) == "lease"


@pytest.mark.parametrize("kind", [Flock, Lease])
def test_locks_are_taken_all_or_none_and_leave_no_file(tmp_path, kind):
    a, b, rival_a, rival_b = (kind(tmp_path / name, 0o644) for name in "abab")
    assert rival_b.take()
    assert not take_all([a, b])
    assert rival_a.take()
    locks.release_all([rival_a, rival_b])
    assert take_all([a, b])
    locks.release_all([a, b])
    assert not list(tmp_path.iterdir())


def test_the_lease_of_a_dead_holder_on_another_host_runs_out(tmp_path, monkeypatch, until):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.3)
    path = tmp_path / "lease"
    holder = Lease(path, 0o644)
    assert holder.take()
    claim = path.read_text()
    holder.release()
    assert socket.gethostname() in claim
    path.write_text(claim.replace(socket.gethostname(), "node17"))

    successor = Lease(path, 0o644)
    assert not successor.take()
    until(successor.take, timeout=10)
    successor.release()


def test_a_lock_whose_file_comes_and_goes_still_admits_one_at_a_time(tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("0")

    def count(_):
        with Flock(tmp_path / "lock", 0o644).held():
            counter.write_text(str(int(counter.read_text()) + 1))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(count, range(400)))
    assert counter.read_text() == "400"
