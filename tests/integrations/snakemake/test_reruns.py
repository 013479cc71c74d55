"""A pipeline that imports us reruns exactly what its config's change concerns.

Snakemake compares inputs of up to 1 MB by checksum, and some faults show only two steps down.
So the files are larger than that, and there are two steps. No call has --keep-going.
"""

import gzip

import pytest

SIZE = 1_300_000
STEPS = """
rule align:
    input: lambda w: reads.fastqs(w.id)
    output: "aligned/{id}"
    shell: "echo align {wildcards.id} >> trace; cat {input:q} > {output}"

rule count:
    input: "aligned/{id}"
    output: "counted/{id}"
    shell: "echo count {wildcards.id} >> trace; wc -c < {input} > {output}"
"""


def target(inputs):
    return f"{STEPS}\nrule all:\n    default_target: True\n    input: {inputs}\n"


def both_steps(*ids):
    return sorted(f"{step} {id}" for step in ("align", "count") for id in ids)


@pytest.mark.usefixtures("each_snakemake")
def test_each_change_reruns_only_what_it_concerns(project, archive, files_of):
    a, b, c, d = (
        archive.add_run(f"SRR000000{n}", layout, SIZE, ncbi="absent")
        for n, layout in enumerate(("paired", "single", "three", "paired"), 1)
    )
    project.pipeline(target('reads.complete, expand("counted/{id}", id=config["accessions"])'))

    def run_as_foretold(**config):
        foretold = project.run("--dry-run", "--printshellcmds", **config)
        lookups = str([request.params for request in archive.lookups])
        ran = project.run()
        assert ran.jobs == foretold.jobs
        assert "Warning" not in ran.text
        return lookups

    archive.plan(b.files[0].name, "corrupt", always=True)
    ran = project.run(accessions=[a.accession, b.accession, c.accession], status=1)
    assert project.trace == both_steps(a.accession, c.accession)
    assert project.log("fail.log").keys() == {b.accession}
    assert f"adaptiseq-wf: {b.accession}: arrived damaged" in ran.text
    assert "Warning" not in ran.text and "ln -s" not in ran.text
    by_role = {file.role: file.data for file in c.files}
    in_order = by_role["R1"] + by_role["R2"] + by_role["unpaired"]
    assert (project.folder / "aligned" / c.accession).read_bytes() == in_order

    # Deleted after use: one has lost its links, and the other the files behind them.
    for name in files_of(c):
        project.path(f"fastq/{name}").unlink()
    for name in files_of(a):
        project.path(f"fastq/{name}").resolve().unlink()
    archive.lift()
    project.run()
    assert (project.fetched, project.trace) == (files_of(b).keys(), both_steps(b.accession))
    assert project.log("success.log")[a.accession] == "md5; released"

    reordered = [c.accession, a.accession, b.accession]
    assert project.run(accessions=reordered, jobs=3, batch_runs=1).did_nothing

    assert a.accession not in run_as_foretold(accessions=[*reordered, d.accession])
    assert (project.fetched, project.trace) == (files_of(d).keys(), both_steps(d.accession))

    (project.folder / "aligned" / a.accession).unlink()
    (project.folder / "counted" / a.accession).unlink()
    project.run(accessions=[a.accession, b.accession, d.accession])
    assert (project.fetched, project.trace) == (files_of(a).keys(), both_steps(a.accession))
    assert project.fastqs == files_of(a, b, d)
    for name in ("success.log", "manifest.tsv", "metadata.tsv", "samplesheet.csv", "report.html"):
        assert c.accession not in project.path(name).read_text()

    project.run()
    assert (archive.requests, project.trace) == ([], [])
    assert a.accession in project.path("samplesheet.csv").read_text()


def test_projects_share_a_cache(projects, archive, tmp_path, files_of):
    run = archive.add_run("SRR0000001", "paired", SIZE)
    first, second = projects("first"), projects("second")
    config = {"accessions": [run.accession], "cache": str(tmp_path / "our cache")}
    for project in (first, second):
        # As the README has it: no target of ours, and no word on which rule is the default.
        project.pipeline(f'{STEPS}\nrule all:\n    input: "counted/SRR0000001"\n')
        project.run(**config)
        assert project.trace == both_steps(run.accession)
        assert project.log("success.log").keys() == {run.accession}
        assert project.log("fail.log") == {}
        assert run.accession in project.path("manifest.tsv").read_text()
    assert not second.fetched
    assert first.run().did_nothing

    [cached] = (tmp_path / "our cache").glob(f"files/*/{run.files[0].md5}*")
    for path in (cached, first.path(f"fastq/{run.files[0].name}")):  # as root, they are two files
        path.chmod(0o644)
        path.write_bytes(b"cut short")
    first.run()
    assert first.fetched == {run.files[0].name}
    assert first.fastqs == files_of(run)
    assert first.trace == both_steps(run.accession)


def test_rules_may_name_files_by_their_paths_be_they_ours_or_the_users(project, archive, files_of):
    ours = files_of(archive.add_run("SRR0000001", "single", SIZE))
    theirs = {"SRR0000001.fastq": b"unpacked", "SRR9999999.fastq.gz": b"from a colleague"}
    project.path("fastq").mkdir(parents=True)
    for name, data in theirs.items():
        project.path(f"fastq/{name}").write_bytes(data)
    steps = STEPS.replace("lambda w: reads.fastqs(w.id)", '"results/fastq/{id}"')
    targets = [f"counted/{name}" for name in ours | theirs]
    project.pipeline(f"{steps}\nrule all:\n    input: {targets}\n")

    project.run(accessions=["SRR0000001", "SRR9999999"])
    assert project.fastqs == ours | theirs
    assert project.trace == both_steps(*ours, *theirs)

    project.run(resolve_again=True)
    assert project.fastqs == ours | theirs
    assert project.trace == []


@pytest.mark.usefixtures("each_snakemake")
def test_a_sample_reruns_only_when_it_gains_a_run(project, archive):
    for number, sample in enumerate(("SAMN01", "SAMN02", "SAMN02"), 1):
        archive.add_run(f"SRR000000{number}", "single", SIZE, sample=sample)
    project.pipeline(target('"counted/SAMN01", "counted/SAMN02"'))
    project.run(accessions=["SRR0000001", "SRR0000002"])

    project.run(accessions=["SRR0000001", "SRR0000002", "SRR0000003"])
    assert project.trace == both_steps("SAMN02")


def test_results_follow_a_merged_file_that_no_rule_of_theirs_had_asked_for(project, archive):
    one, two = (archive.add_run(f"SRR000000{n}", "single", sample="SAMN01") for n in (1, 2))
    project.pipeline(target('"counted/SAMN01"'))
    project.run("reads_all", accessions=[one.accession], merge="sa")
    project.run()

    project.run("--rerun-triggers", "mtime", accessions=[one.accession, two.accession])
    merged = one.files[0].data + two.files[0].data
    assert (project.folder / "aligned/SAMN01").read_bytes() == merged

    project.path("fastq/SAMN01.fastq.gz").unlink()
    assert project.run().did_nothing


@pytest.mark.usefixtures("each_snakemake")
def test_a_pipeline_can_go_on_without_its_failed_runs(project, archive):
    good, bad = (archive.add_run(f"SRR000000{n}", "single", SIZE, ncbi="absent") for n in (1, 2))
    archive.plan(bad.files[0].name, 404, always=True)
    project.pipeline(target('lambda w: expand("counted/{id}", id=reads.runs())'))

    # Without the setting, not even a pipeline that asks for no target of ours may succeed.
    ran = project.run(accessions=[good.accession, "SRR9999999"], status=1)
    assert "SRR9999999: not found" in ran.text
    assert project.trace == both_steps(good.accession)

    project.run(accessions=[good.accession, bad.accession, "SRR9999999"], allow_failures=True)
    assert project.trace == []
    assert project.log("fail.log").keys() == {bad.accession, "SRR9999999"}

    archive.lift()
    project.run()
    assert project.trace == both_steps(bad.accession)


def test_a_changed_format_fetches_only_what_is_new(project, archive, needs, files_of):
    needs("fasterq-dump", "latf-load")
    at_ena = archive.add_run("SRR0000001", "paired", SIZE)
    at_ncbi = archive.add_run("SRR0000002", "single", ena="absent")
    project.pipeline(target('"counted/SRR0000001", "counted/SRR0000002"'))
    project.run(accessions=["SRR0000001", "SRR0000002"])
    assert project.fetched == {*files_of(at_ena), at_ncbi.sra.name}
    packed = project.fastqs

    project.run(format="fastq")
    assert project.fetched == {at_ena.sra.name}
    assert project.trace == both_steps("SRR0000001", "SRR0000002")
    assert project.fastqs.keys() == {name.removesuffix(".gz") for name in packed}
    assert project.fastqs["SRR0000002.fastq"] == gzip.decompress(packed["SRR0000002.fastq.gz"])

    project.run(format="fastq.gz")
    assert (project.fetched, project.fastqs) == (set(), packed)
    assert project.trace == both_steps("SRR0000001", "SRR0000002")
