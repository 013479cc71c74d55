"""A run costs the same however many others there are. Work is counted here, and never timed."""

import sys
from collections import Counter
from contextlib import ExitStack

import pytest

import adaptiseq_wf
from adaptiseq_wf.pipeline.folder import documents
from adaptiseq_wf.pipeline.queue.budget import SharedLimit
from adaptiseq_wf.store import logs as log_files
from adaptiseq_wf.store.entries import Waiting
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.record import Record
from adaptiseq_wf.system import drafts


@pytest.fixture
def calls(monkeypatch):
    """`calls(owner, name, ...)` gives a Counter of the calls that follow."""
    counts = Counter()

    def watch(owner, *names):
        def counting(name, real):
            return lambda *args, **options: (counts.update([name]), real(*args, **options))[1]

        for name in names:
            monkeypatch.setattr(owner, name, counting(name, getattr(owner, name)))
        return counts

    return watch


def some_runs(archive, count, prefix="SRR"):
    return [
        archive.add_run(f"{prefix}{n:07}", "single", 300, experiment=f"{prefix[0]}RX{n // 2:06}")
        for n in range(2, count + 2)
    ]


def sheet(tmp_path, runs, prefix):
    rows = (f"{prefix}s{n // 2},{run.accession}\n" for n, run in enumerate(runs))
    (tmp_path / "s.csv").write_text("sample,accession\n" + "".join(rows))
    return {"samples": tmp_path / "s.csv", "merge": "name"}


def lines_executed(work):
    events, before = [], sys.gettrace()

    def trace(frame, event, _):
        events.append(event)
        return trace

    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(before)
    return events.count("line")


@pytest.mark.parametrize("step", ["after a trial", "renaming", "failing", "merged and released"])
def test_the_whole_record_is_not_walked_for_each_sample(archive, fetch, tmp_path, calls, step):
    counts, seen = calls(Record, "all_outputs", "lines"), []
    if step in ("after a trial", "renaming"):
        calls(log_files, "replace_file")
    for count, prefix in ((2, "SRR"), (14, "ERR")):
        runs, output = some_runs(archive, count, prefix), tmp_path / prefix
        options = {"exec": "false {files}", "max_disk": "100kB"} if step == "failing" else {}
        if step == "after a trial":
            fetch(*runs, output=output, first_reads=1)
        elif step == "renaming":
            fetch(output=output, **sheet(tmp_path, runs, "old"))
            options = sheet(tmp_path, runs, "new")
        elif step == "merged and released":
            options = {"exec": "true {files}", "max_disk": "200kB", "merge": "ex"}
        counts.clear()
        assert fetch(*runs, output=output, **options).ok == (step != "failing")
        seen.append(counts.copy())
    # There are six samples more. A log that ends in another order costs two walks, once.
    assert max((seen[1] - seen[0]).values(), default=0) <= 4


def test_a_line_leaves_a_log_without_a_look_at_each_other_line(tmp_path):
    def work_among(count):
        log, lines = tmp_path / "log", [f"now\tSRR{n}\tmd5\n" for n in range(count)]
        log.write_text("".join(lines))
        work = lines_executed(lambda: log_files.replace_lines(log, [lines.pop(5)], ["new\n"]))
        assert log.read_text() == "".join(lines) + "new\n"
        return work

    assert work_among(1000) < 1.5 * work_among(10)


@pytest.mark.parametrize("others", [0, 20])
def test_only_a_whole_line_is_taken_for_the_one_that_leaves(tmp_path, others):
    log, rest = tmp_path / "log", [f"{n}\n" for n in range(others)]
    log.write_text("".join(["a\n", "ab\n", "c\n", "b\n", *rest, "cd\n"]))
    assert not log_files.replace_lines(log, ["d\n", *rest], [])
    assert log_files.replace_lines(log, ["b\n", "a\n", *rest], [])
    assert log.read_text() == "ab\nc\ncd\n"


def test_a_sample_that_fits_is_admitted_without_a_look_at_the_others(archive, out, calls):
    counts, runs = calls(SharedLimit, "_left_for"), some_runs(archive, 30)
    samples = adaptiseq_wf.iter_reads(
        [run.accession for run in runs], output=out, max_disk="10MB", **archive.settings
    )
    assert len(list(samples)) == len(runs)
    assert counts["_left_for"] < 8 * len(runs)


def test_a_new_draft_does_not_search_our_own_other_drafts(tmp_path, calls):
    counts = calls(drafts, "_is_in_use")
    with ExitStack() as stack:
        folders = [stack.enter_context(drafts.draft_folder(tmp_path)) for _ in range(5)]
        assert all(folder.is_dir() for folder in folders)
    assert not counts


def test_old_names_are_looked_up_in_the_samplesheet_and_not_searched_for(
    archive, fetch, tmp_path, out, calls
):
    runs = some_runs(archive, 2)
    for prefix in ("", "new_"):  # The old name is the end of the new one.
        fetch(**sheet(tmp_path, runs, prefix))
    counts, folder = calls(documents, "_write_sheet"), OutputDir(out, print)
    documents.withdraw_outdated_rows(folder)
    assert not counts
    folder.commit([Waiting("new_s0")])
    documents.withdraw_outdated_rows(folder)
    assert "new_s0.fastq" not in (out / "samplesheet.csv").read_text()
