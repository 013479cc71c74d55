"""The description of a run's reads, on made-up designs and on the shapes of real runs."""

import csv
import itertools

import pytest

from adaptiseq_wf.model.spot import Evidence, Read, describe

SPOTS = 1000


def evidence(lengths, types="", **more):
    """ENA has the biological reads, as NCBI's loader has marked them."""
    kinds = types or "B" * len(lengths)
    reads = [Read(n, technical=kind == "T") for n, kind in zip(lengths, kinds, strict=True)]
    at_ena = [read.length for read in reads if not read.technical]
    counts = {"spots": SPOTS, "bases": SPOTS * sum(lengths), "ena_bases": SPOTS * sum(at_ena)}
    return Evidence(**{"reads": tuple(reads), "ena_files": len(at_ena), **counts} | more)


@pytest.mark.parametrize("lengths", [(10, 10, 28, 90), (8, 26, 98), (28, 50), (20, 50)])
def test_a_barcode_is_found_wherever_it_stands(lengths):
    expected = {**dict.fromkeys(lengths, "index"), lengths[-2]: "R1", lengths[-1]: "R2"}
    for spot in itertools.permutations(lengths):
        types = "".join("B" if length == lengths[-1] else "T" for length in spot)
        for shown in (evidence(spot, single_cell=True), evidence(spot, types)):
            assert list(describe(shown).roles) == [expected[length] for length in spot]


@pytest.mark.parametrize(
    ("lengths", "types", "more", "roles", "whole"),
    [
        ((75, 35), "BB", {}, "R1 R2", "ena"),
        ((75, 35), "BB", {"single_cell": True}, "R1 R2", "ena"),
        ((98, 26, 8), "BBT", {}, "R1 R2 index", "ena"),
        ((150, 10, 10, 150), "BTTB", {}, "R1 index index R2", "ena"),
        ((8, 50, 16, 49), "TBTB", {}, "index R1 barcode R2", "sra"),
        ((50, 24, 8, 50), "BTTB", {}, "R1 barcode index R2", "sra"),
        ((8, 34, 16, 34), "TTTT", {}, "index R1 barcode R2", "sra"),
        ((61, 8, 8, 14), "BTTT", {}, "other index index other", "sra"),
        ((8, 98, 14, 10), "TBTT", {}, "index other other index", "sra"),
        ((20, 50), "TB", {}, "R1 R2", "sra"),
        ((10, 10, 50), "TTB", {}, "index index single", "ena"),
        ((12, 90), "TB", {}, "index single", "ena"),
        ((12, 90), "TB", {"submitted": frozenset(["R1", "R2"])}, "R1 R2", "sra"),
        ((10, 10), "BB", {}, "index index", "ena"),
        ((44, 230), "TB", {"platform": "LS454"}, "R1 R2", "ena"),
        ((57,), "B", {"is_10x_bam": True}, "single", "bam"),
    ],
)
def test_designs(lengths, types, more, roles, whole):
    found = describe(evidence(lengths, types, **more))
    assert (" ".join(found.roles), found.whole) == (roles, whole)
    assert found.needs_technical == (whole == "sra")


def test_mates_in_separate_spots_are_all_in_enas_one_file():
    reads = (Read(150, 0.5), Read(150, 0.5))
    assert describe(evidence((150,), reads=reads, paired=True)).whole == "ena"


@pytest.mark.parametrize(
    ("lengths", "types", "marks", "whole"),
    [
        ((8, 28, 91), "TTB", "", "sra"),
        ((20, 50), "TB", "", "sra"),
        ((10, 10, 28, 90), "TTBB", "I1 I2 R1 R2", "ena"),
        ((8, 50, 16, 50), "TBTB", "I1 R1 R2 R3", "sra"),
        ((8, 50), "TB", "I1 R1", "ena"),
        ((150,), "B", "R1 R2", "ena"),
    ],
)
def test_without_statistics_the_bases_and_the_names_decide(lengths, types, marks, whole):
    more = {"reads": (), "paired": True, "submitted": frozenset(marks.split())}
    assert describe(evidence(lengths, types, **more)).whole == whole


def of_row(row):
    """The evidence of a real shape. Without types, the loader goes by the length of 10x reads."""
    cells = [] if row["lengths"] in ("unknown", "variable") else row["lengths"].split(",")
    lengths = [int(cell.rstrip("*")) for cell in cells]
    shares = [(0.5 if cells.count(cell) == 2 else 0.99) if "*" in cell else 1 for cell in cells]
    has_10x_names = "R2" in row["submitted"]
    types = row["read_types"] or ["T" if has_10x_names and n < 40 else "B" for n in lengths]
    marks = row["files_in_order"].split(",") + [""] * 4
    reads = [
        Read(length, share * bool(length), kind == "T", mark)
        for length, share, kind, mark in zip(lengths, shares, types, marks, strict=False)
    ]
    at_ena = [read for read in reads if not read.technical]
    return Evidence(
        reads=tuple(reads),
        spots=SPOTS,
        bases=round(SPOTS * sum(read.length * read.share for read in reads)),
        ena_bases=round(SPOTS * sum(read.length * read.share for read in at_ena)),
        ena_files=round(sum(read.share for read in at_ena)) if reads else 1,
        submitted=frozenset(m for m in row["submitted"].split(",") if m[:1] in ("I", "R")),
        is_10x_bam=row["submitted"] == "10x BAM",
        single_cell="SINGLE CELL" in row["library_source"],
        paired=row["layout"] == "PAIRED",
    )


# The roles of the shapes that are not just indexes and two mates. They are model-labelled.
UNUSUAL = {
    "12,90": "R1 R2",
    "10,10": "index index",
    "61*,8,8,14": "other index index other",
    "50,0*": "single ",
    "unknown": "",
    "variable": "",
}


def test_every_real_shape(shared):
    with (shared / "archives/read-shapes.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert len(rows) == 82
    for row in rows:
        given = of_row(row)
        found, mates = describe(given), iter(["R1", "R2"] if len(given.reads) > 1 else ["single"])
        usual = ("index" if read.length <= 10 else next(mates, "?") for read in given.reads)
        assert " ".join(found.roles) == UNUSUAL.get(row["lengths"], " ".join(usual)), row
        if given.reads:
            dropped = any(read.technical and read.length > 10 for read in given.reads)
            lacks = dropped or not given.ena_files
            assert found.needs_technical == lacks, row
        else:
            lacks = "R2" in given.submitted
        assert found.whole == ("bam" if given.is_10x_bam else "sra" if lacks else "ena"), row
