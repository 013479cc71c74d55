"""The hidden commands behind the modules. They need no Nextflow."""

import json
from pathlib import Path

RESOLVE = ("nextflow", "resolve", "-o", "out", "-i")


def ready(command):
    listed = json.loads(command("nextflow", "download", "-o", "out").stdout)
    return {
        item.pop("meta")["id"]: {
            kind: [Path(p).name for p in paths] for kind, paths in item.items()
        }
        for item in listed["ready"]
    }


def test_files_that_are_not_reads_keep_out_of_the_reads(command, archive):
    archive.add_run("SRR0000001", size=10_000, submitted={"sample.bam": b"made up"})

    command(*RESOLVE, "SRR0000001", env={"ASEQ_FORMAT": "submitted"})

    assert ready(command) == {"SRR0000001": {"reads": [], "unpaired": [], "other": ["sample.bam"]}}


def test_ncbis_copy_is_handed_on_and_named_in_the_tables(command, archive, needs, tmp_path):
    needs("fasterq-dump", "latf-load")
    archive.add_run("SRR0000001", "single", 20_000, ena_qualities="Q30")
    command(*RESOLVE, "SRR0000001")

    table = json.loads(command("nextflow", "download", "-o", "out").stdout)

    assert [item["reads"] for item in table["ready"]] == [[f"{tmp_path}/out/SRR0000001.fastq.gz"]]
    assert command("nextflow", "report", "-o", "out").returncode == 0
    assert "\tncbi\t" in (tmp_path / "out/manifest.tsv").read_text()
    assert '"NCBI"' in (tmp_path / "out/report.html").read_text()


def test_only_a_fresh_run_sees_that_a_study_has_grown(command, archive, tmp_path):
    archive.add_run("SRR0000001", study="SRP000001")
    command(*RESOLVE, "SRP000001")
    archive.add_run("SRR0000002", study="SRP000001")

    assert command(*RESOLVE, "SRP000001", "--resume").returncode == 0
    assert "SRR0000002" not in (tmp_path / "out/manifest.tsv").read_text()
    assert command(*RESOLVE, "SRP000001").returncode == 0
    assert "SRR0000002" in (tmp_path / "out/manifest.tsv").read_text()


def test_a_run_that_no_job_has_handled_fails_the_report(command, archive):
    archive.add_run("SRR0000001", size=10_000)
    command(*RESOLVE, "SRR0000001")

    waiting = command("nextflow", "report", "-o", "out")
    command("download", "-o", "out")

    assert not json.loads(waiting.stdout)["ok"]
    assert "SRR0000001: not downloaded" in waiting.stderr
    assert json.loads(command("nextflow", "report", "-o", "out").stdout)["ok"]


def test_with_merging_only_whole_groups_are_ready(command, archive):
    for run, experiment in ((1, 1), (2, 1), (3, 2), (4, 3), (5, 3)):
        archive.add_run(f"SRR000000{run}", "single", 10_000, experiment=f"SRX000000{experiment}")
    archive.plan("SRR0000005.fastq.gz", "corrupt", always=True)
    command(*RESOLVE, "SRX0000001", "-i", "SRX0000002", "-i", "SRX0000003")
    command("download", "-o", "out")

    listed = command("nextflow", "merge", "-o", "out", "-e", "ex")

    reads = [
        Path(path).name for item in json.loads(listed.stdout)["ready"] for path in item["reads"]
    ]
    assert reads == ["SRX0000001.fastq.gz", "SRX0000002.fastq.gz"]


def test_a_group_can_go_on_while_its_task_is_still_downloading(command, archive, until, tmp_path):
    for run, experiment in ((1, 1), (2, 1), (3, 2)):
        archive.add_run(
            f"SRR000000{run}", "single", 10_000 * run, experiment=f"SRX000000{experiment}"
        )
    archive.plan("SRR0000003.fastq.gz", "stall", always=True)
    by_experiment = {"ASEQ_MERGE": "ex"}
    command(*RESOLVE, "SRX0000001", "-i", "SRX0000002", env=by_experiment)

    def whole():
        tables = [json.loads(path.read_text()) for path in tmp_path.glob("feed/*.json")]
        return {group for table in tables for group in table["to_merge"]}

    download = command.start("nextflow", "download", "-o", "out", env=by_experiment)
    until(whole)
    merged = command("nextflow", "merge", "-o", "out", "--group", "SRX0000001", env=by_experiment)

    assert (whole(), download.poll()) == ({"SRX0000001"}, None)
    (item,) = json.loads(merged.stdout)["ready"]
    assert item["reads"] == [str(tmp_path / "out/SRX0000001.fastq.gz")]
    assert (tmp_path / "out/fail.log").read_text() == ""
