"""Results, reads and the documents about them stay in step, through real Snakemake."""

import csv
import gzip
import json
import os
import re
import shutil
import signal

import pytest

from adaptiseq_wf.testing import Link

RUN, OTHER = "SRR0000001", "SRR0000002"
PIPELINE = """
rule all:
    default_target: True
    input: reads.complete, lambda w: expand("res/{name}", name=reads.names())

rule use:
    input: lambda w: reads.fastqs(w.name)
    output: "res/{name}"
    shell: "gzip -cd {input:q} > {output}; echo {wildcards.name} >> trace; sh hook {wildcards.name}"

rule summed:
    input: "res/{name}"
    output: "sums/{name}"
    shell: "md5sum {input} > {output}"
"""
RELEASING = {"max_disk": "50MB", "release_after": "res/{name}"}


@pytest.fixture
def hook(project):
    """The script that the rule ends with."""
    project.pipeline(PIPELINE)
    (path := project.folder / "hook").touch()
    return path


def add(archive, id, size=5000, **more):
    return archive.add_run(id, "single", size, experiment=id.replace("SRR0", "SRX"), **more)


def released(project):
    return {id for id, line in project.log("success.log").items() if "released" in line}


@pytest.mark.parametrize("result", ["res", "sums"])
def test_a_failed_rule_releases_nothing(project, archive, hook, each_snakemake, result):
    run = add(archive, RUN)
    hook.write_text("exit 1")
    project.config |= RELEASING | {"accessions": [RUN], "release_after": f"{result}/{{name}}"}
    project.run("--keep-incomplete", status=1)
    assert not released(project)
    ran = project.run("--keep-incomplete", status=1, traceback=True)
    assert "res/SRX000001" in ran.text
    assert not released(project) and project.fastqs == {run.files[0].name: run.files[0].data}

    hook.write_text("")
    (project.folder / "res/SRX000001").unlink()
    project.run()
    assert released(project) == {RUN} and not (project.fastqs or project.fetched)


def test_a_kill_releases_neither_a_failed_nor_a_stopped_rules_reads(
    project, archive, hook, until, each_snakemake
):
    ids = [add(archive, f"SRR000000{n}").accession for n in (1, 2, 3)]
    # On one core, the second job starts only when Snakemake has seen the first one fail.
    hook.write_text("mkdir first && exit 1; touch writing; exec sleep 600")
    project.options += ["--cores", "1"]
    targets = ("res/SRX000001", "res/SRX000002")
    process = project.start(*targets, "-k", "--keep-incomplete", accessions=ids, **RELEASING)
    until(lambda: process.poll() is not None or (project.folder / "writing").exists(), 200)
    assert process.poll() is None, process.stdout.read()
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()

    hook.write_text("")
    project.run("res/SRX000003", "--nolock")
    assert released(project) == {ids[2]}
    ran = project.run("--nolock", "--ignore-incomplete", status=1)
    assert "a failed or stopped job left" in ran.text
    assert released(project) == {ids[2]} and len(project.fastqs) == 2


@pytest.mark.parametrize("merge", [{}, {"merge": "ex"}])
def test_released_reads_with_made_up_qualities_are_replaced(project, archive, hook, needs, merge):
    needs("fasterq-dump", "latf-load")
    assert add(archive, RUN, 20_000, ena_qualities="Q30").sra.size
    for service in ("eutils", "sdl", "trace"):
        archive.plan(service, 503, always=True)

    def qualities():
        return set("".join((project.folder / "res/SRX000001").read_text().splitlines()[3::4]))

    project.run(accessions=[RUN], **RELEASING, **merge)
    assert len(qualities()) == 1
    archive.lift()
    project.run()
    assert len(qualities()) > 1 and RUN in released(project)
    assert project.run().did_nothing


@pytest.mark.parametrize("releasing", [True, False])
def test_a_group_grows_while_its_deleted_run_comes_back_from_ncbi(
    project, archive, hook, needs, releasing
):
    needs("fasterq-dump", "latf-load")
    first = add(archive, RUN)
    project.run(accessions=[RUN], merge="ex", **(RELEASING if releasing else {}))
    for link in [*project.path("").glob("fastq/*")]:
        link.resolve().unlink()
        link.unlink()
    archive.plan(first.files[0].name, 404, always=True)
    second = archive.add_run(OTHER, "single", 5000, experiment="SRX000001")

    project.run(accessions=[RUN, OTHER])

    bases = (project.folder / "res/SRX000001").read_bytes().splitlines()[1::4]
    assert bases == gzip.decompress(first.files[0].data + second.files[0].data).splitlines()[1::4]
    assert "from NCBI" in project.log("success.log")["SRX000001"]
    assert project.run().did_nothing


def test_runs_that_come_back_for_a_merge_have_their_links(project, archive, hook):
    runs = [archive.add_run(id, "single", 5000, experiment="SRX000001") for id in (RUN, OTHER)]
    project.run(accessions=[RUN, OTHER], merge="ex", **RELEASING)
    assert not project.fastqs
    project.config = {key: project.config[key] for key in project.config.keys() - RELEASING.keys()}
    (project.folder / "res/SRX000001").unlink()

    project.run()

    assert project.fastqs.keys() == {"SRX000001.fastq.gz", *(run.files[0].name for run in runs)}
    assert project.run().did_nothing


def test_reads_that_allow_lite_let_in_are_replaced_without_it(project, archive, hook, needs):
    needs("fasterq-dump", "latf-load")
    add(archive, RUN, 20_000, ena_qualities="Q30")
    result = project.folder / "res/SRX000001"
    for allowed in (True, False):
        project.run(accessions=[RUN], **RELEASING, allow_lite=allowed)
        assert (len(set("".join(result.read_text().splitlines()[3::4]))) == 1) == allowed
        assert project.run().did_nothing


def test_the_report_and_the_manifest_name_the_delivered_copy(project, archive, needs):
    needs("fasterq-dump", "latf-load")
    add(archive, RUN, 20_000, ena_qualities="Q30")
    project.run(accessions=[RUN])
    rows = csv.DictReader(project.path("manifest.tsv").read_text().splitlines(), delimiter="\t")
    assert [row["source"] for row in rows] == ["ncbi"]
    assert re.findall(r'"(ENA|NCBI)"', project.path("report.html").read_text()) == ["NCBI"]


def test_reads_that_come_back_late_are_in_the_samplesheet(project, archive, hook):
    old = add(archive, RUN, 200_000)
    add(archive, OTHER, 2000)
    project.run(accessions=[RUN])
    for folder in (project.path("fastq"), project.path(".cache"), project.folder / "res"):
        shutil.rmtree(folder)
    archive.set_link("ena-files", Link(total_rate=30_000))  # so `summary` runs meanwhile
    project.run(accessions=[RUN, OTHER])
    rows = csv.DictReader(project.path("samplesheet.csv").read_text().splitlines())
    assert [row["run_accession"] for row in rows] == [RUN, OTHER]
    assert (project.folder / "res/SRX000001").read_bytes() == gzip.decompress(old.files[0].data)
    assert project.run().did_nothing


def test_how_a_name_is_spelt_reruns_nothing(project, archive, hook):
    add(archive, RUN)
    (project.folder / "names.csv").write_text(f"sample,accession\nrna-unchecked,{RUN}\n")
    project.run(samples="names.csv", merge="name")
    assert project.trace == ["rna-unchecked"]
    assert project.run().did_nothing


@pytest.mark.parametrize(
    "failure",
    ['group: "all"\n    output: "res/{name}"', 'output: "res/{name}", "never/{name}"'],
    ids=["in a group", "without an output"],
)
def test_other_ways_to_fail_release_nothing(project, archive, hook, failure):
    add(archive, RUN)
    rules = PIPELINE.replace('output: "res/{name}"', failure).replace("{output};", "{output[0]};")
    project.pipeline(rules)
    if "group" in failure:  # which counts only on a cluster
        hook.write_text("exit 1")
        (project.folder / "submit").write_text('sh "$1" > /dev/null 2>&1 &\necho $!\n')
        project.environ = {"CI": "true"}  # under which Snakemake asks after its jobs every second
        project.options += ["--executor", "cluster-generic", "--jobs", "2"]
        project.options += ["--cluster-generic-submit-cmd", "sh submit"]
        project.options += ["--seconds-between-status-checks", "1"]
    options = ("--keep-incomplete", "--latency-wait", "0")
    project.run(*options, accessions=[RUN], **RELEASING, status=1, traceback=True)
    assert project.trace == ["SRX000001"] and not released(project)


def test_what_a_killed_start_left_is_linked_and_swept_by_the_next(project, archive, hook):
    for id in (RUN, OTHER):
        archive.add_run(id, "single", 5000, experiment="SRX000001")
    project.run(accessions=[RUN, OTHER], merge="ex")
    stop = [r"\.draft/SRX", 0, signal.SIGKILL, True, str(project.folder / "killed")]
    project.environ["CHAOS_STOP"] = json.dumps(stop)
    project.run(first_reads=5, status=-signal.SIGKILL)
    (draft := project.path(f".work/.{'0' * 16}.1@elsewhere.draft")).mkdir()
    os.utime(draft, (1, 1))
    project.run("--unlock")
    project.run("--rerun-incomplete")
    assert project.fastqs.keys() == {f"{id}.fastq.gz" for id in (RUN, OTHER, "SRX000001")}
    assert not draft.exists()
    assert project.run().did_nothing


def test_no_rule_gets_a_run_that_may_lack_its_barcode(project, archive):
    archive.add_run("SRR0000001", "single", 2000, library_layout="PAIRED")
    archive.add_run("SRR0000002", "single", 2000)
    project.pipeline(
        """
rule all:
    default_target: True
    input: lambda w: expand("done/{run}", run=reads.runs())

rule use:
    input: lambda w: reads.fastqs(w.run)
    output: touch("done/{run}")
    shell: "echo {wildcards.run} >> trace"
"""
    )
    for service in ("eutils", "sdl", "trace"):
        archive.plan(service, 503, always=True)
    ran = project.run(accessions=["SRR0000001", "SRR0000002"], status=1)
    assert "has all its reads" in ran.text and project.trace == ["SRR0000002"]
    archive.lift()
    project.run()
    assert project.trace == ["SRR0000001"]


def test_a_workdir_below_the_module_is_refused_in_plain_words(project, archive):
    project.pipeline('workdir: "elsewhere"\n')
    ran = project.run(
        "reads_all", accessions=[archive.add_run(RUN).accession], status=1, traceback=True
    )
    assert "put `workdir:` above the module" in ran.text
