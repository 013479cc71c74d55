"""--first-reads: which reads arrive, what is fetched for them, and what becomes of whole files."""

import bz2
import csv
import gzip

import pytest

import adaptiseq_wf
from adaptiseq_wf.model.errors import Cause, InputError
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.pipeline.folder.status import folder_status
from adaptiseq_wf.testing import Archive

DOCUMENTS = {
    *("manifest.tsv", "metadata.tsv", "samplesheet.csv", "report.html", "checksums.md5"),
    *("success.log", "fail.log", ".adaptiseq-wf"),
}


@pytest.fixture
def archive(request):
    with Archive(ftp="ftp" in request.node.name) as archive:
        yield archive


def text(data):
    unpack = {b"\x1f": gzip.decompress, b"B": bz2.decompress}.get(data[:1], bytes)
    return unpack(data)


def start(data, reads):
    return b"".join(text(data).splitlines(keepends=True)[: 4 * reads])


def held(folder):
    assert not list(folder.glob(".adaptiseq-wf/*.draft"))
    return {p.name: text(p.read_bytes()) for p in folder.iterdir() if p.name not in DOCUMENTS}


def first(run, reads, prefix=""):
    return {prefix + file.name: start(file.data, reads) for file in run.files}


def whole(*runs):
    return {file.name: text(file.data) for run in runs for file in run.files}


def sheet(folder):
    return list(csv.DictReader((folder / "samplesheet.csv").read_text().splitlines()))


def test_a_trial_fetches_little_and_is_then_replaced_by_the_whole(archive, fetch, out, logs):
    ena, gsa = archive.add_run("SRR0000001", size=3_000_000), archive.add_run("CRR000002")
    short = archive.add_run("SRR0000003", "single", 2000)
    cache = out.parent / "cache"
    result = fetch(ena, gsa, short, first_reads=500, gzip=False, cache=cache)
    assert held(out) == first(ena, 500) | first(gsa, 500) | whole(short)
    for file in (*ena.files, *gsa.files):
        assert archive.sent[file.name] < 1.2 * len(gzip.compress(start(file.data, 500), 1))
    assert not [path for path in cache.glob("[fpc]*/**/*") if path.is_file()]
    assert logs()[0][ena.accession] == (
        "first 500 spots: FASTQ structure, as many reads in each mate; "
        f"no md5, as only the start was fetched; {Flag.FIRST_READS}"
    )
    assert logs()[0][short.accession].startswith("first 15 spots: FASTQ structure; md5; ")
    assert [row["partial"] for row in sheet(out)] == ["true"] * 3
    assert "All delivered: 3 runs (all partial)" in (out / "report.html").read_text()
    assert all(Flag.FIRST_READS in one.flags for one in folder_status(out).done)
    assert result.received == sum(archive.sent[f.name] for r in (ena, gsa, short) for f in r.files)

    assert not fetch(ena, gsa, short, first_reads=500, cache=cache).received
    fetch(ena, gsa, short, first_reads=7, cache=cache)
    assert held(out) == first(ena, 7) | first(gsa, 7) | first(short, 7)
    fetch(ena, gsa, short, cache=cache)
    assert held(out) == whole(ena, gsa, short)
    assert set(logs()[0].values()) == {"md5"}
    assert "partial" not in sheet(out)[0]


@pytest.mark.parametrize(
    ("faults", "options"),
    [
        (("cut", 503, "drop", "cut"), {}),
        (("no-ranges", "ok", "no-ranges"), {"protocol": "https"}),
        (("cut",), {"protocol": "ftp", "speed": 50}),
        ((), {"engine": "classic", "max_conns_per_host": 1}),
    ],
    ids=["rough", "no-ranges", "ftp", "classic"],
)
def test_the_start_arrives_by_every_route(archive, fetch, out, needs, faults, options):
    needs(*["wget"] * ("engine" in options))
    run = archive.add_run("SRR0000001", size=4_000_000)
    archive.plan(run.files[0].name, *faults)
    result = fetch(run, first_reads=3000, **options)
    assert held(out) == first(run, 3000)  # which runs into the second gzip member
    assert result.received < 1_300_000
    assert archive.peak <= options.get("max_conns_per_host", 99)


def test_a_file_that_is_replaced_between_two_requests_is_begun_again(archive, fetch, out):
    run = archive.add_run("SRR0000001", "single")
    [file], read = run.files, run.files[0].read
    old = text(file.data)
    file.change(old)
    new = old.translate(bytes.maketrans(b"AC", b"CA"))

    def replaced_after_the_start(offset, most):
        if len([one for one in archive.requests if one.name == file.name]) == 2:
            file.change(new, announce=False)
        return read(offset, most)

    file.read = replaced_after_the_start
    fetch(run, first_reads=900)
    assert held(out) == {file.name: start(new, 900)}


def test_a_short_run_is_held_to_its_md5(archive, fetch, out):
    run = archive.add_run("SRR0000001", "single", 2000)
    run.files[0].mislist(md5="0" * 32)
    [failure] = fetch(run, first_reads=100, no_sra_fallback=True).failed
    assert failure.cause is Cause.STALE
    assert not held(out)


def test_unpaired_reads_count_among_the_spots(archive, fetch, out):
    run = archive.add_run("SRR0000001", "three", 20_000)
    for file in run.files:
        spots = [n for n in range(1, 99) if (n % 3 == 0) == (file.role == "unpaired")]
        file.change(gzip.compress(b"".join(b"@SRR0000001.%d\nAC\n+\nF:\n" % n for n in spots)))
    fetch(run, first_reads=10)
    names = {name: data.split()[::4] for name, data in held(out).items()}
    paired = [b"@SRR0000001.%d" % n for n in (1, 2, 4, 5, 7, 8, 10)]
    assert names == {
        "SRR0000001.fastq.gz": [b"@SRR0000001.%d" % n for n in (3, 6, 9)],
        "SRR0000001_1.fastq.gz": paired,
        "SRR0000001_2.fastq.gz": paired,
    }


def test_submitted_lanes_share_the_spots_and_a_bam_is_refused(archive, fetch, out):
    reads = b"".join(b"@%d\nACGT\n+\nF:F:\n" % n for n in range(50))
    files = {
        f"s_S1_L00{lane}_{read}_001.fastq{ending}": pack(reads)
        for lane, ending, pack in ((1, ".bz2", bz2.compress), (2, "", bytes))
        for read in ("I1", "R1", "R2")
    }
    lanes = archive.add_run("ERR0000001", submitted=files)
    bam = archive.add_run("ERR0000002", submitted={"a.bam": gzip.compress(b"BAM\1")})
    [failure] = fetch(lanes, bam, first_reads=20, gzip=False, format="submitted").failed
    assert held(out) == dict.fromkeys(files, start(reads, 10))
    assert all((out / name).read_bytes()[:1] == data[:1] for name, data in files.items())
    assert (failure.id, failure.cause) == (bam.accession, Cause.NO_FILES)
    assert "a.bam" in failure.message
    assert not archive.sent["a.bam"]
    with pytest.raises(InputError, match="cannot be cut"):
        fetch(lanes, first_reads=20, gzip=False, format="sra")


def test_mates_of_different_lengths_are_flagged(archive, fetch):
    run = archive.add_run("SRR0000001", size=5000)
    run.files[1].change(gzip.compress(start(run.files[1].data, 5)))
    [delivery] = fetch(run, first_reads=10).delivered
    assert Flag.OUT_OF_STEP in delivery.flags


def test_whole_files_are_the_source_and_stay(archive, fetch, out, logs):
    ids = {"experiment": "SRX0000001"}
    runs = [archive.add_run(f"SRR000000{n}", "single", 9000, **ids) for n in (1, 2)]
    cache = out.parent / "cache"
    fetch(*runs, merge="ex", cache=cache)
    before, lines = held(out), logs()
    inodes = {name: (out / name).stat().st_ino for name in before}

    assert not fetch(*runs, merge="ex", first_reads=4).received
    cut = first(runs[0], 4, "partial_") | first(runs[1], 4, "partial_")
    assert held(out) == before | cut | {"partial_SRX0000001.fastq.gz": b"".join(cut.values())}
    assert [row["fastq_1"] for row in sheet(out)] == [str(out / "partial_SRX0000001.fastq.gz")]
    assert all(Flag.FIRST_READS in line for line in logs()[0].values())
    assert not fetch(*runs, merge="ex").received
    assert (held(out), logs()) == (before, lines)
    assert inodes == {name: (out / name).stat().st_ino for name in before}

    other = out.parent / "other"
    assert not fetch(runs[0], first_reads=4, cache=cache, output=other).received
    assert held(other) == first(runs[0], 4)
    assert not fetch(runs[0], cache=cache, output=other).received
    assert held(other) == whole(runs[0])


def test_first_reads_do_not_stand_in_for_a_whole_run_that_fails(archive, fetch, out):
    run = archive.add_run("SRR0000001", "single", 9000)
    fetch(run, first_reads=4, merge="ex")
    (out / run.files[0].name).chmod(0o600)  # touched, but still ours
    archive.plan(run.files[0].name, "directory", always=True)
    assert not fetch(run, merge="ex", no_sra_fallback=True).delivered
    assert not held(out)
    assert not sheet(out)


@pytest.mark.parametrize("layout", ["three", "10x"])
def test_a_conversion_gives_the_same_first_reads_as_its_whole(archive, fetch, out, needs, layout):
    needs("fastq-dump", "latf-load", "sharq")
    run, other = archive.add_run("SRR0000001", layout, 13_000, ena="absent"), out.parent / "other"
    fetch(run)
    before = held(out)
    [delivery] = fetch(run, first_reads=105 if layout == "three" else 9, output=other).delivered
    counts = {"SRR0000001.fastq.gz": 2} if layout == "three" else dict.fromkeys(before, 9)
    assert held(other) == {
        name: start(data, counts.get(name, 103)) for name, data in before.items()
    }
    assert Flag.OUT_OF_STEP not in delivery.flags
    assert not fetch(run, first_reads=105 if layout == "three" else 9).received
    assert held(out) == before | {f"partial_{name}": data for name, data in held(other).items()}
    assert not fetch(run).received
    assert held(out) == before


def test_ncbis_copy_stands_in_for_a_trial_but_not_for_the_whole(archive, fetch, out, needs):
    needs("fastq-dump", "latf-load")
    run = archive.add_run("SRR0000001", "single", 5000)
    archive.plan(run.files[0].name, "directory", always=True)
    [delivery] = fetch(run, first_reads=3).delivered
    assert Flag.NCBI_FOR_UNAVAILABLE in delivery.flags
    assert not fetch(run, first_reads=3).received
    assert [data.count(b"\n") for data in held(out).values()] == [12]
    archive.lift()
    fetch(run)
    assert held(out) == whole(run)


def test_ncbis_copy_stands_in_for_a_start_that_is_damaged_at_ena(archive, fetch, needs):
    needs("fastq-dump")
    run = archive.add_run("SRR0000001")
    run.files[1].change(gzip.compress(b"@one\nACGT\n+\nFFFF\nno read\n" * 9))
    [delivery] = fetch(run, first_reads="1,000").delivered
    assert Flag.NCBI_FOR_UNAVAILABLE in delivery.flags


def test_only_the_first_reads_count_against_the_disk(archive, fetch, out):
    run = archive.add_run("SRR0000001", size=9000)
    for file in run.files:
        file.mislist(size=10**15)
    estimate = fetch(run, first_reads=1000, dry_run=True).estimate
    assert estimate.size == estimate.needed == 200_000
    [failure] = fetch(run, first_reads=1000, no_sra_fallback=True).failed
    assert failure.cause is Cause.STALE  # so the transfer was begun


def test_a_run_larger_than_the_limit_can_be_tried_and_its_whole_is_not_released(
    archive, fetch, out
):
    large, small = archive.add_run("SRR0000001", size=900_000), archive.add_run("SRR0000002")
    cache, copies = out.parent / "cache", out.parent / "copies"
    copies.mkdir()
    fetch(small, cache=cache)
    step = {"exec": f"cp {{files}} {copies}", "max_disk": "600kB", "cache": cache}
    assert fetch(large, small, first_reads=50, **step).ok
    assert held(copies) == first(large, 50) | first(small, 50, "partial_")
    assert held(out) == whole(small)
    assert len(list(cache.glob("files/*/*"))) == 2
    assert fetch(large, first_reads=60, **step).received


def test_the_separate_steps_follow_the_manifest_or_their_own_option(archive, command, out):
    run = archive.add_run("SRR0000001", "single", 9000)
    options = {"output": out, "first_reads": 6, **archive.settings}
    adaptiseq_wf.resolve([run.accession], **options)
    assert not command("download", "-o", out).returncode
    assert not command("merge", "-o", out, "-e", "ex").returncode
    assert set(held(out).values()) == {start(run.files[0].data, 6)}
    assert "partial" in command("verify", "-o", out).stderr
    assert "--first-reads" in command("status", "-o", out).stdout
    assert not command("download", "-o", out, "--first-reads", 2).returncode
    assert held(out) == first(run, 2)
