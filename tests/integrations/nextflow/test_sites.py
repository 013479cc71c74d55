"""The subworkflow as sites run it: in containers and scratch folders, and with no shared one."""

import csv
import gzip
from pathlib import Path

import pytest

from adaptiseq_wf.testing import Link

# As in nf-core's template, every process publishes its outputs.
SITE = """
docker.enabled = true
process {
    container = 'example/reads:1'
    scratch = true
    stageInMode = 'copy'
    cache = 'lenient'
    publishDir = 'published'
}
"""
TABLES = {"manifest.tsv", "metadata.tsv", "samplesheet.csv", "success.log", "fail.log"}


def logged(path):
    return dict(line.split("\t")[1:] for line in path.read_text().splitlines())


def counts(outcome):
    return {
        id: sum(gzip.decompress(path.read_bytes()).count(b"\n") for path in paths) // 4
        for id, (_, paths) in outcome.emitted["reads"].items()
    }


def test_containers_get_the_folder_the_cache_and_the_sheet(importer, containers, study, tmp_path):
    (tmp_path / "sheets").mkdir()
    series = study(tmp_path / "sheets")
    own = {"meta": {"id": "wt", "dose": 3, "study": "mine"}, "accessions": "SRR0000005"}
    series.edit("control,GSM4,,,x\n", "")
    settings = {"samples": "sheets/samples.csv", "merge": "name", "cache": "lab/cache"}
    settings["meta_columns"] = ["tissue", "platform"]
    site = {"config": SITE, "env": containers, "outdir": "project/reads", **settings}

    first = importer([own], **site)

    assert first.status == 0
    assert counts(first) == series.counts | {"wt": 2 * series.runs["control"][0].spots}
    assert first.emitted["reads"]["wt"][0].items() > own["meta"].items()
    assert (
        first.emitted["reads"]["wt"][0].items()
        > {"tissue": "liver", "platform": "ILLUMINA"}.items()
    )
    assert [*tmp_path.glob("lab/cache/files/*/*")]
    assert [path.name for path in tmp_path.glob("published/*")] == ["sums.txt"]

    second = importer([own], "-resume", **site)

    assert (second.status, second.tasks("ALIGN"), second.tasks("DESIGN")) == (0, [], [])
    assert second.tasks("DESIGN", "Cached") == ["metadata.tsv"]


def test_no_task_sees_anothers_folder(importer, containers, archive, needs, tmp_path):
    needs("fasterq-dump", "latf-load")
    about = {"size": 30_000, "attributes": {"tissue": "liver"}}
    converted = archive.add_run("SRR0000001", ena="no-fastq", **about)
    lanes = [archive.add_run(f"SRR000000{n}", **about) for n in (2, 3)]
    failing, added = (archive.add_run(f"SRR000000{n}", "single", **about) for n in (4, 5))
    archive.add_run("SRR0000006", attributes={"tissue": "lung"})
    archive.plan(failing.files[0].name, "corrupt", always=True)
    archive.link = Link(connection_rate=30_000)  # so that tasks overlap
    names = ["converted", "lanes", "lanes", "failing", None, "lung"]
    rows = "".join(f"{name},SRR000000{n},x\n" for n, name in enumerate(names, 1) if name)
    (tmp_path / "sheet.csv").write_text(f"sample,accession,Batch\n{rows}")
    settings = {"samples": "sheet.csv", "merge": "name", "where": "tissue=liver"}
    settings["meta_columns"] = "tissue,layout"
    site = {"config": SITE, "env": containers, "outdir": None, **settings}

    first = importer([], max_conns_per_host=4, **site)

    expected = {"converted": 2 * converted.spots, "lanes": sum(2 * run.spots for run in lanes)}
    assert (first.status, counts(first)) == (1, expected)
    assert first.emitted["reads"]["lanes"][0].items() > {"batch": "x", "single_end": False}.items()
    assert (
        first.emitted["reads"]["lanes"][0].items() > {"tissue": "liver", "layout": "PAIRED"}.items()
    )
    assert archive.peak <= 4
    hosts = ["files" in request.host for request in archive.requests]
    assert hosts == sorted(hosts), "something was looked up after the first download"
    tables = {name: path for name, (_, (path,)) in first.emitted["tables"].items()}
    assert tables.keys() == TABLES | {"report.html"}
    done, failed = logged(tables["success.log"]), logged(tables["fail.log"])
    assert done.keys() == {*expected, "SRR0000001", "SRR0000002", "SRR0000003"}
    assert failed.keys() == {"failing", failing.accession}
    assert failed[failing.accession].startswith("arrived damaged")
    assert "arrived damaged" in first.output and "failing" in tables["report.html"].read_text()
    assert tables["metadata.tsv"].read_text().count("\tliver") == 4
    with tables["samplesheet.csv"].open() as sheet:
        listed = {row["sample"]: Path(row["fastq_2"]) for row in csv.DictReader(sheet)}
    assert listed == {id: paths[1] for id, (_, paths) in first.emitted["reads"].items()}
    assert [path.name for path in tmp_path.glob("published/*")] == ["sums.txt"]

    # The fault is gone, a sample comes, and the tuning changes.
    archive.lift()
    archive.sent.clear()
    own = [{"meta": {"id": "added", "dose": 3}, "accessions": [added.accession]}]

    second = importer(own, "-resume", **site)

    assert second.status == 0
    assert second.tasks("ADAPTISEQ_SAMPLE") == second.tasks("COUNT") == ["added", "failing"]
    assert archive.sent.keys() == {run.files[0].name for run in (failing, added)}
    assert second.emitted["reads"]["added"][0]["dose"] == 3
    assert len(logged(second.emitted["tables"]["success.log"][1][0])) == len(done) + 4
    archive.requests.clear()

    third = importer(own, "-resume", **site)

    assert (third.status, archive.requests) == (0, [])
    assert third.tasks("ADAPTISEQ_SAMPLE") == third.tasks("ALIGN") == third.tasks("DESIGN") == []


def test_a_published_merge_follows_its_runs_and_hides_no_name(importer, archive, tmp_path):
    runs = [
        archive.add_run(f"SRR000000{n}", "single", 3000, experiment="SRX0000001") for n in (1, 2)
    ]
    named = [{"meta": {"id": f"s{n}", "dose": n}, "accessions": runs[n].accession} for n in (0, 1)]
    bucket = tmp_path / "bucket"
    bucket.mkdir()
    merged = b"".join(run.files[0].data for run in runs)
    (bucket / "SRX0000001.fastq.gz").write_bytes(bytes(len(merged)))

    outcome = importer(named, outdir=bucket.as_uri(), merge="ex")

    assert (bucket / "SRX0000001.fastq.gz").read_bytes() == merged
    assert outcome.emitted["reads"]["SRX0000001"][0]["dose"] == [0, 1]
    assert len((bucket / "samplesheet.csv").read_text().splitlines()) == 1
    assert "SRX0000001 joins several of your names" in outcome.output


@pytest.mark.parametrize("setting", [{"max_disk": "1GB"}, {"task": "v1"}])
def test_a_setting_that_needs_a_folder_is_refused(importer, archive, setting):
    outcome = importer(["SRR0000001"], outdir=None, **setting)

    assert (outcome.status, archive.requests) == (1, [])
    assert f"{min(setting)} needs the subworkflow with a shared folder, since" in outcome.output
