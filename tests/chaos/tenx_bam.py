"""Made-up 10x BAM files, with the reads that they were made of."""

import gzip
import random
import tempfile
from pathlib import Path

import pysam

RNA = ("I1(BC:QT)", "R1(CR:CY,UR:UY,TR:TQ)", "R2(SEQ:QUAL)")
V1 = ("I1(CR:CY)", "I2(BC:QT)", "R1(SEQ:QUAL)", "R2(UR:UY,TR:TQ)")
ATAC = ("R1(SEQ:QUAL,TR:TQ)", "R2(SEQ:QUAL,TR:TQ)", "I1(BC:QT)", "I2(CR:CY)")
RENAMING = "@CO\t10x_bam_to_fastq_seqnames:R1,R3,I1,R2"
_QUALITY_TAGS = {"CR": "CY", "UR": "UY", "BC": "QT", "TR": "TQ"}


def read(name, part, length):
    """The bases and qualities of one part of a spot."""
    letters = random.Random(f"{name}/{part}").randbytes(2 * length)
    bases, qualities = letters[:length].translate(b"ACGT" * 64), letters[length:]
    return bases.decode(), qualities.translate(b"5<FJ" * 64).decode()


def record(name, flag=0, part="cDNA", cigar="50M", more=(), **tags):
    """A line of SAM. Each of `tags` is a length."""
    bases, qualities = read(name, part, 50)
    if flag & 16:
        bases, qualities = bases[::-1].translate(str.maketrans("ACGT", "TGCA")), qualities[::-1]
    fields = [name, flag, "chr1", 1, 30, cigar, "*", 0, 0, bases, qualities, *more]
    for tag, length in tags.items():
        letters, scores = read(name, tag, length)
        fields += [f"{tag}:Z:{letters}", f"{_QUALITY_TAGS[tag]}:Z:{scores}"]
    return "\t".join(map(str, fields))


def rna(count, prefix="r", **more):
    tags = {"CR": 16, "UR": 10, "BC": 8} | more
    return [record(f"{prefix}{n}", 16 * (n % 2), **tags) for n in range(count)]


def bam(records, recipe=RNA, header=()):
    lines = ["@SQ\tSN:chr1\tLN:1000", *header, *(f"@CO\t10x_bam_to_fastq:{r}" for r in recipe)]
    head = pysam.AlignmentHeader.from_text("\n".join([*lines, ""]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "made.bam")
        with pysam.AlignmentFile(path, "wb", header=head) as out:
            for line in records:
                out.write(pysam.AlignedSegment.fromstring(line, head))
        return path.read_bytes()


def add_run(archive, accession, data, spots, **more):
    run = archive.add_run(accession, "single", 1000, title="10x single cell RNA-seq", **more)
    run.spots, run.bases, run.reads = spots, 50 * spots, [(spots, 50)]
    archive.add_original(run, "possorted_genome_bam.bam", data)
    return run


def reads_in(path):
    """The name, bases and qualities of each read."""
    data = path.read_bytes()
    lines = (gzip.decompress(data) if path.suffix == ".gz" else data).decode().splitlines()
    return list(zip((name[1:] for name in lines[::4]), lines[1::4], lines[3::4], strict=True))


def expected(names, **parts):
    """The reads that consist of these parts, each of its length."""
    pieces = ([read(name, *part) for part in parts.items()] for name in names)
    return [
        (name, *map("".join, zip(*own, strict=True)))
        for name, own in zip(names, pieces, strict=True)
    ]
