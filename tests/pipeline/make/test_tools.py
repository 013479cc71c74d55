"""Faulty sra-tools cost no download."""

import os

import pytest


@pytest.fixture
def planted(tmp_path):
    def plant(program, script):
        path = tmp_path / "bin" / program
        path.parent.mkdir()
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return {"PATH": f"{path.parent}{os.pathsep}{os.environ['PATH']}"}

    return plant


@pytest.mark.parametrize(
    ("script", "check", "note"),
    [
        ("echo 'no libncbi-vdb.so'; exit 127", "md5", "no libncbi-vdb.so"),
        ("echo 'x err: odd column'; exit 3", "md5, vdb-validate objected", "odd column"),
    ],
)
def test_the_archives_md5_outweighs_vdb_validate(
    archive, command, planted, tmp_path, script, check, note
):
    run = archive.add_run("SRR0000001", size=5000)
    done = command("-i", run.accession, env=planted("vdb-validate", script))
    assert done.returncode == 0 and note in done.stderr
    assert (tmp_path / "success.log").read_text().rstrip().split("\t")[2] == check
    assert sum(archive.sent.values()) == run.sra.size


@pytest.mark.parametrize(
    ("script", "reason"),
    [("echo '\"fasterq-dump\" version 2.11.3'", "2.11.3, which is too old"), ("exit 127", "start")],
)
def test_unusable_sra_tools_are_found_before_any_download(
    archive, command, planted, needs, script, reason
):
    needs("fastq-dump")
    run = archive.add_run("SRR0000001", size=5000)
    done = command("-i", run.accession, "-q", env=planted("fasterq-dump", script))
    assert done.returncode == 1 and reason in done.stderr and "sra-tools>=3" in done.stderr
    assert not archive.sent
