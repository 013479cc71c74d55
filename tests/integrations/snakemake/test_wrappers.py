"""The wrappers alone, in rules of a user's own."""

import asyncio
import os

import pytest

from adaptiseq_wf.integrations.snakemake import wrappers
from adaptiseq_wf.integrations.snakemake.wrappers import JobDescription
from adaptiseq_wf.model.errors import DiskFullError, InputError

HEAD = "from adaptiseq_wf.plugin import wrapper_uri\n"


def test_resolve_and_download(project, archive, files_of):
    good, bad = archive.add_run("SRR0000001"), archive.add_run("SRR0000002", "single")
    archive.plan(bad.files[0].name, "corrupt", always=True)
    (project.folder / "list.txt").write_text("SRR0000001\nSRR9999999\n")
    rules = """
rule download:
    input: manifest="plan/manifest.tsv"
    output: success="downloaded.log"
    params: outdir="results/fastq", jobs=2
    log: "download.log"
    wrapper: wrapper_uri("download")

rule resolve:
    input: "list.txt"
    output: manifest="plan/manifest.tsv", metadata="plan/metadata.tsv", fail="plan/fail.log"
    params: accessions=["SRR0000002"], allow_failures=True
    wrapper: wrapper_uri("resolve")
"""
    project.pipeline(rules, HEAD)

    project.run(status=1)
    plan = {path.name: path.read_text() for path in (project.folder / "plan").iterdir()}
    assert plan.keys() == {"manifest.tsv", "metadata.tsv", "fail.log"}
    assert "SRR9999999" in plan["fail.log"]
    assert good.title in plan["metadata.tsv"]
    assert project.log("fastq/fail.log").keys() == {bad.accession}

    archive.lift()
    project.run()
    assert project.fetched == files_of(bad).keys()
    assert project.fastqs.items() >= files_of(good, bad).items()
    assert (project.folder / "downloaded.log").read_text().count("md5") == 2


def test_one_run(project, archive):
    three = archive.add_run("SRR0000001", "three")
    single = archive.add_run("SRR0000002", "single")
    archive.add_run("SRR0000003", "paired")
    archive.add_run("CRR000004", "single")
    ancient = archive.add_run("SRR0000005", "three")
    [bulk] = (file for file in ancient.files if file.role == "unpaired")
    bulk.change(ancient.files[0].data * 200)
    rules = """
rule all:
    input: "pe/SRR0000001_1.fastq.gz", "my sample.fq.gz", "se/SRR0000003.fastq.gz", "CRR000004.fq",
        "pe/SRR0000005_1.fastq.gz"

rule plain:
    output: "{accession,CRR[0-9]+}.fq"
    wrapper: wrapper_uri("run")

rule paired:
    output: "pe/{accession}_1.fastq.gz", "pe/{accession}_2.fastq.gz"
    log: "logs/{accession}.log"
    wrapper: wrapper_uri("run")

rule single:
    output: "se/{accession}.fastq.gz"
    wrapper: wrapper_uri("run")

rule named:
    output: "my sample.fq.gz"
    params: accession="SRR0000002", cache="cache"
    wrapper: wrapper_uri("run")
"""
    project.pipeline(rules, HEAD)

    ran = project.run("--keep-going", status=1)

    mates = {file.name: file.data for file in three.files if file.role != "unpaired"}
    assert {path.name: path.read_bytes() for path in (project.folder / "pe").glob("S*")} == mates
    assert "SRR0000005 has SRR0000005.fastq.gz, " in ran.text
    assert "SRR0000001.fastq.gz holds reads without mates" in ran.text
    assert (project.folder / "my sample.fq.gz").is_symlink() == bool(os.geteuid())
    assert (project.folder / "my sample.fq.gz").read_bytes() == single.files[0].data
    assert "SRR0000003 has SRR0000003_1.fastq.gz, SRR0000003_2.fastq.gz" in ran.text
    assert not (project.folder / "se/SRR0000003.fastq.gz").exists()
    assert "CRR000004 has CRR000004.fq.gz, which the rule's outputs do not match" in ran.text
    assert not (project.folder / "CRR000004.fq").exists()


def test_the_download_wrapper_uses_and_releases_within_its_limit(archive, tmp_path, monkeypatch):
    runs = [archive.add_run(f"SRR000000{n}", "single", 500_000) for n in (1, 2, 3)]
    monkeypatch.chdir(tmp_path)

    def call(wrapper, inputs, output, **params):
        job = JobDescription({}, inputs, {}, [output], params | archive.settings, {}, 1, None)
        return asyncio.run(wrapper(job, lambda event: None))

    call(wrappers.resolve, [], "manifest.tsv", accessions=[run.accession for run in runs])
    with pytest.raises(DiskFullError):
        call(wrappers.download, ["manifest.tsv"], "log", max_disk="1MB")
    with pytest.raises(InputError, match="release_after needs the imported workflow"):
        call(wrappers.download, ["manifest.tsv"], "log", max_disk="1MB", release_after="{run}")
    with pytest.raises(InputError, match="would delete the rule's outputs"):
        call(wrappers.run, [], "a.fastq.gz", accession="SRR0000001", max_disk="1MB", exec="true")

    command = "cat results/*.gz > {id}"  # all that is on disk meanwhile
    assert call(wrappers.download, ["manifest.tsv"], "log", max_disk="0.9MB", exec=command).ok
    assert all((tmp_path / run.accession).read_bytes() == run.files[0].data for run in runs)
    assert not list(tmp_path.glob("results/*.gz"))
