"""The command of --exec: its shell, its placeholders, and which samples it is started for."""

import asyncio
import errno
import gzip
import subprocess
from pathlib import Path

import pytest

from adaptiseq_wf import Sample
from adaptiseq_wf.model.errors import RunError
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.queue.command import exec_step, filled_in
from adaptiseq_wf.pipeline.queue.step import CannotStart


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def use(command, paths=()):
    sample = Sample(id="s", r1=(), r2=(), single=paths, files=paths, runs=())
    asyncio.run(exec_step(Settings(exec=command)).use(sample))


@pytest.mark.parametrize("command", ["cat {r1} absent | wc -c", "cat {r1} absent; true"])
def test_an_early_failure_counts_and_the_reads_stay(fetch, archive, arrived, command):
    run = archive.add_run("SRR0000001", size=3000)
    [failure] = fetch(run, exec=command, max_disk="1MB").failed
    assert failure.message.startswith("exit status 1: cat: absent")
    assert arrived(run)


@pytest.mark.parametrize(
    "command", ["absent | cat", "absent | false", "f() { absent | false; }; f", "yes | absent"]
)
def test_a_missing_program_anywhere_in_a_pipe_cannot_start(command):
    with pytest.raises(CannotStart, match=r"exit status 127: .*absent"):
        use(command)


@pytest.mark.parametrize(
    "start", ["set +e; absent | false", "absent || true", "set +o pipefail; absent | cat"]
)
def test_a_failure_that_the_user_allows_is_none(start):
    use(f'{start}; echo "$0 $#" > done')
    assert Path("done").read_text() == "bash 0\n"


def test_a_pipe_that_is_left_early_gets_a_hint_that_works():
    with pytest.raises(RunError, match=r"exit status 141 .* `set \+o pipefail;`"):
        use("yes | head -1 > first")
    use("set +o pipefail; yes | head -1 > first")


def test_the_key_is_the_whole_text_and_nothing_else():
    assert exec_step(Settings(exec="cat {r1} # v2")).key == "cat {r1} # v2"


@pytest.mark.parametrize(
    ("command", "filled"),
    [
        ("a {id} # {id}\nb {id}", "a s # {id}\nb s"),
        ("#{id}", "#{id}"),
        ("a;# it's {id}\n{id}", "a;# it's {id}\ns"),
        ("a '# {id}' \" #{id}\" b#{id} $# {id}", "a '# s' \" #s\" b#s $# s"),
        ("a \\ #{id} \\{id}", "a \\ #s \\{id}"),
        ('a "$(b # {id}\n)" {id}', 'a "$(b # {id}\n)" s'),
        ("a <<E # {id}\n# {id}\nE\n# {id}", "a <<E # {id}\n# s\nE\n# {id}"),
        ("a $((1<<n))\n# {id}", "a $((1<<n))\n# {id}"),
    ],
)
def test_placeholders_are_filled_in_everywhere_but_in_comments(command, filled):
    assert filled_in(command, Sample(id="s", r1=(), r2=(), single=(), files=(), runs=())) == filled


def test_a_comment_implies_no_format_and_may_have_capitals():
    assert Settings(exec="cp {files} . # not {r1}").wanted == "sra"
    assert Settings(exec="cp ${r1} .").wanted == "sra"
    assert Settings(exec="cp {r1} .").wanted == "fastq.gz"
    assert exec_step(Settings(exec="cp {files} . # {R1}"))


def test_a_comment_names_no_reads():
    with pytest.raises(RunError, match=r"not started: this sample needs \{single\}"):
        use("echo {r1} # {single} {files}", (Path("a.fastq"),))


def test_a_sample_of_thousands_of_files_reaches_the_command():
    paths = tuple(Path(f"/some folder/{'é' * 40}/SRR{n:07}.fastq.gz") for n in range(5000))
    use("printf '%s\\n' {single} > given", paths)
    assert Path("given").read_text().splitlines() == list(map(str, paths))


def test_a_shell_that_cannot_start_costs_one_sample(fetch, archive, monkeypatch):
    runs = [archive.add_run(f"SRR000000{n}", size=3000) for n in (1, 2)]

    def refuse_once(*_, **__):
        monkeypatch.setattr(subprocess, "Popen", popen)
        raise OSError(errno.EAGAIN, "Resource temporarily unavailable")

    popen = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", refuse_once)
    [failure] = fetch(*runs, exec="touch {id}.done").failed
    assert failure.message == "not started: Resource temporarily unavailable"
    assert {failure.id, *(path.stem for path in Path().glob("*.done"))} == {
        run.accession for run in runs
    }


def test_a_run_of_bam_beside_fastq_needs_files(fetch, archive, out):
    reads = gzip.compress(b"@a\nACGT\n+\nFF:F\n")
    bam = gzip.compress(b"BAM\1" + bytes(500))
    archive.add_run("ERR0000001", size=3000, submitted={"a.fastq.gz": reads, "a.bam": bam})
    archive.add_run("ERR0000002", size=3000, submitted={"b.bam": bam})
    Path("s.csv").write_text("sample,accession\nliver,ERR0000001\nliver,ERR0000002\n")
    options = {"samples": "s.csv", "gzip": None, "format": "submitted", "max_disk": "1MB"}
    [failure] = fetch(exec="echo {r1} {r2} {single} > given", **options).failed
    assert failure.message.endswith(
        "needs {files}, as no mates or single-end reads are known in ERR0000002"
    )
    assert (Path("given").exists(), (out / "b.bam").exists()) == (False, True)

    assert fetch(exec="echo {files} > given", **options).ok
    assert "b.bam" in Path("given").read_text()
