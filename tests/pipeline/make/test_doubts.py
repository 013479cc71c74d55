"""While NCBI cannot be asked, no step or pipeline gets reads that may lack their barcode."""

import asyncio
import json
from pathlib import Path

import pytest

from adaptiseq_wf import Cause
from adaptiseq_wf.integrations.snakemake import wrappers
from adaptiseq_wf.model.events import ignore

DOUBTFUL, BULK = "SRR0000001", "SRR0000002"


@pytest.fixture(autouse=True)
def _outage(archive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    archive.add_run(DOUBTFUL, "single", 2000, library_layout="PAIRED")
    archive.add_run(BULK, "single", 2000)
    for service in ("eutils", "sdl", "trace"):
        archive.plan(service, 503, always=True)


@pytest.mark.parametrize("limit", [None, "1MB"])
@pytest.mark.parametrize("is_fetched", [False, True])
def test_a_step_waits_for_the_answer(archive, fetch, logs, limit, is_fetched):
    options = {"exec": "echo {id} >> seen; cat {single} > /dev/null", "max_disk": limit}
    if is_fetched:
        assert fetch(DOUBTFUL).ok
    [failure] = fetch(DOUBTFUL, BULK, **options).failed
    assert failure.id == DOUBTFUL and "--allow-lite" in failure.message
    assert Path("seen").read_text().split() == [BULK]
    archive.lift()
    assert fetch(DOUBTFUL, BULK, **options).ok and not logs()[1]
    assert Path("seen").read_text().split() == [BULK, DOUBTFUL]


def test_allow_lite_takes_the_files_as_they_are(fetch):
    assert fetch(DOUBTFUL, exec="cat {single} > seen", allow_lite=True).ok
    assert Path("seen").stat().st_size


def test_nextflows_module_keeps_no_lesser_copy_for_resume(archive, command):
    flat = archive.add_run("SRR0000003", "single", 20_000, ena_qualities="Q30").accession
    done = command("nextflow", "fetch", "--name", "a", "-i", f"{DOUBTFUL},{flat}")
    assert (done.returncode, json.loads(done.stdout)) == (1, {})
    assert "has all its reads" in done.stderr and "made-up qualities" in done.stderr


@pytest.mark.parametrize(
    ("wrapper", "id", "output"),
    [("run", "SRR0000003", "a.fastq.gz"), ("resolve", DOUBTFUL, "manifest.tsv")],
)
def test_nor_does_a_wrapper(archive, wrapper, id, output):
    archive.add_run("SRR0000003", "single", 20_000, ena_qualities="Q30")
    params = archive.settings | {"retry_wait": 0.01}
    params |= {"accession": id} if wrapper == "run" else {"accessions": [id]}
    job = wrappers.JobDescription(
        input={},
        inputs=[],
        output={},
        outputs=[output],
        params=params,
        wildcards={},
        threads=1,
        log=None,
    )
    result = asyncio.run(getattr(wrappers, wrapper)(job, ignore))
    assert [(one.id, one.cause) for one in result.failed] == [(id, Cause.LOOKUP)]
    assert not Path("a.fastq.gz").exists()
