"""A lock and the archives' changes in the steps behind the modules. They need no Nextflow."""

import csv
import json
from pathlib import Path

import pytest

from adaptiseq_wf.cli.nextflow import command as steps
from adaptiseq_wf.integrations.nextflow.no_folder import locking
from adaptiseq_wf.model.errors import InputError


@pytest.fixture
def step(archive, tmp_path, monkeypatch, capsys):
    """`step(folder, *words)` gives a step's answer."""
    for name, value in {**archive.environ, "ASEQ_RETRY_WAIT": "0.02"}.items():
        monkeypatch.setenv(name, str(value))

    def run(folder, *words):
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        steps.main([*map(str, words)], standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def lock(tmp_path):
    (tmp_path / "reads.lock.tsv").touch()
    return tmp_path / "reads.lock.tsv"


@pytest.fixture
def switched(archive, needs):
    needs("fasterq-dump", "latf-load")
    run = archive.add_run("SRR0000001", "single", 3000, project="PRJNA1")
    archive.add_run("SRR0000002", "single", 3000, project="PRJNA1")
    archive.plan(run.files[0].name, "directory", always=True)
    return run


class NoFolder:
    """Does what no_folder.nf does, with a cache of tasks by their order."""

    def __init__(self, step, folder):
        self._step, self._folder, self._count = step, folder, 0
        self._earlier, self.cache = (), {}

    def _task(self, words, files):
        self._count += 1
        (folder := self._folder / f"task{self._count}").mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)
        return self._step(folder.name, *words)

    def start(self, lock=None):
        """Gives the units whose tasks ran."""
        locked = ("--lock", lock) if lock else ()
        files = dict(zip(("state", "memory", "repeat"), self._earlier, strict=False))
        words = (word for name in files for word in (f"--{name}", name))
        self.plan = plan = self._task(("plan", "PRJNA1", "-o", "lookup", *locked, *words), files)
        ran = [task for task in plan["tasks"] if task["order"] not in self.cache]
        for task in ran:
            self.cache[task["order"]] = self._task(
                ("sample", "--order", "order", "-o", "making", "--config", ".settings.yaml"),
                {"order": task["order"], ".settings.yaml": f"jobs: 2\n{plan['locked_runs']}"},
            )
        self.outcomes = {task["id"]: self.cache[task["order"]] for task in plan["tasks"]}
        outcomes = self.outcomes.values()
        self._earlier = plan["state"], plan["memory"], "\n".join(map(json.dumps, outcomes))
        if lock:
            lines = "\n".join(json.dumps({"outcome": one, "paths": {}}) for one in outcomes)
            words = ("lock", *locked, "--memory", "memory", "--outcomes", "all")
            text = self._task(words, {"memory": plan["memory"], "all": lines})["text"]
            lock.write_text(text or lock.read_text())
        return sorted(task["id"] for task in ran)

    def source(self, id):
        outcome = self.outcomes[id]
        return outcome["result"]["runs"][0]["source"] if outcome["items"] else "failed"


@pytest.fixture
def pipeline(step, tmp_path):
    return NoFolder(step, tmp_path)


@pytest.mark.parametrize("has_room", [True, False])
def test_a_task_that_switched_stays_cached_and_is_held_to_its_copy(
    pipeline, switched, archive, lock, monkeypatch, has_room
):
    monkeypatch.setattr(locking, "_MOST_COPIES", int(has_room))
    assert len(pipeline.start(lock)) == 2 and switched.sra.md5 in lock.read_text()
    state, text = pipeline.plan["state"], lock.read_text()
    archive.lift()
    archive.requests.clear()

    assert pipeline.start(lock) == pipeline.start(lock) == archive.requests == []
    assert pipeline.plan["state"] == state

    pipeline.cache.clear()
    pipeline.start(lock)
    assert pipeline.source("SRR0000001") == ("ncbi" if has_room else "failed")
    assert pipeline.start(lock) == ["SRR0000001"] * (not has_room)
    assert (pipeline.source("SRR0000001"), lock.read_text()) == ("ncbi", text)


def test_a_task_that_switched_runs_again_for_a_colleagues_lock(
    pipeline, switched, archive, command, lock
):
    assert command("resolve", "PRJNA1", "-g", "-o", "theirs", "--lock", lock).returncode == 0
    pipeline.start()
    assert pipeline.source("SRR0000001") == "ncbi"

    assert pipeline.start(lock) == ["SRR0000001"] and pipeline.source("SRR0000001") == "failed"
    archive.lift()
    assert pipeline.start(lock) == ["SRR0000001"] and pipeline.source("SRR0000001") == "ena"
    assert pipeline.start(lock) == []


def test_a_cached_task_of_a_withdrawn_run_is_kept(pipeline, archive):
    gone, failing = (archive.add_run(f"SRR000000{n}", size=3000, project="PRJNA1") for n in (1, 2))
    archive.plan(failing.files[0].name, "corrupt", always=True)
    pipeline.start()
    archive.lift()
    gone.ena = gone.ncbi = "absent"

    assert pipeline.start() == ["SRR0000002"] and pipeline.source("SRR0000001") == "ena"
    assert "SRR0000001 is no longer listed under PRJNA1; the reads" in pipeline.plan["warnings"][0]
    assert pipeline.start() == pipeline.plan["warnings"] == []


def test_a_lock_that_confirms_a_folder_leaves_its_tables_alone(step, switched, lock, tmp_path):
    (tmp_path / "config").write_text(f"lock: {lock}")

    def start():
        given = ("-o", "out", "--config", "config")
        step(".", "resolve", "PRJNA1", "--resume", *given)
        step(".", "download", *given)
        notes = step(".", "report", *given)["notes"]
        return notes, {path.name: path.stat().st_mtime_ns for path in Path("out").glob("*.tsv")}

    notes, times = start()

    assert notes == [f"wrote {lock}, which locks 2 runs"] and switched.sra.md5 in lock.read_text()
    assert start() == start() == ([], times)


def test_a_start_with_no_lock_names_the_changes(step, archive):
    runs = [archive.add_run(f"SRR000000{n}", size=3000, project="PRJNA1") for n in (1, 2)]
    step(".", "resolve", "PRJNA1", "-o", "out")
    step(".", "download", "-o", "out")
    runs[0].files[0].change()
    runs[1].ena = runs[1].ncbi = "absent"

    (said,) = step(".", "resolve", "PRJNA1", "-o", "out")["warnings"]

    assert "ENA has replaced SRR0000001_1" in said and "SRR0000002 is no longer listed" in said
    assert len(step(".", "download", "-o", "out")["ready"]) == 2


def test_the_module_writes_a_lock_but_not_into_its_own_folder(step, archive, lock):
    run = archive.add_run("SRR0000001", size=3000)
    words = ("fetch", "--name", "liver", run.accession, "-o", "tables", "--lock")

    assert step("a", *words, lock)["lock"]["notes"] == [f"wrote {lock}, which locks 1 run"]
    with pytest.raises(InputError, match="give its whole path"):
        step("b", *words, lock.name)


def test_an_update_keeps_a_run_at_ena_though_the_folder_has_ncbis_copy(
    command, archive, needs, tmp_path
):
    needs("fasterq-dump", "latf-load")
    run, lock = archive.add_run("SRR0000001", "single", 3000), tmp_path / "lock.tsv"
    assert command(run.accession, "-g", "-o", "theirs", "--lock", lock).returncode == 0
    text = lock.read_bytes()
    archive.plan(run.files[0].name, "directory", always=True)
    for env in ({}, {"ASEQ_LOCK": lock, "ASEQ_UPDATE_LOCK": 1}):
        for step in (("resolve", "-i", run.accession), ("download",), ("report",)):
            assert command("nextflow", *step, "-o", "out", env=env).returncode == 0
        archive.lift()
    assert lock.read_bytes() == text
    assert (tmp_path / "out" / run.files[0].name).read_bytes() == run.files[0].data


def test_merging_by_name_goes_on_if_where_leaves_no_named_sample(archive, step, lock, tmp_path):
    archive.add_run("SRR0000001", "single", 300, project="PRJNA1")
    archive.add_run("SRR0000002", size=300, project="PRJNA1")
    (sheet := tmp_path / "samples.csv").write_text("sample,accession\nmine,SRR0000002\n")
    settings = {"merge": "name", "where": "layout=single", "samples": str(sheet), "lock": str(lock)}
    (config := tmp_path / "settings.yaml").write_text(json.dumps(settings))
    words = ("--output", "out", "--config", config)
    for folder in ("a", "b"):  # The second hears nothing of the named run, as the lock answers.
        step(folder, "resolve", "PRJNA1", *words)
        (row,) = csv.DictReader(Path("out/manifest.tsv").read_text().splitlines(), delimiter="\t")
        step(folder, "download", "--batch", row["batch"], *words)
        step(folder, "merge", "--group", "", *words)
        assert len(list(Path("out").glob("SRX*.fastq.gz"))) == 1
