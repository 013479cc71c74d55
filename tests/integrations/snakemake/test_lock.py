"""A lock through real Snakemake, and the archive's changes where there is none."""

import shutil

PIPELINE = """
rule all:
    default_target: True
    input: COMPLETE, lambda w: expand("sums/{id}", id=reads.samples())

rule sum:
    input: lambda w: reads.fastqs(w.id)
    output: "sums/{id}"
    shell: "cat {input:q} | md5sum > {output}; echo {wildcards.id} >> trace"
"""


def start(project, complete="reads.complete", **config):
    project.pipeline(f"COMPLETE = {complete}\n{PIPELINE}")
    project.config |= {"accessions": ["PRJNA1"], "merge": "sa", **config}
    return project


def sums(project):
    return {path.name: path.read_text() for path in (project.folder / "sums").iterdir()}


def test_a_study_is_carried_to_a_second_folder_and_then_updated(projects, changing_study, tmp_path):
    study, config = changing_study, {"lock": "reads.lock.tsv", "cache": str(tmp_path / "cache")}
    mine, theirs = start(projects("mine"), **config), start(projects("theirs"), **config)
    mine.run()
    lock = shutil.copy(mine.folder / "reads.lock.tsv", theirs.folder)
    assert mine.run().did_nothing
    study.change()

    theirs.run()
    assert sums(theirs) == sums(mine) and not theirs.fetched
    assert (theirs.folder / lock).read_bytes() == (mine.folder / "reads.lock.tsv").read_bytes()

    theirs.environ["ASEQ_UPDATE_LOCK"] = "1"
    assert study.CHANGES[0] in theirs.run("--dry-run").text
    del theirs.environ["ASEQ_UPDATE_LOCK"]
    assert theirs.run().did_nothing

    theirs.environ["ASEQ_UPDATE_LOCK"] = "1"
    said = theirs.run().text
    assert all(change in said for change in study.CHANGES)
    assert theirs.trace == study.CHANGED_SAMPLES
    assert theirs.fastqs[study.withdrawn.files[0].name] == study.withdrawn.files[0].data
    del theirs.environ["ASEQ_UPDATE_LOCK"]
    assert theirs.run().did_nothing


def test_a_sample_that_cannot_come_back_loses_its_row(project, archive):
    runs = [archive.add_run(f"SRR000000{n}", "single", 2000, project="PRJNA1") for n in (1, 2)]
    start(project, lock="reads.lock.tsv").run()
    first, second = sorted(sums(project))
    for folder in (".cache/files", ".work/files"):
        shutil.rmtree(project.path(folder))
    shutil.rmtree(project.folder / "sums")
    runs[0].files[0].change()

    project.run("--keep-going", status=1)

    sheet = project.path("samplesheet.csv").read_text()
    assert first not in sheet and second in sheet


def test_without_the_cache_only_the_changed_runs_fail(projects, changing_study):
    study = changing_study
    mine, theirs = (start(projects(name), "[]", lock="../lock.tsv") for name in ("mine", "theirs"))
    mine.run()
    study.change()
    theirs.run(status=1)
    failed = {id: why for id, why in theirs.log("fail.log").items() if id.startswith("SRR")}
    assert failed.keys() == {study.replaced.accession, study.withdrawn.accession}
    assert all(why.startswith("locked copy unavailable") for why in failed.values())
    assert sums(theirs) == {id: sums(mine)[id] for id in ("SAMN03", "SAMN04", "SAMN05")}


def test_without_a_lock_a_new_look_up_names_the_changes(project, archive):
    one, two = (archive.add_run(f"SRR000000{n}", size=3000, project="PRJNA1") for n in (1, 2))
    start(project, merge=None).run()
    one.files[0].change()
    two.ena = two.ncbi = "absent"

    said = project.run(resolve_again=True).text

    for text in (said, project.path("report.html").read_text()):
        assert "SRR0000001: ENA has replaced" in text and "SRR0000002 is no longer listed" in text
    assert project.trace == [one.biosample]
    assert project.fastqs[two.files[0].name] == two.files[0].data
    assert project.run(resolve_again=False).did_nothing
