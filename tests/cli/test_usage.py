"""Help, completion and mistakes: all that happens before any work starts."""

import math
import os
import re
import shutil
import subprocess
import sys
from collections import Counter

import pytest

import adaptiseq_wf
from adaptiseq_wf.cli import main
from adaptiseq_wf.inputs.config import describe
from adaptiseq_wf.integrations.snakemake.settings import read_config
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.version import VERSION

COMMANDS = "fetch resolve download convert merge samplesheet status verify cache doctor init demo"


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", ["", *COMMANDS.split(), "cache prune"])
def test_help_fits_two_screens(command, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    assert main([*command.split(), "--help"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert sum(math.ceil(len(line) / 80) or 1 for line in lines) <= 48


@pytest.mark.parametrize("command", ["", "fetch", "show", "resolve", "download", "doctor"])
def test_the_addresses_are_only_in_the_full_help(command, capsys):
    main([*command.split(), "--help"])
    short = capsys.readouterr().out
    assert "--ena-api-url" not in short and "--help-all" in short
    assert main([*command.split(), "--help-all"]) == 0
    assert "--ena-api-url" in capsys.readouterr().out


@pytest.mark.parametrize("option", ["--help", "--help-all"])
def test_help_lists_every_command(option, capsys):
    assert main([option]) == 0
    text = capsys.readouterr().out
    assert all(f"\n  {name} " in text for name in COMMANDS.split())
    assert "\n  workflow " not in text
    assert "...\n" not in text.partition("\n")[2], "a command's first sentence is too long"
    assert "\nExamples:\n" in text


@pytest.mark.parametrize("command", [[], ["fetch"]])
def test_the_full_help_has_every_setting_and_ends_with_the_tuning(command, capsys):
    main([*command, "--help-all"])
    text = capsys.readouterr().out
    assert all(s.flag in text and f"\n{s.group}:\n" in text for s in describe())
    titles = re.findall(r"(?m)^(\w.*):$", text)
    assert titles[:2] == ["Common options", "Examples"]
    assert titles[-4:] == ["Speed", "Transport", "Tuning of connections", "Archives"]
    option = r"(?m)^  (?:-\w, )?(--[\w-]+)"
    common = re.findall(option, text.partition("Examples:")[0])
    assert len(common) == 10
    assert {"--input", "--output", "--gzip", "--max-disk", "--first-reads"} <= set(common)
    assert max(Counter(re.findall(option, text)).values()) == 1


@pytest.mark.parametrize("name", [*COMMANDS.split(), "cache info", "cache prune"])
def test_each_command_has_help(name, capsys):
    assert main([*name.split(), "-h"]) == 0
    assert capsys.readouterr().out.startswith(f"Usage: adaptiseq-wf {name} ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give something to fetch"),
        ("-g", "Give an accession"),
        ("stauts", "Did you mean status?"),
        ("shwo GSE1", "No such command 'shwo'. Did you mean show?"),
        ("-g resovle SRR0000001", "If you mean the command resolve, put it first"),
        ("GSE1 show", "A command comes before its options"),
        ("lst.txt -g", "There is no file 'lst.txt'"),
        ("missing -g", "Nor is it an accession, or a file here"),
        ("SRR12", "SRR12: it needs at least six digits"),
        ("show GSE1 --where a=b c=d", "Unexpected argument 'c=d'"),
        ("download SRR0000001", "Unexpected argument 'SRR0000001'"),
        ("-i SRR0000001 --gzpi", "--gzip"),
        ("-i SRR0000001 --max_segments 4", "--max-segments"),
        ("-i SRR0000001 -output out", "--output"),
        ("SRR0000001 -g reads", "The output folder needs -o"),
        ("-i SRR0000001 -g .", "The output folder needs -o"),
        ("-o out status", "A command comes before its options"),
        ("-i SRR0000001 -j 0", "--jobs must be a whole number"),
        ("-i SRR0000001 -s fast", "--speed must be a number"),
        ("-i SRR0000001 -e all", "'ex', 'name', 'sa', 'st'"),
        ("-i SRR0000001 -g --format sra", "contradicts"),
        ("-i missing.txt", "missing.txt"),
        ("-i SRR0000001 --config missing.yaml", "missing.yaml"),
        ("-i SRR12", "the input holds no accession\n  SRR12: it needs at least six digits\n"),
        ("-i SRR0000001 -o -", "--output must be a folder"),
        ("-i SRR0000001 --cache -", "--cache must be a folder"),
        ("-i SRR0000001 --scratch -", "--scratch must be a folder"),
        ("-i SRR0000001 -o -g", "-o needs a value"),
        ("-i SRR0000001 --cache --dry-run", "--cache needs a value"),
        ("init -", "standard output"),
        ("SRR0000001 -o s3://bucket/reads", "must be a folder on a disk"),
        ("doctor --save -", "standard output"),
        ("download -g", "-g is an option of fetch, but not of download"),
        ("download -o o", "run resolve first"),
        ("merge", "-e ex"),
        ("samplesheet --for rna", "'rnaseq'"),
        ("status -o nowhere", "nowhere"),
        ("verify -o nowhere", "nowhere"),
        ("cache", "cache info"),
        ("cache info", "--cache DIR"),
        ("cache info --cache nowhere", "nowhere"),
        ("cache prune --cache c", "--older-than or --max-size"),
        ("cache prune --cache c --max-size 500", "a number and a unit"),
        ("cache prune --cache c --older-than 6m", "a number and a unit"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(arguments, message, capsys, tmp_path):
    assert main(arguments.split()) == 2
    out, err = capsys.readouterr()
    assert err.startswith("Error: ")
    assert message in err
    assert out == ""
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["output", "cache", "scratch"])
def test_a_dash_is_no_folder_however_it_is_given(name, monkeypatch, capsys, tmp_path):
    with pytest.raises(InputError, match="must be a folder"):
        adaptiseq_wf.fetch("SRR0000001", **{name: "-"})
    with pytest.raises(InputError, match="must be a folder"):
        read_config({"accessions": ["SRR0000001"], name.replace("output", "outdir"): "-"})
    monkeypatch.setenv(f"ASEQ_{name.upper()}", "-")
    assert main(["-i", "SRR0000001"]) == 2
    assert f"ASEQ_{name.upper()} must be a folder" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_a_password_is_not_echoed(capsys):
    assert main(["-i", "SRR0000001", "--ena-api-url", "htp://me:hunter2@127.0.0.1"]) == 2
    err = capsys.readouterr().err
    assert "--ena-api-url" in err
    assert "hunter2" not in err


def test_the_version_loads_next_to_nothing():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "adaptiseq_wf", "--version"],
        capture_output=True,
        text=True,
    )
    assert (shown.returncode, shown.stdout) == (0, f"adaptiseq-wf {VERSION}\n")
    loaded = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"aiohttp", "asyncio", "rich", "jinja2", "jsonschema", "yaml", "snakemake"}


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("sam", ["samplesheet"]),
        ("--gz", ["--gzip"]),
        ("SRR0000001 --gz", ["--gzip"]),
        ("-i x --adaptive-mode b", ["bottomup"]),
        ("samplesheet --for rn", ["rnaseq"]),
        ("cache prune --ol", ["--older-than"]),
    ],
)
def test_bash_completes(line, offered, needs):
    needs("bash")
    script = f"""
        eval "$(_ADAPTISEQ_WF_COMPLETE=bash_source adaptiseq-wf)"
        COMP_WORDS=(adaptiseq-wf {line}) COMP_CWORD={len(line.split())}
        _adaptiseq_wf_completion {shutil.which("adaptiseq-wf")}
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered


def test_help_into_a_closed_pipe_is_silent(command):
    reader, writer = os.pipe()
    os.close(reader)
    process = command.start("--help", stdout=writer)
    os.close(writer)
    assert process.communicate()[1] == ""


def test_a_letter_that_the_terminal_lacks_ends_no_command(command, archive):
    archive.add_run("SRR0000001", size=5_000)
    done = command("-i", "SRR0000001", "-g", "-o", "café", env={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0
    assert "caf?" in done.stdout + done.stderr
