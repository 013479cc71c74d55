"""The checksums and the text for a paper, in a pipeline's folder."""

import adaptiseq_wf

RULES = """
rule all:
    default_target: True
    input: reads.complete, lambda w: expand("counted/{id}", id=reads.runs())

rule count:
    input: lambda w: reads.fastqs(w.id)
    output: "counted/{id}"
    shell: "cat {input:q} | wc -c > {output}"
"""


def test_the_checksums_follow_the_links_and_take_no_job(project, archive, md5sum):
    kept, gone = (archive.add_run(f"SRR000000{n}", "single", 3000) for n in (1, 2))
    kept.pubmed_ids = ["31"]
    config = {"accessions": [kept.accession, gone.accession], "where": ["layout=SINGLE"]}
    project.pipeline(RULES)
    project.run(**config, skip_md5=True)
    assert md5sum(project.path("")) == {f"fastq/{run.files[0].name}" for run in (kept, gone)}

    project.path("checksums.md5").unlink()
    project.path(f"fastq/{gone.files[0].name}").unlink()

    assert project.run().did_nothing
    assert md5sum(project.path("")) == {f"fastq/{kept.files[0].name}"}
    found = adaptiseq_wf.cite(project.path(""))
    assert "(2 runs of 2 samples)" in found.methods and '"layout=SINGLE"' in found.methods
    assert found.data_availability.endswith("PubMed ID 31.") and not found.warnings
