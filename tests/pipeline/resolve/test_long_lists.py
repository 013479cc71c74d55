"""What keeps a long list small in memory. bench/scale.py measures the whole."""

import json
import sys
import tracemalloc

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.archives.metadata import description
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.pipeline import fetch as requests
from adaptiseq_wf.pipeline.folder import samplesheet as samplesheets
from adaptiseq_wf.pipeline.queue import unit_queue
from adaptiseq_wf.pipeline.resolve import attributes
from adaptiseq_wf.pipeline.resolve.resolution import (
    Excluded,
    Resolution,
    read_resolution,
    store_resolution,
    stored_resolution,
)
from adaptiseq_wf.store import journal
from adaptiseq_wf.store.output_dir import OutputDir


def resolution_of(count, excluded=0):
    ids = [f"SRR{n:07}" for n in range(count + excluded)]
    runs = [
        Run(accession=id, files=(File(f"{id}.sra", "sra", f"https://a/{id}"),), flags=(Flag.LITE,))
        for id in ids
    ]
    rows = [description({"run": id, "study_title": "{a\n]" + "title " * 50}) for id in ids]
    out = Excluded(runs[count:], rows[count:])
    return Resolution(accessions=ids, runs=runs[:count], metadata=rows[:count], excluded=out)


def test_a_resolution_is_json_and_is_read_however_its_lines_are_broken(tmp_path):
    path = tmp_path / "resolution.json"
    for counts in ((0, 0), (1, 0), (0, 2), (3, 1)):
        resolution = resolution_of(*counts)
        text = resolution.encoded()
        one_line = msgspec.json.encode(json.loads(text))  # as earlier releases wrote it
        for form in (text, one_line, msgspec.json.format(text)):
            path.write_bytes(form)
            assert read_resolution(path) == resolution
    path.write_bytes(text[: len(text) // 2])
    assert read_resolution(path) is None


def test_a_resolution_takes_less_memory_than_its_text(tmp_path):
    path = tmp_path / "resolution.json"
    path.write_bytes(resolution_of(2000).encoded())
    peaks = []
    for _ in range(2):  # in one of them, Python may enlarge its table of interned strings
        tracemalloc.start()
        try:
            found = read_resolution(path)
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert len(found.runs) == 2000
    assert min(peaks) < path.stat().st_size
    assert sys.getsizeof(found.metadata[0]) < sys.getsizeof({**found.metadata[0]}) / 2


def test_a_folder_is_read_again_only_after_another_process_wrote_it(out):
    ours, theirs, first = OutputDir(out, print), OutputDir(out, print), resolution_of(2)
    store_resolution(ours, first)
    assert stored_resolution(ours).runs is first.runs
    second = replace(first, runs=first.runs[::-1])  # of the same size
    store_resolution(theirs, second)
    assert stored_resolution(ours) == second


def test_a_list_that_goes_in_lots_arrives_whole(archive, fetch, arrived, out, logs, monkeypatch):
    monkeypatch.setattr(requests, "_EARLY", 0)
    monkeypatch.setattr(attributes, "_LOT", 2)
    monkeypatch.setattr(unit_queue, "_LOT", 2)
    monkeypatch.setattr(samplesheets, "_LONG_SHEET", 2)
    monkeypatch.setattr(journal, "_LOT", 2)
    monkeypatch.setenv("NCBI_API_KEY", "made-up")
    runs = [archive.add_run(f"SRR000000{n}", "single", 300, attributes={"age": n}) for n in "123"]
    assert [row["age"] for row in fetch(*runs).metadata] == ["1", "2", "3"]
    assert arrived(*runs)
    assert len(logs()[0]) == (out / "samplesheet.csv").read_text().count(".fastq.gz") == 3
    assert "<button>age</button>" in (out / "report.html").read_text()
