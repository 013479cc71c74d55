"""Real Snakemake, in a folder of its own, against the stand-in archive."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from collections import Counter

import pytest
import yaml
from chaos.launcher import Launcher
from snakemakes import FOLDER, OLDEST

from adaptiseq_wf import snakefile

IMPORT = """
from adaptiseq_wf import snakefile

configfile: "config.yaml"

module reads:
    snakefile: snakefile()
    config: config

use rule * from reads as reads_*
"""


class Ran:
    def __init__(self, status, text):
        self.status, self.text = status, text
        self.jobs = Counter(
            re.findall(r"(?m)^(?:local)?(?:rule|checkpoint) (?:reads_)?(\w+):$", text)
        )

    @property
    def did_nothing(self):
        return "Nothing to be done" in self.text


class Project:
    """Runs our own Snakefile until `pipeline` gives it one that imports ours."""

    def __init__(self, folder, archive, launchers):
        self.folder, self.archive, self.launchers = folder, archive, launchers
        self.python, self.snakefile = sys.executable, snakefile()
        self.config, self.environ, self.started = {}, {}, []
        self.options = ["--scheduler", "greedy"]  # the default starts a solver for every step
        folder.mkdir()

    def pipeline(self, rules, head=IMPORT):
        self.snakefile = self.folder / "Snakefile"
        self.snakefile.write_text(head + rules)

    def _prepare(self, args, config):
        """Snakemake's arguments and environment. Keys of `config` stay for later calls."""
        self.config |= config
        (self.folder / "config.yaml").write_text(yaml.safe_dump(self.config))
        self.archive.sent.clear()
        self.archive.requests.clear()
        (self.folder / "trace").write_text("")
        args = [*args, "--snakefile", self.snakefile, "--configfile", "config.yaml", "--cores", 2]
        own = {"ASEQ_RETRY_WAIT": "0.02", "XDG_CACHE_HOME": str(self.folder.parent / "xdg")}
        environ = os.environ | self.archive.environ | own | self.environ
        return ["snakemake", *map(str, args), *self.options], environ

    def start(self, *args, **config):
        command, environ = self._prepare(args, config)
        process = subprocess.Popen(
            [self.python, "-m", *command],
            cwd=self.folder,
            env=environ,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def run(self, *args, status=0, traceback=False, **config):
        """Forked by a launcher, unless the test has a Python or packages of its own."""
        launcher = self.launchers.get(self.environ.get("PYTHONPATH"))
        if launcher and self.python == sys.executable:
            command, environ = self._prepare(args, config)
            process = launcher.run(command, environ, self.folder, 280, subprocess.STDOUT)
            text = process.stdout
        else:
            process = self.start(*args, **config)
            text = process.communicate(timeout=280)[0]
        assert status in (None, process.returncode), text
        assert traceback or "Traceback" not in text, text
        print(text)
        return Ran(process.returncode, text)

    def path(self, name):
        return self.folder / self.config.get("outdir", "results") / name

    def log(self, name):
        lines = (line.split("\t") for line in self.path(name).read_text().splitlines())
        return {id: detail for _, id, detail in lines}

    @property
    def fastqs(self):
        return {path.name: path.read_bytes() for path in self.path("fastq").glob("[!.]*")}

    @property
    def fetched(self):
        """The files that the last call transferred. A probe for ranges takes a byte or two."""
        return {name for name, count in self.archive.sent.items() if count > 1000}

    @property
    def trace(self):
        """What the pipeline's own jobs noted during the last call."""
        return sorted((self.folder / "trace").read_text().splitlines())


@pytest.fixture(scope="session")
def launchers(launcher):
    """By the PYTHONPATH that each stands for."""
    with contextlib.closing(Launcher(FOLDER / OLDEST)) as oldest:
        yield {None: launcher, str(FOLDER / OLDEST): oldest}


@pytest.fixture
def projects(archive, tmp_path, launchers):
    made = []

    def make(name):
        made.append(Project(tmp_path / name, archive, launchers))
        return made[-1]

    yield make
    for process in (process for project in made for process in project.started):
        with process, contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def project(projects):
    return projects("my project")


@pytest.fixture(params=["newest", "oldest"])
def each_snakemake(request, project):
    """`make test` installs older releases beside the newest. A test may also ask by number."""
    if request.param != "newest":
        folder = FOLDER / (OLDEST if request.param == "oldest" else request.param)
        if not folder.is_dir():
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop("`make develop` has not installed the older releases of Snakemake")
        project.environ["PYTHONPATH"] = str(folder)
    return request.param


@pytest.fixture
def files_of():
    return lambda *runs: {file.name: file.data for run in runs for file in run.files}
