"""The small pipeline, as it is run from a shell."""

import csv
import gzip
import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from adaptiseq_wf.testing import Archive, Link
from adaptiseq_wf.version import VERSION

PIPELINE = Path(__file__).parents[3] / "workflow" / "nextflow"
SHEET_SCHEMA = r"""{"title": "Ann's $HOME", "items": {"properties": {
    "sample": {}, "fastq_1": {"pattern": "^\\S+\\.gz$"}, "fastq_2": {},
    "strandedness": {"default": "auto"}
}}}"""


@pytest.fixture
def archive():
    # Slow enough that two jobs which ran at once would be seen to.
    with Archive(Link(connection_rate=100_000)) as archive:
        yield archive


def test_all_download_jobs_keep_to_one_budget_and_runs_are_merged(nextflow, archive, tmp_path):
    runs = [archive.add_run(f"SRR000000{n}", size=100_000, experiment="SRX0000001") for n in (1, 2)]

    (tmp_path / "site.config").write_text("params.max_cpus = 16\nparams.igenomes_base = '/data'")
    (tmp_path / "schema.json").write_text(SHEET_SCHEMA)

    outcome = nextflow(
        *("run", PIPELINE, "--input", "SRR0000001,SRR0000002", "--merge", "ex"),
        *("-c", "site.config", "--cahce", "c"),
        *("--batch_runs", 1, "--max_conns_per_host", 2, "--samplesheet_for", "schema.json"),
    )

    assert outcome.status == 0
    assert outcome.tasks("ADAPTISEQ_DOWNLOAD") == ["b0001", "b0002"]
    assert archive.peak == 2
    (warning,) = [line for line in outcome.output.splitlines() if "no parameter" in line]
    assert warning.endswith("no parameter --cahce, so it is ignored. Did you mean --cache?")
    with (tmp_path / "results/samplesheet.csv").open() as sheet:
        (row,) = csv.DictReader(sheet)
    assert (row["sample"], row["strandedness"]) == ("SRX0000001", "auto")
    assert Path(row["fastq_2"]).read_bytes() == b"".join(run.files[1].data for run in runs)
    versions = yaml.safe_load((tmp_path / "results/pipeline_info/versions.yml").read_text())
    assert versions == {"adaptiseq-wf": VERSION}


def test_names_and_entries_stay_text(nextflow, archive, tmp_path):
    run = archive.add_run("SRR0000001", "single", 10_000, title='a "b", $(touch ran)')
    odd = 'it\'s "a" `touch ran`; é'
    cache = f"{odd} $HOME $(touch ran) [1] *"
    (tmp_path / "Ann's list (2).txt").write_text("SRR0000001\n`touch>ran`x\n")

    outcome = nextflow(
        *("run", PIPELINE, "--input", "Ann's list (2).txt", "--outdir", odd),
        *("--cache", cache, "--allow_failures"),
    )

    assert outcome.status == 0
    assert (tmp_path / odd / run.files[0].name).read_bytes() == run.files[0].data
    assert (tmp_path / cache).is_dir()
    (failure,) = (tmp_path / odd / "fail.log").read_text().splitlines()
    assert "touch>ran`x" in failure
    assert "line 2" in failure
    assert not list(tmp_path.rglob("ran"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--input", "lsit.txt"), "There is no list lsit.txt"),
        (("--input", "SRR0000001", "--outdir", "$HOME"), "cannot pass on files whose path holds"),
        (("--input", "SRR0000001", "--dry-run"), "dry_run is a setting of the command"),
    ],
)
def test_bad_input_is_named(nextflow, archive, arguments, message):
    outcome = nextflow("run", PIPELINE, *arguments)

    assert outcome.status == 1
    assert message in outcome.output
    assert not archive.requests


def test_with_a_uri_it_publishes_there_and_keeps_a_trial_apart(nextflow, archive, tmp_path, md5sum):
    run = archive.add_run("SRR0000001", "single", 10_000)
    bucket = tmp_path / "bucket"
    given = ("run", PIPELINE, "--input", run.accession, "--outdir", bucket.as_uri())
    (tmp_path / "schema.json").write_text(SHEET_SCHEMA)
    given += ("--samplesheet_for", "schema.json")

    assert nextflow(*given).tasks("ADAPTISEQ_SAMPLE") == [run.accession]
    copied = (bucket / (name := run.files[0].name)).stat().st_mtime_ns
    assert nextflow(*given, "--first_reads", 3, "-resume").status == 0
    assert nextflow(*given, "-resume").tasks("ADAPTISEQ_SAMPLE", "Cached") == [run.accession]

    assert (bucket / name).stat().st_mtime_ns == copied
    tables = {"manifest.tsv", "metadata.tsv", "samplesheet.csv", "success.log", "fail.log"}
    expected = {name, "report.html", "checksums.md5", "pipeline_info", "trial", *tables}
    assert md5sum(bucket) == md5sum(bucket / "trial") == {name}
    assert {path.name for path in bucket.iterdir()} == expected
    assert (bucket / name).read_bytes() == run.files[0].data
    assert f",{bucket.as_uri()}/{name},,auto" in (bucket / "samplesheet.csv").read_text()
    assert gzip.decompress((bucket / "trial" / name).read_bytes()).count(b"\n") == 12


def test_the_help_and_the_schema_are_made_from_the_settings(nextflow, command):
    outcome = nextflow("run", PIPELINE, "--help")

    schema = (PIPELINE / "nextflow_schema.json").read_text()
    assert schema == command("nextflow", "schema").stdout, "its $comment says how to make it again"
    jsonschema.validate({"input": "list.txt", "where": "a=b", "jobs": 3}, json.loads(schema))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"merge": "all"}, json.loads(schema))
    assert outcome.status == 0
    assert re.search("--merge +Merge runs by .* One of ex, ", outcome.output)
    assert "--exec" not in outcome.output.replace("of --exec", "")


def test_a_preview_ends_with_the_default_parser(nextflow, archive):
    outcome = nextflow(
        "run", PIPELINE, "--input", "SRR0000001", "-preview", env={"NXF_SYNTAX_PARSER": "v1"}
    )

    assert outcome.status == 0
    assert not archive.requests


def test_the_strict_syntax_holds(nextflow):
    outcome = nextflow("lint", PIPELINE)

    assert outcome.status == 0
    sources = [*PIPELINE.rglob("*.nf"), *PIPELINE.rglob("*.config")]
    assert f"{len(sources)} files had no errors" in outcome.output
