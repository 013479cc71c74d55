"""When ENA's FASTQ cannot be had or has made-up qualities, NCBI's full file takes its place."""

import gzip

import pytest

from adaptiseq_wf import Cause
from adaptiseq_wf.inputs.manifest_tsv import read_manifest
from adaptiseq_wf.model.events import Planned
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.testing import Link

NCBI = ("eutils", "trace", "sdl")


@pytest.fixture(autouse=True)
def _sra_tools(needs):
    needs("fasterq-dump", "latf-load")


def qualities(path):
    return set(b"".join(gzip.decompress(path.read_bytes()).splitlines()[3::4]))


@pytest.mark.parametrize("fault", ["directory", "rotten", "size", "host"])
def test_a_copy_that_cannot_be_had_comes_from_ncbi_for_good(archive, fetch, out, command, fault):
    run = archive.add_run("SRR0000001", size=5_000, project="PRJNA1")
    if fault == "size":
        run.files[1].change(run.files[1].data[:-9], announce=False)
    elif fault == "host":
        archive.plan("ena-files", 500, always=True)
    else:
        archive.plan(run.files[1].name, fault, always=True)

    [delivery] = fetch("PRJNA1", outage_timeout=0.2).delivered

    assert Flag.NCBI_FOR_UNAVAILABLE in delivery.flags
    assert sorted(path.name for path in out.glob("SRR*")) == [file.name for file in run.files]
    for file in run.files:
        assert gzip.decompress((out / file.name).read_bytes()).count(b"\n") == 4 * run.spots
    assert read_manifest(out / "manifest.tsv")[0].source == "ncbi"
    archive.lift()
    archive.sent.clear()
    assert fetch("PRJNA1").delivered[0].files == delivery.files
    assert command("download", "-o", "out").returncode == 0
    assert not archive.sent and not list(out.glob("*.kept-*"))


@pytest.mark.parametrize("flat", ["Q30", "Q3"])
def test_flat_qualities_are_found_from_the_start_of_the_file(archive, fetch, out, flat):
    run = archive.add_run("SRR0000001", "single", 20_000, ena_qualities=flat)
    run.files[0].change(run.files[0].data * 2000)
    archive.link = Link(total_rate=2_000_000)

    [delivery] = fetch(run, max_segments=1).delivered

    assert delivery.flags == (Flag.NCBI_FOR_QUALITIES,)
    assert len(qualities(out / run.files[0].name)) > 2
    assert archive.sent[run.files[0].name] < run.files[0].size / 2


def test_a_flat_copy_stays_with_its_flag_if_ncbi_has_no_better(archive, fetch, arrived):
    run = archive.add_run("SRR0000001", "single", 20_000, ena_qualities="Q30", ncbi="lite")
    assert fetch(run).delivered[0].flags == (Flag.FLAT_QUALITIES,)
    assert fetch(run).ok and arrived(run)


@pytest.mark.parametrize("locks", [False, True])
@pytest.mark.parametrize("setting", ["allow_lite", "no_sra_fallback"])
def test_a_flat_copy_stays_for_as_long_as_a_setting_accepts_it(
    archive, fetch, arrived, out, tmp_path, setting, locks
):
    run = archive.add_run("SRR0000001", "single", 20_000, ena_qualities="Q30")
    seen, lock = tmp_path / "seen.gz", tmp_path / "lock.tsv" if locks else None
    options = {"exec": f"cp {{single}} {seen}", "lock": lock}
    for _ in range(2):
        [delivery] = fetch(run, **options, **{setting: True}).delivered
        assert delivery.flags == (Flag.FLAT_QUALITIES, Flag.QUALITIES_ACCEPTED) and arrived(run)

    archive.plan("ncbi-files", 404, always=True)  # This must not lock the flat copy.
    assert fetch(run, **options).ok and arrived(run)
    archive.lift()

    assert fetch(run, **options).delivered[0].flags == (Flag.NCBI_FOR_QUALITIES,)
    assert len(qualities(seen)) > 2


@pytest.mark.parametrize("cached", [False, True])
def test_a_flat_copy_is_not_taken_for_the_users_after_a_kill(
    archive, fetch, monkeypatch, tmp_path, cached
):
    def die(*args, **options):
        raise ZeroDivisionError

    run = archive.add_run("SRR0000001", "single", 20_000, ena_qualities="Q30")
    options = {"cache": tmp_path / "cache"} if cached else {}
    for service in NCBI:
        archive.plan(service, 500, always=True)
    with monkeypatch.context() as patch, pytest.raises((ZeroDivisionError, ExceptionGroup)):
        patch.setattr(OutputDir, "record_file", die)  # just as the file has got its name
        fetch(run, **options)
    archive.lift()

    assert fetch(run, **options).delivered[0].flags == (Flag.NCBI_FOR_QUALITIES,)


def test_a_trial_does_not_bring_back_a_copy_that_a_step_has_used(archive, fetch, tmp_path):
    run = archive.add_run("SRR0000001", "single", 20_000, ena_qualities="Q30")
    options = {"exec": f"echo {{id}} >> {tmp_path}/calls", "max_disk": "1GB"}
    assert fetch(run, **options).ok and fetch(run, first_reads=3).ok
    archive.sent.clear()

    assert fetch(run, **options).delivered[0].flags == (Flag.NCBI_FOR_QUALITIES,)
    assert not archive.sent and (tmp_path / "calls").read_text().split() == [run.accession]


def test_a_flat_copy_in_the_cache_is_not_handed_to_another_project(archive, fetch, tmp_path):
    run = archive.add_run("SRR0000001", "single", 20_000, ena_qualities="Q30")
    fetch(run, allow_lite=True, cache=tmp_path / "c", output=tmp_path / "lite")
    assert fetch(run, cache=tmp_path / "c").delivered[0].flags == (Flag.NCBI_FOR_QUALITIES,)


def test_if_ncbi_cannot_be_asked_the_next_start_asks_again(archive, fetch, logs, out):
    run = archive.add_run("SRR0000001", "single", 20_000, ena_qualities="Q30")
    for service in NCBI:
        archive.plan(service, 500, always=True)
    assert fetch(run).ok
    assert Flag.QUALITIES_UNCHECKED in logs()[0][run.accession]

    archive.lift()
    archive.plan("ncbi-files", 404, always=True)
    assert fetch(run).ok and (out / run.files[0].name).read_bytes() == run.files[0].data

    archive.lift()
    assert fetch(run).delivered[0].flags == (Flag.NCBI_FOR_QUALITIES,)
    assert [len(qualities(path)) > 2 for path in out.glob("SRR*")] == [True]


@pytest.mark.parametrize("is_served", [True, False])
def test_an_outage_never_puts_flat_reads_in_place_of_real_ones(archive, fetch, out, is_served):
    run = archive.add_run("SRR0000001", "single", 20_000, ena_qualities="Q30", experiment="SRX1")
    fetch(run, merge="ex")
    real = (out / "SRX1.fastq.gz").read_bytes()
    (out / run.files[0].name).unlink()
    for service in NCBI:
        archive.plan(service, 500, always=True)
    if not is_served:
        archive.plan("ncbi-files", 404, always=True)

    assert fetch(run, merge="ex").ok == is_served

    assert (out / "SRX1.fastq.gz").read_bytes() == real
    assert all(len(qualities(path)) > 2 for path in out.glob("*.fastq.gz"))


def test_without_sra_tools_it_fails_with_the_way_to_install_them(archive, get, logs, out):
    run = archive.add_run("SRR0000001", "single", 20_000, ena_qualities="Q30")
    for _ in range(2):
        get(run, status=1, env={"PATH": "/nowhere"})
        assert logs()[1][run.accession].startswith(Cause.MISSING_PROGRAM)
        assert "install sra-tools" in logs()[1][run.accession]
    assert not list(out.glob("SRR*"))


def test_the_log_says_while_a_project_could_not_be_checked(archive, fetch, logs, out):
    archive.add_run("SRR0000001", size=5_000)
    for service in NCBI:
        archive.plan(service, 500, always=True)
    assert Flag.RUNS_UNCHECKED in fetch("SRP000001").delivered[0].flags
    assert Flag.RUNS_UNCHECKED in logs()[0]["SRR0000001"]
    assert Flag.RUNS_UNCHECKED in (out / "report.html").read_text()

    archive.lift()
    fetch("SRP000001")
    assert logs()[0] == {"SRR0000001": "md5"}


def test_a_run_that_another_command_switched_while_it_waited_leaves_no_sra_file(
    archive, fetch, out, command, monkeypatch
):
    monkeypatch.setattr("adaptiseq_wf.pipeline.queue.unit_queue.WINDOW", 1)  # so that runs wait
    ahead = archive.add_run("SRR0000100", "single", 90_000)
    run = archive.add_run("SRR0000200", "single", 20_000, ena_qualities="Q30")
    others = []

    def switch_meanwhile(event):
        if isinstance(event, Planned) and event.files == 2 and not others:
            others.append(command("fetch", run.accession, "-g", "-o", "out"))

    result = fetch(ahead, run, first_reads=3, progress=switch_meanwhile)

    assert others[0].returncode == 0, others[0].stderr
    assert Flag.NCBI_FOR_QUALITIES in {one.id: one.flags for one in result.delivered}[run.accession]
    assert not list(out.glob("*.sra"))
