"""A run that was submitted as a 10x BAM comes as the reads that were sequenced."""

import subprocess
import sys

import bare
import pytest
from chaos.tenx_bam import ATAC, RENAMING, RNA, V1, add_run, bam, expected, reads_in, record, rna

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.flags import Flag

RUN = "SRR0000001"
NAMES = [f"r{n}" for n in range(40)]


def roles(result):
    assert not result.failed
    return {f.name.removeprefix(RUN).split(".")[0]: f.role for f in result.delivered[0].files}


def test_a_real_bam_gives_the_reads_that_it_was_made_of(archive, fetch, out, shared):
    folder = shared / "archives/recorded/10x"
    result = fetch(add_run(archive, RUN, (folder / "cr12.bam").read_bytes(), 5000))
    assert roles(result) == {"_1": "R1", "_2": "R2", "_3": "index"}

    def named(name):
        return [(name.split()[0], *rest) for name, *rest in reads_in(folder / name)]

    both = named("cr12.original-interleaved.fastq.gz")
    originals = both[::2], both[1::2], named("cr12.original-index.fastq.gz")
    made = [reads_in(out / f"{RUN}_{n}.fastq.gz") for n in (1, 2, 3)]
    assert sorted(zip(*made, strict=True)) == sorted(zip(*originals, strict=True))


def test_the_steps_need_no_sra_tools(archive, command, out, logs, tmp_path):
    others = [record("r1", 256, cigar="50M9H"), record("r2", 2048 + 16, cigar="9H50M")]
    records = [*others, *rna(40), record("long", CR=16, UR=10, TR=4, BC=8)]
    add_run(archive, RUN, bam(records, RNA * 2), 41)
    bare.link_standard_programs(tmp_path / "bin")

    def step(*words):
        done = command(*words, "-o", "out", env={"PATH": tmp_path / "bin"})
        assert done.returncode == 0, done.stderr
        return done.stderr

    step("resolve", "-i", RUN, "-q")
    assert "1 run came as BAM" in step("download")
    step("convert")

    barcodes = expected(NAMES, CR=16, UR=10) + expected(["long"], CR=16, UR=10, TR=4)
    assert reads_in(out / f"{RUN}_1.fastq") == barcodes
    assert reads_in(out / f"{RUN}_2.fastq") == expected([*NAMES, "long"], cDNA=50)
    assert "md5; rebuilt from BAM; spots: 41, as the archive says" in logs()[0][RUN]
    assert not list(out.glob("*.bam"))


def test_atac_mates_are_joined_alike_by_any_number_of_threads(archive, fetch, tmp_path):
    names = [f"r{n}" for n in range(8192)]  # The file ends where a piece does.
    firsts = [record(name, 65, "first", CR=16, BC=8) for name in names]
    seconds = [record(name, 129 + 16, "second") for name in reversed(names)]
    records = seconds[:10] + firsts + seconds[10:]
    run = add_run(archive, RUN, bam(records, ATAC, [RENAMING]), len(names))
    made = []
    for threads in (1, 3):
        out = tmp_path / str(threads)
        result = fetch(run, output=out, threads=threads, scratch=tmp_path / "scratch")
        assert roles(result) == {"_1": "R1", "_2": "barcode", "_3": "R2", "_4": "index"}
        # ISA-L may pack the same text into other bytes in another process.
        made.append([reads_in(out / file.name) for file in result.delivered[0].files])
    assert made[0] == made[1] and not list((tmp_path / "scratch").iterdir())
    order = [name for name, *_ in reads_in(out / f"{RUN}_1.fastq.gz")]
    assert sorted(order) == sorted(names)
    for number, part in enumerate([{"first": 50}, {"CR": 16}, {"second": 50}, {"BC": 8}], 1):
        assert reads_in(out / f"{RUN}_{number}.fastq.gz") == expected(order, **part)


def test_the_first_kit_is_no_ordinary_pair(archive, fetch):
    result = fetch(add_run(archive, RUN, bam(rna(40, CR=14), V1), 40))
    assert roles(result) == {"_1": "other", "_2": "other", "_3": "other", "_4": "index"}
    assert Flag.READS_NOT_TOLD_APART in result.delivered[0].flags


def test_an_index_that_no_record_has_gets_no_file(archive, fetch):
    data = bam([record(name, CR=16, UR=10) for name in NAMES])
    assert roles(fetch(add_run(archive, RUN, data, 40))) == {"_1": "R1", "_2": "R2"}


def in_groups(*groups):
    records = [r for n, g in enumerate(groups) for r in rna(5, f"g{n}-", more=[f"RG:Z:{g}"])]
    return bam(records, header=[f"@RG\tID:{group}" for group in groups])


def test_lanes_are_joined(archive, fetch):
    run = add_run(archive, RUN, in_groups("s:0:1:FC:1", "s:0:1:OTHER:2"), 10)
    assert roles(fetch(run)) == {"_1": "R1", "_2": "R2", "_3": "index"}


def test_libraries_are_kept_apart(archive, fetch, out):
    run = add_run(archive, RUN, in_groups("s:0:2:FC:1", "s:0:1:FC:1"), 10)
    result = fetch(run)
    assert roles(result) == {f"_lib{a}_{b}": "other" for a in (1, 2) for b in (1, 2, 3)}
    assert Flag.SEVERAL_LIBRARIES in result.delivered[0].flags
    second = expected([f"g0-{n}" for n in range(5)], cDNA=50)
    assert reads_in(out / f"{RUN}_lib2_2.fastq.gz") == second


def flipped(data):
    return data[:-200] + bytes(8) + data[-192:]


BAD = {
    "no recipe": lambda: bam(rna(40), ()),
    "different recipes": lambda: bam(rna(40), RNA + V1),
    "holds 39 spots": lambda: bam(rna(39)),
    "hard clips": lambda: bam(rna(40, cigar="5H50M")),
    "lack a tag": lambda: bam([record(name, UR=10) for name in NAMES]),
    "no mate": lambda: bam([record("r", 65, CR=16)], ATAC),
    "several libraries": lambda: bam(rna(20, more=["CB:Z:A-1"]) + rna(20, more=["CB:Z:A-2"])),
    "damaged": lambda: flipped(bam(rna(40))),
    "EOF": lambda: bam(rna(40))[:-100],
}


@pytest.mark.parametrize("reason", BAD)
def test_reads_that_cannot_be_rebuilt_fail_the_run(archive, fetch, out, reason):
    [failure] = fetch(add_run(archive, RUN, BAD[reason](), 40), threads=2).failed
    assert failure.cause is Cause.CONVERSION
    assert reason in failure.detail and "--format submitted" in failure.detail
    assert not list(out.glob("*.fastq*"))


def test_a_trial_stops_before_the_rest_of_the_file(archive, fetch, out):
    records = rna(40) + rna(1) * 8200 + [record("late", cigar="5H50M")]
    result = fetch(add_run(archive, RUN, bam(records), len(records)), first_reads=7, threads=2)
    assert roles(result)["_2"] == "R2"
    assert reads_in(out / f"{RUN}_2.fastq.gz") == expected(NAMES[:7], cDNA=50)


def test_runs_are_cached_and_merged_within_a_limit(archive, fetch, tmp_path):
    runs = [
        add_run(archive, f"SRR000000{n}", bam(rna(20, p)), 20, experiment="SRX0000001")
        for n, p in ((1, "a"), (2, "b"))
    ]
    options = {"cache": tmp_path / "cache", "merge": "ex", "max_disk": "2M"}
    assert not fetch(*runs, **options).failed
    archive.sent.clear()
    assert not fetch(*runs, output=tmp_path / "again", **options).failed
    names = [f"{prefix}{n}" for prefix in "ab" for n in range(20)]
    assert reads_in(tmp_path / "again/SRX0000001_1.fastq.gz") == expected(names, CR=16, UR=10)
    assert not archive.sent


def test_a_conversion_stops_at_the_limit_on_disk(archive, fetch, out):
    run = add_run(archive, RUN, bam(rna(1) * 8000), 8000)
    [failure] = fetch(run, gzip=False, fastq=True, max_disk="500k").failed
    assert failure.cause is Cause.NO_ROOM and "its FASTQ takes more" in failure.detail
    assert not list(out.glob("*.fastq*"))


def test_a_bam_is_no_copy_of_enas_fastq(archive, fetch):
    run = archive.add_run(RUN, size=5000, ena_qualities="Q30")
    archive.add_original(run, "x.bam", bam(rna(1)))
    result = fetch(run)
    assert roles(result) == {"_1": "R1", "_2": "R2"}
    assert Flag.FLAT_QUALITIES in result.delivered[0].flags


def test_only_the_converting_process_imports_pysam():
    code = "import sys, adaptiseq_wf.fastq.bam, adaptiseq_wf.cli; print('pysam' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_its_sra_file_is_flagged_as_having_no_barcodes(archive, fetch):
    result = fetch(add_run(archive, RUN, bam(rna(40)), 40), gzip=False)
    assert result.delivered[0].flags == (Flag.BARCODES_IN_BAM,)


def test_a_merge_leaves_a_failed_conversion_in_the_log(archive, fetch, command, logs):
    assert fetch(add_run(archive, RUN, bam(rna(20)), 30)).failed

    assert command("merge", "-e", "ex", "-o", "out").returncode == 1

    done, failed = logs()
    assert not done and "20 spots" in failed[RUN]
