"""The report describes the whole folder, whatever its last start did."""

import re

import pytest

import adaptiseq_wf
from adaptiseq_wf.model.results import FileProgress, Result, Traffic
from adaptiseq_wf.report.quantities import size_text
from adaptiseq_wf.report.timeline import stretches_of, without_pauses
from adaptiseq_wf.store.transfers import TRANSFERS, TransferLog, read_transfers
from adaptiseq_wf.testing import Link


@pytest.fixture
def fetch(archive, tmp_path):
    """Gives the result and the page."""

    def run(*ids, **options):
        out = tmp_path / "out"
        result = adaptiseq_wf.fetch(ids, output=out, gzip=True, **archive.settings, **options)
        return result, (out / "report.html").read_text()

    return run


def downloaded(page):
    return re.search(r"<p>(.*) downloaded on", page)[1]


def test_a_second_request_and_a_rerun_describe_the_whole_folder(archive, fetch):
    archive.add_run("SRR0000001", size=20_000)
    archive.add_run("SRR0000002", "single", 5000)
    first, _ = fetch("SRR0000001", "SRR0000009")
    second, page = fetch("SRR0000002")
    third, again = fetch("SRR0000002")
    assert (second.ok, len(second.delivered), third.received) == (True, 1, 0)
    for text in (page, again):
        assert "Partly delivered: 2 runs in place, 1 failed" in text
        assert downloaded(text) == size_text(first.received + second.received)


def test_a_killed_start_counts(archive, command, fetch, until, tmp_path):
    archive.add_run("SRR0000001", "single", 1_000_000)
    archive.add_run("SRR0000002", "single", 2000)
    archive.link = Link(total_rate=100_000)
    process = command.start("-g", "-o", "out", "-i", "SRR0000001")
    state = tmp_path / "out/.adaptiseq-wf"
    until(lambda: any(read_transfers(state)) and (state / "resolution.json").exists())
    process.kill()
    process.communicate()
    before = sum(size for _, _, size in read_transfers(state))
    result, page = fetch("SRR0000002")
    assert downloaded(page) == size_text(before + result.received)
    assert "Partly delivered: 1 run; 1 run still to be fetched" in page


def test_a_long_job_saves_each_minute_and_its_pauses_do_not_count(tmp_path, monkeypatch):
    log, files = TransferLog(tmp_path), (FileProgress("a", 0, 0),)
    moments = [*range(1, 3601), *range(50_001, 53_601)]
    for received, moment in enumerate(moments, 1):
        monkeypatch.setattr("time.time", lambda moment=moment: 1e9 + moment)
        if log.note(Traffic(moment, received, 0, files, ())):
            log.save()
    lines = (tmp_path / TRANSFERS).read_bytes().splitlines(keepends=True)
    assert len(lines) < 200
    (tmp_path / TRANSFERS).write_bytes(b"".join([*lines[:9], b"[1,\0\n", *lines[20:]]))
    end = without_pauses([*read_transfers(tmp_path)])[-1]
    assert 7140 <= end.received <= 7200 and 7139 <= end.seconds <= 7200


def test_tasks_without_a_folder_add_up():
    timeline = [Traffic(n, 10 * n, 0, (), ()) for n in range(1, 101)]
    job = Result(output="", seconds=100, timeline=timeline)
    end = without_pauses([*stretches_of([(1e9, job), (1e9 + 50, job), (2e9, job)])])[-1]
    assert (end.seconds, end.received) == (250, 3000)


def test_the_groups_of_a_sheet_include_local_samples(study, fetch, tmp_path):
    _, page = fetch(samples=study(tmp_path).sheet, merge="name")
    text = " ".join(re.sub("<[^>]*>", " ", page).split())
    assert "Samples 6 Runs delivered 5" in text
    assert "batch ■ x 4 ■ y 2" in text and "treatment ■ drug 3 ■ none 1" in text.replace("Dr", "dr")
