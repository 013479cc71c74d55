"""`demo` and `init`."""

import gzip
import os
import sys
from pathlib import Path

import yaml
from bare import link_standard_programs


def delivered(folder):
    return {line.split("\t")[1] for line in (folder / "success.log").read_text().splitlines()}


def test_the_demo_runs_without_sra_tools_and_then_with_them(command, tmp_path, needs):
    programs = tmp_path / "bin"
    link_standard_programs(programs)
    bare = {"PATH": f"{programs}{os.pathsep}{Path(sys.executable).parent}", "ASEQ_FORMAT": "sra"}

    done = command("demo", env=bare, timeout=280)

    assert done.returncode == 0, done.stderr
    assert "made up" in done.stderr
    demo = tmp_path / "demo"
    assert {run[:3] for run in delivered(demo)} == {"SRR", "ERR", "DRR", "CRR"}
    assert gzip.decompress((demo / "fastq/SRR0000001_1.fastq.gz").read_bytes()).startswith(b"@")
    assert (demo / "report.html").exists()

    needs("fasterq-dump", "latf-load")
    done = command("demo", timeout=280)
    assert done.returncode == 0, done.stderr
    assert "SRR0000007" in delivered(demo)


def test_the_demo_leaves_someone_elses_folder_alone(command, tmp_path):
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo/config.yaml").write_text("mine")
    assert command("demo").returncode == 2
    assert [path.read_text() for path in (tmp_path / "demo").iterdir()] == ["mine"]


def test_init_writes_a_pipeline_that_works(command, project, archive):
    assert command("init", project.folder).returncode == 0
    project.snakefile = project.folder / "Snakefile"
    config = yaml.safe_load((project.folder / "config.yaml").read_text())
    rows = [line.split(",") for line in (project.folder / "samples.csv").read_text().split()[1:]]
    runs = {name: archive.add_run(accession) for name, accession, *_ in rows}

    project.options = []
    project.run(**config)

    counts = (project.folder / "results/read-counts.tsv").read_text()
    assert counts == "".join(f"{name}\t{2 * run.spots}\n" for name, run in runs.items())
    project.snakefile.write_text("mine")
    assert command("init", project.folder).returncode == 2
    assert project.snakefile.read_text() == "mine"
