"""The manual's way into an object store: rclone, against a real S3 server on loopback."""

import os
import re
import socket
import subprocess
from itertools import islice
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[3] / "docs"
KEYS = {"ACCESS_KEY_ID": "made-up", "SECRET_ACCESS_KEY": "made-up-too"}


def is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


@pytest.fixture
def s3(needs, tmp_path, until):
    """The variables that give rclone a remote called s3."""
    needs("weed", "rclone")
    # Below the ports that the system hands out, which another test could get before weed binds.
    ports = list(islice(filter(is_free, range(20_000, 30_000)), 8))
    names = [f"{s}.port{g}" for s in ("s3", "master", "volume", "filer") for g in ("", ".grpc")]
    (tmp_path / "s3").mkdir()
    server = subprocess.Popen(
        [
            *("weed", "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *(f"-{name}={port}" for name, port in zip(names, ports, strict=True)),
            *("-master.telemetry=false", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=10"),
            *("-master.raftHashicorp", "-master.electionTimeout=100ms"),
            *("-master.heartbeatInterval=50ms", "-s3.localSocket=s3", "-filer.localSocket=filer"),
        ],
        cwd=tmp_path / "s3",
        env=os.environ | {f"AWS_{name}": value for name, value in KEYS.items()},
        stderr=subprocess.DEVNULL,
    )
    remote = {"TYPE": "s3", "PROVIDER": "SeaweedFS", "ENDPOINT": f"http://127.0.0.1:{ports[0]}"}
    variables = {f"RCLONE_CONFIG_S3_{name}": value for name, value in (remote | KEYS).items()}
    variables["RCLONE_CONFIG"] = os.devnull

    def answers():
        assert server.poll() is None
        with socket.socket() as client:
            return not client.connect_ex(("127.0.0.1", ports[0]))

    try:
        until(answers)
        yield variables
    finally:
        server.kill()
        server.wait()


def test_the_reads_reach_the_bucket_and_leave_the_disk(s3, archive, get, out, logs, tmp_path):
    pages = "".join(page.read_text() for page in DOCS.glob("recipes/*.md"))
    upload = re.search(r"--exec '([^']*rclone[^']*)'", pages)[1]
    runs = [archive.add_run(f"SRR{number:07}", size=100_000) for number in range(1, 5)]

    get(*runs, "--max-disk", "500kB", "--exec", upload, env=s3)

    assert set(logs()[0].values()) == {"md5; released"}
    assert not list(out.glob("SRR*"))
    back = tmp_path / "back"
    subprocess.run(["rclone", "copy", "s3:my-bucket", back], env=os.environ | s3, check=True)
    found = {path.relative_to(back): path.read_bytes() for path in back.glob("*/*")}
    assert found == {Path(run.accession, f.name): f.data for run in runs for f in run.files}
