"""The reference's commands run as they are written."""

import shlex

import pytest
from manual.pages import ROOT, blocks


def commands(page):
    found = blocks(ROOT / f"docs/reference/{page}.md")
    lines = (line for block in found if block.language == "sh" for line in block.text.splitlines())
    return [shlex.split(line)[1:] for line in lines if line.startswith("adaptiseq-wf ")]


def test_the_steps_apart_lead_to_a_samplesheet(command, archive, tmp_path):
    runs = [archive.add_run(f"SRR000000{n}", size=5000, experiment="SRX0000001") for n in (1, 2)]
    (tmp_path / "list.txt").write_text("SRX0000001\n")

    for arguments in commands("commands")[1:]:
        done = command(*arguments)
        assert done.returncode == 0, done.stderr

    merged = tmp_path / "reads/SRX0000001_1.fastq.gz"
    assert merged.read_bytes() == b"".join(run.files[0].data for run in runs)
    assert f"SRX0000001,{merged}," in (tmp_path / "reads/samplesheet.csv").read_text()


def test_lists_come_to_the_runs_that_they_name(command, archive, tmp_path):
    for name in ("SRR7706354", "ERR2534072", "SRR0000001", "SRR0000002"):
        archive.add_run(name, size=5000)
    (tmp_path / "SraRunTable.csv").write_text("Run,BioProject\nSRR0000001,PRJNA000001\n")
    (tmp_path / "pairs.csv").write_text("patient,tumour,normal\np1,SRR0000001,SRR0000002\n")

    printed = [command(*arguments).stdout.split() for arguments in commands("lists")]

    assert [words[words.index("Runs") + 1] for words in printed] == ["3", "2"]


def test_where_keeps_the_treated_samples(command, study, tmp_path):
    study(tmp_path)
    (arguments,) = commands("samples")

    assert command(*arguments).returncode == 0

    runs = {path.name[:10] for path in tmp_path.glob("reads/*.fastq.gz")}
    assert runs == {f"SRR000000{n}" for n in (1, 2, 3, 4)}


@pytest.mark.parametrize(
    ("place", "printed"), [(0, "SRR0000001 {}\n"), (1, "{{'SRR0000001': {}}}\n")]
)
def test_the_loops_over_samples_release_them(
    archive, tmp_path, monkeypatch, capsys, place, printed
):
    run = archive.add_run("SRR0000001", size=5000)
    (tmp_path / "list.txt").write_text(run.accession)
    monkeypatch.chdir(tmp_path)
    for name, value in archive.environ.items():
        monkeypatch.setenv(name, value)
    loops = [b.text for b in blocks(ROOT / "docs/reference/disk.md") if b.language == "python"]

    exec(loops[place], {})

    assert capsys.readouterr().out == printed.format(sum(file.size for file in run.files))
    assert list(tmp_path.glob("reads/*.gz")) == []
