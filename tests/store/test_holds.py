"""Holds and collection, against a plain dictionary that says who wants what."""

import hashlib
import random
import re
from pathlib import Path

import pytest

import adaptiseq_wf
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery
from adaptiseq_wf.pipeline.cleanup import collect, take_over
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.holds import WORKFLOW, Holds
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.outputs import VerifiedFile, output_of

MD5 = hashlib.md5(b"reads").hexdigest()


def output(number, name=None):
    file = File(name or f"SRR{number}.fastq.gz", "single", "", 5, MD5)
    return output_of(Run(accession=f"SRR{number}", files=(file,)))


def make(holds, one, purpose):
    folder, (name, key) = holds.folder, one.files[0]
    holds.add([one], purpose)
    if not (folder.data / name).exists():
        (folder.data / name).write_bytes(b"reads")
        folder.record_file(VerifiedFile(name, key, one.id, MD5, ("md5",)))
    folder.record_made(one, Delivery(one.id, (DeliveredFile(name, "single", 5),), "md5"), one.files)
    folder.log_delivered([one])


def on_disk(root):
    return {path.name.partition(".")[0] for path in root.glob("SRR*")}


@pytest.mark.parametrize("seed", range(10))
def test_a_file_stays_just_as_long_as_someone_wants_it(tmp_path, seed):
    chance, outputs = random.Random(seed), [output(n) for n in range(6)]
    wanted = {one.id: set() for one in outputs}
    jobs = [Holds(OutputDir(tmp_path, pytest.fail), None) for _ in range(2)]
    for _ in range(150):
        place, one = chance.randrange(2), chance.choice(outputs)
        job, action = jobs[place], chance.choice("kuuurddxc")
        dead = set().union(*wanted.values()) - {"keep", *(other.holder for other in jobs)}
        if action in "ku":
            make(job, one, "keep" if action == "k" else "use")
            wanted[one.id].add("keep" if action == "k" else job.holder)
        elif action == "r":
            job.release([one])
            wanted[one.id] -= {"keep", job.holder, *dead}
        elif action == "d":
            job.drop([one.id])
            wanted[one.id] -= {job.holder, *dead}
        elif action == "x":  # The job is killed, and another starts.
            job.close()
            jobs[place] = Holds(OutputDir(tmp_path, pytest.fail), None)
        else:
            with job.folder.locked():
                job.folder._journal.rewrite(job.folder.lock_dir)
        collect(job.folder, None)
        held = {id for id, holders in wanted.items() if holders}
        lines = (tmp_path / "success.log").read_text().splitlines()
        assert on_disk(tmp_path) == held
        assert {line.split("\t")[1] for line in lines if not line.endswith("released")} == held


@pytest.mark.parametrize("lost", ["hold", "ended"])
def test_a_lost_line_keeps_a_file(tmp_path, lost):
    holds = Holds(OutputDir(tmp_path, pytest.fail), None)
    make(holds, output(1), "keep" if lost == "hold" else "use")
    holds.drop(["SRR1"])
    journal = tmp_path / ".adaptiseq-wf/record.jsonl"
    journal.write_text(re.sub(f'{{"type":"{lost}".*', "torn", journal.read_text()))

    later = Holds(OutputDir(tmp_path, pytest.fail), None)
    later.add([output(1)], "use")
    take_over(later, [])
    assert on_disk(tmp_path) == {"SRR1"}


def test_a_file_that_two_runs_share_goes_with_the_last(tmp_path):
    holds = Holds(OutputDir(tmp_path, pytest.fail), None)
    both = [output(n, "SRR0.bam") for n in (1, 2)]
    for one in both:
        make(holds, one, "use")
    for one, left in zip(both, ({"SRR0"}, set()), strict=True):
        holds.release([one])
        collect(holds.folder, None)
        assert on_disk(tmp_path) == left


def test_only_the_store_looks_into_the_record():
    """import-linter sees imports, but not a folder's attribute."""
    package = Path(adaptiseq_wf.__file__).parent
    users = ("pipeline", "integrations", "cli")
    sources = [path for name in users for path in (package / name).rglob("*.py")]
    assert len(sources) > 50
    assert [path for path in sources if re.search(r"\.record\b|\.commit\(", path.read_text())] == []


@pytest.mark.parametrize(("purpose", "stays"), [("use", False), ("keep", True)])
def test_a_dropped_runs_sra_leaves_the_cache_if_it_came_only_for_a_step(tmp_path, purpose, stays):
    (cache := Cache(tmp_path / "cache", pytest.fail)).open()
    holds = Holds(OutputDir(tmp_path / "out", pytest.fail), cache, WORKFLOW)
    file = File("SRR1.sra", "sra", "", 5, MD5)
    conversion = output_of(Run(accession="SRR1", files=(file,), convert="fastq.gz"))
    holds.add([conversion], purpose)
    make(holds, conversion.source, "input")
    cache.prepare(key := conversion.source.files[0][1])
    cache.path(key).write_bytes(b"reads")

    holds.end_unwanted([], [])
    take_over(holds, [])

    assert (on_disk(tmp_path / "out"), cache.has(key)) == (set(), stays)
