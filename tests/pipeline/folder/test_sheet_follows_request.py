"""The samplesheet has the names and the merges that were asked for last."""

import csv
import gzip
import re
from pathlib import Path

import pytest

NAMES = {"treated": (1, 2), "control": (3, 4)}
SWAPPED = {"control": (1, 2), "treated": (3, 4)}


@pytest.fixture
def reads(archive):
    """By number: four runs of one sample, two to an experiment."""
    runs = {
        n: archive.add_run(
            f"SRR000000{n}", size=3000, experiment=f"SRX00000{(n + 1) // 2}", sample="SRS000001"
        )
        for n in (1, 2, 3, 4)
    }
    return {n: gzip.decompress(run.files[0].data) for n, run in runs.items()}


@pytest.fixture
def named(tmp_path):
    def write(names):
        rows = (f"{name},SRR000000{n}\n" for name, numbers in names.items() for n in numbers)
        (tmp_path / "names.csv").write_text("sample,accession\n" + "".join(rows))
        return "--samples", "names.csv"

    return write


@pytest.fixture
def listed(out, reads):
    """The runs whose reads each sample's rows lead to, and the number of rows."""

    def read():
        found = {}
        rows = list(csv.DictReader((out / "samplesheet.csv").read_text().splitlines()))
        for row in rows:
            text = gzip.decompress(Path(row["fastq_1"]).read_bytes())
            runs = tuple(n for n in reads if reads[n] in text)
            found[row["sample"]] = found.get(row["sample"], ()) + runs
        return found, len(rows)

    return read


@pytest.mark.parametrize(("merge", "rows"), [((), 4), (("-e", "name"), 2), (("-e", "sa"), 4)])
def test_a_merge_hides_no_names(get, command, named, listed, merge, rows):
    get("-i", "PRJNA000001", "-e", "sa")
    done = get(*named(NAMES), *merge)
    assert listed() == (NAMES, rows)
    assert ("keeps your names" in done.stderr) == ("sa" in merge)
    for target in ("rnaseq", "cellranger"):
        assert command("samplesheet", "-o", "out", "--for", target).returncode == 0
        assert listed() == (NAMES, rows)


def test_the_merge_that_was_asked_for_last_has_the_rows(get, command, archive, listed):
    by_experiment = {"SRX000001": (1, 2), "SRX000002": (3, 4)}, 2
    get("-i", "SRS000001", "-e", "st")
    by_study = listed()
    assert list(by_study[0].values()) == [(1, 2, 3, 4)]
    for by, wanted in (("ex", by_experiment), ("st", by_study), ("ex", by_experiment)):
        get("-i", "SRS000001", "-e", by)
        assert listed() == wanted
        assert command("samplesheet", "-o", "out").returncode == 0
        assert listed() == wanted

    get(archive.add_run("SRR0000009", size=3000, experiment="SRX000009", study="SRP000009"))
    assert listed() == (by_experiment[0] | {"SRX000009": ()}, 3)


def test_the_merge_command_counts_as_a_request(get, command, listed):
    get("-i", "SRS000001", "-e", "sa")
    assert command("merge", "-o", "out", "-e", "ex").returncode == 0
    assert command("samplesheet", "-o", "out").returncode == 0
    assert listed() == ({"SRX000001": (1, 2), "SRX000002": (3, 4)}, 2)


@pytest.mark.parametrize(
    ("before", "after", "rows"),
    [(["-e", "name"], ["-e", "name"], 2), (["-e", "name"], [], 4), ([], ["-m"], 4)],
)
def test_swapped_names_lead_to_their_own_reads(get, command, named, listed, before, after, rows):
    get(*named(NAMES), *before)
    assert command("samplesheet", "-o", "out", "--for", "cellranger").returncode == 0
    get(*named(SWAPPED), *after)
    assert listed() == (SWAPPED, rows)


def test_a_command_gets_the_named_reads_and_not_an_older_merge(get, named, reads, tmp_path):
    get("-i", "SRS000001", "-e", "sa")
    get(*named(NAMES), "--exec", "gzip -cd {r1} > {id}.seen")
    seen = {name: (tmp_path / f"{name}.seen").read_bytes() for name in NAMES}
    assert seen == {name: reads[a] + reads[b] for name, (a, b) in NAMES.items()}


def test_nextflows_last_step_names_the_delivered_copy(command, archive, out, needs):
    needs("fasterq-dump", "latf-load")
    archive.add_run("SRR0000001", "single", 20_000, ena_qualities="Q30")
    for step in (("resolve", "-i", "SRR0000001", "-g"), ("download",), ("nextflow", "report")):
        done = command(*step, "-o", "out")
        assert done.returncode == 0, done.stderr
    rows = csv.DictReader((out / "manifest.tsv").read_text().splitlines(), delimiter="\t")
    assert [row["source"] for row in rows] == ["ncbi"]
    assert re.findall(r'"(ENA|NCBI)"', (out / "report.html").read_text()) == ["NCBI"]
