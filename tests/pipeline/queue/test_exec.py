"""--exec and --max-disk: every sample is used once, whole, and within the limit."""

import asyncio
import gzip
import hashlib
import os
import random
import re
import shlex
import subprocess
from pathlib import Path

import pytest

import adaptiseq_wf
from adaptiseq_wf import Cause, DiskFullError, InputError, Sample
from adaptiseq_wf.model.errors import RunError
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.pipeline.folder.status import folder_status
from adaptiseq_wf.pipeline.queue.command import filled_in
from adaptiseq_wf.store.disk import occupied
from adaptiseq_wf.testing import Link

SIZE = 100_000  # of each mate


@pytest.fixture
def runs(archive):
    return [archive.add_run(f"SRR{n:07}", "paired", SIZE) for n in range(1, 7)]


@pytest.fixture
def step(tmp_path, monkeypatch):
    """A command that notes the md5 of all that it is given; `step.calls()` takes the notes."""
    monkeypatch.chdir(tmp_path)

    class Step(str):
        __slots__ = ()

        def calls(self):
            notes = Path("calls")
            lines = notes.read_text().splitlines() if notes.exists() else []
            notes.unlink(missing_ok=True)
            return sorted(tuple(line.split()[:2]) for line in lines)

    return Step('echo {id} "$(cat {r1} {r2} {single} | md5sum)" >> calls')


def digest(*runs):
    files = (f for role in ("R1", "R2", "single") for r in runs for f in r.files if f.role == role)
    return hashlib.md5(b"".join(file.data for file in files)).hexdigest()


def each(runs):
    return [(run.accession, digest(run)) for run in runs]


def reads_in(folder):
    return sorted(path.name for path in folder.rglob("*") if ".fastq" in path.suffixes)


def test_used_reads_are_released_and_a_rerun_skips_them(fetch, archive, runs, step, out, logs):
    result = fetch(*runs, exec=step, max_disk="500kB")
    assert step.calls() == each(runs)
    assert (result.ok, result.paths, reads_in(out)) == (True, {}, [])
    assert set(logs()[0].values()) == {"md5; released"}
    assert len(folder_status(out).released) == len(runs)

    requests = len(archive.requests)
    assert sorted(fetch(*runs, exec=step, max_disk="500kB").released) == sorted(logs()[0])
    assert (step.calls(), len(archive.requests)) == ([], requests)

    added = archive.add_run("SRR0000009", "single", SIZE)
    fetch(*runs, added, exec=step, max_disk="500kB")
    assert step.calls() == each([added])

    fetch(*runs, exec=f"true; {step}", max_disk="500kB")
    assert (step.calls(), reads_in(out)) == (each(runs), [])


def test_without_a_limit_the_reads_stay_and_a_limit_then_takes_them(
    fetch, archive, runs, step, arrived, out
):
    fetch(*runs, exec=step, exec_jobs=3)
    assert step.calls() == each(runs)
    assert fetch(*runs, exec=step).released == []
    assert arrived(*runs)
    fetch(*runs, exec=step, max_disk="500kB")
    assert (step.calls(), reads_in(out)) == ([], [])


def test_reads_already_there_are_used_and_not_fetched_again(fetch, archive, runs, step, out):
    fetch(*runs)
    archive.sent.clear()
    assert fetch(*runs, exec=step, max_disk="100kB").ok
    assert (step.calls(), reads_in(out), archive.sent.total()) == (each(runs), [], 0)


def test_commands_run_as_many_at_once_as_asked(fetch, runs, tmp_path):
    there = shlex.quote(str(tmp_path))
    together = f"cd {there}; touch {{id}}.on; set -- *.on; echo $# >> seen; "
    together += "for _ in $(seq 3000); do [ $(wc -l < seen) -ge 3 ] && break; sleep 0.01; done; "
    assert fetch(*runs, exec=together + "rm {id}.on", exec_jobs=3).ok
    assert max(map(int, (tmp_path / "seen").read_text().split())) == 3


def test_failed_commands_do_not_fill_the_limit_and_are_tried_again(fetch, runs, step, logs):
    failing = f"[ -e mended -o {{id}} = SRR0000006 ] || {{ echo no index >&2; exit 3; }}; {step}"
    result = fetch(*runs, exec=failing, max_disk="500kB")
    assert step.calls() == each(runs[5:])
    assert [one.id for one in result.delivered] == ["SRR0000006"]
    assert set(logs()[1].values()) == {"your command failed: exit status 3: no index"}

    Path("mended").touch()
    assert fetch(*runs, exec=failing, max_disk="500kB").ok
    assert (step.calls(), logs()[1]) == (each(runs[:5]), {})


def test_a_sample_that_lacks_a_run_makes_room_for_the_next(fetch, archive, runs, tmp_path, out):
    sheet, seen = tmp_path / "s.csv", tmp_path / "seen"
    rows = (f"{name},{run.accession}\n" for name, run in zip("aabb", runs, strict=False))
    sheet.write_text("sample,accession\n" + "".join(rows))
    archive.plan(runs[1].files[0].name, "corrupt", always=True)
    fetch(samples=sheet, max_disk="500kB", exec=f"ls {out} > {seen}")
    assert set(re.findall(r"SRR\d+", seen.read_text())) == {run.accession for run in runs[2:4]}


def test_a_run_that_can_never_fit_fails_with_its_size_and_is_not_fetched(
    fetch, archive, runs, step
):
    large = archive.add_run("SRR0000009", "paired", 5 * SIZE)
    [failure] = fetch(large, *runs, exec=step, max_disk="500kB").failed
    assert failure.cause is Cause.NO_ROOM
    assert "SRR0000009 needs at least 1.0 MB at once, and the limit is 500 kB" in failure.message
    assert not any(archive.sent[file.name] for file in large.files)
    assert step.calls() == each(runs)


def test_a_file_of_unlisted_size_is_stopped_once_its_host_tells(fetch, archive, runs, step, out):
    large = archive.add_run("SRR0000009", "single", 20 * SIZE)
    for file in (*large.files, *runs[0].files):
        file.mislist(size=0)
    archive.link = Link(total_rate=3e6)
    [failure] = fetch(large, runs[0], exec=step, max_disk="500kB").failed
    assert failure.detail.startswith("over the limit on disk: a file needs 2.0 MB")
    assert archive.sent[large.files[0].name] < large.files[0].size
    assert (step.calls(), reads_in(out)) == (each(runs[:1]), [])


def test_a_dry_run_knows_what_was_used_and_what_cannot_fit(fetch, archive, runs, step):
    fetch(*runs[1:], exec=step, max_disk="500kB")
    foreseen = fetch(*runs, exec=step, max_disk="100kB", dry_run=True)
    assert foreseen.estimate.needed == sum(file.size for file in runs[0].files)
    assert [(one.id, one.cause) for one in foreseen.failed] == [("SRR0000001", Cause.NO_ROOM)]


def test_with_no_way_to_release_a_request_fits_or_is_refused(fetch, archive, runs, arrived):
    with pytest.raises(DiskFullError, match=r"at least 1\.3 MB, and the limit on disk is 1\.0 MB"):
        fetch(*runs, max_disk="1MB")
    assert not any(archive.sent[file.name] for run in runs for file in run.files)
    assert fetch(*runs, max_disk="1.5MB").ok
    assert arrived(*runs)


def test_a_place_in_capitals_is_refused_before_any_download(fetch):
    with pytest.raises(InputError, match=r"has \{R1\}, which is not filled in; write \{r1\}"):
        fetch("SRR0000001", exec="zcat {R1} | wc -l")


@pytest.mark.parametrize("size", ["200", "0GB", "-1GB", "lots", "1,5GB"])
def test_a_size_needs_a_number_and_a_unit(fetch, size):
    with pytest.raises(InputError, match="a number and a unit, as in 200GB"):
        fetch("SRR0000001", max_disk=size)


@pytest.mark.parametrize("merge", [None, "name", "ex"])
def test_a_named_sample_comes_whole_and_local_reads_stay(fetch, study, step, tmp_path, out, merge):
    own = study(tmp_path)
    for _ in range(2):
        assert fetch(samples=own.sheet, merge=merge, exec=step, max_disk="150kB").ok
    calls = step.calls()
    assert [id for id, _ in calls] == sorted([*own.runs, "mine", "also-mine"])
    assert dict(calls).items() >= {name: digest(*runs) for name, runs in own.runs.items()}.items()
    assert own.is_untouched
    assert reads_in(out) == []


@pytest.mark.parametrize("merge", [None, "name"])
def test_a_sample_that_lacks_a_run_is_not_used(fetch, archive, study, step, tmp_path, logs, merge):
    own = study(tmp_path)
    archive.plan(own.runs["multi"][1].files[0].name, 404, always=True)
    options = {"samples": own.sheet, "merge": merge, "exec": step, "max_disk": "150kB"}
    fetch(**options, no_sra_fallback=True)
    assert "multi" not in dict(step.calls())
    assert {"multi", "SRR0000002"} <= logs()[1].keys()

    archive.lift()
    assert fetch(**options, no_sra_fallback=True).ok
    assert (step.calls(), logs()[1]) == ([("multi", digest(*own.runs["multi"]))], {})


def test_a_file_that_changed_at_the_archive_is_looked_up_again(fetch, runs, step):
    fetch(runs[0], exec=step, max_disk="500kB")
    step.calls()
    runs[0].files[0].change()
    assert fetch(runs[0], exec=f"true; {step}", max_disk="500kB").ok
    assert step.calls() == each(runs[:1])


def test_ncbis_copy_stands_in_within_the_limit(fetch, archive, runs, step, needs, out):
    needs("fastq-dump")
    archive.plan(runs[0].files[0].name, 404, always=True)
    assert fetch(*runs, exec=step, max_disk="700kB").ok
    assert [id for id, _ in step.calls()] == [run.accession for run in runs]
    assert fetch(*runs, exec=step, max_disk="700kB").ok
    assert (step.calls(), reads_in(out), list(out.glob("*.sra*"))) == ([], [], [])


def test_a_conversion_stops_before_it_passes_the_limit(fetch, archive, needs, step, out):
    needs("fastq-dump")
    run = archive.add_run("SRR0000001", "paired", 4 * SIZE, ena="absent")
    limit = 3 * run.sra.size + 100_000
    [failure] = fetch(run, gzip=None, fastq=True, exec=step, max_disk=f"{limit}B").failed
    assert failure.detail.startswith("over the limit on disk: its FASTQ takes more")
    assert reads_in(out) == []


@pytest.mark.parametrize("link", ["copy", "hardlink", "symlink"])
def test_the_cache_keeps_only_what_another_project_uses(
    fetch, archive, runs, step, tmp_path, arrived, link
):
    shared = {"cache": tmp_path / "cache", "link": link}
    fetch(runs[0], output=tmp_path / "other", **shared)
    assert fetch(*runs, exec=step, max_disk="900kB", **shared).ok
    assert step.calls() == each(runs)
    assert reads_in(tmp_path / "cache/files") == sorted(f"{f.md5}.fastq.gz" for f in runs[0].files)
    assert arrived(runs[0], folder=tmp_path / "other")


def test_a_cache_file_of_an_earlier_release_may_have_been_copied(fetch, runs, step, tmp_path):
    fetch(runs[0], output=tmp_path / "other", cache=tmp_path / "cache", link="copy")
    for note in (tmp_path / "cache/notes").rglob("*.json"):
        note.write_text(note.read_text().partition(',"places"')[0] + "}")
    fetch(runs[0], exec=step, max_disk="900kB", cache=tmp_path / "cache")
    assert len(reads_in(tmp_path / "cache/files")) == 2


def test_a_release_takes_no_other_format_and_no_changed_file(fetch, runs, tmp_path, out, needs):
    needs("vdb-validate")
    fetch(runs[0], gzip=None)
    result = fetch(runs[0], exec=f"echo more >> {{r1}}; ln {{r2}} {tmp_path}", max_disk="1MB")
    assert sorted(path.name for path in out.glob("SRR*")) == [
        "SRR0000001.sra",
        "SRR0000001_1.fastq.gz",
    ]
    assert any("has been changed, so it is not deleted" in notice for notice in result.notices)


@pytest.mark.parametrize(
    ("command", "lacking"), [("cat {r1} {r2}", "{single}, for"), ("cat {single}", "{r1} and {r2}")]
)
def test_a_command_that_would_miss_a_run_is_not_started(
    fetch, archive, runs, tmp_path, arrived, command, lacking
):
    single = archive.add_run("SRR0000009", "single", SIZE)
    (tmp_path / "s.csv").write_text("sample,accession\nmixed,SRR0000001\nmixed,SRR0000009\n")
    [failure] = fetch(samples=tmp_path / "s.csv", gzip=None, exec=command, max_disk="1MB").failed
    assert failure.message.startswith(f"not started: this sample needs {lacking}")
    assert arrived(runs[0], single)


def test_a_failed_command_costs_no_reads_that_the_folder_had(fetch, runs, arrived, step):
    fetch(*runs[:4])
    result = fetch(*runs, exec=f"[ {{id}} = SRR0000006 ] && {step}", max_disk="300kB")
    assert (len(result.failed), step.calls()) == (5, each(runs[5:]))
    assert arrived(*runs[:4])


def test_merging_reads_that_the_folder_had_downloads_none_again(fetch, archive, runs, step, out):
    fetch(*runs)
    archive.sent.clear()
    assert fetch(*runs, merge="ex", exec=step, max_disk="500kB").ok
    assert (len(step.calls()), reads_in(out)) == (len(runs), [])
    assert not any(archive.sent[file.name] for run in runs for file in run.files)


def test_nothing_more_is_downloaded_for_a_mistyped_command(fetch, archive, runs):
    result = fetch(*runs, exec="no-such-program {r1}", max_disk="300kB")
    assert ["no-such-program" in failure.message for failure in result.failed] == [True] * 6
    assert sum(bool(archive.sent[run.files[0].name]) for run in runs) == 3


def test_another_request_in_between_does_not_undo_the_releases(fetch, archive, runs, step, logs):
    fetch(*runs, exec=step, max_disk="500kB")
    released = logs()
    step.calls()
    with pytest.raises(DiskFullError):
        fetch(*runs, max_disk="500kB")
    assert not fetch(*runs, exec="true", max_disk="50kB").delivered
    archive.sent.clear()
    assert fetch(*runs, exec=step, max_disk="500kB").ok
    assert (step.calls(), logs(), archive.sent.total()) == ([], released, 0)


def test_a_moved_file_or_project_keeps_its_reads(fetch, runs, tmp_path, arrived):
    shared = {"cache": tmp_path / "cache", "link": "symlink"}
    fetch(runs[0], output=tmp_path / "other", **shared)
    (tmp_path / "other").rename(tmp_path / "renamed")
    assert fetch(*runs, exec=f"mv {{files}} {tmp_path}", max_disk="1MB", **shared).ok
    assert arrived(*runs, folder=tmp_path)
    assert arrived(runs[0], folder=tmp_path / "renamed")


def test_a_merge_outlives_the_release_of_its_runs(fetch, runs, step, logs):
    fetch(runs[0], merge="ex")
    fetch(runs[0], exec=step, max_disk="500kB")
    assert logs()[0][runs[0].experiment].endswith("merged from SRR0000001")


def test_a_renamed_sample_leaves_nothing_behind(fetch, runs, step, tmp_path, out, logs):
    sheet = tmp_path / "s.csv"
    for name, command in (("old", "false"), ("new", step)):
        sheet.write_text(f"sample,accession\n{name},SRR0000001\n")
        fetch(samples=sheet, merge="name", exec=command, max_disk="500kB")
    assert (reads_in(out), logs()[1]) == ([], {})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"where": ["run=SRR0000001"]}),
        ({}, {"first_runs": 1}),
        ({}, {"database": "sra"}),
        ({"database": "sra"}, {}),
        ({"format": "sra"}, {}),
    ],
)
def test_a_changed_request_deletes_what_waited_before_it_fetches(
    archive, out, runs, needs, before, after
):
    needs("fasterq-dump", "latf-load")
    loop = samples(archive, out, runs[1:], max_disk="2MB", **before)
    waiting = next(loop).files
    loop.close()
    with waiting[0].open("rb") as held:
        for _ in samples(archive, out, runs, max_disk="2MB", **after):
            assert os.fstat(held.fileno()).st_nlink == 0
    assert list(out.glob("SRR*")) == []


@pytest.mark.parametrize(("before", "after"), [(None, "cache"), ("cache", None), ("cache", "new")])
def test_partial_files_go_when_the_cache_changes(
    get, archive, runs, tmp_path, until, before, after
):
    def words(cache):
        return ("--max-disk", "500kB", "--exec", "true", *(("--cache", cache) if cache else ()))

    archive.link = Link(total_rate=20_000)
    process = get.start(runs[0], *words(before))
    # Unlike rglob, os.walk survives a draft folder that goes while it looks.
    until(lambda: any(n.endswith(".part") for _, _, names in os.walk(tmp_path) for n in names))
    process.kill()
    process.communicate()
    begun = list(tmp_path.rglob("*.part"))
    archive.sent.clear()
    again = get.start(runs[0], *words(after))
    until(lambda: not any(map(Path.exists, begun)))
    assert again.poll() is None and archive.sent.total() < SIZE


def test_two_commands_can_share_a_folder(get, command, runs, tmp_path, logs):
    words = ("--max-disk", "500kB", "--exec")
    both = [get.start(*runs, *words, f"cat {{files}} > {{id}}.{name}") for name in "ab"]
    assert [command.finish(process).returncode for process in both] == [0, 0]
    found = [hashlib.md5(path.read_bytes()).hexdigest() for path in sorted(tmp_path.glob("SRR*"))]
    assert (found, logs()[1]) == ([digest(run) for run in runs for _ in "ab"], {})


def test_the_commands_output_and_variables_are_the_users(get, runs):
    words = ("--exec", "echo $MINE {id}; echo aside >&2", "--max-disk", "1MB")
    done = get(runs[0], *words, env={"MINE": "mine"})
    assert done.stdout == "mine SRR0000001\n"
    assert "aside\n" in done.stderr
    assert "1 run released" in done.stderr


def test_any_path_stays_one_word_however_the_command_quotes_it(tmp_path):
    chance = random.Random(15)
    forms = ["{r1}", '"{r1}"', "'{r1}'", '"$(printf %s {r1})"', '"$(printf %s "{r1}")"']
    asides = ["# don't {r1}\n", ": <<'END'\nit's\nEND\n", ": $# '#' <<<x;"]
    lines, expected = [], []
    for _ in range(200):
        path = "/" + "".join(chance.choices("a '\"$`\\;(){}*!#&é", k=8)) + "{id}"
        sample = Sample(id="s", r1=(Path(path),), r2=(), single=(), files=(), runs=())
        before = chance.choice(
            ["", ": \\' ;", ': "it\'s";', ": '\"\\';", "(: ${id} {x});", *asides]
        )
        lines.append(filled_in(f"{before} printf '<%s>\\n' {chance.choice(forms)} {{r2}}", sample))
        expected.append(f"<{path}>")
    done = subprocess.run(["bash", "-c", "\n".join(lines)], capture_output=True, cwd=tmp_path)
    assert (done.stdout.decode().splitlines(), done.stderr) == (expected, b"")
    assert filled_in("awk '{print $1}' ${id} {id}", sample) == "awk '{print $1}' ${id} s"
    assert filled_in("python <<E\nopen('{id}')\nE", sample) == "python <<E\nopen('s')\nE"
    with pytest.raises(RunError, match="a here-document cannot quote"):
        filled_in("cat <<E\n{r1}\nE", sample)


def samples(archive, out, runs, **options):
    given = {"output": out, "max_disk": "500kB", "retry_wait": 0.01, **archive.settings, **options}
    return adaptiseq_wf.iter_reads([run.accession for run in runs], **given)


def test_taking_the_next_sample_releases_the_last(archive, out, runs):
    for _ in range(2):  # work without a name is never skipped
        seen = {}
        for sample in samples(archive, out, runs):
            assert not any(path.exists() for files in seen.values() for path in files)
            assert sum(map(occupied, out.glob("SRR*"))) <= 500_000
            data = [file.data for file in runs[int(sample.id[-1]) - 1].files]
            assert [path.read_bytes() for path in (*sample.r1, *sample.r2)] == data
            seen[sample.id] = sample.files
        assert (len(seen), reads_in(out)) == (len(runs), [])


def test_a_sample_says_that_it_holds_only_the_first_reads(archive, out, runs):
    [sample] = samples(archive, out, runs[:1], first_reads=5)
    assert sample.flags == (Flag.FIRST_READS,)


def test_downloads_go_on_while_the_caller_works(archive, out, runs, until):
    for _ in samples(archive, out, runs[:2]):
        until(lambda: len((out / "success.log").read_text().splitlines()) == 2)


def test_a_named_task_goes_on_with_the_sample_that_it_left(archive, out, runs):
    first = []
    for sample in samples(archive, out, runs, task="counts"):
        if len(first) == 2:
            break
        first.append(sample.id)
    assert all(map(os.path.exists, sample.files))
    rest = [one.id for one in samples(archive, out, runs, task="counts")]
    assert sorted(first + rest) == [run.accession for run in runs]


def test_leaving_a_loop_logs_no_error(archive, out, runs, caplog):
    for _ in range(10):  # the order in which asyncio closes generators is left to chance
        loop = samples(archive, out, runs)
        next(loop)
        loop.close()
    assert caplog.records == []


def test_a_loop_that_was_left_open_is_named_and_not_waited_for(archive, out, runs):
    peeking = samples(archive, out, runs)
    next(peeking)
    with pytest.raises(InputError, match="an earlier loop in this program is still at SRR"):
        list(samples(archive, out, runs))
    peeking.close()
    assert len(list(samples(archive, out, runs))) == len(runs)


def test_a_loop_that_lacks_a_run_says_so_after_the_others(archive, out, runs):
    archive.plan(runs[0].files[0].name, 404, always=True)
    seen = []
    with pytest.raises(adaptiseq_wf.NotDeliveredError, match=r"SRR0000001 \(file missing"):
        seen.extend(samples(archive, out, runs, no_sra_fallback=True))
    assert len(seen) == 5
    assert len([*samples(archive, out, runs, no_sra_fallback=True, allow_failures=True)]) == 5


def test_the_async_form_gives_the_same(archive, out, runs):
    async def count():
        ids, options = [run.accession for run in runs], {"output": out, **archive.settings}
        found = adaptiseq_wf.iter_reads_async(ids, max_disk="500kB", **options)
        return {s.id: gzip.decompress(s.r2[0].read_bytes()).count(b"\n") async for s in found}

    assert asyncio.run(count()) == {run.accession: 4 * run.spots for run in runs}
    assert reads_in(out) == []
