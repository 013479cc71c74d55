"""A group is merged only when it is known to be whole, whichever command is asked."""

import json
import shutil

import pytest

from adaptiseq_wf.pipeline.folder.status import folder_status

GROUP = "SRX000001"


@pytest.fixture
def pair(archive):
    return [archive.add_run(f"SRR000000{n}", "single", 5_000, experiment=GROUP) for n in (1, 2)]


@pytest.fixture
def lame(archive):
    """An experiment whose second run has no FASTQ."""
    archive.add_run("SRR0000001", "single", 5_000, experiment=GROUP)
    archive.add_run("SRR0000002", experiment=GROUP, ena="no-fastq", sra=b"x")


@pytest.mark.usefixtures("lame")
def test_fetch_refuses_a_group_with_a_run_that_did_not_resolve(fetch, logs, out):
    fetch(GROUP, merge="ex", no_sra_fallback=True)
    assert "SRR0000002" in logs()[1][GROUP]
    assert not list(out.glob("SRX*"))

    assert not fetch("SRR0000001", merge="ex").ok


@pytest.mark.usefixtures("lame")
@pytest.mark.parametrize("plan", ["out", "plan", "copy"])
def test_the_merge_command_refuses_it_wherever_the_manifest_lies(
    fetch, command, logs, out, tmp_path, plan
):
    folder = tmp_path / plan
    fetch("SRR0000001", "SRR0000002", no_sra_fallback=True, output=folder, cache=tmp_path / "c")
    if plan == "copy":
        shutil.rmtree(folder / ".adaptiseq-wf")
    manifest = folder / "manifest.tsv"
    done = command("merge", "--manifest", manifest, "-o", "out", "--cache", "c", "-e", "ex")
    assert done.returncode == 1, done.stderr
    assert "SRR0000002" in logs()[1][GROUP]
    assert not list(out.glob("SRX*"))


def test_a_run_that_could_not_be_looked_up_holds_back_the_groups_it_may_belong_to(
    archive, pair, fetch, logs, out
):
    gsa = archive.add_run("CRR000003", "single", 5_000, experiment="CRX000003")
    fetch(pair[0], gsa)
    archive.plan("ena", 500, always=True)
    fetch(*pair, gsa, merge="ex")
    done, failed = logs()
    assert "SRR0000002" in failed[GROUP]
    assert "CRX000003" in done
    assert not list(out.glob("SRX*"))

    archive.lift()
    assert fetch(*pair, gsa, merge="ex").ok
    assert logs()[0][GROUP].endswith("merged from SRR0000001, SRR0000002")


def test_an_outage_does_not_shrink_a_merged_group(archive, pair, fetch, logs, out):
    fetch(*pair, merge="ex")
    merged = (out / f"{GROUP}.fastq.gz").read_bytes()
    (out / pair[1].files[0].name).unlink()
    archive.plan("ena", 500, always=True)
    archive.plan("ena-files", 404, always=True)
    archive.plan("ncbi-files", 404, always=True)
    fetch(*pair, merge="ex")
    assert GROUP in logs()[1]
    assert (out / f"{GROUP}.fastq.gz").read_bytes() == merged


def test_a_group_that_could_not_be_listed_is_refused_every_time(
    archive, pair, fetch, command, logs
):
    fetch(pair[0])
    archive.plan("ena", 500, always=True)
    [cut] = fetch(GROUP).failed
    archive.lift()
    for _ in range(2):
        assert command("merge", "-o", "out", "-e", "ex").returncode == 1
        assert logs()[1] == {GROUP: cut.detail}
    assert fetch(GROUP, merge="ex").ok


def test_groups_are_not_counted_as_runs(pair, fetch, command, out):
    fetch(*pair, merge="ex")
    rows = [line.split()[:2] for line in command("status", "-o", "out").stdout.splitlines()]
    assert ["done", "2"] in rows and ["merged", "1"] in rows
    assert "2 runs and 1 merged group (3 files" in command("verify", "-o", "out").stdout
    assert json.loads(command("verify", "-o", "out", "--json").stdout)["runs"] == 2
    assert len(folder_status(out).done) == 3


def test_a_dry_run_counts_what_is_still_to_be_merged(pair, fetch):
    size = sum(run.files[0].size for run in pair)
    assert fetch(*pair, merge="ex", dry_run=True).estimate.merged == size
    fetch(*pair, merge="ex")
    assert fetch(*pair, merge="ex", dry_run=True).estimate.merged == 0


def test_by_name_an_experiment_keeps_the_merge_of_its_unnamed_runs(archive, fetch, logs, tmp_path):
    runs = [archive.add_run(f"SRR000000{n}", size=3000, experiment="SRX000001") for n in (1, 2)]
    (tmp_path / "s.csv").write_text("sample,accession\ncontrol,SRR0000002\n")
    assert fetch(*runs, samples=tmp_path / "s.csv", merge="name").ok
    assert logs()[0]["SRX000001"].endswith("merged from SRR0000001")


@pytest.mark.usefixtures("lame")
def test_a_named_run_that_is_not_found_holds_back_no_unnamed_run(fetch, logs, tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text("sample,accession\nlost,SRR0000002\n")
    fetch(GROUP, samples=sheet, merge="name", no_sra_fallback=True)
    done, failed = logs()
    assert "merged from SRR0000001" in done[GROUP]
    assert "SRR0000002" in failed


@pytest.mark.usefixtures("lame")
def test_a_merge_is_no_longer_whole_once_a_run_with_no_files_is_asked_for(fetch, logs, out):
    assert fetch("SRR0000001", merge="ex").ok
    fetch("SRR0000002", merge="ex", no_sra_fallback=True)
    assert "SRR0000002" in logs()[1][GROUP]
    assert f"{GROUP}.fastq" not in (out / "samplesheet.csv").read_text()


@pytest.mark.usefixtures("lame")
def test_a_name_that_passes_to_a_lost_run_loses_its_released_merge(fetch, logs, tmp_path):
    sheet, step = tmp_path / "sheet.csv", {"exec": "true {files}", "max_disk": "1GB"}
    for accession in ("SRR0000001", "SRR0000009"):
        sheet.write_text(f"sample,accession\nliver,{accession}\n")
        fetch(samples=sheet, merge="name", **step)
    assert logs()[1].keys() == {"liver", "SRR0000009"}


def test_a_sample_that_is_no_longer_merged_loses_its_merges_failure(
    archive, pair, fetch, logs, tmp_path
):
    (sheet := tmp_path / "sheet.csv").write_text(f"sample,accession\nliver,{GROUP}\n")
    archive.plan(pair[0].files[0].name, "corrupt", always=True)
    fetch(samples=sheet, merge="name")
    assert "liver" in logs()[1]
    archive.lift()

    assert fetch(samples=sheet).ok
    assert not logs()[1]
