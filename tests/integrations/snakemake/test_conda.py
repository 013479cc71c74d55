"""--use-conda builds the environment, and runs in it the workflow's own copy of the package."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import bare
import pytest

from adaptiseq_wf.fastq.convert import PROGRAMS

ROOT = Path(__file__).parents[3]
OFFLINE = ("--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
# Appended to a copy's version.py: the user agent then tells which copy ran, under which Python.
MARK = '\nimport sys\nVERSION = f"{name}:{{sys.prefix}}"\n'


def mark(package, name):
    with (package / "version.py").open("a") as stream:
        stream.write(MARK.format(name=name))


def make_clone(clone):
    for folder in ("adaptiseq_wf", "workflow", "rules"):
        shutil.copytree(ROOT / folder, clone / folder)
    return clone


@pytest.mark.timeout(900)
def test_a_switch_to_ncbi_takes_one_start_if_only_conda_has_sra_tools(
    project, archive, needs, tmp_path
):
    """The environment gets this machine's sra-tools, as the tests use no bioconda."""
    needs("conda", "latf-load", *PROGRAMS)
    run = archive.add_run("SRR0000001", size=5000, ena_qualities="Q30")
    envs = make_clone(tmp_path / "clone") / "workflow/envs"
    lines = (envs / "convert.yaml").read_text().splitlines(keepends=True)
    kept = (line for line in lines if not re.search("bioconda|sra-tools|pysam", line))
    (envs / "convert.yaml").write_text("".join(kept))
    programs = " ".join(map(shutil.which, PROGRAMS))
    (envs / "convert.post-deploy.sh").write_text(f'#!/bin/sh\nln -s {programs} "$CONDA_PREFIX/bin"')
    bare.link_standard_programs(tmp_path / "bin")
    (tmp_path / "bin/conda").symlink_to(shutil.which("conda"))
    project.environ = {"PATH": os.pathsep.join([str(tmp_path / "bin"), f"{sys.prefix}/bin"])}
    project.launchers, project.snakefile = {}, envs.parent / "Snakefile"

    ran = project.run("--use-conda", "--conda-prefix", tmp_path / "e", accessions=[run.accession])

    assert ran.jobs["convert"] == 1
    assert "converted" in project.log("success.log")[run.accession]
    assert project.fastqs.keys() == {file.name for file in run.files}


@pytest.mark.timeout(900)
def test_from_a_clone_and_through_module(projects, archive, needs, tmp_path, files_of):
    needs("conda")
    run = archive.add_run("SRR0000001")
    environments = tmp_path / "environments"

    def check(project, name):
        project.run("--use-conda", "--conda-prefix", environments, accessions=[run.accession])
        assert project.fastqs == files_of(run)
        assert project.fetched == files_of(run).keys()
        for request in archive.requests:  # Snakemake's own Python makes some of the look-ups
            python = "" if request in archive.lookups else f"{environments}/"
            assert f"adaptiseq-wf/{name}:{python}" in request.headers["User-Agent"]

    clone = make_clone(tmp_path / "a clone")
    mark(clone / "adaptiseq_wf", "clone")
    project = projects("from a clone")
    project.launchers = {}  # which have imported the checkout's package
    project.snakefile = clone / "workflow/Snakefile"
    check(project, "clone")

    pip = [sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", tmp_path, ROOT]
    subprocess.run(pip, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    mark(tmp_path / "installed/adaptiseq_wf", "wheel")
    project = projects("through module")
    project.environ = {"PYTHONPATH": str(tmp_path / "installed")}
    project.pipeline("")
    check(project, "wheel")
