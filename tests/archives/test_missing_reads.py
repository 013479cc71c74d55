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
    assert result.runs[RUN].flags == (*flags, Flag.NO_MATES_AT_ENA)


def test_without_the_statistics_it_is_unchecked(archive, add, ask):
    add()
    add("SRR0000002", layout="paired")
    archive.plan("eutils", 503, always=True)
    result = ask("SRP000001")
    assert Flag.READS_UNCHECKED in result.runs[RUN].flags
    assert result.runs["SRR0000002"].source == "ncbi"  # the Run Browser shows mates
    assert (result.unchecked, result.failures) == ({"SRP000001"}, {})


@reads("ncbi/efetch_SRX26261721.xml")
def test_a_real_10x_run(replies, recorded, ena_table, ena_row):
    run = re.search(r'<RUN [^>]*accession="(SRR\d+)"', recorded.decode())[1]
    replies.to |= {"search": ena_table(ena_row(run, library_layout="PAIRED"))}
    replies.to["efetch.fcgi"] = recorded
    assert replies.ask(run).runs[run].flags == (Flag.NCBI_FOR_READ,)
    replies.to["efetch.fcgi"] = recorded.replace(b'average="28"', b'average="8"')
    assert replies.ask(run).runs[run].source == "ena"
