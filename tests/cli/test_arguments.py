"""Accessions and lists without -i."""

import json
import shlex

import pytest

A, B, C = (f"SRR000000{n}" for n in (1, 2, 3))


@pytest.fixture(autouse=True)
def runs(archive, tmp_path):
    for name in ("list.txt", "stats"):
        (tmp_path / name).write_text(f"{A}\n{B}\n")
    (tmp_path / A).mkdir()  # as other downloaders leave it
    return [archive.add_run(id, "single", size=2_000) for id in (A, B, C)]


def asked(done):
    return sorted(run["accession"] for run in json.loads(done.stdout)["runs"])


def test_accessions_alone_are_fetched(command, runs, tmp_path):
    assert command(A, B, "-g").returncode == 0
    fetched = {path.name: path.read_bytes() for path in tmp_path.glob("*.gz")}
    assert fetched == {run.files[0].name: run.files[0].data for run in runs[:2]}


@pytest.mark.parametrize(
    "line",
    [
        f"-g -o out {A} {B}",
        f"fetch {A} -g {B.lower()}",
        f"resolve {A},{B}",
        f"-i {A} {B}",
        f"{A} -i {B}",
        "list.txt",
        "stats",
        "-",
        f"{A}-{B}",
        f"'{A} to {B}'",
        f"https://www.ebi.ac.uk/ena/browser/view/{A} {B}.1",
    ],
)
def test_each_form_names_the_same_runs(command, line):
    words, piped = shlex.split(line), f"{A} {B}" * (line == "-")
    done = command(*words, "--dry-run", "--json", input=piped, env={"ASEQ_INPUT": C})
    assert (done.returncode, asked(done)) == (0, [A, B]), done.stderr


@pytest.mark.parametrize("line", [f"{C} -i {A}", f"-i {C} {A}", f"{C} --input={A}"])
def test_the_first_run_is_the_first_that_was_typed(command, line):
    assert asked(command(*line.split(), "--first-runs", 1, "--dry-run", "--json")) == [C]


def test_show_takes_a_series(command, archive, runs):
    archive.add_series("GSE1", {"GSM1": runs[:2], "GSM2": runs[2:]})
    shown = command("show", "GSE1").stdout
    assert "3 runs" in shown
    assert shown == command("show", "-i", "GSE1").stdout


def test_a_mistyped_accession_costs_only_itself(command):
    done = command("SSR0000001", B, "SRR12", "-g")
    assert done.returncode == 1
    assert "1 run in place, 2 failed (2 mistyped accessions)" in done.stderr


def test_a_folder_does_not_hide_a_mistyped_command(command, tmp_path):
    (tmp_path / "downloads").mkdir()
    assert "Did you mean download?" in command("downloads").stderr
