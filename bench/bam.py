"""Rebuilding the reads of a made-up 10x BAM, beside `samtools fastq`.

python -m bench.bam [--spots N] [--threads N ...] [--atac]     # needs Linux

samtools writes the aligned reads, with the tags in their names, and does not rebuild the barcodes.
"""

import argparse
import os
import random
import shutil
import sys
import tempfile
from collections import deque
from pathlib import Path

import pysam

from bench.convert import compare

RNA = [":I1(BC:QT)", ":R1(CR:CY,UR:UY,TR:TQ)", ":R2(SEQ:QUAL)"]
ATAC = [":R1(SEQ:QUAL)", ":R2(SEQ:QUAL)", ":I1(BC:QT)", ":I2(CR:CY)", "_seqnames:R1,R3,I1,R2"]
GROUP = "sample:0:1:HXXXXXXXX:1"
OURS = """
import asyncio, pathlib, sys
from adaptiseq_wf.fastq.bam import convert
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.settings import Settings
run = Run(accession="SRR9000001", files=(), convert="fastq.gz")
settings = Settings(threads=int(sys.argv[2]))
asyncio.run(convert(run, pathlib.Path(sys.argv[1]), pathlib.Path.cwd(), settings))
"""
FASTQ = "samtools fastq -@ $(($2 - 1)) -T CR,CY,UR,UY,BC,QT -0 0.fastq.gz -o 1.fastq.gz"
THEIRS = f'{FASTQ} "$1" 2>/dev/null'
THEIRS_COLLATED = f'samtools collate -@ $(($2 - 1)) -uO "$1" tmp | {FASTQ} - 2>/dev/null'


def make_bam(path: Path, spots: int, atac: bool) -> None:
    """One of twenty second mates lies far from the first, and the others 200 records on."""
    chance = random.Random(0)
    bases, qualities = b"ACGT" * 64, b"F" * 232 + b":" * 14 + b"," * 10  # binned, as on a NovaSeq
    comments = [f"@CO\t10x_bam_to_fastq{line}" for line in (ATAC if atac else RNA)]
    lines = ["@SQ\tSN:chr1\tLN:200000000", f"@RG\tID:{GROUP}", *comments, ""]
    header = pysam.AlignmentHeader.from_text("\n".join(lines))

    def record(spot: int, flag: int) -> pysam.AlignedSegment:
        b = chance.randbytes(127).translate(bases).decode()
        q = chance.randbytes(127).translate(qualities).decode()
        name = f"A1:1:HXXXXXXXX:1:{1101 + spot // 10**6}:{spot // 1000}:{spot % 1000}"
        line = (
            f"{name} {flag} chr1 {spot + 1} 255 91M * 0 0 {b[:91]} {q[:91]} NH:i:1 AS:i:89 "
            f"CR:Z:{b[91:107]} CY:Z:{q[91:107]} CB:Z:{b[91:107]}-1 UR:Z:{b[107:119]} "
            f"UY:Z:{q[107:119]} UB:Z:{b[107:119]} BC:Z:{b[119:]} QT:Z:{q[119:]} RG:Z:{GROUP}"
        )
        return pysam.AlignedSegment.fromstring(line.replace(" ", "\t"), header)

    near, far = deque[int](), list[int]()
    with pysam.AlignmentFile(str(path), "wb", header=header, threads=2) as out:
        for spot in range(spots):
            out.write(record(spot, 65 if atac else 16 * (spot % 2)))
            if atac:
                (near if spot % 20 else far).append(spot)
            if len(near) > 100:
                out.write(record(near.popleft(), 145))
        for spot in (*near, *far):
            out.write(record(spot, 145))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.bam", description=__doc__)
    parser.add_argument("--spots", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, len(os.sched_getaffinity(0))])
    parser.add_argument("--atac", action="store_true", help="two aligned mates in each spot")
    args = parser.parse_args()
    converters = {"ours": [sys.executable, "-c", OURS]}
    if shutil.which("samtools"):
        converters["samtools fastq"] = ["sh", "-c", THEIRS_COLLATED if args.atac else THEIRS, "-"]
    else:
        print("samtools fastq is left out: samtools is not installed.")
    with tempfile.TemporaryDirectory() as scratch:
        bam = Path(scratch, "made.bam")
        make_bam(bam, args.spots, args.atac)
        print(f"{args.spots:,} spots, {bam.stat().st_size / 1e6:,.0f} MB of BAM\n")
        compare(converters, bam, args.threads, Path(scratch, "out"))


if __name__ == "__main__":
    main()
