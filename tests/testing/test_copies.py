"""The stand-in's runs whose copy at ENA is worse than NCBI's."""

import gzip
import subprocess

import pytest


def lines(file):
    return gzip.decompress(file.data).splitlines()


def dumped(run, folder, *options):
    (folder / "run.sra").write_bytes(run.sra.data)
    subprocess.run(["fastq-dump", "--split-files", *options, "./run.sra"], cwd=folder, check=True)
    return [path.read_bytes().splitlines() for path in sorted(folder.glob("*.fastq"))]


@pytest.mark.parametrize(("qualities", "letter"), [("Q30", b"?"), ("Q3", b"$")])
def test_only_the_qualities_at_ena_are_flat(archive, needs, tmp_path, qualities, letter):
    needs("latf-load", "kar", "fastq-dump")
    run = archive.add_run("SRR0000001", "single", 2000, ena_qualities=qualities)
    (full,) = dumped(run, tmp_path)
    assert set(lines(run.files[0])[3::4]) == {letter * 100}
    assert full[1::4] == lines(run.files[0])[1::4]
    assert len(set(full[3])) > 10


def test_a_10x_run_has_two_technical_reads(archive, needs, tmp_path):
    needs("sharq", "general-loader", "kar", "fastq-dump")
    run = archive.add_run("SRR0000001", "10x", 2000, ena="one-file")
    (file,) = run.files
    assert (file.name, len(lines(file)[1])) == ("SRR0000001.fastq.gz", 91)
    (cdna,) = dumped(run, tmp_path, "--skip-technical")
    assert cdna[1::4] == lines(file)[1::4]
    assert [len(read[1]) for read in dumped(run, tmp_path)] == [8, 28, 91]


def test_a_file_can_be_listed_wrongly(archive):
    file = archive.add_run("SRR0000001", size=2000).files[0]
    file.mislist(md5="0" * 32)
    assert file.listed == (len(file.data), "0" * 32)
    file.mislist(size=7)
    assert file.listed == (7, file.md5)
