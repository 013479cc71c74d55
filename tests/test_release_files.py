"""The files at the top of the repository agree with the package."""

import re
from pathlib import Path

import yaml

from adaptiseq_wf.store.journal import FORMAT
from adaptiseq_wf.version import VERSION

ROOT = Path(__file__).parents[1]


def load(name):
    return yaml.safe_load((ROOT / name).read_text("utf-8"))


def test_the_environment_has_the_workflows_python_and_sra_tools():
    ours, workflows = load("environment.yml"), load("workflow/envs/convert.yaml")
    programs = [one for one in workflows["dependencies"] if re.match(r"(python|sra-tools) ", one)]
    assert len(programs) == 2
    # pip brings the libraries, from the list that the workflow's environments are checked against.
    assert ours["dependencies"] == [*programs, "pip", {"pip": ["."]}]
    assert ours["channels"] == workflows["channels"]
    assert f"conda activate {ours['name']}\n" in (ROOT / "README.md").read_text("utf-8")


def test_the_version_is_the_same_everywhere():
    releases = re.findall(r"(?m)^## (\d.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"))
    page = (ROOT / "docs/internals/formats.md").read_text("utf-8")
    formats = dict(re.findall(r"(?m)^\| (\d+\.\d+\.\d+) \| (\d+) \|", page))
    assert releases[0] == load("CITATION.cff")["version"] == VERSION
    assert list(formats) == releases
    assert formats[VERSION] == str(FORMAT)
