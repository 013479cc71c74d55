"""The record and the logs, against a plain dictionary that says what they should hold."""

import hashlib
import random

import msgspec
import pytest

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.results import Delivery, Failure
from adaptiseq_wf.store import disk, logs
from adaptiseq_wf.store.entries import Delivered, Failed, Forgotten, Made, Waiting
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.outputs import VerifiedFile


def done(*ids, released=False):
    made = [Made("key", Delivery(id, (), "md5"), ()) for id in ids]
    return made + [Delivered("now", id, "key", released=released) for id in ids]


def logged(root, name):
    return sorted(line.split("\t")[1] for line in (root / name).read_text().splitlines())


@pytest.mark.parametrize("seed", range(3))
def test_the_logs_show_the_present_state_whoever_writes(tmp_path, seed):
    chance, notices, model = random.Random(seed), [], {}
    folders = [OutputDir(tmp_path, notices.append) for _ in range(2)]
    for _ in range(80):
        entries = []
        for id in chance.sample([f"SRR{n}" for n in range(40)], 30):
            failed = Failed("now", Failure(id, Cause.OTHER, str(chance.random())))
            model[id] = chance.choice([done(id), [failed], [Waiting(id)], [Forgotten(id)]])
            entries += model[id]
        chance.choice(folders).commit(entries)
        if chance.random() < 0.2:  # opening also compacts, behind the other's back
            folders[chance.randrange(2)] = OutputDir(tmp_path, notices.append)
        for kind, name in ((Delivered, "success.log"), (Failed, "fail.log")):
            assert logged(tmp_path, name) == sorted(
                i for i in model if isinstance(model[i][-1], kind)
            )
    assert not notices
    assert len((tmp_path / ".adaptiseq-wf/record.jsonl").read_text().splitlines()) < 2000


def test_a_success_is_appended_without_rewriting_the_log(tmp_path):
    folder = OutputDir(tmp_path, print)
    with (tmp_path / "success.log").open() as opened_before:
        for n in range(3):
            folder.commit(done(f"SRR{n}"))
        assert len(opened_before.readlines()) == 3


@pytest.mark.parametrize("seed", range(5))
def test_releases_leave_the_log_as_if_it_were_written_anew(tmp_path, seed):
    chance, log = random.Random(seed), tmp_path / "success.log"
    folders = [OutputDir(tmp_path, pytest.fail) for _ in range(2)]
    ids = [f"SRR{n}" for n in range(30)]
    folders[0].commit(done(*ids))
    chance.shuffle(ids)
    while ids:
        if chance.random() < 0.2:
            log.write_text("")
        folder, some, ids = chance.choice(folders), ids[:2], ids[2:]
        folder.commit(done(*some, released=True))
        assert log.read_bytes() == logs.contents(folder.record, logs.SUCCESS)
    assert log.read_text().count("md5; released\n") == 30


def test_a_kill_between_the_record_and_the_logs_is_mended_quietly(tmp_path):
    notices = []
    folder = OutputDir(tmp_path, notices.append)
    folder.commit(done("SRR1"))
    with (tmp_path / ".adaptiseq-wf/record.jsonl").open("ab") as stream:
        stream.write(msgspec.json.Encoder().encode_lines([Waiting("SRR1"), *done("SRR2")]))
        stream.write(b'{"type":"done","ti')
    OutputDir(tmp_path, notices.append).commit(done("SRR3"))
    assert logged(tmp_path, "success.log") == ["SRR2", "SRR3"]
    assert OutputDirReader(tmp_path).delivery("SRR3")
    assert not notices


def test_text_from_outside_stays_one_cell_of_one_line(tmp_path):
    failure = Failure("=cmd\tx", Cause.MALFORMED, "one\ntwo\u2028three")
    OutputDir(tmp_path, print).commit([Failed("now", failure)])
    assert (tmp_path / "fail.log").read_text() == "now\t'=cmd x\tnot an accession: one two three\n"


@pytest.mark.parametrize(("replacement", "adopted"), [(b"trimmed", False), (b"reads", True)])
def test_a_file_replaced_while_it_is_hashed_is_judged_as_it_ends_up(
    tmp_path, monkeypatch, replacement, adopted
):
    def replaced_meanwhile(stream):
        monkeypatch.undo()
        yield from disk.blocks(stream)
        (tmp_path / "new").write_bytes(replacement)
        (tmp_path / "new").replace(tmp_path / "a")

    (tmp_path / "a").write_bytes(b"reads")
    folder = OutputDir(tmp_path, print)
    monkeypatch.setattr(disk, "blocks", replaced_meanwhile)
    known = folder.adopt(
        VerifiedFile("a", "key", "SRR1", hashlib.md5(b"reads").hexdigest(), ("md5",))
    )
    assert bool(known) == adopted
