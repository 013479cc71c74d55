"""The pipeline rebuilds the reads of a 10x BAM."""

import csv
from pathlib import Path

from chaos.tenx_bam import add_run, bam, expected, reads_in, rna

PIPELINE = Path(__file__).parents[3] / "workflow" / "nextflow"


def test_the_sheet_has_the_rebuilt_pair(nextflow, archive, tmp_path):
    run = add_run(archive, "SRR0000001", bam(rna(2)), 2)

    outcome = nextflow("run", PIPELINE, "--input", run.accession, "--samplesheet_for", "scrnaseq")

    assert outcome.status == 0
    with (tmp_path / "results/samplesheet.csv").open() as sheet:
        (row,) = csv.DictReader(sheet)
    assert reads_in(Path(row["fastq_1"])) == expected(["r0", "r1"], CR=16, UR=10)
    assert reads_in(Path(row["fastq_2"])) == expected(["r0", "r1"], cDNA=50)
