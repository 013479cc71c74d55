"""What the first reads show: mates out of step, interleaved mates, and old encodings."""

import gzip

import pytest

from adaptiseq_wf.fastq import inspect
from adaptiseq_wf.model.file_names import roles_by_name
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile

STYLES = {
    "Illumina": "A00123:8:H5KJ2DSXX:1:1101:{n}:1000 {mate}:N:0:ACGTACGT",
    "old Illumina": "HWUSI-EAS100R:6:73:941:{n}#0/{mate}",
    "ENA": "ERR000001.{n} IL2_62:1:1:{n}:877/{mate}",
    "ENA, a spot for each mate": "SRR000001.{read} HWI:1:1:{n}:877/{mate}",
    "sra-tools": "SRR000001.{n} {n} length=100",
    "sra-tools with read IDs": "SRR000001.{n}.{mate} {n} length=100",
    "BGI": "V300012345L1C001R001{n:07}/{mate}",
    "mark first": "read{mate}_{n}",
    "a UMI in each mate": "M1:1:{n}_{umi}",
}


def fastq(names, bases="ACGT" * 25, qualities="FF:F" * 25):
    return "".join(f"@{name}\n{bases}\n+\n{qualities}\n" for name in names)


def names(style, mate, spots=range(1, 61)):
    return [
        STYLES[style].format(n=n, mate=mate, read=2 * n + mate, umi="ACGT"[(n + mate) % 4] * 6)
        for n in spots
    ]


@pytest.fixture
def flags(tmp_path):
    def of(platform="ILLUMINA", **texts):
        for stem, text in texts.items():
            (tmp_path / f"{stem}.fq.gz").write_bytes(gzip.compress(text.encode()))
        roles = roles_by_name(f"{stem}.fq.gz" for stem in texts)
        files = [DeliveredFile(name, role, 0) for name, role in roles.items()]
        return inspect.flags(Run(accession="r", files=(), platform=platform), files, tmp_path)

    return of


@pytest.mark.parametrize("style", STYLES)
def test_mates_are_flagged_only_if_a_name_is_out_of_step(flags, style):
    first = fastq(names(style, 1))
    assert flags(a_R1=first, a_R2=fastq(names(style, 2))) == ()
    for spots in (range(2, 61), [n for n in range(1, 61) if n != 40]):
        assert flags(a_R1=first, a_R2=fastq(names(style, 2, spots))) == (Flag.NAMES_OUT_OF_STEP,)


@pytest.mark.parametrize("style", STYLES)
def test_one_file_is_flagged_only_if_it_holds_both_mates(flags, style):
    both = [name for pair in zip(names(style, 1), names(style, 2), strict=True) for name in pair]
    assert flags(a=fastq(both)) == (Flag.INTERLEAVED,)
    assert flags(a=fastq(names(style, 1))) == ()


def test_reads_that_all_have_one_name_are_not_interleaved(flags):
    assert flags(a=fastq(["read"] * 60)) == ()


@pytest.mark.parametrize("lane", ["L001", "L002"])
def test_every_lane_is_looked_at(flags, lane):
    texts = {f"a_L00{n}_R{mate}": fastq(names("BGI", mate)) for n in (1, 2) for mate in (1, 2)}
    texts[f"a_{lane}_R2"] = fastq(names("BGI", 2, range(5, 61)))
    assert flags(**texts) == (Flag.NAMES_OUT_OF_STEP,)


@pytest.mark.parametrize(
    ("platform", "bases", "qualities", "expected"),
    [
        ("ABI_SOLID", "T" + "0123." * 10, "5" * 50, (Flag.COLOUR_SPACE,)),
        ("ILLUMINA", "N" * 50, "#" * 50, ()),
        ("ILLUMINA", "ACGTA" * 10, "hhgaB" * 10, (Flag.PHRED_64,)),
        ("ILLUMINA", "ACGTA" * 10, "hhY@;" * 10, (Flag.PHRED_64,)),
        ("ILLUMINA", "ACGTA" * 10, "JJIFA" * 10, ()),
        ("ILLUMINA", "ACGTA" * 10, "ggJF#" * 10, ()),  # overlapping mates that were joined
        ("ELEMENT", "ACGTA" * 10, "SSXNL" * 10, ()),
        ("", "ACGTA" * 10, "~~~hZ" * 10, ()),
        ("PACBIO_SMRT", "ACGTA" * 10, "hhgaB" * 10, ()),
        ("", "ACGTA" * 2000, "hhgaB" * 2000, ()),
    ],
    ids=lambda value: str(value)[:10],
)
def test_old_encodings(flags, platform, bases, qualities, expected):
    assert flags(platform, a=fastq(range(60), bases, qualities)) == expected
