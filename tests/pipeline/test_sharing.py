"""One cache among many jobs, projects and users."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from adaptiseq_wf.inputs.manifest_tsv import manifest_text
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.prune import cache_info, cache_prune, let_go
from adaptiseq_wf.testing import Link
from adaptiseq_wf.transfer.part_meta import held_bytes

pytestmark = pytest.mark.usefixtures("exact_bytes")


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def manifest(path, runs):
    path.write_text(
        manifest_text(
            Run(
                accession=run.accession,
                files=tuple(File(f.name, f.role, f.url, f.size, f.md5) for f in run.files),
            )
            for run in runs
        )
    )
    return path


def use_leases(cache):
    cache.mkdir()
    (cache / "adaptiseq-wf-cache.json").write_text(json.dumps({"format": 1, "locks": "lease"}))


def entry(cache, file):
    return cache / "files" / file.md5[:2] / f"{file.md5}.fastq.gz"


def held(cache):
    return sum(map(held_bytes, cache.glob("parts/*.part")))


@pytest.mark.parametrize(("jobs", "locks"), [(16, "flock"), (3, "lease")])
def test_many_jobs_that_want_the_same_files_fetch_each_byte_once(
    archive, command, arrived, cache, tmp_path, jobs, locks
):
    if locks == "lease":
        use_leases(cache)
    runs = [archive.add_run(f"SRR000000{n}", size=50_000) for n in range(6)]
    archive.link = Link(connection_rate=50_000)
    lists = [(runs * 2)[job % 6 :][:4] for job in range(jobs)]
    processes = [
        command.start(
            *("download", "--manifest", manifest(tmp_path / f"{job}.tsv", wanted)),
            *("-o", job, "--cache", cache),
        )
        for job, wanted in enumerate(lists)
    ]
    for job, process in enumerate(processes):
        assert process.wait() == 0, process.stderr.read()
        assert arrived(*lists[job], folder=tmp_path / str(job))
    extra = {f.name: archive.sent[f.name] - f.size for run in runs for f in run.files}
    assert max(extra.values()) < 100, extra  # a probe takes a byte
    assert cache_info(cache).locks == locks
    assert not list(cache.glob("locks/*")) and not list(cache.glob("parts/*"))


@pytest.mark.parametrize("locks", ["flock", "lease"])
def test_a_killed_holders_lock_blocks_nobody_and_its_bytes_are_resumed(
    archive, get, arrived, cache, out, until, locks
):
    if locks == "lease":
        use_leases(cache)
    big = archive.add_run("SRR0000001", "single", 4_000_000)
    small = archive.add_run("SRR0000002", "single", 1_000)
    archive.link = Link(total_rate=200_000)
    holder = get.start(big, "-o", "first", "--cache", cache)
    until(lambda: archive.sent[big.files[0].name])
    waiter = get.start(big, small, "--cache", cache)
    until(lambda: arrived(small) and held(cache))  # it goes on with what is not locked
    assert cache_prune(cache).kept_busy

    saved = held(cache)
    archive.requests.clear()
    holder.kill()
    holder.wait()
    archive.link = Link()
    assert waiter.wait() == 0
    assert arrived(big)
    # Not the bytes sent, which include those that the archive still sends to the dead holder.
    asked = [one.headers["Range"] for one in archive.requests if big.files[0].name in one.path]
    spans = [[*map(int, one.removeprefix("bytes=").split("-"))] for one in asked]
    assert min(first for first, _ in spans) >= saved
    assert sum(last + 1 - first for first, last in spans) < big.files[0].size - saved + 50_000


def test_with_locking_disabled_jobs_lose_time_and_never_data(
    archive, get, logs, arrived, cache, tmp_path
):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import fcntl\nfcntl.flock = lambda *a: None\n")
    runs = [archive.add_run(f"SRR000000{n}", size=200_000) for n in range(3)]
    archive.link = Link(connection_rate=100_000)
    archive.plan("*", "corrupt", "ok", "cut", "corrupt")
    env = {"PYTHONPATH": tmp_path / "site"}
    processes = [get.start(*runs, "-o", o, "--cache", cache, env=env) for o in ("a", "b", "b")]
    for process in processes:
        assert process.wait() == 0, process.stderr.read()
    files = [file for run in runs for file in run.files]
    assert archive.sent.total() > 2 * sum(file.size for file in files)  # the locks did fail
    assert all(entry(cache, file).read_bytes() == file.data for file in files)
    for folder in ("a", "b"):
        assert arrived(*runs, folder=tmp_path / folder)
        assert len(logs(tmp_path / folder)[0]) == 3


@pytest.mark.parametrize("is_right", [True, False])
def test_a_file_that_appears_during_its_download_is_moved_aside_only_if_wrong(
    archive, get, arrived, cache, out, until, is_right
):
    run = archive.add_run("SRR0000001", "single", 1_000_000)
    file = run.files[0]
    archive.link = Link(total_rate=20_000)
    process = get.start(run, "--cache", cache)
    until(lambda: archive.sent[file.name])
    (out / file.name).write_bytes(file.data if is_right else b"other")
    archive.link = Link()
    assert process.wait() == 0 and arrived(run)
    assert [path.read_bytes() for path in out.glob("*.kept-*")] == ([] if is_right else [b"other"])


def test_two_unix_users_of_a_group_share_a_cache(archive, arrived, until, needs):
    if os.geteuid():
        pytest.skip("only root can become other users")
    needs("setpriv")
    done = archive.add_run("SRR0000001", size=5_000)
    begun = archive.add_run("SRR0000002", "single", 2_000_000)
    with tempfile.TemporaryDirectory() as name:
        root, cache = Path(name), Path(name, "cache")
        root.chmod(0o1777)
        cache.mkdir()
        os.chown(cache, 0, 61000)
        cache.chmod(0o770)

        def start(user):
            # Each may read this Python, wherever it is installed, but write only as themselves.
            reading = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
            ids = (f"--reuid={user}", f"--regid={user}", "--groups=61000")
            asked = ("-i", done.accession, "-i", begun.accession, "-g", "-o", str(user))
            return subprocess.Popen(
                ["setpriv", *ids, *reading, shutil.which("adaptiseq-wf"), *asked, "--cache", cache],
                cwd=root,
                env=os.environ | archive.environ,
                umask=0o022,
            )

        archive.link = Link(total_rate=100_000)
        with start(61001) as first:
            try:
                until(
                    lambda: first.poll() or (arrived(done, folder=root / "61001") and held(cache))
                )
            finally:
                first.kill()
        saved = held(cache)
        archive.link = Link()
        until(lambda: not archive.transfers)
        archive.sent.clear()
        assert start(61002).wait() == 0
        assert arrived(done, begun, folder=root / "61002")
        assert archive.sent.keys() == {begun.files[0].name}
        assert archive.sent.total() < begun.files[0].size - saved + 10_000
        assert start(61001).wait() == 0
        for path in (*cache.glob("*/??/*"), *cache.glob("*.json")):
            assert path.stat().st_gid == 61000
            assert path.stat().st_mode & 0o044 == 0o040


@pytest.mark.parametrize("link", [None, "symlink", "copy"])
def test_deleting_an_output_harms_neither_the_cache_nor_another_project(
    archive, fetch, arrived, cache, out, tmp_path, link
):
    run = archive.add_run("SRR0000001", size=5_000)
    fetch(run, output=tmp_path / "other", cache=cache, link=link)
    archive.sent.clear()
    assert fetch(run, cache=cache, link=link).delivered[0].origin == "cache"
    path = out / run.files[0].name
    assert path.is_symlink() == (link == "symlink")
    is_copy = link == "copy" or (link is None and not os.geteuid())  # no mode stops root's writing
    assert path.samefile(entry(cache, run.files[0])) != is_copy
    assert bool(path.stat().st_mode & 0o222) == is_copy
    shutil.rmtree(tmp_path / "other")
    os.utime(path)
    fetch(run, output=tmp_path / "third", cache=cache, link=link)
    assert arrived(run) and arrived(run, folder=tmp_path / "third")
    assert not archive.sent


@pytest.mark.parametrize("link", ["hardlink", "symlink"])
def test_a_changed_cache_file_is_never_handed_out(
    archive, fetch, arrived, cache, out, tmp_path, link
):
    run = archive.add_run("SRR0000001", "single", 5_000)
    fetch(run, cache=cache, link=link)
    path = out / run.files[0].name
    before, edited = path.stat(), bytes(run.files[0].size)
    path.chmod(0o644)
    path.write_bytes(edited)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    result = fetch(run, output=tmp_path / "second", cache=cache, link=link)
    assert arrived(run, folder=tmp_path / "second")
    assert "has changed" in result.notices[0]
    assert [kept.read_bytes() for kept in cache.glob("changed/*")] == [edited]


def test_files_taken_without_md5_never_enter_the_cache_as_verified(
    archive, fetch, arrived, cache, tmp_path
):
    run = archive.add_run("SRR0000001", size=5_000)
    archive.plan(run.files[0].name, "corrupt")
    fetch(run, output=tmp_path / "hasty", cache=cache, skip_md5=True)
    assert not any(entry(cache, file).exists() for file in run.files)
    archive.sent.clear()
    fetch(run, cache=cache)
    assert arrived(run)
    assert archive.sent.keys() == {run.files[0].name}
    assert all(hashlib.md5(entry(cache, f).read_bytes()).hexdigest() == f.md5 for f in run.files)


def test_conversions_are_cached_by_the_settings_that_shape_them(
    archive, fetch, cache, tmp_path, needs
):
    needs("fasterq-dump", "latf-load")
    run = archive.add_run("SRR0000001", size=5_000, ena="absent")
    origins = [
        fetch(run, output=tmp_path / str(n), cache=cache, link="hardlink", **options)
        .delivered[0]
        .origin
        for n, options in enumerate([{}, {"threads": 1}, {"include_technical": True}])
    ]
    assert origins == ["converted", "cache", "converted"]
    assert archive.sent.total() < run.sra.size + 100
    assert cache_prune(cache).removed == ["SRR0000001.sra"]


def test_pruning_goes_by_age_and_size_and_spares_what_is_linked(
    archive, fetch, arrived, cache, tmp_path
):
    runs = [archive.add_run(f"SRR000000{n}", "single", 5_000) for n in range(5)]
    names = [run.files[0].name for run in runs]
    for run, link in zip(runs, ["hardlink", "symlink", "copy", "copy", "copy"], strict=True):
        fetch(run, cache=cache, link=link)
    placed = tmp_path / "placed.fastq.gz"
    assert Cache(cache).place(entry(cache, runs[2].files[0]), placed, "symlink", relative=True)
    assert not placed.readlink().is_absolute()
    info = cache_info(cache)
    assert (info.files, info.linked_files) == (5, 3)

    assert not cache_prune(cache, older_than=3600).removed
    assert cache_prune(cache, older_than=0, dry_run=True).removed == names[3:]
    pruned = cache_prune(cache, max_size=info.size - 1)
    assert (pruned.removed, pruned.kept_linked) == ([names[3]], 2)
    assert arrived(*runs) and placed.exists()

    assert len(cache_prune(cache, linked=True).removed) == 4
    archive.sent.clear()
    assert not fetch(*runs, cache=cache).notices  # our own dead link is simply replaced
    assert arrived(*runs)
    assert archive.sent.keys() == {names[1]}


def test_placing_a_link_replaces_only_a_link_into_a_cache(archive, fetch, cache, tmp_path):
    run = archive.add_run("SRR0000001", size=5_000)
    fetch(run, cache=cache)
    target = tmp_path / "reads.fastq.gz"
    target.symlink_to("my-trimmed-reads")
    for file in run.files:
        assert Cache(cache).place(entry(cache, file), target, "symlink", relative=True)
        assert target.read_bytes() == file.data
    assert [str(kept.readlink()) for kept in tmp_path.glob("*.kept-*")] == ["my-trimmed-reads"]


def test_pruning_spares_what_the_folder_held_before_it_became_a_cache(archive, fetch, tmp_path):
    names = ("parts/cover.txt", "changed/draft.txt", "files/ab/data.csv", "conversions/units.json")
    theirs = [tmp_path / "data" / name for name in names]
    for path in theirs:
        path.parent.mkdir(parents=True)
        path.write_text("mine")
    fetch(archive.add_run("SRR0000001", size=5_000), cache=tmp_path / "data", link="copy")
    assert len(cache_prune(tmp_path / "data").removed) == 2
    assert all(path.exists() for path in theirs)


def test_a_release_that_was_killed_leaves_no_note_of_a_removed_file(archive, fetch, cache, out):
    run = archive.add_run("SRR0000001", "single", 2000)
    fetch(run, cache=cache)
    entry(cache, run.files[0]).unlink()
    assert [*cache.glob("notes/*/*")]

    let_go(Cache(cache, print), f"{run.files[0].md5}.fastq.gz", out, is_private=False)

    assert not [*cache.glob("notes/*/*")]
