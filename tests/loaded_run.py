"""Runs with any reads in a spot. NCBI's loader makes the .sra, and ENA has the biological reads."""

import gzip
import random
import subprocess

LOADERS = ("sharq", "general-loader", "kar", "fastq-dump")


def loaded(folder, kinds, lengths, spots=40):
    """An Illumina run whose reads are Technical or Biological, and of these lengths."""
    chance, inputs = random.Random(0), []
    for place, length in enumerate(lengths, 1):
        reads = ("".join(chance.choices("ACGT", k=length)) for _ in range(spots))
        text = (f"@r{n} {place}:N:0:1\n{r}\n+\n{'F' * length}\n" for n, r in enumerate(reads))
        (folder / f"{place}.fq").write_text("".join(text))
        inputs.append(f"--read{place}PairFiles {place}.fq")
    load = (
        f"sharq --platform ILLUMINA --readTypes {kinds} {' '.join(inputs)} ?.fq "
        "| general-loader -I /usr/lib/ncbi-vdb -T db && kar --create made.sra --directory db"
    )
    subprocess.run(["sh", "-c", load], cwd=folder, check=True, capture_output=True)
    return folder / "made.sra"


def add(archive, folder, accession, kinds, lengths, label="TRANSCRIPTOMIC SINGLE CELL", **more):
    (folder := folder / accession).mkdir()
    sra, spots = loaded(folder, kinds, lengths).read_bytes(), 40
    at_ena = [place for place, kind in enumerate(kinds, 1) if kind == "B"]
    layout = "paired" if len(at_ena) == 2 else "single"
    run = archive.add_run(accession, layout, 100, library_layout="PAIRED", sra=sra, **more)
    run.label, run.spots, run.bases = label, spots, spots * sum(lengths)
    run.reads = [(spots, length) for length in lengths]
    run.technical_bases = run.bases - spots * sum(lengths[place - 1] for place in at_ena)
    for file, place in zip(run.files, at_ena, strict=False):
        file.change(gzip.compress((folder / f"{place}.fq").read_bytes()))
    return run


def lengths_in(folder, pattern):
    """The bases of each file's first read, by its name."""
    paths = sorted(folder.glob(pattern))
    return {path.name: len(gzip.decompress(path.read_bytes()).split()[-1]) for path in paths}
