"""Runs the `nextflow` on PATH, with its strict parser, against the stand-in archive."""

import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

HERE = Path(__file__).parent
NEXTFLOW = {
    "NXF_ANSI_LOG": "false",
    "NXF_DISABLE_CHECK_LATEST": "true",
    "NXF_OFFLINE": "true",
    "NXF_SYNTAX_PARSER": "v2",
}


def own_environ():
    return {name: v for name, v in os.environ.items() if not name.startswith("TOWER_")} | NEXTFLOW


class Outcome:
    def __init__(self, status, output, folder):
        self.status, self.output, self.folder = status, output, folder

    def tasks(self, process, status="Submitted"):
        """The tags of a process's tasks. Those that -resume skipped are Cached."""
        line = rf"\] {status} process > (?:\w+:)*{process} \((.*)\)$"
        return sorted(re.findall(line, self.output, re.MULTILINE))

    @property
    def summary(self):
        """What releaser.nf counted for each sample."""
        lines = (self.folder / "summary.txt").read_text().splitlines()
        assert len(lines) == len(set(lines)), "emitted twice"
        return {id: int(count) for id, count in map(str.split, lines)}

    @property
    def emitted(self):
        """What importer.nf saw: (meta, files) by channel and ID."""
        found = defaultdict(dict)
        for line in (self.folder / "emitted.jsonl").read_text().splitlines():
            kind, meta, files = json.loads(line)
            assert meta["id"] not in found[kind], "emitted twice"
            found[kind][meta["id"]] = meta, [Path(file) for file in files]
        return found


@pytest.fixture(scope="session")
def java_options(needs, tmp_path_factory):
    """Java keeps Nextflow's loaded classes in a file, which saves a second at each start."""
    needs("nextflow")
    folder = tmp_path_factory.mktemp("java")
    (folder / "main.nf").write_text("process A {\nscript:\n'true'\n}\nworkflow { A() }\n")
    environ = own_environ() | {"JDK_JAVA_OPTIONS": "-XX:ArchiveClassesAtExit=classes"}
    subprocess.run(["nextflow", "run", "main.nf"], cwd=folder, env=environ, capture_output=True)
    return f"-XX:SharedArchiveFile={folder / 'classes'}"


@pytest.fixture
def nextflow(java_options, archive, until, tmp_path):
    environ = {
        **own_environ(),
        **archive.environ,
        "ASEQ_RETRY_WAIT": "0.02",
        "JDK_JAVA_OPTIONS": java_options,
    }

    def run(*arguments, env=None, kill_when=None):
        with subprocess.Popen(
            ["nextflow", *map(str, arguments)],
            cwd=tmp_path,
            env=environ | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                if kill_when:
                    until(lambda: process.poll() is not None or kill_when(), timeout=math.inf)
                    os.killpg(process.pid, signal.SIGKILL)
                output = process.communicate()[0]
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        print(output)
        return Outcome(process.returncode, output, tmp_path)

    return run


@pytest.fixture
def importer(nextflow, tmp_path):
    """An accession that is a dict stands for [meta, accessions]."""

    def run(accessions, *options, lists=(), outdir="results", config="", **settings):
        config += f"\nworkflow.failOnIgnore = {json.dumps(settings.pop('fail_on_ignore', True))}"
        env = settings.pop("env", None)
        params = {"accessions": accessions, "lists": lists, "outdir": outdir, "settings": settings}
        (tmp_path / "params.json").write_text(json.dumps(params))
        (tmp_path / "own.config").write_text(config)
        given = ("-params-file", "params.json", "-c", "own.config", *options)
        return nextflow("run", HERE / "importer.nf", *given, env=env)

    return run


@pytest.fixture
def containers(needs, tmp_path):
    """The environment in which `docker` shows a task only what Nextflow mounts of tmp_path."""
    needs("bwrap")
    if subprocess.run(["bwrap", "--dev-bind", "/", "/", "true"]).returncode:
        pytest.skip("bubblewrap is not allowed to make a namespace here")
    (folder := tmp_path.with_name(f"{tmp_path.name}-docker")).mkdir()
    command = f'exec "{sys.executable}" "{HERE / "docker.py"}" "{tmp_path}" "$@"'
    (folder / "docker").write_text(f"#!/bin/sh\n{command}\n")
    (folder / "docker").chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.fixture
def releaser(nextflow, tmp_path):
    """Runs a pipeline that releases reads, with the modules and the package of any `release`."""
    (tmp_path / "nextflow.config").write_text("workflow.failOnIgnore = true\n")
    (tmp_path / "label.txt").write_text("")

    def run(accessions, settings, *options, script="releaser.nf", release=None, **params):
        for name in ("modules", "subworkflows"):
            (tmp_path / name).unlink(missing_ok=True)
            (tmp_path / name).symlink_to((release or HERE.parents[2]) / "workflow/nextflow" / name)
        shutil.copy(HERE / script, tmp_path / "main.nf")
        kill_when = params.pop("kill_when", None)
        given = {"accessions": accessions, "settings": settings, "outdir": "reads"}
        given |= dict.fromkeys(["failing", "filtered", "slow"], "") | params
        (tmp_path / "params.json").write_text(json.dumps(given))
        return nextflow(
            *("run", "main.nf", "-params-file", "params.json", *options),
            env={"PYTHONPATH": str(release)} if release else None,
            kill_when=kill_when,
        )

    return run
