"""Each meta.yml keeps the rules of nf-core's two schemas, and describes the code beside it."""

import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[3] / "workflow" / "nextflow"
TYPES = {"map", "file", "directory", "string", "integer", "float", "boolean", "list", "eval"}


def described(pattern):
    folders = sorted(path.parent for path in ROOT.glob(f"{pattern}/main.nf"))
    return pytest.mark.parametrize("folder", folders, ids=[folder.name for folder in folders])


def read(folder):
    meta = yaml.safe_load((folder / "meta.yml").read_text())
    assert all(is_text(meta[key]) for key in ("name", "description"))
    assert all(isinstance(meta[key], list) for key in ("keywords", "authors"))
    assert all(map(is_text, meta["keywords"] + meta["authors"]))
    assert len(set(meta["keywords"]) - {"example"}) == len(meta["keywords"]) >= 3
    return meta, (folder / "main.nf").read_text()


def is_text(value):
    return isinstance(value, str) and bool(value)


def names(channel):
    """A channel is one element, or a list of them for a tuple."""
    found = []
    for element in channel if isinstance(channel, list) else [channel]:
        ((name, about),) = element.items()
        assert about["type"] in TYPES
        assert is_text(about["description"])
        assert is_text(about.get("pattern", "none"))
        found.append(name)
    return found


def section(source, label):
    return re.search(rf"^    {label}:\n(.*?)\n(?:\n|\}})", source, re.M | re.S)[1].splitlines()


@described("modules/*/*")
def test_a_module(folder):
    meta, source = read(folder)

    assert f"process {meta['name'].upper()} {{" in source
    for tool in meta["tools"]:
        (about,) = tool.values()
        assert is_text(about["description"])
        assert isinstance(about["licence"], list)
        assert about.keys() & {"homepage", "doi"}  # a DOI may be empty, but not a homepage
        assert re.fullmatch(r"https?://.+", about.get("homepage", "https://none"))
        assert re.fullmatch(r"(10\.\d{4,9}/\S+)?", about.get("doi", ""))
    inputs = [re.findall(r"(?:val|path)[ (](\w+)", line) for line in section(source, "input")]
    assert list(map(names, meta["input"])) == inputs
    outputs = {
        re.search(r"emit: (\w+)", line)[1]: len(re.findall(r"\b(?:val|path|eval|stdout)[ (]", line))
        for line in section(source, "output")
        if "emit:" in line
    }
    assert {name: len(names(one)) for name, (one,) in meta["output"].items()} == outputs


@described("subworkflows/*")
def test_a_subworkflow(folder):
    meta, source = read(folder)

    assert f"workflow {meta['name'].upper()} {{" in source
    sources = "".join(path.read_text() for path in folder.glob("*.nf"))
    assert set(meta["components"]) == set(re.findall(r"modules/(\w+/\w+)/main", sources))
    for key, label in (("input", "take"), ("output", "emit")):
        declared = [line.split()[:1] for line in section(source, label)]
        assert list(map(names, meta[key])) == declared
