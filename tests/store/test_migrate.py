"""What the release with format version 1 stored opens whole. That release writes it, here."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from adaptiseq_wf.testing import Link
from adaptiseq_wf.transfer.part_meta import held_bytes

RELEASE = "601b4a8"
PIPELINE = """
from adaptiseq_wf import snakefile

module reads:
    snakefile: snakefile()
    config: {"accessions": "list.txt", "merge": "ex"}

use rule * from reads as reads_*

rule all:
    input: reads.complete, "sheet", lambda w: expand("counted/{id}", id=reads.experiments())

rule sheet:
    input: reads.complete
    output: "sheet"
    shell: "echo sheet >> trace; cp results/samplesheet.csv {output}"

rule count:
    input: lambda w: reads.fastqs(w.id)
    output: "counted/{id}"
    shell: "echo {wildcards.id} >> trace; cat {input} | wc -c > {output}"
"""


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """The variables under which Python imports that release."""
    folder = tmp_path_factory.mktemp("release")
    git = ["git", "-C", Path(__file__).parents[2], "archive", RELEASE]
    archived = subprocess.run(git, capture_output=True)
    if archived.returncode:
        pytest.skip(f"this checkout's history does not reach {RELEASE}")
    subprocess.run(["tar", "-x", "-C", folder], input=archived.stdout, check=True)
    return {"PYTHONPATH": str(folder)}


def test_a_folder_a_cache_and_a_partial_file(old, command, archive, tmp_path, until, needs):
    needs("fasterq-dump", "latf-load")
    archive.add_run("SRR0000001", size=5_000, library_layout="SINGLE")
    archive.add_run("SRR0000002", size=5_000, ena="absent")
    large = archive.add_run("SRR0000003", "single", 8_000_000).files[0]
    small = ("-i", "SRR0000001,SRR0000002", "-g", "--cache", "cache")
    assert command(*small, "-i", "SRR9999999", "-e", "ex", "-o", "out", env=old).returncode == 1
    archive.link = Link(total_rate=2_000_000)
    killed = command.start("-i", "SRR0000003", "-g", "-o", "out", env=old)
    until(lambda: sum(archive.sent.values()) > 2_000_000)
    killed.send_signal(signal.SIGTERM)
    command.finish(killed)
    held = held_bytes(tmp_path / "out" / f"{large.name}.part")
    assert held and '"format":1' in (tmp_path / "out/.adaptiseq-wf/format.json").read_text()
    lines = (tmp_path / "out/success.log").read_text()
    archive.link = Link()
    archive.requests.clear()
    archive.sent.clear()

    assert command(*small, "-e", "ex", "-o", "out").returncode == 0
    assert not archive.requests
    assert (tmp_path / "out/success.log").read_text() == lines
    assert "SRR9999999\tnot found" in (tmp_path / "out/fail.log").read_text()
    assert "2 runs from the cache" in command(*small, "-o", "other").stderr
    assert not archive.sent
    assert command("-i", "SRR0000003", "-g", "-o", "out", "--max-segments", "1").returncode == 0
    assert archive.sent[large.name] <= large.size - held + 10
    assert command("verify", "-o", "out").returncode == 0
    assert not list(tmp_path.rglob("*.kept-*"))
    record = (tmp_path / "out/.adaptiseq-wf/record.jsonl").read_text()
    assert '"not_found"' in record and '"ncbi_for_record"' in record
    assert "format version 2" in command("status", "-o", "out", env=old).stderr


def test_a_finished_pipeline(old, archive, launcher, tmp_path):
    for number in (1, 2, 3):
        archive.add_run(f"SRR000000{number}", size=1_300_000, experiment=f"SRX00000{number // 2}")
    archive.add_run("SRR0000004", experiment="SRX000004")
    (tmp_path / "Snakefile").write_text(PIPELINE)

    def snakemake(count, release=None, *options):
        (tmp_path / "list.txt").write_text("".join(f"SRR000000{n + 1}\n" for n in range(count)))
        (tmp_path / "trace").write_text("")
        archive.requests.clear()
        archive.sent.clear()
        environ = os.environ | archive.environ | (release or {})
        command = ["snakemake", "-c2", "--scheduler", "greedy", *options]
        if release:
            done = subprocess.run(command, cwd=tmp_path, env=environ, capture_output=True)
        else:
            done = launcher.run(command, environ, tmp_path, 280)
        assert done.returncode == 0, done.stderr
        return sorted((tmp_path / "trace").read_text().split())

    assert snakemake(3, old) == ["SRX000000", "SRX000001", "sheet"]
    snakemake(3, None, "--dry-run")
    assert '"format":1' in (tmp_path / "results/.adaptiseq-wf/format.json").read_text()
    assert (snakemake(3), archive.requests) == ([], [])

    used = tmp_path / "results/fastq/SRX000000_1.fastq.gz"
    used.resolve().unlink()
    used.unlink()
    assert snakemake(4) == ["SRX000004", "sheet"]
    assert {name[:10] for name in archive.sent} == {"SRR0000004"}
    assert not list(tmp_path.rglob("*.kept-*"))
