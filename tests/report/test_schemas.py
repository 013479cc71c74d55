"""Samplesheets for a pipeline's own schema, and the built-in names against the real schemas."""

import csv
import json
from pathlib import Path

import jsonschema
import pytest

from adaptiseq_wf.cli import main
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.samples import NamedSample
from adaptiseq_wf.report.samplesheet import PIPELINES, Sheet, all_reads
from adaptiseq_wf.report.target import target_for

FASTQ = {"type": "string", "pattern": r"^\S+\.fastq\.gz$"}
NF_CORE = [name for name in PIPELINES if name != "cellranger"]


def run(id, name="wt", roles=("R1", "R2"), platform="ILLUMINA"):
    files = tuple(File(f"{id}_{role}.fastq.gz", role, "", 100) for role in roles)
    return Run(accession=id, files=files, name=name, platform=platform)


def long_run(id, name="wt", platform="OXFORD_NANOPORE"):
    return run(id, name, ("single",), platform)


def written(pipeline, runs, **cells):
    """The rows, and the reasons of the runs that have none."""
    samples = [NamedSample(name=name, columns=cells) for name in {one.name for one in runs}]
    sheet = Sheet(all_reads(runs, None), Path("/o"), target_for(str(pipeline)), samples)
    titles, rows = sheet.table()
    return [{title: row.get(title, "") for title in titles} for row in rows], sheet.left_out(runs)


@pytest.fixture
def schema(tmp_path):
    def write(columns, whole=(), **row):
        path = tmp_path / "schema_input.json"
        path.write_text(json.dumps({"items": {"properties": columns, **row}, **dict(whole)}))
        return path

    return write


@pytest.mark.parametrize("by_name", [True, False])
@pytest.mark.parametrize("name", NF_CORE)
def test_the_real_schema_takes_the_sheet(shared, name, by_name):
    path = shared / "sheets" / "schemas" / f"{name}.json"
    runs = [run("SRR1"), run("SRR2", "ko"), long_run("SRR3", "ont")]
    rows, _ = written(name if by_name else path, runs)
    cells = [{t: int(v) if v.isdigit() else v for t, v in row.items() if v} for row in rows]
    real = json.loads(path.read_text())
    jsonschema.validators.validator_for(real)(real).validate(cells)
    assert {*rows[0]} <= {*real["items"]["properties"]}
    assert {"wt", "/o/SRR1_R1.fastq.gz", "/o/SRR1_R2.fastq.gz"} <= {*rows[-1].values()}


@pytest.mark.parametrize(
    ("name", "filled"), [("sarek", {"sex": "NA", "status": "0"}), ("ampliseq", {"run": "1"})]
)
def test_a_real_schemas_defaults_are_filled_in(shared, name, filled):
    (row,), _ = written(shared / "sheets" / "schemas" / f"{name}.json", [run("SRR1")])
    assert filled.items() <= row.items()


def test_an_unknown_pipeline_gets_reads_names_defaults_and_the_users_cells(schema):
    columns = {
        "isolate": {"meta": ["id"]},
        "lane": {"type": "integer"},
        "filename_R1": {"$ref": "#/$defs/fastq"},
        "filename_R2": FASTQ,
        "ReadLength": {"type": "integer", "default": 100},
        "trim": {"type": "boolean", "default": True},
        "bam": {"pattern": r"^\p{L}+\.bam$"},
    }
    path = schema(columns, {"$defs": {"fastq": FASTQ}}, additionalProperties=False)
    rows, _ = written(path, [run("SRR1"), run("SRR2")], **{"read length": "75", "note": "x"})
    assert [*rows[0]] == [*columns][:-1]
    assert [",".join(row.values()) for row in rows] == [
        f"wt,{n},/o/SRR{n}_R1.fastq.gz,/o/SRR{n}_R2.fastq.gz,75,true" for n in (1, 2)
    ]


@pytest.mark.parametrize(
    ("columns", "rules", "reason"),
    [
        ({"group": {"enum": ["a", "b"]}}, {"required": ["group"]}, "needs the column group (a, b)"),
        ({}, {"dependentRequired": {"dose": ["unit"]}}, "needs the column unit"),
        ({"dose": {"dependentRequired": ["unit"]}}, {}, "needs the column unit"),
        ({}, {"anyOf": [{"required": ["kit"]}, {"required": ["bed"]}]}, "needs the column kit"),
        ({"dose": {"type": "number", "maximum": 2}}, {}, "refuses '2.5' in the column dose"),
        ({"dose": {"type": "integer", "errorMessage": "No halves."}}, {}, "dose; No halves"),
        ({}, {"uniqueEntries": ["dose"]}, "no two rows with the same dose"),
        ({}, {"uniqueEntries": ["sample"]}, "one row for each sample"),
        ({}, {"not": {"required": ["dose"]}}, "refuses the row"),
        ({"fastq_2": {"type": "integer"}}, {}, "no column for a second mate"),
    ],
)
def test_what_a_schema_refuses_is_named(schema, columns, rules, reason):
    path = schema({"sample": {}, "fastq_1": FASTQ, "fastq_2": FASTQ, "dose": {}} | columns, **rules)
    rows, reasons = written(path, [run("SRR1"), run("SRR2")], dose="2.5")
    assert (rows, reason in reasons["SRR2"]) == ([], True)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("sarek", {"Sex": "male"}, "refuses 'male' in the column sex; it takes XX, XY, NA"),
        ("sarek", {"status": "tumor"}, "it takes 0, 1"),
        ("atacseq", {"replicate": "0"}, "refuses '0' in the column replicate"),
        ("chipseq", {"antibody": "H3K4me3"}, "needs the column control"),
    ],
)
def test_a_built_in_name_checks_the_users_cells(name, cells, reason):
    assert reason in written(name, [run("SRR1")], **cells)[1]["SRR1"]


def test_long_reads_join_the_short_reads_of_their_sample():
    runs = [long_run("SRR1"), run("SRR2"), long_run("SRR3", "x")]
    assert [",".join(row.values()) for row in written("bacass", runs)[0]] == [
        "wt,/o/SRR2_R1.fastq.gz,/o/SRR2_R2.fastq.gz,/o/SRR1_single.fastq.gz,NA,NA",
        "x,NA,NA,/o/SRR3_single.fastq.gz,NA,NA",
    ]
    rows, _ = written("mag", runs)
    assert [(r["run"], r["short_reads_platform"], r["long_reads_platform"]) for r in rows] == [
        ("SRR2", "ILLUMINA", "OXFORD_NANOPORE"),
        ("SRR3", "", "OXFORD_NANOPORE"),
    ]


def test_only_the_user_can_tell_mag_which_kind_of_pacbio():
    runs = [long_run("SRR1", platform="PACBIO_SMRT")]
    assert "long_reads_platform takes" in written("mag", runs)[1]["SRR1"]
    (row,), _ = written("mag", runs, long_reads_platform="PACBIO_HIFI")
    assert (row["long_reads"], row["short_reads_1"]) == ("/o/SRR1_single.fastq.gz", "")


def test_scatac_needs_a_column_for_its_barcode(schema):
    columns = {"sample": {}, "fastq_1": FASTQ, "fastq_2": FASTQ, "barcode": {"type": "integer"}}
    runs = [run("SRR1", roles=("R1", "R2", "barcode"))]
    assert "no place for scATAC" in written(schema(columns), runs)[1]["SRR1"]
    (row,), _ = written(schema(columns | {"fastq_barcode": FASTQ}), runs)
    assert row["fastq_barcode"] == "/o/SRR1_barcode.fastq.gz"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("sample,fastq_1", "cannot serve"),
        ("[]", "lists no columns"),
        ('{"properties": {"outdir": {}}}', "lists no columns"),
        ('{"items": {"properties": {"bam": {"pattern": "bam$"}}}}', "takes FASTQ: bam"),
        ('{"items": {"properties": {"fastq": {"type": "text"}}}}', "properties.fastq.type"),
        ('{"items": {"$ref": "other.json"}}', "other.json, which is not in the file"),
        ('{"items": {"$ref": "#"}}', "in a circle"),
    ],
)
def test_a_file_that_is_no_schema_is_refused(tmp_path, text, reason):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(InputError, match=reason):
        target_for(str(tmp_path / "s.json"))


def test_a_folder_keeps_its_schema_and_a_refused_value_writes_nothing(
    archive, command, schema, tmp_path, capsys
):
    for number in (1, 2):
        archive.add_run(f"SRR000000{number}", size=500)
    out = tmp_path / "out"
    mine, ours = tmp_path / "mine.csv", out / "samplesheet.csv"
    mine.write_text("sample,accession,kit\na,SRR0000001,v2\nb,SRR0000002,v9\n")
    fetch = ["--samples", str(mine), "-g", "-Q", "-o", str(out)]
    assert command(*fetch).returncode == 0
    before = ours.read_text()
    path = schema({"id": {}, "R1": FASTQ, "R2": FASTQ, "kit": {"enum": ["v2", "v3"]}})
    write = ["samplesheet", "-o", str(out), "--for", str(path)]
    assert (main(write), ours.read_text()) == (1, before)
    assert "'v9'" in capsys.readouterr().err
    assert main([*write, "--allow-failures"]) == 0
    path.unlink()
    mine.write_text(mine.read_text().replace("v9", "v3"))
    assert command(*fetch).returncode == 0
    rows = csv.DictReader(ours.read_text().splitlines())
    assert [(row["id"], row["kit"]) for row in rows] == [("a", "v2"), ("b", "v3")]
