"""No read is deleted unused, none is left without a purpose, and no result outlives its reads."""

import csv
import gzip
import json
import os
import signal
from pathlib import Path

import pytest

import adaptiseq_wf
from adaptiseq_wf import Cause
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.pipeline.make import maker
from adaptiseq_wf.testing import Link

HOOK = Path(__file__).parents[2] / "chaos" / "hook"
FAILING = {"exec": "cat {files} > /dev/null; false", "max_disk": "250kB"}
COUNT = "gzip -cd {single} | wc -l > {id}.n"
NCBI = ("eutils", "sdl", "trace")


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def runs(archive):
    return [archive.add_run(f"SRR000000{n}", "single", 100_000) for n in range(1, 6)]


def put(out, *files):
    out.mkdir(exist_ok=True)
    for file in files:
        (out / file.name).write_bytes(file.data)


def reads_in(out):
    return sorted(path.name for path in out.glob("SRR*"))


def counts():
    return {path.stem: int(path.read_text()) // 4 for path in Path().glob("*.n")}


def killed_after(pattern):
    """The variables under which the command is killed just after a change that matches."""
    stop = [pattern, 1, signal.SIGKILL, True, str(Path("killed").absolute())]
    return {"PYTHONPATH": str(HOOK), "CHAOS_STOP": json.dumps(stop), "CHAOS_LEADER": "0"}


def named(name):
    """Matches the renaming of a file to `name`."""
    return rf"draft.*out/{name}'\)*$"


@pytest.mark.parametrize("how", ["own", "fetched", "chmod", "touched", "after a failed step"])
def test_reads_that_were_there_outlast_every_failure(fetch, runs, out, arrived, logs, how):
    if how == "after a failed step":  # The user's own copy takes the place of ours.
        fetch(runs[0], **FAILING)
    if how in ("own", "after a failed step"):
        put(out, *(run.files[0] for run in runs[:3]))
    else:
        fetch(*runs[:3])
    for path in out.glob("SRR*") if how in ("chmod", "touched") else ():
        path.chmod(0o664) if how == "chmod" else os.utime(path)

    assert {one.cause for one in fetch(*runs, **FAILING).failed} == {Cause.COMMAND}
    fetch(runs[4], **FAILING)  # This request drops them.

    assert arrived(*runs[:3])
    assert reads_in(out) == [run.files[0].name for run in (*runs[:3], runs[4])]
    assert fetch(*runs, exec=COUNT, max_disk="250kB").ok
    assert (reads_in(out), logs()[1]) == ([], {})


def test_a_failed_command_leaves_the_delivery(fetch, archive, runs, out, logs):
    fetch(runs[0], exec="false")
    assert list(logs()[1]) == [runs[0].accession]
    with (out / "samplesheet.csv").open() as sheet:
        assert [row["run_accession"] for row in csv.DictReader(sheet)] == [runs[0].accession]
    archive.requests.clear()
    assert fetch(runs[0]).ok
    assert (logs(), archive.requests) == ([{runs[0].accession: "md5"}, {}], [])


def test_an_unfinished_plain_fetch_keeps_nothing_that_it_lacked(fetch, archive, runs, out):
    archive.plan(runs[0].files[0].name, 404, always=True)
    assert not fetch(runs[0], no_sra_fallback=True).ok
    archive.lift()
    fetch(runs[0], **FAILING)
    fetch(runs[1], **FAILING)
    assert reads_in(out) == [runs[1].files[0].name]


@pytest.mark.parametrize("words", [(), ("-d", "sra"), ("--cache", "cache"), ("--first-reads", 5)])
def test_reads_for_a_step_go_after_a_kill_just_as_they_got_their_name(
    get, fetch, runs, out, needs, words
):
    needs("fasterq-dump", "latf-load")
    step = ("--max-disk", "1MB", "--exec", "true", *words)
    get(runs[0], *step, env=killed_after(named("SRR0000001.fastq.gz")), status=-9)
    assert "SRR0000001.fastq.gz" in reads_in(out)
    get(runs[1], *step)
    assert reads_in(out) == []


@pytest.mark.parametrize("database", ["ena", "sra"])
def test_reads_for_a_step_go_after_a_kill_just_as_they_entered_the_cache(
    get, runs, needs, database
):
    needs("fasterq-dump", "latf-load")
    step = ("--max-disk", "1MB", "--exec", "true", "--cache", "cache", "-d", database)
    get(runs[0], *step, env=killed_after(r"parts/.*cache/files/.*fastq\.gz'"), status=-9)
    assert list(Path("cache/files").glob("*/*.fastq.gz"))
    get(runs[1], *step)
    assert not list(Path("cache/files").glob("*/*"))


@pytest.mark.parametrize(
    ("then", "left"),
    [
        ({"database": "sra"}, ["SRR0000001.fastq.gz"]),
        ({"gzip": False, "fastq": True}, ["SRR0000001.fastq"]),
        ({}, ["SRR0000001.fastq.gz"]),
        ({"gzip": False}, ["SRR0000001.sra"]),
    ],
)
def test_an_sra_for_conversion_goes_after_a_kill_and_a_change_of_format(
    get, fetch, archive, runs, out, needs, then, left
):
    needs("fasterq-dump", "latf-load")
    get(runs[0], "-d", "sra", env=killed_after(named("SRR0000001.sra")), status=-9)
    assert reads_in(out) == ["SRR0000001.sra"]
    archive.sent.clear()
    assert fetch(runs[0], **then).ok
    assert reads_in(out) == left and not archive.sent["SRR0000001.sra"]


def test_an_sra_goes_with_the_run_that_is_left_out(get, fetch, runs, out, needs):
    needs("fasterq-dump", "latf-load")
    words = ("-i", "PRJNA000001", "-d", "sra", "--first-runs", 1)
    get(*words, env=killed_after(named("SRR0000001.sra")), status=-9)
    assert fetch("PRJNA000001", where="run=SRR0000002").ok
    assert reads_in(out) == ["SRR0000002.fastq.gz"]


def test_the_users_own_sra_outlasts_a_step_on_its_fastq(fetch, runs, out, needs):
    needs("fasterq-dump", "latf-load")
    out.mkdir()
    (out / "SRR0000001.sra").write_bytes(runs[0].sra.data)
    assert fetch(runs[0], fastq=True, exec=COUNT, max_disk="1MB").ok
    assert reads_in(out) == ["SRR0000001.sra"]


def test_the_sra_that_takes_the_place_of_the_users_changed_one_goes(fetch, runs, out, needs):
    needs("fasterq-dump", "latf-load")
    out.mkdir()
    own = out / "SRR0000001.sra"
    own.write_bytes(runs[0].sra.data)
    assert fetch(runs[0], fastq=True, exec=COUNT, max_disk="1MB").ok
    own.write_bytes(b"changed")
    assert fetch(runs[0], fastq=True, exec="true", max_disk="1MB").ok
    assert not own.exists()
    assert (out / "SRR0000001.sra.kept-1").read_bytes() == b"changed"


def test_the_separate_steps_leave_no_sra(command, runs, out, needs):
    needs("fasterq-dump", "latf-load")
    command("resolve", "-i", runs[0].accession, "-q", "-g", "-o", out)
    for step, left in (("download", "SRR0000001.sra"), ("convert", "SRR0000001.fastq.gz")):
        assert command(step, "-o", out).returncode == 0
        assert reads_in(out) == [left]


GATED = f"touch begun {{id}}.first; until [ -e go ]; do sleep 0.02; done; {COUNT}"


def test_a_step_gets_its_own_reads_beside_another_commands_trial(
    get, command, fetch, runs, out, logs, until
):
    full = get.start(*runs, "--exec", GATED)
    until(lambda: Path("begun").exists() and len(logs()[0]) == len(runs))
    assert fetch(*runs, first_reads=5).ok
    Path("go").touch()
    assert command.finish(full).returncode == 0
    assert counts() == {run.accession: run.spots for run in runs}
    assert "partial" not in (out / "samplesheet.csv").read_text()


def test_a_full_fetch_waits_for_the_step_that_reads_a_trial(
    get, command, runs, out, arrived, until
):
    trial = get.start(*runs, "--first-reads", 5, "--exec", GATED)
    until(lambda: Path("begun").exists() and len(reads_in(out)) == len(runs))
    full = get.start(*runs)
    assert "another command or loop is reading" in next(n for n in full.stderr if "waiting" in n)
    Path("go").touch()
    assert [command.finish(process).returncode for process in (trial, full)] == [0, 0]
    assert set(counts().values()) == {5} and len(counts()) == len(runs)
    assert arrived(*runs) and not list(out.glob("*.kept-*"))


def test_a_loop_left_open_on_a_trial_is_not_waited_for(fetch, archive, runs, out):
    loop = adaptiseq_wf.iter_reads(runs[0].accession, output=out, first_reads=5, **archive.settings)
    next(loop)
    [failure] = fetch(runs[0]).failed
    assert "another command or loop is reading SRR0000001.fastq.gz" in failure.message
    loop.close()
    assert fetch(runs[0]).ok


@pytest.mark.parametrize("limit", [None, "50MB"])
@pytest.mark.parametrize("merge", [None, "ex"])
def test_a_result_is_made_again_from_better_reads(fetch, archive, out, needs, limit, merge):
    needs("fasterq-dump", "latf-load")
    run = archive.add_run("SRR0000001", "single", 20_000, ena_qualities="Q30")
    options = {"exec": "gzip -cd {single} | sed -n 4p >> seen", "max_disk": limit, "merge": merge}
    for service in NCBI:
        archive.plan(service, 503, always=True)
    assert fetch(run, **options).ok and fetch(run, **options).ok
    archive.lift()
    for path in out.glob("*.gz") if merge else ():
        path.chmod(0o664)
    assert fetch(run, **options).ok and fetch(run, **options).ok
    assert [len(set(line)) > 1 for line in Path("seen").read_text().split()] == [False, True]


@pytest.mark.parametrize("limit", [None, "50MB"])
def test_a_name_that_gets_its_old_reads_back_is_worked_on_again(fetch, runs, limit):
    other = runs[1].accession
    for id in (runs[0].accession, other, runs[0].accession):
        Path("s.csv").write_text(f"sample,accession\nliver,{id}\n")
        assert fetch(samples="s.csv", exec="gzip -cd {single} > {id}.txt", max_disk=limit).ok
        assert Path("liver.txt").read_text().startswith(f"@{id}")


def test_a_result_of_unchecked_reads_is_made_again_for_a_request_that_checks(fetch, archive, runs):
    options = {"exec": "cat {single} > {id}.gz", "max_disk": "1MB"}
    archive.plan(runs[0].files[0].name, "corrupt")
    assert fetch(runs[0], skip_md5=True, **options).ok
    assert Path("SRR0000001.gz").read_bytes() != runs[0].files[0].data
    assert fetch(runs[0], **options).ok
    assert Path("SRR0000001.gz").read_bytes() == runs[0].files[0].data


def test_names_that_differ_only_in_punctuation_are_two_merges(fetch, runs, out):
    for name in ("a.b", "a_b"):
        Path("s.csv").write_text(f"sample,accession\n{name},{runs[0].accession}\n")
        assert fetch(samples="s.csv", merge="name").paths[name] == [out / f"{name}.fastq.gz"]
    assert gzip.decompress((out / "a_b.fastq.gz").read_bytes()).count(b"\n") == 4 * runs[0].spots


@pytest.mark.parametrize("how", ["cut short", "lost after a step on a trial"])
def test_damage_after_a_step_is_no_release(fetch, command, runs, out, arrived, how):
    path = out / runs[0].files[0].name
    assert fetch(runs[0], exec=COUNT, first_reads=5 if "trial" in how else None).ok
    assert fetch(runs[0]).ok
    path.unlink() if "lost" in how else os.truncate(path, 500)
    assert command("verify", "-o", out).returncode == 1
    assert fetch(runs[0], exec=COUNT).ok and arrived(runs[0])


def test_a_merge_that_replaces_a_kept_one_is_kept(fetch, runs, out):
    sheet = Path("s.csv")
    sheet.write_text("sample,accession\nliver,SRR0000001\n")
    fetch(samples=sheet, merge="name")
    (out / runs[0].files[0].name).unlink()
    sheet.write_text("sample,accession\nliver,SRR0000001\nliver,SRR0000002\n")
    fetch(samples=sheet, merge="name", exec="false", max_disk="1MB")
    fetch(runs[2], exec="false", max_disk="1MB")
    assert (out / "liver.fastq.gz").read_bytes() == runs[0].files[0].data + runs[1].files[0].data


def test_a_better_copy_gets_room_and_is_kept_like_the_one_it_replaces(
    fetch, archive, runs, needs, out, logs
):
    needs("fasterq-dump", "latf-load")
    run = archive.add_run("SRR0000009", "single", 20_000, ena_qualities="Q30")
    for service in NCBI:
        archive.plan(service, 503, always=True)
    assert fetch(run).ok
    archive.lift()
    fetch(run, exec="gzip -cd {single} | sed -n 4p > seen; false", max_disk="9MB")
    assert len(set(Path("seen").read_text().strip())) > 1
    fetch(runs[0], **FAILING)
    assert run.files[0].name in reads_in(out)


def test_a_trial_leaves_the_sra_that_waits_for_convert(command, fetch, runs, out, needs):
    needs("fasterq-dump", "latf-load")
    resolve = ("resolve", "-i", runs[0].accession, "-q", "-g", "-o", out)
    command(*resolve), command("download", "-o", out)
    assert fetch(runs[0], fastq=True, first_reads=5).ok
    assert [command(*words).returncode for words in (resolve, ("convert", "-o", out))] == [0, 0]
    assert reads_in(out) == ["SRR0000001.fastq.gz"]


def test_a_trial_goes_also_when_the_full_step_is_skipped(fetch, runs, out):
    fetch(runs[0], exec=COUNT, max_disk="1MB")
    fetch(runs[0], first_reads=5)
    assert fetch(runs[0], exec=COUNT, max_disk="1MB").ok and reads_in(out) == []


def test_a_release_leaves_reads_that_another_command_waits_for(
    get, command, fetch, archive, runs, arrived, logs, until
):
    waiting = get.start(*runs, "--exec", GATED)
    until(lambda: Path("begun").exists() and len(logs()[0]) == len(runs))
    archive.sent.clear()
    others = [run for run in runs if not Path(f"{run.accession}.first").exists()]
    assert fetch(*others, exec="true", max_disk="1MB").ok
    Path("go").touch()
    assert command.finish(waiting).returncode == 0
    assert arrived(*runs) and not archive.sent


def test_an_unused_drop_takes_nothing_that_the_cache_had(fetch, runs, out):
    fetch(runs[0], cache=out / "cache")
    (out / runs[0].files[0].name).unlink()
    for run in runs[:3]:
        fetch(run, cache=out / "cache", exec="false", max_disk="1MB")
    cached = {path.name.partition(".")[0] for path in out.glob("cache/files/*/*")}
    assert cached == {runs[0].files[0].md5, runs[2].files[0].md5}


def test_a_dry_run_knows_the_names_that_the_folder_has(fetch, runs):
    Path("s.csv").write_text("sample,accession\nliver,SRR0000001\nliver,SRR0000002\n")
    fetch(samples="s.csv", exec=COUNT, max_disk="1MB")
    assert fetch(*runs[:2], exec=COUNT, max_disk="1MB", dry_run=True).estimate.needed == 0
    assert not fetch(runs[0], exec="true", max_disk="150kB", dry_run=True).ok


def test_kept_reads_keep_their_part_of_the_limit_when_the_step_fails(fetch, runs, out):
    fetch(*runs[:2])
    size = runs[0].files[0].size
    result = fetch(
        *runs,
        exec="ls {files}; du -cb out/SRR* | tail -1 >> du; false",
        max_disk=f"{7 * size // 2}B",
    )
    assert {failure.cause for failure in result.failed} == {Cause.COMMAND}
    assert max(int(line.split()[0]) for line in Path("du").read_text().splitlines()) < 3.5 * size

    result = fetch(*runs, exec="false", max_disk=f"{5 * size // 2}B")
    assert {failure.cause for failure in result.failed} == {Cause.COMMAND}
    assert len(reads_in(out)) == 3 and any("beyond it" in text for text in result.notices)


def test_reads_fetched_to_keep_after_a_release_wait_for_another_step(fetch, runs, out):
    fetch(runs[0], exec=COUNT)
    fetch(runs[0], exec=COUNT, max_disk="1MB")
    assert not reads_in(out)
    fetch(runs[0])
    fetch(runs[0], exec=COUNT, max_disk="1MB")
    assert reads_in(out) == [runs[0].files[0].name]


def test_a_loop_that_is_left_early_leaves_no_row_of_released_reads(fetch, runs, out):
    fetch(*runs[:3])
    ids = [run.accession for run in runs[:3]]
    loop = adaptiseq_wf.iter_reads(ids, output=out, max_disk="1MB")
    next(loop), next(loop)
    loop.close()
    rows = csv.DictReader((out / "samplesheet.csv").read_text().splitlines())
    assert [Path(row["fastq_1"]).name for row in rows] == reads_in(out)
    assert len(reads_in(out)) == 2


def test_a_release_spares_the_runs_that_another_command_has_yet_to_merge(
    get, command, fetch, archive, out, logs, until
):
    first, slow = (
        archive.add_run(f"SRR000000{n}", "single", size, experiment="SRX0000001")
        for n, size in ((1, 5000), (2, 3_000_000))
    )
    archive.link = Link(total_rate=100_000)
    merging = get.start(first, slow, "-e", "ex")
    until(lambda: len([*out.glob("*.log")]) == 2 and first.accession in logs()[0])
    assert fetch(first, exec="true", max_disk="1MB").ok
    archive.link = Link()
    assert command.finish(merging).returncode == 0
    assert reads_in(out) == [first.files[0].name, slow.files[0].name]


@pytest.mark.parametrize("options", [{"merge": "name"}, {"exec": COUNT}])
def test_a_whole_run_is_never_used_with_an_earlier_trial_of_its_sample(fetch, runs, out, options):
    Path("s.csv").write_text("sample,accession\nliver,SRR0000001\nliver,SRR0000002\n")
    fetch(samples="s.csv", first_reads=5)
    (failure,) = fetch(runs[0], **options).failed
    assert failure.id == "liver" and "trial" in failure.message
    assert not counts() and not [*out.glob("*liver*")]
    assert fetch(*runs[:2], **options).ok


def test_a_merge_leaves_the_log_when_its_run_fails_at_the_look_up(fetch, runs, logs):
    fetch(runs[0], merge="st")
    assert not fetch(runs[0], merge="st", fastq=True, no_sra_fallback=True).ok
    assert logs()[0] == {}


def test_a_sheet_takes_its_old_names_back_even_if_none_of_its_samples_is_selected(fetch, runs):
    for run in (runs[0], runs[4]):
        Path("s.csv").write_text(f"sample,accession\nliver,{run.accession}\n")
        Path("liver.n").unlink(missing_ok=True)
        assert fetch(runs[0], samples="s.csv", first_runs=1, exec=COUNT).ok
    assert counts().keys() == {runs[0].accession}


@pytest.mark.parametrize("choice", [{"first_runs": 1}, {"where": "run!=SRR0000002"}])
@pytest.mark.parametrize("merge", [None, "name"])
def test_a_run_that_is_left_out_reaches_no_step_though_another_request_fetched_it(
    archive, fetch, out, choice, merge
):
    kept, other = (archive.add_run(f"SRR000000{n}", "single", project="PRJNA1") for n in (1, 2))
    fetch("PRJNA1")
    Path("sheet.csv").write_text("sample,accession\ncontrol,SRR0000001\ncontrol,SRR0000002\n")

    assert fetch(samples="sheet.csv", exec=COUNT, merge=merge, **choice).ok

    assert counts() == {"control": kept.spots}
    assert (out / other.files[0].name).read_bytes() == other.files[0].data


def test_a_run_comes_again_if_another_command_releases_it_before_it_is_logged(
    fetch, get, runs, arrived, logs, monkeypatch
):
    def release_first(*args):
        monkeypatch.setattr(maker, "described", described)
        delivery = described(*args)
        get(runs[0], "--max-disk", "1GB", "--exec", COUNT)
        assert counts() and not arrived(runs[0])
        return delivery

    described = maker.described
    monkeypatch.setattr(maker, "described", release_first)

    assert fetch(runs[0]).ok
    assert arrived(runs[0])
    assert logs() == [{"SRR0000001": "md5"}, {}]


def test_a_killed_conversion_of_ncbis_copy_does_not_give_way_to_enas(
    archive, fetch, get, out, needs
):
    needs("fasterq-dump", "latf-load")
    run = archive.add_run("SRR0000009", size=3000, ena_qualities="Q30")
    stop = killed_after(rf"draft/{run.files[0].name}'.*out/{run.files[0].name}'")
    get(run, status=-signal.SIGKILL, env=stop)
    assert reads_in(out) == ["SRR0000009.sra", run.files[0].name]
    for service in ("eutils", "trace", "sdl"):
        archive.plan(service, 503, always=True)
    archive.sent.clear()
    assert fetch(run).delivered[0].flags == (Flag.NCBI_FOR_QUALITIES,) and not archive.sent


def test_a_trials_merge_stays_partial_when_a_full_request_ends_after_it(
    archive, get, command, fetch, out, logs, until
):
    for id in ("SRR0000001", "SRR0000002"):
        archive.add_run(id, "single", 3000, sample="SAMN01", project="PRJNA1")
    full = get.start("PRJNA1", "-e", "sa", "--exec", GATED)
    until(Path("begun").exists)
    assert fetch("PRJNA1", merge="sa", first_runs=1).ok
    Path("go").touch()
    assert command.finish(full).returncode == 0
    assert Flag.SAMPLE_CUT in logs()[0]["SAMN01"]
    with (out / "samplesheet.csv").open() as sheet:
        assert [row["partial"] for row in csv.DictReader(sheet)] == ["true"]
