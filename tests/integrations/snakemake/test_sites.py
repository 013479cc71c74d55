"""The ways in which sites and users start a pipeline, beyond a plain `snakemake`."""

import functools
import http.server
import threading

from adaptiseq_wf.integrations.snakemake import WORKFLOW
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.store.output_dir import OutputDir

COUNT = """
rule all:
    default_target: True
    input: reads.complete, lambda w: expand("counted/{id}", id=reads.runs())

rule count:
    input: lambda w: reads.fastqs(w.id)
    output: "counted/{id}"
    shell: "echo {wildcards.id} >> trace; cat {input} | wc -c > {output}"
"""


def test_imported_by_url_under_a_default_storage_provider(project, archive, files_of, needs):
    needs("rsync")  # for the storage plugin
    run = archive.add_run("SRR0000001")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=WORKFLOW.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/workflow/Snakefile"
        head = f'module reads:\n    snakefile: "{url}"\n    config: config\n'
        project.pipeline(COUNT, f"{head}use rule * from reads as reads_*\n")
        storage = ("--default-storage-provider", "fs", "--default-storage-prefix", "store")
        project.run(*storage, accessions=[run.accession])
        server.shutdown()

    assert project.fastqs == files_of(run)
    assert [path.name for path in (project.folder / "store").iterdir()] == ["counted"]


def test_after_touch_and_after_a_job_that_outlived_its_snakemake(project, archive, files_of):
    one, two = archive.add_run("SRR0000001"), archive.add_run("SRR0000002")
    project.pipeline(COUNT)
    project.run(accessions=[one.accession])
    project.run("--touch", "--forceall", accessions=[one.accession, two.accession])
    project.run()
    assert (project.fastqs, project.trace) == (files_of(one, two), [two.accession])

    stray = Failure("SRR0000003", Cause.TRANSFER, "cut")
    OutputDir(project.path(""), print).log_failures([stray])
    project.run()
    assert (project.log("fail.log"), project.trace) == ({}, [])


def test_a_first_rule_that_is_not_the_default_target_is_not_passed_over(project, archive):
    archive.add_run("SRR0000001")
    project.pipeline('rule mine:\n    output: touch("mine")\n')
    ran = project.run(accessions=["SRR0000001"], status=1, traceback=True)
    assert "default_target: True" in ran.text


def test_no_accession_at_all_is_valid(project):
    project.pipeline(COUNT)
    project.run(accessions=[])
    assert project.log("success.log") == project.log("fail.log") == {}


def test_a_folder_has_one_owner_and_is_known_to_the_cache_after_a_move(
    project, archive, command, tmp_path, files_of
):
    run = archive.add_run("SRR0000001")
    project.pipeline(COUNT.replace("reads.complete, ", ""))
    project.run(accessions=[run.accession], cache=str(tmp_path / "cache"))
    refused = command("-i", run.accession, "-g", "-o", project.path(""))
    assert refused.returncode == 2 and "Snakemake workflow" in refused.stderr
    assert command("samplesheet", "-o", project.path("")).returncode == 0
    assert "results/fastq/SRR0000001_1" in project.path("samplesheet.csv").read_text()

    project.folder = project.folder.rename(tmp_path / "renamed")
    project.snakefile = project.folder / "Snakefile"
    project.run()
    assert command("cache", "prune", "--cache", "cache", "--max-size", "0").returncode == 0
    assert (project.fastqs, project.trace) == (files_of(run), [])


def test_odd_names_arrive_as_plain_ones(project, archive):
    names = {"f{x}_R1.fq.gz": b"one", "f{x}_R2.fq.gz": b"two"}
    archive.add_run("ERR0000001", submitted=names)
    archive.add_run("ERR0000002", submitted={"a$(id>MARK) b.bam": b"three"})
    archive.add_run("ERR0000003", submitted={"left.bam": b"four", "right.bam": b"five"})
    project.pipeline(COUNT)

    ran = project.run(accessions="ERR0000001,ERR0000002,ERR0000003", format="submitted")

    counted = sorted((project.folder / "counted").iterdir())
    assert [int(path.read_text()) for path in counted] == [6, 5, 8]
    assert not list(project.folder.rglob("MARK"))
    assert sum(count for rule, count in ran.jobs.items() if rule.startswith("deliver")) == 3
