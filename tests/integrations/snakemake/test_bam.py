"""A rule gets the reads of a 10x BAM, on a machine without sra-tools."""

import os
import sys

import bare
from chaos.tenx_bam import add_run, bam, expected, reads_in, rna

PIPELINE = """
rule all:
    default_target: True
    input: "barcodes.gz"

rule barcodes:
    input: lambda w: reads.fastqs("SRR0000001")
    output: "barcodes.gz"
    shell: "cp {input[0]:q} {output}"
"""


def test_a_rule_gets_the_rebuilt_reads_once(project, archive, tmp_path):
    run = add_run(archive, "SRR0000001", bam(rna(2)), 2)
    bare.link_standard_programs(tmp_path / "bin")
    project.environ = {"PATH": os.pathsep.join([str(tmp_path / "bin"), f"{sys.prefix}/bin"])}
    project.launchers = {}
    project.pipeline(PIPELINE)

    assert project.run(accessions=[run.accession]).jobs["convert"] == 1

    assert reads_in(project.folder / "barcodes.gz") == expected(["r0", "r1"], CR=16, UR=10)
    assert not project.run().jobs
