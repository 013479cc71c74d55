"""The plain module, ADAPTISEQ_FETCH."""

import gzip
import json
from pathlib import Path

from adaptiseq_wf.testing import Link

CONFIG = """
docker.enabled = true
params.adaptiseq_container = 'example/reads:1'
process {
    scratch = true
    stageInMode = 'copy'
    errorStrategy = { task.attempt == 1 ? 'retry' : 'ignore' }
    withName: ADAPTISEQ_FETCH { ext.args = '--no-sra-fallback' }
}
"""


def test_nextflow_retries_and_resumes_its_tasks_in_containers(
    nextflow, containers, archive, tmp_path
):
    lanes = [archive.add_run(f"SRR000000{n}", "three", 30_000) for n in (1, 2)]
    flaky, lost = (archive.add_run(f"SRR000000{n}", "single", 5000) for n in (3, 4))
    archive.plan(flaky.files[0].name, *["corrupt"] * 3)
    archive.plan(lost.files[0].name, "corrupt", always=True)
    samples = [
        {"meta": {"id": "my liver", "dose": 3}, "accessions": [run.accession for run in lanes]},
        {"meta": {"id": "flaky", "single_end": False}, "accessions": flaky.accession},
        {"meta": {"id": "lost"}, "accessions": lost.accession},
    ]
    (tmp_path / "params.json").write_text(json.dumps({"samples": samples}))
    (tmp_path / "nextflow.config").write_text(CONFIG)
    given = ("run", Path(__file__).with_name("fetcher.nf"), "-params-file", "params.json")

    first = nextflow(*given, env=containers)

    emitted = first.emitted
    assert first.tasks("ADAPTISEQ_FETCH", "Re-submitted") == ["flaky", "lost"]
    assert emitted["reads"].keys() == {"my liver", "flaky"}
    assert emitted["reads"]["flaky"][0]["single_end"]
    meta, reads = emitted["reads"]["my liver"]
    assert meta.items() > {"dose": 3, "single_end": False, "run": "SRR0000001;SRR0000002"}.items()
    data = [{file.role: file.data for file in run.files} for run in lanes]
    assert [path.read_bytes() for path in reads] == [one[r] for one in data for r in ("R1", "R2")]
    unpaired = emitted["unpaired"]["my liver"][1]
    assert [path.read_bytes() for path in unpaired] == [one["unpaired"] for one in data]
    archive.lift()

    second = nextflow(*given, "-resume", env=containers)

    assert second.tasks("ADAPTISEQ_FETCH") == ["lost"]
    assert second.emitted["reads"]["my liver"] == (meta, reads)


def fetched(command, tmp_path, *args):
    done = command("nextflow", "fetch", "--name", "liver", "-o", "tables", *args)
    assert done.returncode == 0, done.stderr
    channels = ("reads", "unpaired", "other")
    return json.loads(done.stdout), [sorted((tmp_path / name).iterdir()) for name in channels]


def test_it_merges_under_the_samples_name(command, archive, tmp_path):
    runs = [archive.add_run(f"SRR000000{n}", "single", 5000) for n in (1, 2)]

    meta, (reads, _, _) = fetched(command, tmp_path, "SRR0000001", "SRR0000002", "-e", "name")

    assert (meta["single_end"], [path.name for path in reads]) == (True, ["liver.fastq.gz"])
    assert reads[0].read_bytes() == b"".join(run.files[0].data for run in runs)


def test_no_sample_reaches_reads_without_its_single_end_run(command, archive):
    archive.add_run("SRR0000001", "single", 5000)
    archive.add_run("SRR0000002", "paired", 5000)

    done = command("nextflow", "fetch", "--name", "liver", "SRR0000001", "SRR0000002")

    assert (done.returncode, done.stdout) == (2, "")
    assert "liver has paired runs and single-end ones (SRR0000001)" in done.stderr


def test_mates_stay_together_where_names_would_sort_otherwise(command, archive, tmp_path):
    names = [f"a_{read}_{lane}.fastq.gz" for lane in ("L001", "L002") for read in ("R1", "R2")]
    files = {name: gzip.compress(f"@{name}\nACGT\n+\nFF:F\n".encode()) for name in names}
    archive.add_run("SRR0000001", submitted=files)

    _, (reads, _, _) = fetched(command, tmp_path, "SRR0000001", "--format", "submitted")

    assert [path.read_bytes() for path in reads] == list(files.values())


def test_a_setting_that_needs_a_shared_folder_is_refused(command, archive):
    done = command("nextflow", "fetch", "--name", "a", "SRR0000001", "--cache", "c")

    assert (done.returncode, archive.requests) == (2, [])
    assert "cache needs the subworkflow with a shared folder, since" in done.stderr


def test_tasks_divide_a_hosts_connections(command, archive, tmp_path):
    runs = [archive.add_run(f"SRR000000{n}", size=30_000).accession for n in (1, 2)]
    archive.link = Link(connection_rate=60_000)
    given = (*runs, "--max-conns-per-host", 4)

    fetched(command, tmp_path, *given, "--at-once", 2)
    too_many = command("nextflow", "fetch", "--name", "a", *given, "--at-once", 5)

    assert archive.peak == 2
    assert "set maxForks = 4" in too_many.stderr
