"""Which released reads get a placeholder, and which are fetched again. These need no Nextflow."""

import asyncio
import json
import os
import shutil
from itertools import count

import pytest
from msgspec.structs import replace

from adaptiseq_wf.inputs.config import load_settings
from adaptiseq_wf.integrations.nextflow import delivery, steps
from adaptiseq_wf.integrations.nextflow.tables import Tables
from adaptiseq_wf.model.errors import DiskFullError, InputError
from adaptiseq_wf.model.events import ignore
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.pipeline.folder.documents import open_folder

A, B, C = RUNS = [f"SRR000000{n}" for n in (1, 2, 3)]
SCRIPT = """
include { COUNT as TALLY } from './count'
params.k = 3

process SUMMARY {
    script:
    "cat ${counts} # ${params.title}"
}

workflow {
    def out = FASTQ_DOWNLOAD_ADAPTISEQ(channel.of('SRR0000001', 'SRR0000002'), 'out', [jobs: 4])
    SUMMARY(TALLY(out.reads.filter { meta, _reads -> meta.id != 'SRR0000009' }).collect())
}
"""
MODULE = '''
process COUNT {
    cpus 2
    input:
    tuple val(meta), path(reads)

    script:
    """
    time count.py -k ${params.k} ${env('MODE')} ${reads}
    """
}
'''
CONFIG = """
process {
    withName: SUMMARY { ext.args = '-n' }
    withName: 'MAIN:TALLY' {
        ext.args = '-a'
    }
}
"""


class Pipeline:
    """Plays Nextflow's part, and leaves in work/ what its tasks would."""

    def __init__(self, archive, folder):
        self.archive, self.folder, self.numbers = archive, folder, count(10)
        self.runs, self.session, self.params = [A, B], "one", {"k": "3", "title": "t"}
        self.given = {"max_disk": "1MB"}
        files = {"main.nf": SCRIPT, "count/main.nf": MODULE, "nextflow.config": CONFIG}
        for name, text in (files | {"bin/count.py": "1", "genome.fa": "ACGT"}).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        for run in RUNS:
            archive.add_run(run, "single", 20_000)

    @property
    def settings(self):
        ours = {"input": self.runs, "output": str(self.folder / "out"), "retry_wait": 0.01}
        return load_settings(self.archive.settings | ours | self.given)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def plan(self):
        description = {
            "session": self.session,
            "run_name": str(next(self.numbers)),
            "script": str(self.folder / "main.nf"),
            "configs": [str(self.folder / "nextflow.config")],
            "launch_dir": str(self.folder),
            "work_dir": str(self.folder / "work"),
            "params": self.params | {"limit": self.given["max_disk"], "ids": ",".join(self.runs)},
            "accessions": self.runs,
            "lists": [],
            "settings": self.given,
            "runtime": [],
        }
        (self.folder / "pipeline.json").write_text(json.dumps(description))
        asyncio.run(steps.resolve(self.settings, ignore, resume=True, start=self.folder))
        return steps.plan(self.settings, ignore, self.folder / "pipeline.json")

    def task(self, process, *inputs):
        folder = self.folder / f"work/{next(self.numbers)}/abc"
        folder.mkdir(parents=True)
        paths = [os.path.realpath(self.folder / name) for name in inputs]
        staging = "".join("    ln -s {} in\n".format(path.replace(" ", r"\ ")) for path in paths)
        wrapper = f"### name: 'MAIN:{process} (1)'\nnxf_stage() {{\n{staging}}}\n"
        (folder / ".command.run").write_text(wrapper)
        (folder / "result").touch()
        return folder / "result"

    def deliver(self, plan, start, end):
        work = delivery.deliver(plan, start, end, self.settings, ignore, self.folder / "feed")
        return asyncio.run(work)[1]

    def keep(self):
        """A run without max_disk."""
        settings = replace(self.settings, max_disk=None)
        runs = Tables(settings).resolution.runs
        return asyncio.run(steps.download(runs, settings, ignore, self.folder / "feed"))[1]

    def release(self, unit, *results):
        (self.folder / "results.txt").write_text("".join(f"{one}\n" for one in results))
        return steps.release([unit], self.folder / "results.txt", self.settings, ignore).held

    def run(self):
        """Gives what Nextflow would hash of each sample's reads."""
        seen, self.counts = {}, []
        plan = self.plan()
        for item in self.deliver(plan, 0, len(plan.units)).ready:
            seen[item.meta["run"]] = hashed(item)
            self.counts.append(self.task("TALLY", *item.reads, "genome.fa"))
            self.release(item.meta["run"], self.counts[-1])
        self.task("SUMMARY", *self.counts)
        return seen

    def age(self):
        """A file system's clock ticks too seldom for what follows to be seen as later."""
        latest = max(path.lstat().st_ctime_ns for path in self.folder.rglob("*"))
        while (self.folder / "clock").touch() or (
            self.folder / "clock"
        ).stat().st_mtime_ns <= latest:
            pass


def hashed(item):
    return item.meta, [(p, os.stat(p).st_size, os.stat(p).st_mtime_ns) for p in item.reads]  # noqa: PTH116


def wanted(plan):
    return sorted(id for id, _ in plan.units)


@pytest.fixture
def pipeline(archive, tmp_path, monkeypatch):
    monkeypatch.setenv("NCBI_API_KEY", "made-up")  # which allows more look-ups a second
    monkeypatch.setenv("MODE", "slow")
    (tmp_path / "a b").mkdir()
    return Pipeline(archive, tmp_path / "a b")


def test_changes_that_no_reading_task_sees_need_no_reads(pipeline):
    seen = pipeline.run()
    pipeline.age()
    assert not list(pipeline.folder.glob("out/*.gz"))
    pipeline.runs.append(C)
    pipeline.given |= {"max_disk": "2MB", "jobs": "8"}
    pipeline.params["title"] = "another"
    pipeline.edit("main.nf", "'SRR0000002'", f"'SRR0000002',\n  '{C}'")
    pipeline.edit("main.nf", "jobs: 4", "jobs: 8, speed: 5")
    pipeline.edit("main.nf", "cat $", "sort $")
    pipeline.edit("main.nf", "workflow {", "// A remark.\nworkflow {")
    pipeline.edit("count/main.nf", "cpus 2", "cpus 4\n    memory '8 GB'")
    pipeline.edit("nextflow.config", "-n", "-r")
    pipeline.edit("nextflow.config", "process {", "process {\n withLabel: big {\n time = 2.h\n }")

    plan = pipeline.plan()

    assert (wanted(plan), plan.warnings) == ([C], [])
    assert {item.meta["id"]: hashed(item) for item in plan.ready} == seen
    for path in plan.placeholders:
        assert (os.stat(path).st_blocks, os.stat(path).st_mode & 0o777) == (0, 0)  # noqa: PTH116
    assert plan.unit_of == {A: "", B: "", C: C}


CHANGES = {
    "script": lambda p: p.edit("count/main.nf", "time count", "time -p count"),
    "program": lambda p: p.edit("bin/count.py", "1", "2"),
    "ext": lambda p: p.edit("nextflow.config", "-a", "-b"),
    "filter": lambda p: p.edit("main.nf", "SRR0000009", A),
    "parameter": lambda p: p.params.update(k="4"),
    "unnamed parameter": lambda p: p.params.update(mode="fast"),
    "variable": lambda p: os.environ.update(MODE="fast"),
    "reference": lambda p: p.edit("genome.fa", "A", "T"),
    "older reference": lambda p: os.utime(p.folder / "genome.fa", (1, 1)),
    "no -resume": lambda p: setattr(p, "session", "two"),
    "results deleted": lambda p: [path.unlink() for path in p.counts],
    "work deleted": lambda p: shutil.rmtree(p.folder / "work"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_reads_come_again_as_they_were_if_a_task_may_need_them(pipeline, change):
    seen = pipeline.run()
    pipeline.age()
    CHANGES[change](pipeline)

    plan = pipeline.plan()

    assert (wanted(plan), plan.ready, plan.placeholders) == ([A, B], [], [])
    assert f"{A}, {B} again" in plan.warnings[0]
    assert "released" not in (pipeline.folder / "out/success.log").read_text()
    assert pipeline.run() == seen
    assert not wanted(pipeline.plan())


def test_ncbis_copy_stands_in_while_there_is_spare_room(pipeline, archive, needs):
    needs("fasterq-dump", "latf-load")
    archive.plan(f"{A}.fastq.gz", 404, always=True)
    assert pipeline.run().keys() == {A, B}


@pytest.mark.parametrize(
    "edit",
    [("cpus 2", "cache false"), ("time ", "${launchDir}/"), ("time ", "${workflow.runName}")],
)
def test_a_process_that_is_never_cached_always_gets_reads(pipeline, edit):
    pipeline.edit("count/main.nf", *edit)
    pipeline.run()

    assert wanted(pipeline.plan()) == [A, B]


def test_a_task_that_was_given_a_placeholder_fails_the_run_and_is_not_cached(pipeline):
    seen, folder = pipeline.run(), open_folder(pipeline.folder / "out", ignore)
    pipeline.age()

    def verdict():
        settings = replace(pipeline.settings, allow_failures=True)
        return steps.verdict(Result(output=""), folder, settings, placeholders=True, stopped=False)

    first = pipeline.plan().ready[0]
    assert verdict() == (True, [])
    pipeline.task("QC", *first.reads)

    ok, lines = verdict()
    assert not ok
    assert lines[-1].startswith(f"QC ran again on {A}, whose reads had been released")
    again = pipeline.run()
    assert again[A] != seen[A]
    assert again[B] == seen[B]
    assert not wanted(pipeline.plan())


def test_dropping_first_reads_gives_other_files(pipeline):
    pipeline.given["first_reads"] = "5"
    trial = pipeline.run()
    assert not wanted(pipeline.plan())
    del pipeline.given["first_reads"]

    whole = pipeline.run()

    assert all(trial[run][1][0][1] < 1000 < 15_000 < whole[run][1][0][1] for run in (A, B))


def test_what_is_on_disk_comes_first_and_what_cannot_fit_waits_for_nothing(pipeline, archive):
    large = archive.add_run("SRR0000004", "single", 300_000).accession
    pipeline.runs, pipeline.given = [*RUNS, large], {"max_disk": "100kB"}
    plan = pipeline.plan()
    turn = [id for id, _ in plan.units].index(C)
    held = pipeline.deliver(plan, turn, turn + 1).held

    plan = pipeline.plan()

    assert plan.units[:2] == [(C, held[C]), (large, 0)]
    assert plan.held == held
    assert [id for id, _ in plan.units[2:]] == [A, B]
    assert pipeline.deliver(plan, 1, 2).held == {large: 0}
    assert "needs at least" in (pipeline.folder / "out/fail.log").read_text()


def test_a_task_takes_what_is_admitted_meanwhile_and_its_retry_skips_what_is_gone(
    pipeline, archive
):
    pipeline.runs = RUNS
    plan = pipeline.plan()
    (pipeline.folder / "feed").mkdir()
    (pipeline.folder / "feed" / delivery.ADMITTED).write_text("2")

    assert pipeline.deliver(plan, 0, 1).reached == 2
    pipeline.release(A)
    archive.sent.clear()
    retried = pipeline.deliver(plan, 0, 1)

    assert [item.meta["run"] for item in retried.ready] == [B]
    assert not archive.sent


def on_disk(pipeline):
    files = (path for path in pipeline.folder.rglob("*.gz") if not path.is_symlink())
    return sorted(path.name for path in files)


@pytest.mark.parametrize(
    ("first", "runs", "then", "left"),
    [
        ({}, [B], {}, [B]),
        ({"cache": "cache"}, [C], {}, []),
        ({}, [A, B], {"first_reads": "5"}, []),
        ({"merge": "st"}, [A, B], {"merge": "ex"}, [A, B]),
        ({"merge": "st"}, [B], {}, [B]),
    ],
)
def test_unreleased_reads_go_when_the_request_has_no_use_for_them(
    pipeline, monkeypatch, first, runs, then, left
):
    monkeypatch.chdir(pipeline.folder)
    pipeline.given |= first
    plan = pipeline.plan()
    assert pipeline.deliver(plan, 0, len(plan.units)).ready
    pipeline.runs, pipeline.given = runs, pipeline.given | then

    pipeline.plan()

    assert on_disk(pipeline) == [f"{run}.fastq.gz" for run in left]


def test_reads_that_a_run_without_a_limit_asked_for_stay(pipeline):
    pipeline.deliver(pipeline.plan(), 0, 1)
    pipeline.keep()
    pipeline.runs = [C]

    pipeline.plan()

    assert on_disk(pipeline) == [f"{A}.fastq.gz", f"{B}.fastq.gz"]


def test_reads_that_are_on_disk_are_not_said_to_be_fetched_again(pipeline):
    pipeline.run()
    pipeline.age()
    for item in pipeline.keep().ready:
        pipeline.task("TALLY", *item.reads)
    (pipeline.folder / f"out/{B}.fastq.gz").unlink()

    assert pipeline.plan().warnings == [
        f"Fetching the released reads of {B} again: TALLY has run again since their release"
    ]


@pytest.fixture
def named(pipeline):
    sheet = pipeline.folder / "sheet.csv"
    sheet.write_text(f"sample,accession\na,{A}\nb,{B}\na,{C}\n")
    pipeline.runs, pipeline.given["samples"] = [], str(sheet)
    return pipeline


def grouped(p, one, two):
    return [("a", p.task("JOIN", p.task("TALLY", one), p.task("TALLY", two)))]


def grouped_with_no_result(p, one, two):
    p.task("TALLY", one, two)
    return [("a",)]


def each_after_a_step_for_both(p, one, two):
    both = p.task("JOIN", one, two)
    return [("a", p.task("TALLY", reads, both)) for reads in (one, two)]


SENT = {
    "grouped": grouped,
    "grouped, with no result": grouped_with_no_result,
    "grouped and filtered out": lambda p, one, two: [("a", one, two)],
    "each by its run": lambda p, one, two: [(A,), (A,), (C,)],
    "each by the name": each_after_a_step_for_both,
    "each by the name, with no result": lambda p, one, two: [("a",), ("a",)],
}


@pytest.mark.parametrize("how", SENT)
def test_a_named_sample_goes_when_the_last_of_its_runs_has_been_used(named, how):
    plan = named.plan()
    assert (wanted(plan), plan.unit_of[C], plan.unit_of["a"]) == (["a", "b"], "a", "a")
    items = named.deliver(plan, 0, 2).ready
    *early, last = SENT[how](named, *(one.reads[0] for one in items if one.meta["id"] == "a"))

    assert not any(named.release(*sent) for sent in early)
    assert len(on_disk(named)) == 3
    assert named.release(*last) == {"a": 0}
    assert on_disk(named) == [f"{B}.fastq.gz"]
    plan = named.plan()
    assert (wanted(plan), plan.unit_of["a"], len(plan.ready)) == (["b"], "", 2)


def test_a_named_sample_whose_runs_do_not_fit_together_fails_at_once(named):
    named.given["max_disk"] = "50kB"
    plan = named.plan()

    assert [item.meta["id"] for item in named.deliver(plan, 0, 2).ready] == ["b"]
    assert "a needs at least" in (named.folder / "out/fail.log").read_text()


def test_without_a_release_step_a_request_must_fit(pipeline, archive, tmp_path):
    def deliver(limit):
        pipeline.given = {"max_disk": limit, "merge": "ex"}
        asyncio.run(steps.resolve(pipeline.settings, ignore, resume=True, start=tmp_path))
        assert [batch.id for batch in steps.plan(pipeline.settings, ignore, None).batches] == [
            "all"
        ]
        return asyncio.run(steps.deliver_all(pipeline.settings, ignore, tmp_path / "feed"))[1]

    with pytest.raises(DiskFullError, match="release step"):
        deliver("50kB")
    assert not archive.sent
    assert [item.meta["run"] for item in deliver("1MB").ready] == [A, B]


@pytest.mark.parametrize("setting", [{"exec": "true"}, {"exec_jobs": 2}])
def test_settings_of_the_command_are_refused(pipeline, setting):
    pipeline.given |= setting

    with pytest.raises(InputError, match="a setting of the command"):
        pipeline.plan()
