"""Runs the `nextflow` on PATH, with its strict parser, against the stand-in archive."""

import csv
import json
import math
import os
import shutil
import signal
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

HERE = Path(__file__).parent


class Outcome:
    def __init__(self, status, output, folder):
        self.status, self.output, self.folder = status, output, folder

    def tasks(self, process, status="COMPLETED"):
        """The tags of a process's tasks. Those that -resume skipped are CACHED."""
        with (self.folder / "trace.tsv").open() as trace:
            rows = list(csv.DictReader(trace, delimiter="\t"))
        return sorted(
            row["tag"]
            for row in rows
            if row["process"].rpartition(":")[2] == process and row["status"] == status
        )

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


@pytest.fixture
def nextflow(needs, archive, until, tmp_path):
    needs("nextflow")
    environ = {
        **{name: value for name, value in os.environ.items() if not name.startswith("TOWER_")},
        **archive.environ,
        "ASEQ_RETRY_WAIT": "0.02",
        "NXF_ANSI_LOG": "false",
        "NXF_DISABLE_CHECK_LATEST": "true",
        "NXF_OFFLINE": "true",
        "NXF_SYNTAX_PARSER": "v2",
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

    (tmp_path / "nextflow.config").write_text(
        "trace.enabled = true\n"
        "trace.overwrite = true\n"
        "trace.file = 'trace.tsv'\n"
        "trace.fields = 'process,tag,status'\n"
    )
    return run


@pytest.fixture
def releaser(nextflow, tmp_path):
    """Runs a pipeline that releases reads, with the modules and the package of any `release`."""
    (tmp_path / "nextflow.config").rename(tmp_path / "trace.config")  # tracing costs each task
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
        options += ("-c", "trace.config") * ("-resume" in options and "-c" not in options)
        return nextflow(
            *("run", "main.nf", "-params-file", "params.json", *options),
            env={"PYTHONPATH": str(release)} if release else None,
            kill_when=kill_when,
        )

    return run
