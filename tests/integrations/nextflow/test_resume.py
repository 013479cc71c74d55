"""What -resume does once reads have been released, in real Nextflow."""

import csv
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
A, B, C, D, E = (f"SRR000000{n}" for n in range(1, 6))


def fetched(archive):
    runs = sorted({name[:10] for name in archive.sent})
    archive.sent.clear()
    return runs


def test_without_a_task_reads_come_again_for_slow_operators_and_changed_processes(
    releaser, archive, tmp_path
):
    runs = [archive.add_run(id, "single", 400_000, ncbi="absent") for id in (A, B)]
    counts = {run.accession: 4 * run.spots for run in runs}
    one_at_a_time = {"max_disk": "600kB"}
    assert releaser([A], one_at_a_time, "-process.cache=lenient").summary == {A: counts[A]}
    assert fetched(archive) == [A]
    (tmp_path / "label.txt").write_text("a value that only the pipeline reads")

    second = releaser([A, B], one_at_a_time, "-resume", "-process.cache=lenient", slow=A)

    assert (second.status, second.summary, fetched(archive)) == (0, counts, [A, B])
    assert second.tasks("COUNT") == [A, B]
    assert f"Fetching the released reads of {A} again" in second.output
    assert f"Downloads wait for room under max_disk. It is held by {A}," in second.output
    assert not list(tmp_path.glob("reads/**/*.gz"))


def test_a_task_skips_finished_samples_and_their_items_come_back_as_they_were(
    releaser, archive, needs, tmp_path
):
    needs("fasterq-dump", "latf-load")
    for id in (A, B, C, E):
        archive.add_run(id, "single", 20_000)
    archive.add_run(D, "single", 20_000, ena_qualities="Q30")
    sheet, results = tmp_path / "sheet.csv", tmp_path / "results.txt"
    rows = f"two,{A},2,\ntwo,{B},2,\nbad,{C},1,\nold,{E},1,\n"
    sheet.write_text(f"sample,accession,size,dose\n{rows}")
    settings = {"max_disk": "50MB", "samples": "sheet.csv", "task": "count's v1"}
    assert releaser([], settings, script="grouper.nf", filtered="bad").status == 0
    dropped, old, two = results.read_text().splitlines()
    assert (dropped, fetched(archive)) == ("dropped bad", [A, B, C, E])
    assert "[Integer:1, Long:2, BigDecimal:0.10, Double:0.001, Boolean:true, null:null" in two
    sheet.write_text(sheet.read_text().replace(f"{E},1,", f"{E},1,high\nnew,{D},1,"))

    second = releaser([], settings, "-resume", script="grouper.nf", filtered="bad")

    assert (second.status, fetched(archive)) == (0, [D, E])
    assert "Skipping 2 of 4 samples: task 'count's v1' has finished them" in second.output
    assert (second.tasks("COUNT"), second.tasks("COUNT", "Cached")) == (["new"], ["old"])
    first, new, *others = results.read_text().splitlines()
    assert ([first, *others], "String:new" in new) == ([dropped, old, two], True)
    with (tmp_path / "reads/manifest.tsv").open() as table:
        rows = csv.DictReader(table, delimiter="\t")
        sources = {row["run"]: row["source"] for row in rows if row["superseded"] != "true"}
    assert sources == {A: "ena", B: "ena", C: "ena", D: "ncbi", E: "ena"}


def test_a_pipeline_that_was_killed_among_its_placeholders_goes_on(
    releaser, archive, tmp_path, needs
):
    needs("git")
    release, old = "c0cebcc", tmp_path / "old"
    archived = subprocess.run(["git", "-C", ROOT, "archive", release], capture_output=True)
    if archived.returncode:
        pytest.skip(f"this checkout's history does not reach {release}")
    old.mkdir()
    subprocess.run(["tar", "-x", "-C", old], input=archived.stdout, check=True)
    # That release has no `results`, and the filter would trip over its placeholders.
    script = Path(__file__).with_name("releaser.nf").read_text()
    script = script.replace("FASTQ_RELEASE_ADAPTISEQ.out.results", "COUNT.out")
    script = script.replace("reads[0].countLines() > 0", "true")
    script = script.replace("(COUNT.out)", f"(COUNT.out.filter {{ m, _c -> m.id != '{B}' }})")
    (tmp_path / "old.nf").write_text(script)
    counts = {id: 4 * archive.add_run(id, "single", 20_000).spots for id in (A, B)}
    settings, links = {"max_disk": "10MB"}, tmp_path / "reads/.adaptiseq-wf/nextflow/reads"
    earlier = {"script": tmp_path / "old.nf", "release": old}
    assert releaser([A, B], settings, **earlier).status == 0
    placeholder, link = links / f"{A}.fastq.gz", links / f"{B}.fastq.gz"

    def has_both():
        return placeholder.exists() and link.exists()

    killed = releaser([A, B], settings, "-resume", kill_when=has_both, **earlier)
    assert (killed.status, has_both(), fetched(archive)) == (-signal.SIGKILL, True, [A, B])

    resumed = releaser([A, B], settings, "-resume")

    assert (resumed.status, resumed.summary, fetched(archive)) == (0, counts, [A])
    assert resumed.tasks("COUNT", "Cached") == [B]
    assert not [path for path in tmp_path.glob("reads/**/*.gz") if path.exists()]
