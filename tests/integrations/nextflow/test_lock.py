"""A lock through real Nextflow: a study goes to a second folder, and is then updated."""

import shutil

import pytest

LOCK = "locks/reads.lock.tsv"
UPDATE = {"ASEQ_UPDATE_LOCK": "1"}
# As in a cloud, the tasks do not get the variable.
NO_VARIABLE = "process.beforeScript = 'unset ASEQ_UPDATE_LOCK'"


def reads(outcome):
    items = outcome.emitted["reads"].items()
    return {id: [path.read_bytes() for path in paths] for id, (_, paths) in items}


@pytest.mark.timeout(400)
def test_a_study_is_carried_from_one_way_to_the_other_and_updated(
    importer, containers, changing_study, archive, tmp_path
):
    study, lock = changing_study, tmp_path / LOCK
    given = {"lock": LOCK, "merge": "sa", "config": NO_VARIABLE}
    in_containers = {"config": "docker.enabled = true\nprocess.container = 'example/reads:1'"}

    first = importer(["PRJNA1"], **given | in_containers, cache="cache", env=containers)

    assert first.status == 0 and f"wrote {lock}, which locks 7 runs" in first.output
    wanted, text = reads(first), lock.read_bytes()
    study.change()
    archive.sent.clear()

    second = importer(["PRJNA1"], **given, outdir="second", cache="cache")

    assert (second.status, reads(second), archive.sent) == (0, wanted, {})
    assert lock.read_bytes() == text

    third = importer(["PRJNA1"], "-resume", **given, outdir="second", cache="cache", env=UPDATE)

    assert third.status == 0 and all(change in third.output for change in study.CHANGES)
    assert third.tasks("ALIGN") == study.CHANGED_SAMPLES
    assert (tmp_path / "second" / study.withdrawn.files[0].name).exists()
    updated, new_text = reads(third), lock.read_bytes()
    lock.write_bytes(text)
    shutil.rmtree(tmp_path / "cache")

    # With no shared folder there is no cache, so the bytes that are gone cannot be had.
    fourth = importer(["PRJNA1"], **given, outdir=None)

    assert fourth.status == 1 and "the archive has replaced" in fourth.output
    assert reads(fourth) == {id: wanted[id] for id in ("SAMN03", "SAMN04", "SAMN05")}
    assert lock.read_bytes() == text

    fifth = importer(["PRJNA1"], "-resume", **given, outdir=None, env=UPDATE)

    assert fifth.status == 0 and all(change in fifth.output for change in study.CHANGES)
    assert fifth.tasks("ADAPTISEQ_SAMPLE") == fifth.tasks("ALIGN") == study.CHANGED_SAMPLES
    assert "wrote reads.lock.tsv" in fifth.output
    assert (reads(fifth), lock.read_bytes()) == (updated, new_text)
    assert [*lock.parent.iterdir()] == [lock]
