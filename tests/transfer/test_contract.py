"""What every transport must do: the right bytes or a line in fail.log, and nothing else."""

import contextlib
import resource
import signal
import sys
from types import SimpleNamespace

import pytest
from conftest import Command

from adaptiseq_wf.testing import Archive, Link

# Flags, and the stand-in's host that should do the work.
TRANSPORTS = {
    "https": (["-r", "https"], "ena-files"),
    "stream": (["-r", "https"], "ena-files"),
    "ftp": (["-r", "ftp"], "ftp"),
    "wget": (["--engine", "classic", "-r", "https"], "ena-files"),
    "wget-ftp": (["--engine", "classic", "-r", "ftp"], "ftp"),
    "axel": (["--engine", "classic", "-r", "https", "-p", "2"], "ena-files"),
    "ascp": (["-a", "-r", "https"], "aspera"),
}
PASSING = ["cut", "corrupt", "stall", "html"]
LASTING = {
    "corrupt": "arrived damaged",
    "rotten": "manifest may be stale",
    "html": "",
    "empty": "",
    404: "file missing at the archive",
}


def flags_for(transport, archive, folder, needs):
    flags = TRANSPORTS[transport][0]
    if "classic" in flags:
        needs(transport.removesuffix("-ftp"))
    if transport == "stream":
        archive.plan("ena-files", "no-ranges", always=True)
    if transport == "ascp":
        flags = [*flags, "--ascp", archive.install_ascp(folder / "aspera")]
    return ["-g", "-o", "out", *flags]


def log(path):
    return dict(line.split("\t")[1:] for line in path.read_text().splitlines())


def on_disk(folder):
    blocks = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            blocks += path.stat().st_blocks
    return 512 * blocks


@pytest.fixture(scope="module", params=TRANSPORTS)
def trial(request, tmp_path_factory, needs):
    """One request with a run for each case, which also shows that none harms another."""
    transport, folder = request.param, tmp_path_factory.mktemp(request.param)
    cases = ["clean", *PASSING, *(("always", fault) for fault in LASTING)]
    with Archive(tls=True, ftp=True) as archive:
        runs = {
            case: archive.add_run(f"ERR{number:07}", "single", 300_000, ncbi="absent")
            for number, case in enumerate(cases, 1)
        }
        opening = ["ok"] if transport == "axel" else []  # its first request only asks the size
        for fault in PASSING:
            archive.plan(runs[fault].files[0].name, *opening, fault)
        for fault in LASTING:
            archive.plan(runs["always", fault].files[0].name, fault, always=True)
        flags = flags_for(transport, archive, folder, needs)
        done = Command(archive, folder)("-i", "PRJEB000001", *flags, "--stall-timeout", 1.5)
        out = folder / "out"
        assert (out / "fail.log").exists(), done.stderr
        yield SimpleNamespace(
            host=TRANSPORTS[transport][1],
            runs=runs,
            out=out,
            done=done,
            delivered=log(out / "success.log"),
            failed=log(out / "fail.log"),
            hosts=lambda run: [
                one.host for one in archive.requests if one.name == run.files[0].name
            ],
        )


def assert_delivered(trial, run):
    assert run.accession not in trial.failed, trial.failed[run.accession]
    assert "md5" in trial.delivered[run.accession]
    file = run.files[0]
    assert (trial.out / file.name).read_bytes() == file.data
    assert not list(trial.out.glob(f"{file.name}.part*"))


def test_a_clean_file_arrives_by_the_transport_asked_for(trial):
    assert_delivered(trial, trial.runs["clean"])
    assert set(trial.hosts(trial.runs["clean"])) == {trial.host}


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_mended(trial, fault):
    assert_delivered(trial, trial.runs[fault])
    hosts = trial.hosts(trial.runs[fault])
    assert hosts[0] == trial.host
    assert len(hosts) > 1


@pytest.mark.parametrize("fault", LASTING)
def test_a_lasting_fault_is_logged_and_leaves_no_file(trial, fault):
    run = trial.runs["always", fault]
    assert run.files[0].name in trial.failed[run.accession]
    assert trial.failed[run.accession].startswith(LASTING[fault])
    assert run.accession not in trial.delivered
    assert not (trial.out / run.files[0].name).exists()


def test_the_exit_status_tells_of_the_failures(trial):
    assert trial.done.returncode == 1
    assert "Traceback" not in trial.done.stderr


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_sigterm_keeps_what_has_arrived(transport, tmp_path, command, needs, until):
    with Archive(Link(total_rate=5e6), tls=True, ftp=True) as command.archive:
        archive = command.archive
        file = archive.add_run("ERR0000001", "single", 8_000_000).files[0]
        arguments = ["-i", "ERR0000001", *flags_for(transport, archive, tmp_path, needs)]
        process = command.start(*arguments)
        until(lambda: archive.sent[file.name] > 2_000_000 or process.poll() is not None)
        archive.link = Link(total_rate=1e5)
        until(lambda: on_disk(tmp_path / "out") > 1_500_000 or process.poll() is not None)
        process.terminate()

        assert command.finish(process).returncode == 128 + signal.SIGTERM
        assert not (tmp_path / "out" / file.name).exists()
        assert not log(tmp_path / "out/success.log")
        until(lambda: archive.transfers == 0)

        # Only a host that has come to serve ranges lets a single stream go on from its end.
        archive.lift()
        archive.link = Link()
        archive.sent.clear()
        archive.requests.clear()
        done = command(*arguments)

        assert done.returncode == 0, done.stderr
        assert (tmp_path / "out" / file.name).read_bytes() == file.data
        spans = [one.headers.get("Range") for one in archive.requests if one.name == file.name]
        if transport == "axel":
            del spans[0]  # it only asks the size
        assert spans
        assert all(span and not span.startswith("bytes=0-") for span in spans), spans
        # These two hang up on replies, so the host sends more than they take.
        if transport not in ("ftp", "axel"):
            assert archive.sent[file.name] < file.size - 500_000


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_a_download_fits_in_a_gigabyte_of_address_space(archive, command):
    def limit():  # as Grid Engine does for h_vmem, which also sizes every thread's stack
        resource.setrlimit(resource.RLIMIT_AS, (1_024_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_STACK, (256_000_000,) * 2)

    for number in range(30):
        archive.add_run(f"SRR{number + 1:07}", size=5000)
    many_cores = {"MALLOC_ARENA_MAX": 8 * 64}
    done = command("-i", "SRP000001", "-g", "-t", 64, env=many_cores, preexec_fn=limit)
    assert done.returncode == 0, done.stderr
