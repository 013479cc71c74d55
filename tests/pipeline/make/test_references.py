"""An aligned run gets its references in the step that has the network. The sra-tools are real."""

import asyncio
import gzip
import os
import re
import shutil
import signal

import aligned_run
import pytest
from aligned_run import REFERENCES

from adaptiseq_wf.fastq import references
from adaptiseq_wf.testing.reads import OFFLINE

ONE, TWO = "SRR0000001", "SRR0000002"
READS = sorted(bases for _, _, bases in aligned_run.alignments())


@pytest.fixture
def step(archive, command, aligned, tmp_path):
    """Runs a step on two aligned runs. sra-tools know no other locator than the stand-in's."""
    for id in (ONE, TWO):
        aligned_run.add(archive, id, aligned)
    aligned_run.write_settings(archive, tmp_path / "theirs.mkfg")
    assert command("resolve", "-i", ONE, "-i", TWO, "-g", "-o", "out").returncode == 0

    def start(name, *args, out="out", **env):
        env = {"NCBI_SETTINGS": tmp_path / "theirs.mkfg", **env}
        return command.start(name, "--manifest", f"{out}/manifest.tsv", "-o", out, *args, env=env)

    def run(*args, status=0, **options):
        done = command.finish(start(*args, **options))
        assert done.returncode == status, done.stderr
        return done.stderr

    run.start = start
    return run


@pytest.fixture
def offer(archive, aligned):
    def add(*names):
        return [archive.add_reference(n, (aligned / "refseq" / n).read_bytes()) for n in names]

    return add


def reads(folder, id):
    return sorted(
        gzip.decompress((folder / f"{id}.fastq.gz").read_bytes()).decode().split("\n")[1::4]
    )


def kept(folder):
    return sorted(path.name for path in folder.rglob("NC_*"))


@pytest.mark.parametrize("options", [(), ("--cache", "out/cache")])
def test_conversion_needs_no_network_and_leaves_no_references(archive, step, offer, out, options):
    offer(*REFERENCES)
    assert "references" not in step("download", *options)
    assert kept(out) == list(REFERENCES) and not list(out.rglob("*.fastq*"))
    archive.requests.clear()
    step("convert", "--run", ONE, *options)
    moved = out.rename(out.with_name("données 100%s"))
    options = [word.replace("out", moved.name) for word in options]
    step("convert", "--run", ONE, *options, out=moved.name)
    assert kept(moved) == list(REFERENCES)
    step("convert", *options, out=moved.name)
    assert reads(moved, ONE) == reads(moved, TWO) == READS
    step("download", *options, out=moved.name)
    assert not archive.requests and not list(moved.rglob("references"))


def test_jobs_share_a_caches_references_until_it_is_pruned(
    archive, command, step, offer, out, tmp_path
):
    files, cache = offer(*REFERENCES), ("--cache", "cache")
    jobs = [step.start("download", "--run", id, *cache) for id in (ONE, TWO)]
    assert [command.finish(job).returncode for job in jobs] == [0, 0]
    assert all(archive.sent[file.name] == file.size for file in files)
    assert command("cache", "prune", *cache, "--max-size", "0").returncode == 0
    archive.requests.clear()
    step("convert", *cache)
    assert reads(out, TWO) == READS and not archive.requests
    assert command("cache", "prune", *cache, "--older-than", "1d").returncode == 0
    assert kept(tmp_path / "cache") == list(REFERENCES) and not kept(out)
    assert command("cache", "prune", *cache, "--max-size", "0").returncode == 0
    assert not (tmp_path / "cache/references").exists()


def test_a_second_download_fetches_the_reference_that_was_missing(archive, step, offer, out):
    offer(REFERENCES[0])
    said = step("download")
    assert f"{REFERENCES[1]} did not arrive" in said and "will need a network" in said
    archive.sent.clear()
    offer(REFERENCES[1])
    assert "references" not in step("download")
    assert set(archive.sent) == {REFERENCES[1]}
    archive.requests.clear()
    step("download")
    step("convert")
    assert reads(out, ONE) == READS and not archive.requests


def test_without_sra_tools_it_is_left_to_the_conversion(step, offer, out):
    offer(*REFERENCES)
    said = step("download", PATH=os.path.dirname(shutil.which("adaptiseq-wf")))  # noqa: PTH120
    assert "prefetch and align-info not found" in said and not kept(out)
    step("convert")
    assert reads(out, ONE) == READS


def test_a_damaged_reference_is_not_kept(archive, step, offer, out):
    offer(*REFERENCES)
    archive.plan(REFERENCES[1], "rotten", always=True)
    assert f"{REFERENCES[1]} did not arrive" in step("download", "--run", ONE)
    assert REFERENCES[1] not in kept(out)


def test_contigs_of_a_wgs_project_are_left_to_prefetch_to_find(
    archive, step, offer, aligned, out, tmp_path, monkeypatch
):
    """sra-tools cannot make a WGS project, so an ordinary reference takes the contig's way."""
    files = offer(*REFERENCES)
    monkeypatch.setattr(references, "_WGS_CONTIG", re.compile(REFERENCES[1]))
    monkeypatch.setenv("NCBI_SETTINGS", str(tmp_path / "theirs.mkfg"))
    asyncio.run(references.fetch(ONE, aligned / "run.sra", out / "fetched", 0o444))
    for file in files:
        assert (out / "fetched" / file.name).read_bytes() == file.data
        assert archive.sent[file.name] == file.size


def test_a_killed_download_leaves_no_half_reference(archive, step, offer, out, until):
    offer(*REFERENCES)
    archive.plan(REFERENCES[1], "stall", always=True)
    job = step.start("download")
    until(lambda: archive.sent[REFERENCES[1]])
    os.killpg(job.pid, signal.SIGKILL)
    job.wait()
    archive.lift()
    step("download")
    assert kept(out) == list(REFERENCES)
    archive.requests.clear()
    step("convert")
    assert reads(out, TWO) == READS and not archive.requests


def test_the_users_settings_can_forbid_it(archive, step, offer, tmp_path):
    offer(*REFERENCES)
    with (tmp_path / "theirs.mkfg").open("a") as settings:
        settings.write(OFFLINE)
    assert "turn remote access off" in step("download")
    assert archive.sent.keys().isdisjoint(REFERENCES)


def test_other_runs_need_no_sra_tools_to_be_downloaded(archive, command, out):
    archive.add_run(ONE, size=5000, ena="absent")
    assert command("resolve", "-i", ONE, "-g", "-o", "out").returncode == 0
    bare = {"PATH": os.path.dirname(shutil.which("adaptiseq-wf"))}  # noqa: PTH120
    done = command("download", "--manifest", "out/manifest.tsv", "-o", "out", env=bare)
    assert done.returncode == 0 and "references" not in done.stderr
    assert (out / f"{ONE}.sra").exists() and not list(out.rglob("references"))
