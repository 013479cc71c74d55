"""-a, against the stand-in ascp. The real one is proprietary, and has not been run."""

import asyncio
import itertools
import json
import os
import subprocess

import pytest

from adaptiseq_wf.model.errors import DiskFullError, InputError
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net import faults
from adaptiseq_wf.testing import Link
from adaptiseq_wf.testing.ascp import GSA_KEY
from adaptiseq_wf.transfer import programs

KEY = "aspera/etc/aspera/aspera_bypass_rsa.pem"


@pytest.fixture
def ascp(archive, tmp_path, request, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return archive.install_ascp(tmp_path / "aspera", getattr(request, "param", "aspx"))


@pytest.fixture
def fetch(archive, ascp, tmp_path):
    def fetch(file, rate=None, progress=lambda held: None, **settings):
        user = "aspera01" if file.name.startswith("C") else "era-fasp"
        program = programs.aspera(Settings(ascp=str(ascp), **archive.settings, **settings))
        url = f"fasp://{user}@127.0.0.1{file.path}"
        return asyncio.run(program.fetch(url, tmp_path, file.size, rate, progress)).read_bytes()

    return fetch


@pytest.fixture
def file(archive):
    return archive.add_run("ERR0000001", "single").files[0]


def hosts(archive, file):
    transfers = [one for one in archive.requests if one.headers.get("Range") != "bytes=0-0"]
    return {one.host for one in transfers if one.name == file.name}


@pytest.mark.parametrize("ascp", ["aspx", "partial"], indirect=True)
def test_a_broken_session_resumes_in_either_style(archive, file, fetch):
    archive.plan(file.name, "cut")
    with pytest.raises(faults.Fault, match="Session data transfer timeout") as caught:
        fetch(file)
    assert caught.type is faults.Fault
    seen = []
    assert fetch(file, progress=seen.append) == file.data
    assert seen[0] == pytest.approx(file.size / 2, rel=0.1)
    assert archive.sent[file.name] == file.size


def test_the_rate_is_given_in_bits(file, fetch, tmp_path):
    fetch(file, rate=10e6)
    call = json.loads((tmp_path / "aspera/calls.jsonl").read_text())
    assert call[call.index("-l") + 1] == "80000k"


@pytest.mark.parametrize(
    ("fault", "kind", "text"),
    [
        (404, faults.Missing, "No such file"),
        (401, faults.Unusable, "4.4.4"),
        ("drop", faults.Unusable, "33001"),
        ("hang", faults.Unusable, "UDP"),
        (507, DiskFullError, "No space left"),
    ],
)
def test_failures_are_told_by_their_text(archive, file, fetch, fault, kind, text):
    archive.plan(file.name, fault)
    with pytest.raises(kind, match=text):
        fetch(file, stall_timeout=1 if fault == "hang" else 30)


def test_the_stand_in_waits_at_a_password_prompt(ascp, file, tmp_path):
    (tmp_path / KEY).write_text("an old key")
    call = [ascp, "-P33001", "-i", tmp_path / KEY, f"era-fasp@127.0.0.1:{file.path}", tmp_path]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(call, start_new_session=True, **pipes) as process:
        said = b""
        while not said.endswith(b"Password: "):
            said += process.stderr.read(1) or pytest.fail(f"no prompt in {said}")
        assert process.poll() is None
        assert b"failed to authenticate" in process.communicate()[0]


@pytest.mark.parametrize(
    ("key", "reason"), [("old", "failed to authenticate"), (None, "not found")]
)
def test_a_refused_ascp_gives_way_to_https(archive, ascp, file, command, tmp_path, key, reason):
    (tmp_path / KEY).write_text(key) if key else (tmp_path / KEY).unlink()
    # Input that never ends, as at a terminal: a prompt that could read it would wait for ever.
    silent, held_open = os.pipe()
    done = command.finish(command.start("-i", "ERR0000001", "-ga", "--ascp", ascp, stdin=silent))
    os.close(silent), os.close(held_open)
    assert done.returncode == 0, done.stderr
    assert reason in " ".join((done.stdout + done.stderr).split())
    assert (tmp_path / file.name).read_bytes() == file.data
    assert hosts(archive, file) == {"ena-files"}


def test_the_program_and_key_are_found_where_ascli_puts_them(ascp, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="ascli config ascp install"):
        programs.aspera(Settings())
    sdk = tmp_path / ".aspera/sdk"
    sdk.mkdir(parents=True)
    ascp.rename(sdk / "ascp")
    key = (tmp_path / KEY).rename(sdk / "aspera_bypass_rsa.pem")
    found = programs.aspera(Settings())
    assert (found.path, found.ena_key) == (sdk / "ascp", key)


def test_a_named_key_must_exist(ascp):
    with pytest.raises(InputError, match="nowhere"):
        programs.aspera(Settings(ascp=str(ascp), aspera_key="nowhere"))


def test_a_missing_ascp_is_reported(file, command, tmp_path):
    done = command("-i", "ERR0000001", "-ga", env={"PATH": tmp_path, "HOME": tmp_path})
    assert "ascli config ascp install" in " ".join((done.stdout + done.stderr).split())
    assert (tmp_path / file.name).read_bytes() == file.data


@pytest.mark.parametrize("fault", ["browser-check", "empty", 445, "drop"])
def test_what_gsa_sends_in_place_of_its_key_is_not_used(archive, fetch, tmp_path, fault):
    file = archive.add_run("CRR000001", "single").files[0]
    archive.plan("gsa/downFile", fault, always=True)
    with pytest.raises(faults.Unusable, match="--gsa-aspera-key"):
        fetch(file)
    (tmp_path / "own.key").write_text(GSA_KEY)
    assert fetch(file, gsa_aspera_key=str(tmp_path / "own.key")) == file.data


def test_gsa_is_sequential_and_huawei_cloud_still_comes_first(archive, ascp, command, tmp_path):
    plain = [archive.add_run(f"CRR00000{number}", study="CRA000001") for number in (1, 2)]
    cloud = archive.add_run("CRR000003", "single", study="CRA000002", cloud=True)
    archive.link = Link(connection_rate=1e6)
    done = command("-i", "CRA000001", "-i", "CRA000002", "-a", "--ascp", ascp)
    assert done.returncode == 0, done.stderr
    for file in (*plain[0].files, *plain[1].files):
        assert hosts(archive, file) == {"aspera"}
        assert (tmp_path / file.name).read_bytes() == file.data
    assert hosts(archive, cloud.files[0]) == {"gsa-cloud"}
    starts = [one.time for one in archive.requests if one.host == "aspera"]
    assert min(after - before for before, after in itertools.pairwise(starts)) > 0.15
    assert [one.name for one in archive.requests].count("downFile") == 1


def test_ncbi_stays_on_https(archive, ascp, command):
    run = archive.add_run("SRR0000001", size=20_000, ena="absent")
    done = command("-i", run.accession, "-a", "--ascp", ascp)
    assert done.returncode == 0, done.stderr
    assert hosts(archive, run.sra) == {"ncbi-files"}
