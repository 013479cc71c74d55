"""Snakemake judges and keeps reads as the command does."""

import pytest

COUNT = """
rule all:
    default_target: True
    input: "counts/SRR0000001"

rule count:
    input: lambda w: reads.fastqs(w.run)
    output: "counts/{run}"
    shell: "cat {input} | wc -c > {output}"
"""


@pytest.mark.parametrize(("times", "fits"), [(1.3, False), (2, False), (3.2, True)])
def test_a_dry_run_the_command_and_snakemake_agree_on_what_fits(
    project, command, archive, needs, times, fits
):
    needs("fasterq-dump", "latf-load")
    runs = [archive.add_run(f"SRR000000{n}", size=200_000, ena="no-fastq") for n in (1, 2)]
    limit = f"{int(times * sum(run.sra.size for run in runs))}B"
    words = ("-i", "PRJNA000001", "-g", "-o", "out", "--max-disk", limit)
    dry, real = command(*words, "--dry-run"), command(*words)
    flow = project.run(accessions="PRJNA000001", max_disk=limit, status=None)
    assert [status == 0 for status in (dry.returncode, real.returncode, flow.status)] == [fits] * 3
    assert ["does not fit" in text for text in (dry.stdout, real.stderr, flow.text)] == [
        not fits
    ] * 3


def test_kept_reads_go_only_after_their_rule_and_leave_the_samplesheet(project, archive):
    first, second = (archive.add_run(f"SRR000000{n}", "single", 5000) for n in (1, 2))
    project.run(accessions="PRJNA000001")
    project.pipeline(COUNT)
    project.run(max_disk="1GB", release_after="counts/{run}")
    assert list(project.fastqs) == [second.files[0].name]
    sheet = project.path("samplesheet.csv").read_text()
    assert second.files[0].name in sheet and first.files[0].name not in sheet
