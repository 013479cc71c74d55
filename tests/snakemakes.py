"""Installs other releases of Snakemake for the tests, and prints their numbers.

With --every, these are the last patch of each minor release that we support.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

FOLDER = Path(sys.prefix, "snakemakes")
OLDEST = "8.30.0"
# 9.13.7 copies every update() output before its job, whether or not the file exists.
ALWAYS = [OLDEST, "9.13.7"]
TESTED = os.environ.get("ADAPTISEQ_WF_SNAKEMAKES", "").split() or ALWAYS


def pip(*words):
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *map(str, words)]
    return subprocess.check_output(command, text=True)


def last_patches():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    [ours] = (one for one in map(Requirement, project["dependencies"]) if one.name == "snakemake")
    listed = re.search(r"Available versions: (.*)", pip("index", "versions", "snakemake"))[1]
    supported = sorted(ours.specifier.filter(map(Version, listed.split(", "))))
    return list({one.release[:2]: str(one) for one in supported}.values())


def install(release):
    """The folder gets only the packages in which that release differs from this environment."""
    quietly = ("install", "--quiet", "--no-warn-conflicts")
    report = json.loads(pip(*quietly, "--dry-run", "--report", "-", f"snakemake=={release}"))
    pins = {"{name}=={version}".format_map(one["metadata"]) for one in report["install"]}
    FOLDER.mkdir(exist_ok=True)
    # An installation that was stopped must not pass for a whole one.
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        draft = Path(scratch, release)
        draft.mkdir()
        if pins:
            pip(*quietly, "--no-deps", "--no-compile", "--target", draft, *pins)
        draft.rename(FOLDER / release)


if __name__ == "__main__":
    releases = last_patches() if "--every" in sys.argv else TESTED
    for release in releases:
        if not (FOLDER / release).is_dir():
            print(f"installing Snakemake {release}", file=sys.stderr)
            install(release)
    print(*releases)
