"""The tasks of a pipeline that releases reads. The tests play Nextflow's part."""

import asyncio
import json
import os
import shutil
from pathlib import Path

import pytest

from adaptiseq_wf.inputs.config import load_settings
from adaptiseq_wf.integrations.nextflow import releasing, steps
from adaptiseq_wf.integrations.nextflow.handover import Returned, Start
from adaptiseq_wf.model.errors import DiskFullError, InputError
from adaptiseq_wf.model.events import ignore

A, B, C = RUNS = [f"SRR000000{n}" for n in (1, 2, 3)]


class Pipeline:
    def __init__(self, archive, folder):
        self.archive, self.folder = archive, folder
        self.runs, self.given = [A, B], {"max_disk": "1MB"}
        self.task, self.step, self.resume = "count", "RELEASE", True
        for run in RUNS:
            archive.add_run(run, "single", 20_000)

    @property
    def settings(self):
        ours = {"input": self.runs, "output": str(self.folder / "out"), "retry_wait": 0.01}
        return load_settings(self.archive.settings | ours | self.given)

    def start(self):
        request = steps.request_of(self.settings, self.folder, None)
        asyncio.run(steps.resolve(request, self.settings, ignore, resume=True))
        start = Start(self.task, [self.step] if self.step else [], self.resume)
        shutil.rmtree(self.folder / "feed", ignore_errors=True)
        self.plan = steps.plan(self.settings, ignore, start)
        return self.plan

    def deliver(self):
        work = releasing.deliver(self.plan, self.settings, ignore, self.folder / "feed")
        return asyncio.run(work)[1]

    def keep(self):
        """A start without max_disk."""
        given, self.given = self.given, self.given | {"max_disk": None}
        self.start()
        asyncio.run(steps.download((), self.settings, ignore, self.folder / "feed"))
        self.given = given

    def release(self, unit, *names, paths=()):
        names, paths = list(names or [unit]), list(map(str, paths))
        item = Returned(self.plan.start.key, self.step, names, json.dumps(names), paths)
        return releasing.release([unit], item, self.settings, ignore)

    def run(self):
        """Gives what Nextflow would hash of each run that it is given."""
        self.start()
        seen = {}
        while self.plan.units:
            table = self.deliver()
            for item in table.ready:
                run, stats = item.meta["run"], (Path(path).stat() for path in item.reads)
                seen[run] = item, [(info.st_size, info.st_mtime_ns) for info in stats]
                result = self.folder / "work" / run
                result.mkdir(parents=True, exist_ok=True)
                for name in ("count", "log"):
                    (result / name).write_text(run)
                self.release(item.meta["id"], *run.split(";"), paths=[result])
            if table.next == "never":
                break
            assert table.ready or table.next == "now", "no release will start the next task"
        return seen

    def name(self, *rows):
        (self.folder / "sheet.csv").write_text("\n".join(["sample,accession,dose", *rows]))
        self.runs, self.given["samples"] = [], str(self.folder / "sheet.csv")

    @property
    def on_disk(self):
        files = (path for path in self.folder.rglob("*.gz") if not path.is_symlink())
        return sorted(path.name.removesuffix(".fastq.gz") for path in files)


@pytest.fixture
def pipeline(archive, tmp_path, monkeypatch):
    monkeypatch.setenv("NCBI_API_KEY", "made-up")  # which allows more look-ups a second
    (tmp_path / "a b").mkdir()
    return Pipeline(archive, tmp_path / "a b")


def test_tuning_and_other_samples_do_not_undo_a_finished_sample(pipeline):
    pipeline.run()
    pipeline.runs, pipeline.given = [C, B], {"max_disk": "2MB", "jobs": "8"}

    assert pipeline.run().keys() == {C}
    assert [one.names for one in pipeline.plan.stored] == [[B]]
    assert pipeline.on_disk == []


def a_trial_that_was_never_released(p):
    p.given["first_reads"] = "5"
    p.start()
    p.deliver()
    del p.given["first_reads"]


def another_task_in_between(p):
    p.task = "other"
    p.run()
    p.task = "count"


CHANGES = {
    "no task": lambda p: setattr(p, "task", ""),
    "another task": lambda p: setattr(p, "task", "count-v2"),
    "another task in between": another_task_in_between,
    "no -resume": lambda p: setattr(p, "resume", False),
    "release step renamed": lambda p: setattr(p, "step", "MAIN:RELEASE"),
    "work deleted": lambda p: shutil.rmtree(p.folder / "work"),
    "a result deleted": lambda p: [path.unlink() for path in p.folder.glob("work/*/count")],
    "a result changed": lambda p: [path.write_text("") for path in p.folder.glob("work/*/log")],
}


@pytest.mark.parametrize("change", CHANGES)
def test_reads_come_again_as_they_were_if_their_results_do_not_count(pipeline, change):
    seen = pipeline.run()
    CHANGES[change](pipeline)

    assert pipeline.run() == seen
    assert (seen.keys(), pipeline.plan.stored) == ({A, B}, [])
    assert f"Fetching the released reads of {A}, {B} again" in pipeline.plan.notes[0]


def test_a_start_that_was_given_no_reads_undoes_nothing(pipeline):
    pipeline.run()
    pipeline.resume = False
    pipeline.start()
    pipeline.resume = True

    assert (pipeline.run(), len(pipeline.plan.stored)) == ({}, 2)


@pytest.mark.parametrize("meanwhile", [a_trial_that_was_never_released, Pipeline.keep])
def test_a_result_is_withdrawn_when_the_pipeline_gets_its_name_again(pipeline, meanwhile):
    pipeline.run()
    meanwhile(pipeline)

    assert pipeline.run().keys() == {A, B}


def test_a_trials_results_do_not_count_for_the_whole_reads(pipeline):
    pipeline.given["first_reads"] = "5"
    trial = pipeline.run()
    assert not pipeline.run()
    del pipeline.given["first_reads"]

    whole = pipeline.run()

    assert all(trial[run][1][0][0] < 1000 < 15_000 < whole[run][1][0][0] for run in (A, B))


@pytest.mark.parametrize(
    ("rows", "again"),
    [
        ([f"a,{A},1", f"b,{B},2"], {B}),
        ([f"a,{B},1", f"b,{A},1"], {A, B}),
        ([f"a,{A},1", f"c,{B},1"], {B}),
        ([f"a,{A},1", f"b,{B},1", f"b,{C},1"], {B, C}),
    ],
    ids=["a column", "names swapped", "renamed", "a further run"],
)
def test_a_result_counts_only_for_its_name_reads_and_meta(pipeline, rows, again):
    pipeline.name(f"a,{A},1", f"b,{B},1")
    pipeline.run()
    pipeline.name(*rows)

    assert pipeline.run().keys() == again


def test_a_sample_whose_new_accession_is_not_found_is_not_finished(pipeline):
    pipeline.name(f"a,{A},1")
    pipeline.run()
    pipeline.name(f"a,{A},1", "a,SRR9999999,1")

    assert (pipeline.run(), pipeline.plan.stored) == ({}, [])


def test_an_item_that_holds_the_reads_is_not_stored(pipeline):
    pipeline.start()
    for item in pipeline.deliver().ready:
        pipeline.release(item.meta["id"], paths=item.reads)

    assert (pipeline.on_disk, pipeline.run().keys()) == ([], {A, B})


@pytest.mark.parametrize("sent", [[(A, C)], [(A,), (A,), (C,)], [("a",), ("a",), (C, A)]])
def test_a_named_sample_goes_when_the_last_of_its_runs_has_been_used(pipeline, sent):
    pipeline.name(f"a,{A},1", f"b,{B},1", f"a,{C},1")
    pipeline.start()
    pipeline.deliver()

    for names in sent:
        assert pipeline.on_disk == RUNS
        warnings = pipeline.release("a", *names).warnings
        assert ["needs `run`" in warning for warning in warnings] == [True] * (names == ("a",))

    assert (pipeline.on_disk, pipeline.run().keys()) == ([B], {B})


def test_runs_that_were_used_before_a_restart_are_waited_for_again(pipeline):
    pipeline.name(f"a,{A},1", f"a,{C},1")
    for run in (A, C):
        pipeline.start()
        pipeline.deliver()
        pipeline.release("a", run)

    assert pipeline.on_disk == [A, C]


def test_a_samples_own_reads_are_skipped_with_it_and_never_deleted(pipeline):
    own, sheet = pipeline.folder / "own.fq", pipeline.folder / "sheet.csv"
    own.write_text("@r\nACGT\n+\nFFFF\n")
    shutil.copy(own, f"{own}2.fq")
    pipeline.name()
    sheet.write_text(f"sample,accession,fastq_1\na,{A},\na,,{own}\nmine,,{own}2.fq\n")

    assert pipeline.run().keys() == {A, "local1"}
    assert (pipeline.run(), len(pipeline.plan.stored)) == ({}, 2)
    assert [item.meta["id"] for item in pipeline.plan.ready] == ["mine"]
    own.write_text("@r\nACGTA\n+\nFFFFF\n")
    assert pipeline.run().keys() == {A, "local1"}


def test_stored_items_are_no_more_readable_than_the_tables(pipeline):
    (pipeline.folder / "out").mkdir()
    (pipeline.folder / "out").chmod(0o777)
    before = os.umask(0o077)
    try:
        pipeline.run()
    finally:
        os.umask(before)

    state = pipeline.folder.glob("out/.adaptiseq-wf/nextflow/**/*")
    assert {path.stat().st_mode & 0o777 for path in state} == {0o700, 0o600}


def arrived(table):
    return sorted(item.meta["run"] for item in table.ready), table.next


def test_a_task_ends_when_it_would_have_to_wait_and_a_failure_is_not_tried_again(pipeline, archive):
    rotten = archive.add_run("SRR0000000", "single", 20_000, ncbi="absent").files[0].name
    archive.plan(rotten, "rotten", always=True)
    pipeline.runs, pipeline.given = ["SRR0000000", *RUNS], {"max_disk": "70kB"}
    pipeline.start()

    assert arrived(pipeline.deliver()) == ([A, B], "after release")
    archive.sent.clear()
    assert arrived(pipeline.deliver()) == ([], "after release")
    assert pipeline.release(B).released == [B]
    assert arrived(pipeline.deliver()) == ([C], "never")
    assert (list(archive.sent), pipeline.on_disk) == ([f"{C}.fastq.gz"], [A, C])


def test_a_task_takes_one_batch_but_all_that_is_on_disk_counts(pipeline):
    pipeline.runs, pipeline.given = [C], {"max_disk": "70kB", "batch_runs": "1"}
    pipeline.start()
    pipeline.deliver()
    pipeline.runs = RUNS
    pipeline.start()

    assert arrived(pipeline.deliver()) == ([A, C], "now")
    assert arrived(pipeline.deliver()) == ([], "after release")


def test_a_task_that_nextflow_retries_fetches_nothing_again(pipeline, archive):
    pipeline.start()
    pipeline.deliver()
    pipeline.release(A)
    shutil.rmtree(pipeline.folder / "feed")  # as if the task had been killed before its end
    archive.sent.clear()

    assert (arrived(pipeline.deliver()), archive.sent) == (([B], "never"), {})
    assert pipeline.release(B).released == [B]


def test_a_run_that_outgrows_its_room_waits_for_the_whole_limit(pipeline, archive, needs):
    needs("fasterq-dump", "latf-load")
    archive.plan(f"{B}.fastq.gz", 404, always=True)
    pipeline.start()

    assert arrived(pipeline.deliver()) == ([A], "after release")
    archive.requests.clear()
    assert (arrived(pipeline.deliver()), archive.requests) == (([], "after release"), [])
    pipeline.release(A)
    assert arrived(pipeline.deliver()) == ([B], "never")


def test_a_stop_names_the_samples_that_hold_the_room(pipeline):
    pipeline.name(f"a,{A},1", f"a,{B},1", f"c,{C},1")
    pipeline.given["max_disk"] = "70kB"
    pipeline.start()
    pipeline.deliver()
    pipeline.release("a", A)

    stop = releasing.stop(pipeline.plan, pipeline.settings, ignore, pipeline.folder / "feed")

    [failure] = asyncio.run(stop)[0].failed
    assert failure.id == C
    assert "taken up by a, of which not every run has reached" in failure.message


def test_ncbis_copy_stands_in(pipeline, archive, needs):
    needs("fasterq-dump", "latf-load")
    archive.plan(f"{A}.fastq.gz", 404, always=True)

    assert pipeline.run().keys() == {A, B}
    assert (pipeline.run(), len(pipeline.plan.stored)) == ({}, 2)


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
    pipeline.start()
    assert pipeline.deliver().ready
    pipeline.runs, pipeline.given = runs, pipeline.given | then

    pipeline.start()

    assert pipeline.on_disk == left


def test_reads_that_a_start_without_a_limit_asked_for_stay(pipeline):
    pipeline.start()
    pipeline.deliver()
    pipeline.keep()
    pipeline.runs = [C]

    pipeline.start()

    assert pipeline.on_disk == [A, B]


def test_a_named_sample_whose_runs_do_not_fit_together_fails_at_once(pipeline):
    pipeline.name(f"a,{A},1", f"b,{B},1", f"a,{C},1")
    pipeline.given["max_disk"] = "50kB"

    assert pipeline.run().keys() == {B}
    assert "a needs at least" in (pipeline.folder / "out/fail.log").read_text()


def test_without_a_release_step_a_request_must_fit(pipeline, archive, tmp_path):
    def deliver(limit):
        pipeline.given, pipeline.step = {"max_disk": limit, "merge": "ex"}, ""
        assert [batch.id for batch in pipeline.start().batches] == ["all"]
        return asyncio.run(steps.deliver_all(pipeline.settings, ignore, tmp_path / "feed"))[1]

    with pytest.raises(DiskFullError, match="release step"):
        deliver("50kB")
    assert not archive.sent
    assert [item.meta["run"] for item in deliver("1MB").ready] == [A, B]


@pytest.mark.parametrize("setting", [{"exec": "true"}, {"exec_jobs": 2}])
def test_settings_of_the_command_are_refused(pipeline, setting):
    pipeline.given |= setting

    with pytest.raises(InputError, match="a setting of the command"):
        pipeline.start()


def test_a_run_with_made_up_qualities_is_done_again_once_ncbi_answers(pipeline, archive, needs):
    needs("fasterq-dump", "latf-load")
    flat = archive.add_run("SRR0000009", "single", 20_000, ena_qualities="Q30").accession
    pipeline.runs, pipeline.given = [flat], {"max_disk": "50MB"}
    for service in ("eutils", "sdl", "trace"):
        archive.plan(service, 503, always=True)
    assert [list(pipeline.run()) for _ in range(2)] == [[flat], []]
    archive.lift()
    assert [list(pipeline.run()) for _ in range(2)] == [[flat], []]


def test_a_run_that_may_lack_its_barcode_waits_for_ncbi(pipeline, archive):
    id = archive.add_run("SRR0000009", "single", 2000, library_layout="PAIRED").accession
    pipeline.runs = [A, id]
    for service in ("eutils", "sdl", "trace"):
        archive.plan(service, 503, always=True)
    pipeline.keep()
    assert not list(pipeline.folder.glob(f"out/{id}*"))
    assert list(pipeline.run()) == [A]
    archive.lift()
    assert list(pipeline.run()) == [id]
