"""The subworkflow, imported by a pipeline with two steps of its own."""

import csv
import gzip
import re

import yaml

PAIRED, SINGLE, THREE, CORRUPT, UNKNOWN, ADDED = (f"SRR000000{n}" for n in range(1, 7))


def logged(path):
    return dict(line.split("\t")[1:] for line in path.read_text().splitlines())


def test_failures_cost_only_themselves_and_resume_does_only_what_is_new(
    importer, archive, tmp_path, md5sum
):
    layouts = {PAIRED: "paired", SINGLE: "single", THREE: "three", CORRUPT: "single"}
    runs = {name: archive.add_run(name, layout) for name, layout in layouts.items()}
    archive.plan(f"{CORRUPT}.fastq.gz", "corrupt", always=True)
    (tmp_path / "my list.txt").write_text(f"{THREE}\n{CORRUPT}\n{UNKNOWN}\n{PAIRED}\n")
    results = tmp_path / "results"
    good = [PAIRED, SINGLE, THREE]

    first = importer([PAIRED, SINGLE], lists=["my list.txt"], batch_runs=2)

    assert first.status == 1
    assert first.tasks("COUNT") == good
    assert logged(results / "success.log").keys() == set(good)
    failed = logged(results / "fail.log")
    assert failed.keys() == {CORRUPT, UNKNOWN}
    assert failed[CORRUPT].startswith("arrived damaged")
    assert f"{UNKNOWN}: not found" in first.output
    assert f"{CORRUPT}, {UNKNOWN}. Run again with -resume" in first.output.splitlines()[-1]
    assert CORRUPT in (results / "report.html").read_text()
    with (results / "samplesheet.csv").open() as sheet:
        assert [row["run_accession"] for row in csv.DictReader(sheet)] == good

    assert md5sum(results) == {file.name for id in good for file in runs[id].files}

    emitted = first.emitted
    assert emitted["reads"].keys() == set(good)
    for name in good:
        meta, reads = emitted["reads"][name]
        data = {file.role: file.data for file in runs[name].files}
        expected = [runs[name].files[0].data] if name == SINGLE else [data["R1"], data["R2"]]
        assert [path.read_bytes() for path in reads] == expected
        assert (meta["single_end"], meta["experiment"]) == (name == SINGLE, runs[name].experiment)
    assert {id: files for id, (_, files) in emitted["unpaired"].items()} == {
        THREE: [results / f"{THREE}.fastq.gz"]
    }
    tables = ("manifest.tsv", "metadata.tsv", "samplesheet.csv", "success.log", "fail.log")
    tables += ("report.html",)
    assert {id: files for id, (_, files) in emitted["tables"].items()} == {
        name: [results / name] for name in tables
    }

    # The faults are gone.
    archive.lift(f"{CORRUPT}.fastq.gz")
    archive.add_run(UNKNOWN, "single")
    sent, asked = archive.sent.copy(), len(archive.lookups)

    second = importer([PAIRED, SINGLE], "-resume", lists=["my list.txt"], batch_runs=2)

    assert second.status == 0
    assert (archive.sent - sent).keys() == {f"{CORRUPT}.fastq.gz", f"{UNKNOWN}.fastq.gz"}
    questions = str(archive.lookups[asked:])
    assert UNKNOWN in questions
    assert PAIRED not in questions
    assert second.tasks("ALIGN") == second.tasks("COUNT") == [CORRUPT, UNKNOWN]
    assert second.tasks("COUNT", "Cached") == good
    assert (results / "fail.log").read_text() == ""

    # One accession comes, one goes, a file is deleted and the tuning changes.
    archive.add_run(ADDED, "single")
    (results / f"{UNKNOWN}.fastq.gz").unlink()
    sent = archive.sent.copy()

    third = importer([ADDED, PAIRED], "-resume", lists=["my list.txt"], jobs=3)

    assert third.status == 0
    assert (archive.sent - sent).keys() == {f"{ADDED}.fastq.gz", f"{UNKNOWN}.fastq.gz"}
    assert third.tasks("ALIGN") == third.tasks("COUNT") == [UNKNOWN, ADDED]
    assert third.tasks("COUNT", "Cached") == [PAIRED, THREE, CORRUPT]
    assert logged(results / "success.log").keys() == {PAIRED, THREE, CORRUPT, UNKNOWN, ADDED}
    assert (results / f"{SINGLE}.fastq.gz").exists()


def test_converted_runs_and_a_resume_with_nothing_to_do(importer, archive, needs, tmp_path):
    needs("fasterq-dump", "latf-load")
    archive.add_run(PAIRED, "paired", 20_000, ena="no-fastq")
    archive.add_run(SINGLE, "single", 20_000)

    first = importer([PAIRED, SINGLE], cache="shared cache", link="symlink")

    assert first.status == 0
    assert first.tasks("ADAPTISEQ_CONVERT") == [PAIRED]
    assert first.tasks("COUNT") == [PAIRED, SINGLE]
    _, reads = first.emitted["reads"][PAIRED]
    assert [path.name for path in reads] == [f"{PAIRED}_1.fastq.gz", f"{PAIRED}_2.fastq.gz"]
    assert reads[0].resolve().is_relative_to(tmp_path / "shared cache")
    assert re.search(r"sra-tools is <[\d.]+>", first.output)
    requests = len(archive.requests)

    second = importer([SINGLE, PAIRED], "-resume", cache="shared cache", link="symlink")

    assert second.status == 0
    assert len(archive.requests) == requests
    assert second.tasks("ADAPTISEQ_CONVERT") == second.tasks("ALIGN") == []
    assert second.tasks("COUNT", "Cached") == [PAIRED, SINGLE]


def test_a_failure_is_not_lost_on_a_pipeline_without_fail_on_ignore(importer, tmp_path):
    outcome = importer([UNKNOWN], fail_on_ignore=False, ascp="bin/ascp")

    assert outcome.status == 1
    [config] = {path.read_text() for path in tmp_path.glob("work/tmp/*/settings.yaml")}
    assert yaml.safe_load(config) == {"ascp": f"{tmp_path}/bin/ascp"}
    assert re.search("Error executing process > .*ADAPTISEQ_NOT_DELIVERED", outcome.output)
    assert outcome.output.splitlines()[-1].startswith(f"Not delivered (1): {UNKNOWN}.")
    assert logged(tmp_path / "results/fail.log").keys() == {UNKNOWN}


def test_stubs_feed_the_next_steps_and_touch_neither_archive_nor_folder(
    importer, archive, tmp_path
):
    (tmp_path / "sheet.csv").write_text(f"sample,accession,Dose\nliver,{THREE},3\nnone,{ADDED},0\n")
    given = [PAIRED, {"meta": {"id": "lung", "dose": 1, "run": 7}, "accessions": SINGLE}]
    settings = {"ascp": "ascp4", "aspera_key": "keys/mine", "samples": "sheet.csv"}
    settings["where"] = "dose!=0"

    outcome = importer(given, "-stub-run", **settings)

    assert outcome.status == 0
    [config] = {path.read_text() for path in tmp_path.glob("work/*/*/settings.yaml")}
    paths = {"ascp": "ascp4", "aspera_key": f"{tmp_path}/keys/mine"}
    assert yaml.safe_load(config).items() > paths.items()
    assert outcome.tasks("COUNT") == [PAIRED, "liver", "lung"]
    doses = {id: meta.get("dose") for id, (meta, _) in outcome.emitted["reads"].items()}
    assert doses == {PAIRED: None, "liver": "3", "lung": 1}
    assert outcome.emitted["reads"]["lung"][0].items() > {"run": 7, "run_accession": SINGLE}.items()
    assert len(outcome.emitted["tables"]) == 6
    assert not archive.requests
    assert not (tmp_path / "results").exists()


def test_one_condition_of_a_series_and_two_local_samples(importer, study, needs, tmp_path):
    needs("fasterq-dump", "latf-load")
    (tmp_path / "sheets").mkdir()
    series = study(tmp_path, converted=True)
    series.sheet.rename(tmp_path / "sheets/samples.csv")  # its paths begin where Nextflow starts

    where = ["treatment=drug", "tissue~liv"]
    done = importer([], samples="sheets/samples.csv", where=where, merge="name")

    assert done.status == 0
    reads = done.emitted["reads"]
    assert series.counts == {
        name: sum(gzip.decompress(path.read_bytes()).count(b"\n") for path in paths) // 4
        for name, (_, paths) in reads.items()
    }
    expected = {"geo_sample": "GSM1", "accession": "GSM1", "batch": "x", "single_end": False}
    assert reads["multi"][0].items() > expected.items()
    assert series.is_untouched
