"""ENA's FASTQ that lacks a read, as that of many single-cell runs does."""

import re

import pytest
from archives.recordings import reads

from adaptiseq_wf.model.flags import Flag

RUN = "SRR0000001"


@pytest.fixture
def add(archive):
    usual = {"layout": "10x", "size": 100, "sra": b"x", "ena": "one-file"}
    return lambda name=RUN, **given: archive.add_run(name, **usual | given)


@pytest.mark.parametrize("given", [{}, {"layout": "paired"}, {"library_layout": "SINGLE"}])
def test_it_is_taken_from_ncbi(add, ask, given):
    made = add(**given)
    result = ask(RUN)
    run = result.runs[RUN]
    assert (run.files[0].url, run.convert, run.spots) == (made.sra.url, "fastq.gz", made.spots)
    assert run.flags == (Flag.NCBI_FOR_READ,)
    assert f"{RUN}, so NCBI's copy is used" in result.notices


def test_only_suspects_are_asked_about_and_together(archive, add, ask):
    add()
    add("SRR0000002", layout="single", library_layout="PAIRED")
    add("SRR0000003", layout="single")
    add("SRR0000004", layout="paired", ena="fastq")
    result = ask(*(f"SRR000000{n}" for n in range(1, 5)))
    assert [run.source for run in result.runs.values()] == ["ncbi", "ena", "ena", "ena"]
    asked = [one.param("id") for one in archive.lookups if one.host != "ena"]
    assert asked == [f"{RUN},SRR0000002"]


@pytest.mark.parametrize(
    ("ncbi", "settings", "flags"),
    [
        ("full", {"allow_lite": True}, (Flag.READ_MISSING,)),
        ("full", {"no_sra_fallback": True}, ()),
        ("lite", {}, (Flag.READ_MISSING,)),
        ("absent", {}, ()),
    ],
)
def test_it_stands_with_its_flag(add, ask, ncbi, settings, flags):
    add(ncbi=ncbi)
    result = ask(RUN, **settings)
    assert (result.runs[RUN].source, result.unchecked) == ("ena", set())
    assert result.runs[RUN].flags == (*flags, Flag.NO_MATES)


def test_without_the_full_record_only_the_bases_can_tell(archive, add, ask):
    add(layout="single", library_layout="PAIRED")
    add("SRR0000002")
    archive.plan("eutils", 503, always=True)
    result = ask("SRP000001")
    assert Flag.READS_UNCHECKED in result.runs[RUN].flags
    assert result.runs["SRR0000002"].source == "ncbi"  # The Run Browser counts its bases.
    assert (result.unchecked, result.failures) == ({"SRP000001"}, {})


@reads("ncbi/efetch_SRX26261721.xml")
def test_a_real_10x_run(replies, recorded, ena_table, ena_row):
    run = re.search(r'<RUN [^>]*accession="(SRR\d+)"', recorded.decode())[1]
    replies.to |= {"search": ena_table(ena_row(run, library_layout="PAIRED"))}
    replies.to["efetch.fcgi"] = recorded
    assert replies.ask(run).runs[run].flags == (Flag.NCBI_FOR_READ,)
    replies.to["efetch.fcgi"] = recorded.replace(b'average="28"', b'average="8"')
    assert replies.ask(run).runs[run].source == "ena"


def real(replies, recorded, ena_table, ena_row, **cells):
    run = re.search(r'<RUN [^>]*accession="(SRR\d+)"', recorded.decode())[1]
    replies.to |= {"search": ena_table(ena_row(run, **cells)), "efetch.fcgi": recorded}
    return replies.ask(run).runs[run]


@reads("further/efetch_GSE125536_indrops.xml")
def test_a_real_indrops_run(replies, recorded, ena_table, ena_row):
    run = real(replies, recorded, ena_table, ena_row, library_layout="PAIRED")
    assert (run.flags, run.convert) == ((Flag.NCBI_FOR_READ,), "fastq.gz")


@reads("further/efetch_SRX17676975_no_statistics.xml")
def test_a_real_run_without_statistics(replies, recorded, ena_table, ena_row):
    bases = int(re.search(r'<RUN [^>]*total_bases="(\d+)"', recorded.decode())[1])
    for at_ena, source in ((bases // 2, "ncbi"), (bases, "ena")):
        cells = {"library_layout": "PAIRED", "base_count": str(at_ena)}
        assert real(replies, recorded, ena_table, ena_row, **cells).source == source


@reads("further/efetch_SRX18986686_10x_bam.xml")
def test_a_real_10x_bam(replies, recorded, ena_table, ena_row):
    cells = {"library_layout": "SINGLE", "library_source": "TRANSCRIPTOMIC SINGLE CELL"}
    run = real(replies, recorded, ena_table, ena_row, **cells)
    assert (run.is_from_bam, run.flags, run.aligned) == (True, (Flag.FROM_BAM,), False)
    assert (run.files[0].size, run.files[0].md5) == (
        15995371017,
        "3148a411ca2a60a9449d5f30b053d73f",
    )


def test_a_10x_bam_that_cannot_be_had_names_the_submitted_files(archive, add, ask):
    run = add(layout="single", library_layout="PAIRED")
    for name in ("one.bam", "other.bam"):
        archive.add_original(run, name, b"x")
    assert "--format submitted" in ask(RUN).failures[RUN].message


@pytest.mark.parametrize(
    ("source", "strategy", "title", "is_asked"),
    [
        ("GENOMIC", "WGS", "liver", False),
        ("TRANSCRIPTOMIC", "RNA-Seq", "110x coverage", False),
        ("GENOMIC", "ATAC-seq", "liver", True),
        ("GENOMIC", "OTHER", "liver", True),
        ("TRANSCRIPTOMIC", "RNA-Seq", "liver, 10X multiome", True),
    ],
)
def test_ncbi_is_asked_about_no_bulk_run(archive, add, ask, source, strategy, title, is_asked):
    run = add(layout="paired", ena="fastq", title=title)
    run.label, run.library_strategy = source, strategy
    assert ask(RUN).runs[RUN].source == "ena"
    assert any(one.host != "ena" for one in archive.lookups) == is_asked


def test_two_later_numbers_at_ena_are_the_mates(replies, ena_table, ena_row):
    paths = ";".join(f"ftp.sra.ebi.ac.uk/vol1/{RUN}_{n}.fastq.gz" for n in (2, 4))
    cells = {"fastq_ftp": paths, "fastq_md5": "", "fastq_bytes": "", "fastq_aspera": ""}
    replies.to["search"] = ena_table(ena_row(RUN, **cells))
    run = replies.ask(RUN, no_sra_fallback=True).runs[RUN]
    assert [file.role for file in run.files] == ["R1", "R2"]
