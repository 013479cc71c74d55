"""Conversion and merging as rules of their own, and the helpers that hand out their files."""

import gzip
import json
import os
import sys
from pathlib import Path

import pytest
from bare import link_standard_programs

from adaptiseq_wf.integrations.snakemake.reads import ROLES
from adaptiseq_wf.model.errors import Cause

ASK = """
import json

QUESTIONS = {questions!r}

def answers(wildcards):
    return {{question: eval(f"reads.{{question}}") for question in QUESTIONS}}

def files(wildcards):
    found = [a for q, a in answers(wildcards).items() if q.startswith("fastqs")]
    return [path for paths in found for path in paths]

rule all:
    default_target: True
    input: reads.complete, "answers.json"

rule ask:
    input: files
    output: "answers.json"
    run: json.dump(answers(wildcards), open(output[0], "w"))
"""
MATES = """
rule x:
    input: unpack(lambda w: reads.mates("GSM0001"))
    shell: "echo {input.r1} {input.r2} {input.single}"
"""
# Asks for none of the files, since those of a failed accession would block it.
NOTE = """
import json
from adaptiseq_wf import InputError

def answer(question):
    try:
        return eval(f"reads.{{question}}")
    except InputError as error:
        return str(error)

rule all:
    default_target: True
    input: lambda w: reads.runs() and []
    output: "answers.json"
    run: json.dump({{one: answer(one) for one in {questions!r}}}, open(output[0], "w"))
"""


def ask(project, questions, **config):
    project.pipeline(ASK.format(questions=list(questions)))
    ran = project.run(**config)
    text = (project.folder / "answers.json").read_text()
    return ran, json.loads(text.replace("results/fastq/", "").replace(".fastq.gz", ""))


@pytest.mark.usefixtures("each_snakemake")
def test_a_mixed_list_reaches_rules_with_the_files_it_really_has(project, archive, needs):
    needs("fasterq-dump", "latf-load")
    archive.add_run("ERR0000001", "three", sample="SAMEA01")
    archive.add_run("CRR000002", "paired", sample="SAMC02")
    # Both labels are wrong, and only the conversion can show it.
    three = archive.add_run("SRR0000003", "three", ena="absent", sample="SAMN03")
    lone = archive.add_run(
        "SRR0000004", "single", ena="no-fastq", library_layout="PAIRED", sample="SAMN03"
    )
    archive.add_series("GSE0001", {"GSM0001": [three, lone]})
    project.pipeline("")
    ran = project.run("reads_download_all", accessions=["ERR0000001", "CRR000002", "GSE0001"])
    assert "convert" not in ran.jobs

    expected = {
        "runs()": ["CRR000002", "ERR0000001", "SRR0000003", "SRR0000004"],
        "runs('GSE0001')": ["SRR0000003", "SRR0000004"],
        "samples()": ["SAMC02", "SAMEA01", "SAMN03"],
        "geo_samples()": ["GSM0001"],
        "fastqs('SRR0000003')": ["SRR0000003_1", "SRR0000003_2", "SRR0000003"],
        "fastqs('SRR0000004')": ["SRR0000004"],
        "fastqs('SAMN03')": ["SRR0000003_1", "SRR0000003_2", "SRR0000003", "SRR0000004"],
        "fastqs('CRR000002', 'R2')": ["CRR000002_r2.fq.gz"],
        "mates('GSM0001')": {
            "r1": ["SRR0000003_1"],
            "r2": ["SRR0000003_2"],
            "single": ["SRR0000003", "SRR0000004"],
        },
    }
    project.pipeline(MATES)
    assert "known only afterwards" in project.run("--dry-run", "--printshellcmds", "x").text
    ran, answers = ask(project, expected)

    assert answers == expected
    assert ran.jobs["convert"] == 2
    assert sum(count for rule, count in ran.jobs.items() if rule.startswith("deliver")) <= 4
    assert "SRR0000004 is flagged: from NCBI" in ran.text
    assert not archive.requests
    assert gzip.decompress(project.fastqs["SRR0000004.fastq.gz"]).count(b"\n") == 4 * lone.spots
    assert not [name for name in project.fastqs if "sra" in name]
    assert project.run().did_nothing


def test_without_sra_tools_only_conversions_fail(project, archive, tmp_path, files_of):
    plain = archive.add_run("SRR0000001")
    archive.add_run("SRR0000002", ena="absent")
    programs = tmp_path / "bin"
    link_standard_programs(programs)
    project.environ = {"PATH": f"{programs}{os.pathsep}{Path(sys.executable).parent}"}

    project.run(accessions=["SRR0000001", "SRR0000002"], status=1)

    assert project.fastqs == files_of(plain)
    assert project.fetched == project.fastqs.keys()
    assert project.log("fail.log")["SRR0000002"].startswith("program missing")


def test_a_group_is_merged_when_whole_and_again_when_it_grows(project, archive):
    one, two, three = (
        archive.add_run(f"SRR000000{n}", sample="SAMN01", ncbi="absent") for n in (1, 2, 3)
    )
    other = archive.add_run("SRR0000004", "single", sample="SAMN02")
    project.pipeline("""
rule all:
    default_target: True
    input: reads.complete, lambda w: expand("first/{id}", id=reads.samples())

rule first_mates:
    input: unpack(lambda w: reads.mates(w.id))
    output: "first/{id}"
    shell: "echo {wildcards.id} >> trace; cat {input.r1} {input.single} > {output}"
""")

    def first_mates(*runs):
        return b"".join(run.files[0].data for run in runs)

    archive.plan(two.files[1].name, 404, always=True)
    accessions = [two.accession, one.accession, other.accession]
    project.path("fastq").mkdir(parents=True)
    project.path("fastq/SAMN01_1.fastq.gz").write_text("mine")
    ran = project.run(accessions=accessions, merge="sa", status=1)
    assert project.trace == ["SAMN02"]
    assert project.log("fail.log").keys() == {two.accession, "SAMN01"}
    assert "not complete without SRR0000002" in ran.text
    assert project.path("fastq/SAMN01_1.fastq.gz.kept-1").read_text() == "mine"
    project.path("fastq/SAMN01_1.fastq.gz.kept-1").unlink()

    archive.lift()
    project.run()
    assert project.trace == ["SAMN01"]
    assert (project.folder / "first/SAMN01").read_bytes() == first_mates(one, two)
    assert "SAMN01_1.fastq.gz" in project.path("samplesheet.csv").read_text()

    project.path("fastq/SAMN02.fastq.gz").chmod(0o440)
    project.run(accessions=[*accessions, three.accession])
    assert project.trace == ["SAMN01"]
    assert (project.folder / "first/SAMN01").read_bytes() == first_mates(one, two, three)
    assert project.fastqs[one.files[0].name] == one.files[0].data
    assert not list(project.path("").rglob("*.kept-*"))

    # A run that does not resolve changes no file of the group, and yet the group is not whole.
    archive.add_run("SRR0000005", "single", sample="SAMN02", ena="no-fastq", ncbi="controlled")
    ran = project.run(accessions=[*accessions, three.accession, "SRR0000005"], status=1)
    assert "no files were found for its run SRR0000005" in project.log("fail.log")["SAMN02"]
    assert "SAMN02" not in project.log("success.log")
    assert "SAMN02.fastq.gz" not in project.path("samplesheet.csv").read_text()
    assert not os.path.lexists(project.path("fastq/SAMN02.fastq.gz"))
    assert (ran.jobs["merge"], project.trace) == (1, [])

    # An outage, though, says nothing against a group that was whole.
    archive.plan("ena", 500, always=True)
    for service in ("eutils", "trace", "sdl"):
        archive.plan(service, 500, always=True)
    project.run(status=1)
    assert project.log("fail.log")["SRR0000005"].startswith(Cause.LOOKUP)
    assert "SAMN01" in project.log("success.log")


def test_the_helpers_let_no_part_of_an_accession_pass_for_all_of_it(project, archive):
    archive.add_run("SRR0000001", "single", project="PRJNA1")
    archive.add_run("SRR0000002", project="PRJNA1", ena="no-fastq", ncbi="controlled")
    good = archive.add_run("SRR0000003", "single")
    gone = archive.add_run("SRR0000004", ena="absent", ncbi="absent")
    other = archive.add_run("SRR0000005", "single")
    archive.add_series("GSE1001", {"GSM1": [good], "GSM2": [gone]})
    archive.add_series("GSE1002", {"GSM3": [other]})
    archive.add_run("SRR0000006", "single", project="PRJNA2", sample="SAMN06")
    expected = {
        "runs('PRJNA1')": ["SRR0000001", "SRR0000002"],
        "runs('PRJNA999')": ["PRJNA999"],
        "runs('GSE1001')": ["GSM2", "SRR0000003"],
        "fastqs('GSE1001')": ["SRR0000003", "GSM2.failed"],
        "fastqs('GSM1')": ["SRR0000003"],
        "fastqs('GSE1002')": ["SRR0000005"],
        "fastqs('GSM1', 'R-1')": f"there is no role 'R-1'; the roles are {', '.join(ROLES)}",
        "runs('PRJNA404')": "PRJNA404 is not among the config's accessions, nor part of one",
    }
    project.pipeline(NOTE.format(questions=[*expected, "fastqs('PRJNA2')", "fastqs('SAMN06')"]))

    def answers(**config):
        (project.folder / "answers.json").unlink(missing_ok=True)
        project.run(**config)
        text = (project.folder / "answers.json").read_text()
        return json.loads(text.replace("results/fastq/", "").replace(".fastq.gz", ""))

    accessions = ["PRJNA1", "PRJNA2", "PRJNA999", "GSE1001", "GSE1002"]
    assert answers(accessions=accessions).items() >= expected.items()

    archive.plan("ena", 500, always=True)  # the known run stays, but there may be more
    found = answers(accessions=["PRJNA2"], resolve_again=True)
    assert found["fastqs('PRJNA2')"] == found["fastqs('SAMN06')"] == ["SRR0000006", "PRJNA2.failed"]


def test_only_whole_samples_go_on_and_a_gsm_gives_its_merged_files(project, archive):
    runs = [archive.add_run(f"SRR000000{n}", experiment=f"SRX00000{n // 2}") for n in range(4)]
    archive.add_series("GSE1001", {"GSM1": runs[:2], "GSM2": runs[2:]})
    archive.plan(runs[3].files[0].name, 404, always=True)
    archive.plan(runs[3].accession, 404, always=True)
    expected = {
        "delivered(['GSM2', 'GSM1', 'SRR0000002'])": ["GSM1", "SRR0000002"],
        "geo_samples()": ["GSM1"],
        "fastqs('GSM1')": ["SRX000000_1", "SRX000000_2"],
    }
    config = {"accessions": ["GSM1", "GSM2"], "allow_failures": True, "merge": "ex"}
    assert ask(project, expected, **config)[1] == expected


def test_a_flat_copy_is_replaced_within_the_same_start(project, archive, needs):
    needs("fasterq-dump", "latf-load")
    archive.add_run("SRR0000001", size=20_000, ena_qualities="Q30")
    lone = archive.add_run("SRR0000002", size=20_000, ena="one-file", library_layout="SINGLE")
    archive.plan(lone.files[0].name, 404, always=True)
    expected = {
        "runs()": ["SRR0000001", "SRR0000002"],
        "fastqs('SRR0000001')": ["SRR0000001_1", "SRR0000001_2"],
        "fastqs('SRR0000002')": ["SRR0000002_1", "SRR0000002_2"],
    }

    ran, answers = ask(project, expected, accessions=expected["runs()"], allow_failures=True)

    assert answers == expected
    assert "flagged: from NCBI, as ENA's FASTQ has made-up" in ran.text
    assert all(len(set(gzip.decompress(data).split()[-1])) > 2 for data in project.fastqs.values())
    assert project.run().did_nothing
