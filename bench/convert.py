"""Conversion of one made-up run of 2x150 pairs, beside fasterq-dump with pigz.

python -m bench.convert [--spots N] [--threads N ...]     # 1 GB of text unless given; needs Linux
"""

import argparse
import hashlib
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from isal import igzip

from adaptiseq_wf.fastq import sratools
from adaptiseq_wf.fastq.workspace import READ_NAME

RUN, LENGTH = "SRR9000001", 150
OURS = f"""
import asyncio, pathlib, sys
from adaptiseq_wf.fastq.convert import convert
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.settings import Settings
run = Run(accession="{RUN}", files=(), convert="fastq.gz")
settings = Settings(threads=int(sys.argv[2]), scratch=".")
asyncio.run(convert(run, pathlib.Path(sys.argv[1]), pathlib.Path.cwd(), settings))
"""
THEIRS = (
    f"fasterq-dump --seq-defline '{READ_NAME}' --qual-defline + "
    '-e "$2" "$1" 2>/dev/null && pigz -p "$2" *.fastq'
)
CONVERTERS = {"ours": [sys.executable, "-c", OURS], "fasterq-dump, pigz": ["sh", "-c", THEIRS, "-"]}


def make_run(folder: Path, spots: int) -> Path:
    chance = random.Random(0)
    bases, qualities = b"ACGT" * 64, b"F" * 232 + b":" * 14 + b"," * 10  # binned, as on a NovaSeq
    for mate in (1, 2):
        with (folder / f"{mate}.fq").open("wb") as out:
            for spot in range(spots):
                letters = chance.randbytes(2 * LENGTH)
                name = b"A1:1:HXXXXXXXX:1:%d:%d:%d" % (1101 + spot // 10**6, *divmod(spot, 1000))
                read = letters[:LENGTH].translate(bases), letters[LENGTH:].translate(qualities)
                out.write(b"@%b %d:N:0:1\n%b\n+\n%b\n" % (name, mate, *read))
    load = (
        "sharq --platform ILLUMINA --readTypes BB --read1PairFiles 1.fq --read2PairFiles 2.fq "
        "1.fq 2.fq | general-loader -I /usr/lib/ncbi-vdb -T db && "
        f"kar --create {RUN}.sra --directory db && rm -r db 1.fq 2.fq"
    )
    subprocess.run(["sh", "-c", load], cwd=folder, check=True, capture_output=True)
    return folder / f"{RUN}.sra"


def occupied(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).lstat().st_blocks * 512
    return total


def measure(command: list[str], folder: Path) -> str:
    folder.mkdir()
    began, peak = time.monotonic(), 0
    child = subprocess.Popen(command, cwd=folder)
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        peak = max(peak, occupied(folder))
        time.sleep(0.05)
    seconds, output = time.monotonic() - began, occupied(folder)
    _, child.returncode, usage = ended
    if child.returncode:
        raise SystemExit("the conversion failed")
    text = hashlib.md5(usedforsecurity=False)
    for path in sorted(folder.glob("*.fastq.gz")):
        with igzip.open(path) as reads:  # type: ignore[no-untyped-call]
            while block := reads.read(1 << 20):
                text.update(block)
    shutil.rmtree(folder)
    return (
        f"{seconds:.1f} | {usage.ru_utime + usage.ru_stime:.1f} | {max(peak, output) / 1e6:,.0f} "
        f"| {output / 1e6:,.0f} | {text.hexdigest()[:8]}"
    )


def compare(converters: dict[str, list[str]], source: Path, counts: list[int], out: Path) -> None:
    """Print a row for each converter at each of these `counts` of threads."""
    print("| Converter | Threads | Seconds | CPU seconds | Peak MB | Output MB | Text's md5 |")
    print("|---|---|---|---|---|---|---|")
    for threads in dict.fromkeys(counts):
        for name, command in converters.items():
            row = measure([*command, str(source), str(threads)], out)
            print(f"| {name} | {threads} | {row} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.convert", description=__doc__)
    parser.add_argument("--spots", type=int, default=1_400_000)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, len(os.sched_getaffinity(0))])
    args = parser.parse_args()
    if advice := sratools.missing("sharq", "general-loader", "kar", "fasterq-dump"):
        raise SystemExit(advice)
    if not shutil.which("pigz"):
        print("fasterq-dump is left out: pigz is not installed.")
        del CONVERTERS["fasterq-dump, pigz"]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(sratools.environment(Path(scratch)))
        sra = make_run(Path(scratch), args.spots)
        print(f"{args.spots:,} spots, {sra.stat().st_size / 1e6:,.0f} MB of .sra\n")
        compare(CONVERTERS, sra, args.threads, Path(scratch, "out"))


if __name__ == "__main__":
    main()
