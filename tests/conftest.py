"""Fixtures for every test. Nothing here or in any test reaches beyond loopback."""

import contextlib
import gzip
import os
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
import threading
import time
from collections import Counter
from pathlib import Path

import aligned_run
import pytest
from changing_study import ChangingStudy
from chaos.launcher import Launcher

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net import rate
from adaptiseq_wf.testing import Archive
from adaptiseq_wf.testing.reads import OFFLINE

NOT_INSTALLED = "not installed: "
SRA_TOOLS = "fasterq-dump fastq-dump general-loader kar latf-load sharq vdb-validate"
SLURM = "munged sbatch slurmctld slurmd slurmdbd"
PACKAGE_OF = dict.fromkeys(SRA_TOOLS.split(), "sra-tools") | dict.fromkeys(SLURM.split(), "Slurm")


def pytest_collection_modifyitems(items):
    """The longest test goes first, or the other workers would wait for it at the end."""
    items.sort(key=lambda item: not item.nodeid.endswith("test_recipes.py::test_cluster"))


def pytest_terminal_summary(terminalreporter):
    """Say how many tests were skipped for each reason. `-rs` lists the tests."""
    missing, others = Counter(), Counter()
    for report in terminalreporter.stats.get("skipped", ()):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason.startswith(NOT_INSTALLED):
            missing.update(reason.removeprefix(NOT_INSTALLED).split(", "))
        else:
            others[reason] += 1
    lines = [f"{reason} ({count})" for reason, count in others.most_common()]
    if missing:
        counts = (f"{name} ({count})" for name, count in missing.most_common())
        lines.insert(0, NOT_INSTALLED + ", ".join(counts))
    if lines:
        terminalreporter.section("why tests were skipped, and how many")
    for line in lines:
        terminalreporter.line(textwrap.fill(line, 100, subsequent_indent="  "))


@pytest.fixture(scope="session", autouse=True)
def _dead_ends(tmp_path_factory):
    """Point every archive at a port of ours that refuses, and keep sra-tools off the network."""
    offline = tmp_path_factory.mktemp("ncbi") / "offline.mkfg"
    offline.write_text(OFFLINE)
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in list(os.environ):
            if name.startswith("ASEQ_") or name == "NCBI_API_KEY":
                patch.delenv(name)
        for name in Settings.__struct_fields__:
            if name.endswith("_url"):
                scheme = "ftp" if name.endswith("_ftp_url") else "http"
                url = f"{scheme}://127.0.0.1:{closed.getsockname()[1]}"
                patch.setenv(f"ASEQ_{name.upper()}", url)
        patch.setenv("NCBI_SETTINGS", str(offline))
        direct = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")]))
        patch.setenv("no_proxy", direct)
        # Many container images set it, which doubles the time of every start of the command.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("OPENBLAS_NUM_THREADS", "1")  # Snakemake imports numpy, whose threads spin
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def _no_rate_limits(monkeypatch):
    """In this process, look-ups need not wait their turn. tests/net checks that they would."""
    monkeypatch.setattr(rate, "WINDOW", 0)


@pytest.fixture(scope="session")
def launcher(_dead_ends):
    with contextlib.closing(Launcher()) as launcher:
        yield launcher


@pytest.fixture
def archive():
    with Archive() as archive:
        yield archive


@pytest.fixture(scope="session")
def shared():
    """The folder of real lists and recorded replies, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "archives" / "recorded").is_dir():
        pytest.skip("the recordings in ../shared are not here")
    return folder


@pytest.fixture(scope="session")
def needs():
    """`needs("wget")` skips the test where a program is missing, but fails it in CI."""

    def check(*programs):
        if missing := {PACKAGE_OF.get(one, one) for one in programs if not shutil.which(one)}:
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop(NOT_INSTALLED + ", ".join(sorted(missing)))

    return check


@pytest.fixture(scope="session")
def md5sum(needs):
    """`md5sum(folder)` insists that its checksums.md5 passes, and gives the paths that it has."""

    def check(folder):
        needs("md5sum")
        words = ["md5sum", "--strict", "-c", "checksums.md5"]
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return {line[34:] for line in (folder / "checksums.md5").read_text().splitlines()}

    return check


@pytest.fixture(scope="session")
def aligned(tmp_path_factory, needs):
    """The folder of a small aligned run and its references."""
    needs("bam-load", "kar", "prefetch", "align-info", "fasterq-dump")
    if not Path(aligned_run.SCHEMA).exists():
        pytest.skip("only Debian's sra-tools can make a reference")
    folder = tmp_path_factory.mktemp("aligned")
    subprocess.run([sys.executable, aligned_run.__file__], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def until():
    """`until(condition)` waits for something that another process or thread brings about."""

    def wait(condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, f"still not so after {timeout} s"
            time.sleep(0.01)

    return wait


class SmallDisk:
    """A real file system of its own, and the most that was seen on it."""

    def __init__(self, path, size):
        self.path, self.size, self.peak = path, size, 0

    @property
    def used(self):
        return shutil.disk_usage(self.path).used

    def watch(self, stop):
        while not stop.wait(0.005):
            self.peak = max(self.peak, self.used)


@pytest.fixture
def small_disk(tmp_path):
    """`small_disk(size)` mounts one. That takes root, or sudo without a password."""
    root = [] if os.geteuid() == 0 else ["sudo", "--non-interactive"]

    def mount(size):
        disk, stop = SmallDisk(tmp_path / "small", size), threading.Event()
        disk.path.mkdir()
        try:
            words = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", disk.path]
            subprocess.run([*root, *words], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("mounting a small disk takes root, or sudo without a password")
        stack.callback(subprocess.run, [*root, "umount", "--lazy", disk.path], check=True)
        watcher = threading.Thread(target=disk.watch, args=[stop])
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(stop.set)
        return disk

    with contextlib.ExitStack() as stack:
        yield mount


class Command:
    """The installed adaptiseq-wf, pointed at a stand-in archive. In `env`, None unsets.

    A plain call is forked by the `launcher`, if there is one, which spares it the imports.
    """

    def __init__(self, archive, folder, launcher=None):
        self.archive, self.folder, self.launcher = archive, folder, launcher
        self.started = []

    def __call__(self, *args, input="", timeout=120, **options):
        if self.launcher and not (input or options):
            words = ["adaptiseq-wf", *map(str, args)]
            return self.launcher.run(words, self._environ({}), self.folder, timeout)
        return self.finish(self.start(*args, stdin=subprocess.PIPE, **options), input, timeout)

    def finish(self, process, input=None, timeout=120):
        out, err = process.communicate(input, timeout)
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def start(self, *args, env=None, cwd=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [shutil.which("adaptiseq-wf"), *map(str, args)],
            env=self._environ(env or {}),
            cwd=cwd or self.folder,
            text=True,
            start_new_session=True,
            **(pipes | options),
        )
        self.started.append(process)
        return process

    def _environ(self, env):
        environ = {**os.environ, **self.archive.environ, "ASEQ_RETRY_WAIT": "0.02", **env}
        return {name: str(value) for name, value in environ.items() if value is not None}


@pytest.fixture
def command(archive, tmp_path, launcher):
    """Runs in tmp_path: `command(*args)` to the end, `command.start(*args)` as a Popen."""
    command = Command(archive, tmp_path, launcher)
    yield command
    for process in command.started:
        with process, contextlib.suppress(ProcessLookupError):
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


class Study:
    """A GEO series with multi-run, single-end and NCBI-only samples, and two samples of our own."""

    def __init__(self, archive, folder, converted):
        def add(number, treatment, layout="paired", sample=None, **more):
            attributes = {"Tissue": "liver", "treatment": treatment}
            ids = {"experiment": f"SRX{sample or number:07}", "sample": f"SRS{sample or number:07}"}
            return archive.add_run(
                f"SRR{number:07}", layout, 4000 + 500 * number, attributes=attributes, **ids, **more
            )

        self.runs = {
            "multi": [add(1, "drug"), add(2, "drug", sample=1)],
            "lone_1": [add(3, "Drug", "single")],
            "ncbi1": [add(4, "drug", **({"ena": "absent"} if converted else {}))],
            "control": [add(5, "none")],
        }
        samples = {f"GSM{n}": runs for n, runs in enumerate(self.runs.values(), 1)}
        archive.add_series("GSE1", samples)
        self.local = {folder / "own" / name: n for name, n in (("a1", 3), ("a2", 3), ("b", 7))}
        self.local = {path.with_suffix(".fq.gz"): n for path, n in self.local.items()}
        (folder / "own").mkdir()
        for path, count in self.local.items():
            path.write_bytes(gzip.compress(f"@{path.name}\nACGT\n+\nFF:F\n".encode() * count))
        self._before = self._state()
        self.sheet = folder / "samples.csv"
        self.sheet.write_text(
            "sample,accession,fastq_1,fastq_2,Batch\n"
            + "".join(f"{name},GSM{n},,,x\n" for n, name in enumerate(self.runs, 1))
            + "mine,,own/a1.fq.gz,own/a2.fq.gz,y\nalso-mine,,own/b.fq.gz,,y\n"
        )
        self.counts = {  # of the treated samples and our own
            name: sum(run.spots * len(run.files) for run in runs)
            for name, runs in self.runs.items()
            if name != "control"
        } | {"mine": 6, "also-mine": 7}

    def _state(self):
        return [(p.read_bytes(), p.lstat().st_mtime_ns, p.lstat().st_mode) for p in self.local]

    @property
    def is_untouched(self):
        return self._state() == self._before

    def edit(self, old, new):
        assert old in self.sheet.read_text()
        self.sheet.write_text(self.sheet.read_text().replace(old, new))


@pytest.fixture
def study(archive, monkeypatch):
    monkeypatch.setenv("NCBI_API_KEY", "made-up")  # which allows more look-ups a second
    return lambda folder, converted=False: Study(archive, folder, converted)


@pytest.fixture
def changing_study(archive, needs, monkeypatch):
    needs("fasterq-dump", "latf-load")
    monkeypatch.setenv("NCBI_API_KEY", "made-up")
    return ChangingStudy(archive)
