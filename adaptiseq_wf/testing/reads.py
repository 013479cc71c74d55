"""Made-up reads, as gzipped FASTQ and as .sra."""

import functools
import gzip
import os
import random
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

READ_LENGTH = 100
PACKED_READ = 126  # bytes that a read takes once it is gzipped
OFFLINE = '/libs/cloud/provider = "none"\n/repository/remote/disabled = "true"\n'

TEN_X = {"R1": 8, "R2": 28, "R3": 91}  # sample index, barcode with UMI, and cDNA

_DISTINCT_READS = 20_000
_BLOCK_READS = 2_503
_BASES = b"ACGT" * 64
_QUALITIES = bytes(range(42, 74)) * 8


def fastq_members(
    run: str,
    mate: int,
    reads: int,
    *,
    first: int = 1,
    flat: bytes = b"",
    seed: int = 0,
    length: int = READ_LENGTH,
) -> list[bytes]:
    """The gzip members of a FASTQ file. A large file repeats one, so it costs no memory.

    `flat` is the one quality of all bases.
    """
    blocks = (reads - 1) // _BLOCK_READS if reads > _DISTINCT_READS else 0
    head = _member(run, mate, reads - blocks * _BLOCK_READS, first, flat, seed, length)
    return [head, *[_block(mate, flat, length)] * blocks] if blocks else [head]


def sra_file(run: str, fastqs: Mapping[str, bytes]) -> bytes:
    """Load gzipped FASTQ, given by role, into an .sra file.

    Without sra-tools the result only starts like one, which is enough to be downloaded.
    """
    loaders = ("sharq", "general-loader") if "R3" in fastqs else ("latf-load",)
    if not all(map(shutil.which, (*loaders, "kar"))):
        return b"NCBI.sra" + b"".join(fastqs.values())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # Spots that the second input lacks become the unpaired reads.
        inputs = {
            "1.fastq": b"".join(data for role, data in fastqs.items() if role not in ("R2", "R3")),
            "2.fastq": fastqs.get("R2", b""),
            "3.fastq": fastqs.get("R3", b""),
        }
        names = [name for name, data in inputs.items() if data]
        for mate, name in enumerate(names, 1):
            lines = gzip.decompress(inputs[name]).splitlines(keepends=True)
            # latf-load pairs reads by the first word of their names. sharq wants Illumina's.
            form = b"@M1:1:FC:1:1:1:%d %d:N:0:1\n" if "R3" in fastqs else b"@%d/%d\n"
            lines[::4] = [form % (spot + 1, mate) for spot in range(len(lines) // 4)]
            (folder / name).write_bytes(b"".join(lines))
        (folder / "offline.mkfg").write_text(OFFLINE)
        environ = {**os.environ, "HOME": scratch, "NCBI_SETTINGS": str(folder / "offline.mkfg")}
        commands = [["latf-load", "--quality", "PHRED_33", "--tmpfs", scratch, "-o", run, *names]]
        if "R3" in fastqs:  # only sharq can mark reads as technical
            files = [f"--read{n}PairFiles={name}" for n, name in enumerate(names, 1)]
            schemas = (
                Path(str(shutil.which("general-loader"))).resolve().parents[1] / "lib/ncbi-vdb"
            )
            commands = [
                ["sharq", "--platform=ILLUMINA", "--readTypes=TTB", *files, *names],
                ["general-loader", "-I", str(schemas), "-T", run],
            ]
        piped = b""
        for command in (*commands, ["kar", "--create", "packed.sra", "--directory", run]):
            piped = subprocess.run(
                command, input=piped, cwd=folder, env=environ, capture_output=True, check=True
            ).stdout
        return (folder / "packed.sra").read_bytes()


@functools.cache
def _block(mate: int, flat: bytes, length: int) -> bytes:
    return _member("madeup", mate, _BLOCK_READS, 1, flat, 0, length)


def _member(
    run: str, mate: int, reads: int, first: int, flat: bytes, seed: int, length: int
) -> bytes:
    chance = random.Random(f"{run}/{mate}/{first}/{seed}")
    total = reads * length
    bases = chance.randbytes(total).translate(_BASES)
    qualities = flat * total or chance.randbytes(total).translate(_QUALITIES)
    name = run.encode()
    text = b"".join(
        b"@%b.%d %d/%d\n%b\n+\n%b\n"
        % (name, spot, spot, mate, bases[at : at + length], qualities[at : at + length])
        for spot, at in enumerate(range(0, total, length), first)
    )
    return gzip.compress(text, compresslevel=1, mtime=0)
