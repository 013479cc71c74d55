"""`meta_columns`, in the commands behind the modules. Other tests pass it through real Nextflow."""

import json

import pytest

LIVER, LUNG, BARE = (f"SRR000000{n}" for n in (1, 2, 3))


@pytest.fixture
def runs(archive):
    about = {LIVER: {"Tissue": "liver", "id": "m1"}, LUNG: {"tissue": "lung"}, BARE: {}}
    return [
        archive.add_run(id, "single", 2000, study="SRP000001", attributes=attributes)
        for id, attributes in about.items()
    ]


def cells(items, *keys):
    return {item["meta"]["id"]: [item["meta"].get(key) for key in keys] for item in items}


def test_in_a_shared_folder_meta_needs_no_describe_task_and_resume_keeps_it(command, runs):
    def start(columns, *more):
        command("nextflow", "resolve", "-i", "SRP000001", "--meta-columns", columns, *more)
        ready = json.loads(command("nextflow", "download").stdout)["ready"]
        return cells(ready, "tissue", "platform", "id_attribute")

    first = start("Tissue, platform,id")
    assert first == {
        LIVER: ["liver", "ILLUMINA", "m1"],
        LUNG: ["lung", "ILLUMINA", ""],
        BARE: ["", "ILLUMINA", ""],
    }
    runs[0].attributes = {"tissue": "kidney"}
    command("-m", "-i", "SRP000001")  # which stores the archive's new answer
    assert start("tissue,platform,id", "--resume") == first
    assert start("tissue")[LIVER] == ["kidney", None, None]
    assert start("", "--resume")[LIVER] == [None, None, None]


def test_with_no_folder_the_sheet_wins_and_merged_runs_give_each_value(command, runs, tmp_path):
    (tmp_path / "s.csv").write_text(
        f"sample,accession,tissue\nboth,{LIVER},\nboth,{LUNG},\nmine,{BARE},skin\n"
    )

    def plan(*more):
        given = ("--samples", "s.csv", "--meta-columns", "tissue,layout", *more)
        return json.loads(command("nextflow", "plan", *given, env={"ASEQ_MERGE": "name"}).stdout)

    first = plan("-o", "first")
    assert cells(first["tasks"], "tissue", "layout") == {
        "both": ["liver;lung", "SINGLE"],
        "mine": ["skin", "SINGLE"],
    }
    (tmp_path / "state.json").write_text(first["state"])
    runs[0].attributes = {"tissue": "kidney"}
    assert plan("-o", "second", "--state", "state.json") == first
    assert cells(plan("--stub")["tasks"], "layout") == {"both": [""], "mine": [""]}


@pytest.mark.parametrize("step", ["resolve", "plan"])
def test_a_column_that_no_run_has_is_refused(command, runs, step):
    done = command("nextflow", step, "-i", LIVER, "--meta-columns", "tisue")

    assert (done.returncode, done.stdout) == (2, "")
    assert "has no column tisue; there are" in done.stderr and "tissue" in done.stderr


def test_an_outage_stops_the_look_up_only_if_attributes_are_wanted(command, archive, runs):
    command("nextflow", "resolve", "-i", LIVER)
    for service in ("ena", "eutils", "biosamples"):
        archive.plan(service, 503, always=True)
    again = ("nextflow", "resolve", "-i", LIVER, "--resume", "--meta-columns")

    assert command(*again, "platform").returncode == 0
    done = command(*again, "tissue")
    assert (done.returncode, done.stdout) == (2, "")
    assert f"meta_columns needs the sample attributes of {LIVER}" in done.stderr
