import asyncio
import re
import subprocess
import sys
from pathlib import Path

import pytest

import adaptiseq_wf
from adaptiseq_wf.testing import Link
from adaptiseq_wf.transfer.part_meta import held_bytes


def test_fetch_returns_paths_reports_progress_and_prints_nothing(archive, fetch, out, capfd):
    run = archive.add_run("SRR0000001", size=5_000)
    events = []
    result = fetch(run, "SRR0000099", progress=events.append)
    assert result.paths == {run.accession: [out / file.name for file in run.files]}
    assert [failure.cause for failure in result.failed] == [adaptiseq_wf.Cause.NOT_FOUND]
    assert result.received >= sum(file.size for file in run.files)
    assert result.delivered[0] in events and result.failed[0] in events
    assert capfd.readouterr() == ("", "")


def test_the_plain_and_async_forms_work_inside_a_running_loop(archive, fetch, arrived, out):
    one, two = (archive.add_run(f"SRR000000{n}", size=5_000) for n in (1, 2))

    async def notebook():
        fetch(one)
        await adaptiseq_wf.fetch_async(two.accession, output=out, gzip=True, **archive.settings)
        with pytest.raises(adaptiseq_wf.InputError, match="gzip"):
            fetch(one, gzipp=True)

    asyncio.run(notebook())
    assert arrived(one, two)


@pytest.mark.parametrize("name", ["fetch", "resolve", "get_metadata"])
def test_accessions_given_as_a_keyword_are_refused_and_not_dropped(archive, out, name):
    with pytest.raises(adaptiseq_wf.InputError, match="first argument"):
        getattr(adaptiseq_wf, name)(
            "SRR0000001", input="SRR0000002", output=out, **archive.settings
        )
    assert not archive.requests


def test_cancelling_saves_progress_and_leaves_nothing_running(archive, out):
    file = archive.add_run("SRR0000001", "single", 2_000_000).files[0]
    archive.link = Link(total_rate=500_000)

    async def cancel():
        task = asyncio.create_task(
            adaptiseq_wf.fetch_async("SRR0000001", output=out, gzip=True, **archive.settings)
        )
        while archive.sent[file.name] < 200_000 and not task.done():
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert len(asyncio.all_tasks()) == 1

    asyncio.run(cancel())
    assert held_bytes(out / f"{file.name}.part") > 0
    assert [path.name for path in out.glob(".adaptiseq-wf/locks/*")] == ["record.lock"]


def test_looking_up_writes_only_when_given_a_folder(archive, tmp_path, monkeypatch):
    run = archive.add_run("SRR0000001", size=5_000, title="liver")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.txt").write_text("srr0000001\r\n")
    assert adaptiseq_wf.read_accessions("list.txt") == [run.accession]
    found = adaptiseq_wf.resolve(tmp_path / "list.txt", gzip=True, **archive.settings)
    assert [file.md5 for file in found.runs[0].files] == [file.md5 for file in run.files]
    rows = adaptiseq_wf.get_metadata(run.accession, **archive.settings).metadata
    assert rows[0]["sample_title"] == "liver"
    assert [path.name for path in tmp_path.iterdir()] == ["list.txt"]

    adaptiseq_wf.get_metadata(run.accession, output="tables", **archive.settings)
    assert "liver" in (tmp_path / "tables/metadata.tsv").read_text()
    assert not archive.sent


def test_every_public_name_exists_and_none_is_loaded_early():
    assert all(getattr(adaptiseq_wf, name) for name in adaptiseq_wf.__all__)
    script = "import sys, adaptiseq_wf; assert not {'asyncio', 'msgspec'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_manuals_examples_run(archive, tmp_path, monkeypatch, capsys):
    archive.add_run("SRR0000001", size=5_000)
    monkeypatch.chdir(tmp_path)
    for name, value in archive.environ.items():
        monkeypatch.setenv(name, value)
    page = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    printed = capsys.readouterr().out
    assert "SRR0000001_2.fastq.gz" in printed and " MB" in printed
