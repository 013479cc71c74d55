"""One job of a workflow reads only its own part of the folder, and sees there what all would."""

import random

import pytest

import adaptiseq_wf
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.pipeline.resolve.excerpt import open_excerpt
from adaptiseq_wf.pipeline.resolve.groups import incomplete_groups
from adaptiseq_wf.pipeline.resolve.resolution import stored_resolution
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.scope import Scope

NAMES = ["a", "a_b", "ab", "é", "md5", "7", "b.1", "hold"]


@pytest.fixture
def out(archive, tmp_path):
    """Named samples of two runs each, merged and used. One of them lacks a run."""
    rows = ["sample,accession"]
    for number in range(16):
        lacks = {"ena": "no-fastq", "ncbi": "controlled"} if number == 15 else {}
        run = archive.add_run(f"SRR{number + 1:07}", "single", 300, **lacks)
        rows.append(f"{NAMES[number // 2]},{run.accession}")
    (tmp_path / "samples.csv").write_text("\n".join(rows))
    given = {"samples": tmp_path / "samples.csv", "merge": "name", "exec": "test {id} != ab"}
    adaptiseq_wf.fetch(output=tmp_path / "out", **given, **archive.settings)
    return tmp_path / "out"


def facts(reader, id):
    outputs = reader.record.outputs.get(id, ())
    files = [reader.stored_files(one) for one in outputs]
    return reader.record.line(id), reader.reads_of(id), [one.claims for one in outputs], files


def test_any_part_says_what_the_whole_says(out):
    whole, rng = OutputDirReader(out), random.Random(1)
    for _ in range(40):
        ids = rng.sample(sorted(whole.ids), rng.randint(1, 3))
        part = OutputDirReader(out, about=ids)
        assert part.ids >= set(ids)
        assert all(facts(part, id) == facts(whole, id) for id in part.ids)


def test_a_run_brings_its_sample_and_no_other(out):
    assert OutputDirReader(out, about=["SRR0000005"]).ids == {"SRR0000005", "SRR0000006", "ab"}
    assert OutputDirReader(out, about=["é.fastq.gz"]).ids == {"SRR0000007", "SRR0000008", "é"}


def test_a_part_follows_other_jobs_and_never_shortens_the_logs(out):
    part, whole = OutputDir(out, print, tidy=False, about=["SRR0000005"]), OutputDir(out, print)
    whole.log_failures([Failure("SRR0000006", Cause.OTHER, "x")])
    part.log_failures([Failure("SRR0000009", Cause.OTHER, "y")])  # which was not in its part
    whole.catch_up()
    assert all(facts(part, id) == facts(whole, id) for id in ("SRR0000006", "SRR0000009", "md5"))
    logged = (out / "success.log").read_text()
    assert "\tSRR0000009\t" not in logged
    (out / "success.log").unlink()
    part.write_logs()
    assert sorted((out / "success.log").read_text().splitlines()) == sorted(logged.splitlines())


@pytest.mark.parametrize("name", NAMES)
def test_an_excerpt_has_a_samples_runs_and_knows_what_it_lacks(out, name):
    whole, (_, part) = stored_resolution(OutputDirReader(out)), open_excerpt(out, [name], "name")
    own = [[run for run in one.runs if run.name == name] for one in (part, whole)]
    assert own[0] == own[1] and name in [sample.name for sample in part.samples]
    assert incomplete_groups(part, "name").get(name) == incomplete_groups(whole, "name").get(name)
    assert len(part.runs) <= 4 or name == "md5"  # Every run's line has that word.


def test_a_line_that_is_still_being_written_is_left():
    data = b'{"id":"SRR1"}\n{"id":"SRR10"}\n{"name":"SRR1_2.gz"}\n{"id":"SRR1"'
    assert Scope(["SRR1"]).lines_in(data, lambda line: []) == data.splitlines(True)[0:3:2]


def test_lines_outside_the_spans_are_passed_over():
    data = b'"SRR1" a\n"SRR1" b\n"SRR1" c\n"SRR1" d\n'
    found = Scope(["SRR1"]).lines_in(data, lambda line: [], [(8, 18), (27, 36)])
    assert found == [b'"SRR1" b\n', b'"SRR1" d\n']
