"""No barcode is lost or misplaced, from the look-up to a merge and Cell Ranger's links."""

import gzip
from functools import partial

import loaded_run
import pytest
from loaded_run import lengths_in

from adaptiseq_wf.integrations.nextflow.items import items_of
from adaptiseq_wf.model.flags import Flag

ONE, TWO, GROUP = "SRR0000001", "SRR0000002", "SRX0000001"
ATAC = "TBTB", (8, 50, 16, 49)


@pytest.fixture
def add(archive, needs, tmp_path):
    needs(*loaded_run.LOADERS)
    return partial(loaded_run.add, archive, tmp_path, experiment=GROUP)


@pytest.fixture
def links(command, out):
    def make(status=0):
        done = command("samplesheet", "-o", "out", "--for", "cellranger")
        assert done.returncode == status, done.stderr
        found = lengths_in(out, "cellranger/*").items()
        return {name.removeprefix(f"{GROUP}_S1_")[:7]: length for name, length in found}

    return make


def test_atac_keeps_its_barcode_through_a_merge_with_no_label(add, fetch, links, command, out):
    for id in (ONE, TWO):
        add(id, *ATAC, label="GENOMIC").library_strategy = "ATAC-seq"

    assert fetch(GROUP, merge="ex").ok

    assert list(lengths_in(out, "SRX*").values()) == [50, 49, 16]
    assert f"{GROUP}_3.fastq.gz" in (out / "samplesheet.csv").read_text()
    assert "no place for scATAC" in command("samplesheet", "-o", "out", "--for", "scrnaseq").stderr
    assert links() == {"L001_R1": 50, "L001_R2": 16, "L001_R3": 49}


@pytest.mark.parametrize(
    ("kinds", "lengths", "more"),
    [
        ("BTTT", (61, 8, 8, 14), {}),
        ("TB", (20, 50), {}),
        ("TTTT", (8, 34, 16, 34), {"ena": "no-fastq"}),
    ],
)
def test_a_conversion_keeps_every_read(add, fetch, out, kinds, lengths, more):
    add(ONE, kinds, lengths, label="TRANSCRIPTOMIC", **more)
    assert fetch(ONE).ok
    assert tuple(lengths_in(out, "SRR*").values()) == lengths


@pytest.mark.parametrize(
    ("label", "first"), [("TRANSCRIPTOMIC SINGLE CELL", "_2"), ("OTHER", "_1")]
)
def test_cdna_first_stays_at_ena_and_reaches_cell_ranger_second(add, fetch, links, label, first):
    add(ONE, "BBT", (98, 26, 8), label=label)

    result = fetch(ONE)

    roles = {file.role: file.name for file in result.delivered[0].files}
    assert (result.runs[0].source, roles["R1"]) == ("ena", f"{ONE}{first}.fastq.gz")
    assert links() == {"L001_R1": 26, "L001_R2": 98}


def test_an_outage_of_ncbi_swaps_no_mates(add, archive, fetch):
    add(ONE, "BBT", (98, 26, 8))
    before = fetch(GROUP).runs[0].files
    for host in ("eutils", "sdl", "trace"):
        archive.plan(host, 503, always=True)
    assert fetch(GROUP).runs[0].files == before


@pytest.mark.parametrize("merge", [None, "ex"])
def test_a_run_of_indexes_is_no_lane(add, fetch, links, out, merge):
    add(ONE, "BB", (10, 10), label="TRANSCRIPTOMIC")
    mates = add(TWO, "BB", (28, 90), label="TRANSCRIPTOMIC")

    assert fetch(GROUP, merge=merge).ok

    assert links() == {"L001_R1": 28, "L001_R2": 90}
    for file, link in zip(mates.files, sorted(out.glob("cellranger/*")), strict=True):
        assert link.read_bytes() == file.data


def test_a_run_without_its_barcode_gets_no_links(add, fetch, links):
    add(ONE, *ATAC)
    assert Flag.READ_MISSING in fetch(ONE, allow_lite=True).delivered[0].flags
    assert links(status=1) == {}


def test_a_command_is_not_started_without_the_barcode(add, fetch, tmp_path):
    add(ONE, *ATAC)

    [failure] = fetch(ONE, exec="cat {r1} {r2} >/dev/null", max_disk="1GB").failed
    assert "needs {barcode}" in failure.message
    assert fetch(ONE, exec=f"cp {{barcode}} {tmp_path}/seen.gz; ls {{r1}}", max_disk="1GB").ok
    assert lengths_in(tmp_path, "seen.gz") == {"seen.gz": 16}


def test_a_run_of_indexes_does_not_stop_a_command(add, fetch, tmp_path):
    add(ONE, "BB", (10, 10)), add(TWO, "BB", (28, 90))
    (sheet := tmp_path / "samples.csv").write_text(f"sample,accession\nmine,{GROUP}\n")
    assert fetch(samples=sheet, exec=f"cp {{r2}} {tmp_path}/seen.gz").ok
    assert lengths_in(tmp_path, "seen.gz") == {"seen.gz": 90}


def test_nextflow_gets_the_barcode_after_the_mates(add, fetch):
    add(ONE, *ATAC)
    result = fetch(ONE)
    [item] = items_of(result.runs, {ONE: result.delivered[0]})
    assert item.reads == [f"{ONE}_{place}.fastq.gz" for place in (2, 4, 3)]
    assert item.meta["has_barcode"] and item.other == [f"{ONE}_1.fastq.gz"]


def test_atac_and_cdna_are_no_lanes_of_one_sample(add, fetch, links):
    add(ONE, *ATAC), add(TWO, "BB", (28, 90))
    assert fetch(GROUP).ok
    assert links(status=1) == {}


def test_atac_that_was_not_checked_gets_no_links(add, fetch, links):
    add(ONE, *ATAC).library_strategy = "ATAC-seq"
    assert fetch(ONE, no_sra_fallback=True).ok
    assert links(status=1) == {}


def test_a_barcode_is_not_merged_with_cdna(add, fetch):
    add(ONE, "BB", (91, 28), label="OTHER"), add(TWO, "BB", (28, 91), label="OTHER")
    [failure] = fetch(GROUP, merge="ex").failed
    assert "short read first" in failure.message


@pytest.mark.parametrize(
    ("why", "read"),
    [
        ("both mates", "@r{0}/1\nACGT\n+\nF:F,\n@r{0}/2\nTTGA\n+\nF:F,\n"),
        ("colour space", "@r{0}\nT0123012\n+\n5:5,555\n"),
    ],
)
def test_reads_that_a_pipeline_would_misread_get_no_row(archive, fetch, command, why, read):
    run = archive.add_run(ONE, "single")
    run.files[0].change(gzip.compress("".join(map(read.format, range(300))).encode()))
    assert fetch(run).ok
    done = command("samplesheet", "-o", "out", "--for", "rnaseq")
    assert done.returncode == 1 and why in done.stderr


def test_a_bam_beside_an_index_read_is_no_run_of_indexes(archive, fetch, out, tmp_path):
    reads = gzip.compress(b"@a\nACGT\n+\nF:F,\n")
    archive.add_run(ONE, submitted={"a.bam": gzip.compress(b"BAM\1"), "a_I1.fastq.gz": reads})
    archive.add_run(TWO, submitted={"b.fastq.gz": reads})
    (tmp_path / "s.csv").write_text(f"sample,accession\nliver,{ONE}\nliver,{TWO}\n")
    assert fetch(samples=tmp_path / "s.csv", gzip=False, format="submitted").ok
    assert not any("liver" in path.read_text() for path in out.glob("samplesheet.csv"))
