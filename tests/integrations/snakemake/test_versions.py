"""The pipeline that `init` writes, on each Snakemake of tests/snakemakes.py, without conda."""

import os
import sys
from pathlib import Path

import pytest
import yaml
from bare import link_standard_programs
from snakemakes import TESTED


@pytest.fixture
def without_conda(project, tmp_path):
    link_standard_programs(tmp_path / "bin")
    project.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{tmp_path / 'bin'}"


@pytest.mark.usefixtures("without_conda")
@pytest.mark.parametrize("each_snakemake", [*TESTED, "newest"], indirect=True)
def test_a_first_start_a_dry_run_and_an_added_sample(command, project, archive, each_snakemake):
    runs = {name: archive.add_run(f"SRR000000{n}") for n, name in enumerate("ab", 1)}
    assert command("init", project.folder).returncode == 0
    project.snakefile = project.folder / "Snakefile"
    # The default scheduler of 9.10 fails on any workflow unless the solver cbc is installed.
    project.options = ["--scheduler", "greedy"] if each_snakemake.startswith("9.10.") else []
    project.config = yaml.safe_load((project.folder / "config.yaml").read_text())
    sheet, counts = project.folder / "samples.csv", project.folder / "results/read-counts.tsv"

    sheet.write_text("sample,accession\na,SRR0000001\n")
    assert "Warning" not in project.run().text
    assert counts.read_text() == f"a\t{2 * runs['a'].spots}\n"

    sheet.write_text("sample,accession\na,SRR0000001\nb,SRR0000002\n")
    foretold = project.run("--dry-run")
    assert not project.fetched
    ran = project.run()
    assert ran.jobs == foretold.jobs and ran.jobs["count"] == 1
    assert project.fetched == {file.name for file in runs["b"].files}
    assert counts.read_text() == "".join(f"{name}\t{2 * run.spots}\n" for name, run in runs.items())
    assert "SRR0000002" in (project.folder / "results/reads/samplesheet.csv").read_text()


@pytest.mark.usefixtures("each_snakemake")
@pytest.mark.parametrize("each_snakemake", ["9.13.7"], indirect=True)
def test_deleted_tables_and_logs_come_back(project, archive):
    archive.add_run("SRR0000001")
    project.run(accessions=["SRR0000001"])
    for names in (["success.log"], ["manifest.tsv", "metadata.tsv", "samplesheet.csv"]):
        for name in names:
            project.path(name).unlink()
        project.run()
        assert all("SRR0000001" in project.path(name).read_text() for name in names)


@pytest.mark.usefixtures("each_snakemake", "without_conda")
@pytest.mark.parametrize("each_snakemake", ["oldest"], indirect=True)
def test_the_oldest_release_lints_and_runs_a_wrapper_as_the_manual_says(project, archive):
    run = archive.add_run("SRR0000001", "single")
    assert "in a good condition" in project.run("--lint", accessions=[run.accession]).text

    rule = """
rule get_fastq:
    output: "{accession}.fastq.gz"
    conda: lambda wildcards: None
    wrapper: wrapper_uri("run")
"""
    project.pipeline(rule, "from adaptiseq_wf.plugin import wrapper_uri\n")
    project.run("SRR0000001.fastq.gz")
    assert (project.folder / "SRR0000001.fastq.gz").read_bytes() == run.files[0].data
