"""A pipeline that is driven by the user's sheet of samples."""

import gzip

RULES = """
rule all:
    default_target: True
    input: reads.complete, lambda w: expand("counts/{name}", name=reads.names())

rule count:
    input: unpack(lambda w: reads.mates(w.name))
    output: "counts/{name}"
    params: tissue=lambda w: {row["tissue"] for row in reads.metadata(w.name)}
    shell: "gzip -cd {input:q} | wc -l > {output}; echo {wildcards.name} {params.tissue} >> trace"
"""


def counts(project):
    return {path.name: int(path.read_text()) // 4 for path in project.folder.glob("counts/*")}


def test_one_condition_of_a_series_and_two_local_samples(project, study, archive, needs):
    needs("fasterq-dump", "latf-load")
    series = study(project.folder, converted=True)
    project.pipeline(RULES)

    dry = project.run("-n", samples="samples.csv", where=["treatment=drug"])
    assert dry.jobs["count"] == 5
    project.run()
    assert counts(project) == series.counts
    assert {"multi liver", "mine"} < set(project.trace)
    assert not [name for name in project.fetched if name.startswith("SRR0000005")]
    assert "\ttreatment" in project.path("metadata.tsv").read_text()
    assert project.run().did_nothing
    assert not archive.requests

    series.edit("multi", "several")
    project.run(where=[])
    assert project.trace == ["control liver", "several liver"]
    assert project.fetched == {file.name for file in series.runs["control"][0].files}
    assert series.is_untouched


def test_merging_by_name_where_only_jobs_have_a_network(project, study):
    series = study(project.folder)
    project.pipeline(RULES)
    config = {"merge": "name", "where": "treatment=drug", "network_resources": ["net=1"]}

    project.run(samples="samples.csv", **config)
    assert counts(project) == series.counts
    assert {"multi_2.fastq.gz", "lone_1.fastq.gz", "mine_1.fastq.gz"} < project.fastqs.keys()
    assert project.run().did_nothing
    assert series.is_untouched


def test_unclear_mates_cost_only_the_jobs_that_need_them(project, archive):
    reads = gzip.compress(b"@r\nACGT\n+\nFF:F\n")
    unclear = dict.fromkeys(("apple.fq.gz", "pear.fq.gz"), reads)
    archive.add_run("ERR0000001", submitted=unclear, experiment="ERX0000001")
    archive.add_run("ERR0000002", submitted={"x.fq.gz": reads}, experiment="ERX0000002")
    project.pipeline(RULES.replace('row["tissue"]', 'row["run"]'))

    ran = project.run(accessions=["ERR0000001", "ERR0000002"], format="submitted", status=1)
    assert "which reads of ERX0000001 are the mates" in ran.text
    assert counts(project) == {"ERX0000002": 1}
    assert len(project.log("success.log")) == 2
