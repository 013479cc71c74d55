"""A paired run as a 10x BAM, whose first mate is the barcode."""

import functools
import gzip
from typing import NamedTuple

from tenx_bam import bam

RECIPE = ("R1(CR:CY)", "R2(SEQ:QUAL)")


class Rebuilt(NamedTuple):
    name: str
    data: bytes


@functools.cache
def as_bam(id, first, second):
    """The BAM of two gzipped mates, and the files that it must give."""
    barcodes, cdna = (gzip.decompress(data).decode().splitlines() for data in (first, second))
    lines, texts = [], ["", ""]
    for at in range(0, len(cdna), 4):
        name, reads = f"{id}.{at}", [(one[at + 1], one[at + 3]) for one in (barcodes, cdna)]
        tags = (f"CR:Z:{reads[0][0]}", f"CY:Z:{reads[0][1]}")
        lines.append("\t".join((name, "4", "*", "0", "0", "*", "*", "0", "0", *reads[1], *tags)))
        for mate, (bases, qualities) in enumerate(reads):
            texts[mate] += f"@{name}\n{bases}\n+\n{qualities}\n"
    packed = (gzip.compress(text.encode()) for text in texts)
    files = [Rebuilt(f"{id}_{mate}.fastq.gz", data) for mate, data in enumerate(packed, 1)]
    return bam(lines, RECIPE), files
