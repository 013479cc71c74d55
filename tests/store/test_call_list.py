import pytest

from adaptiseq_wf.net.budget import Call
from adaptiseq_wf.store.call_list import CallList
from adaptiseq_wf.store.lock_dir import LockDir
from adaptiseq_wf.store.locks import LEASE_SECONDS


def enter(calls, age=0):
    with calls.changing() as others:
        others.append(Call(calls.id, 0, "out", age, {}))


@pytest.mark.parametrize("kind", ["flock", "lease"])
def test_a_suspended_call_counts_as_gone_until_it_wakes(tmp_path, kind):
    (tmp_path / "format.json").write_text(f'{{"format": 1, "locks": "{kind}"}}')
    now = [0.0]
    ours, theirs = (CallList(LockDir(tmp_path / "format.json", 1), lambda: now[0]) for _ in "ab")
    enter(theirs)
    assert [call.id for call in ours.read()] == [theirs.id]
    now[0] += LEASE_SECONDS - 1
    assert ours.read()
    now[0] += 2
    assert not ours.read()
    enter(theirs, age=now[0])
    assert ours.read()
    theirs.leave()
    assert not list(tmp_path.glob("locks/*"))


@pytest.mark.parametrize("damage", [b"\xff\0", b'[{"id": 1}]', b"[" * 500])
def test_a_damaged_list_starts_afresh(tmp_path, damage):
    calls = CallList(LockDir(tmp_path / "format.json", 1))
    (tmp_path / "locks" / "calls.json").write_bytes(damage)
    enter(calls)
    assert [call.id for call in calls.read()] == [calls.id]
    calls.leave()
