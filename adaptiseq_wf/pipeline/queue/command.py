"""The command of --exec: its placeholders filled in with a sample's files, and run."""

import shlex
import signal
from functools import partial

from adaptiseq_wf.model.errors import Cause, InputError, RunError
from adaptiseq_wf.model.file_names import is_index_run
from adaptiseq_wf.model.placeholders import HERE_DOCUMENT, find_placeholders, names_in
from adaptiseq_wf.model.results import Sample
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.queue.step import CannotStart, Step
from adaptiseq_wf.system import subprocesses

_NOT_STARTED = (126, 127)  # the shell's statuses for a program that it cannot find or run
_BROKEN_PIPE = 128 + signal.SIGPIPE
_BROKEN_PIPE_HINT = (
    " (a program such as head left a pipe before its end; "
    "if you mean that, begin the command with `set +o pipefail;`)"
)


def exec_step(settings: Settings) -> Step | None:
    if not settings.exec:
        return None
    if "\0" in settings.exec:
        raise InputError("--exec has a NUL character, which bash cannot run")
    for name in sorted(names_in(settings.exec)):
        if not name.islower():
            raise InputError(
                f"--exec has {{{name}}}, which is not filled in; write {{{name.lower()}}}"
            )
    return Step(partial(_run, settings.exec, settings.json), settings.exec, settings.exec_jobs)


async def _run(command: str, keeps_stdout: bool, sample: Sample) -> None:
    _require_every_run(names_in(command) - {"id"}, sample)
    try:
        finished = await subprocesses.run_shell(filled_in(command, sample), stdout=1 + keeps_stdout)
    except OSError as error:
        raise RunError(Cause.COMMAND, f"not started: {error.strerror or error}") from error
    if finished.status:
        hint = _BROKEN_PIPE_HINT if finished.status == _BROKEN_PIPE else ""
        said = f": {finished.last_words}" if finished.output.strip() else ""
        kind = CannotStart if finished.status in _NOT_STARTED else RunError
        raise kind(Cause.COMMAND, f"exit status {finished.status}{hint}{said}")


def _require_every_run(named: frozenset[str], sample: Sample) -> None:
    """A program may well succeed without some reads, which would then be released unread."""
    if not named or "files" in named:
        return
    if sample.r1 and named.isdisjoint(("r1", "r2")):
        lacking = "{r1} and {r2}, for its paired reads"
    elif sample.single != sample.unpaired and "single" not in named:
        lacking = "{single}, for its single-end reads"
    elif sample.barcode and "barcode" not in named:
        lacking = "{barcode}, for the cell barcodes of scATAC"
    elif 0 < len(sample.barcode) < len(sample.r1):
        lacking = "{files}, as only some of its runs have scATAC's barcode read"
    elif not (sample.r1 or sample.single):
        lacking = "{files}, as its files are not known as mates or single-end reads"
    elif runs := _runs_only_in_files(sample):
        lacking = f"{{files}}, as no mates or single-end reads are known in {first_few(runs)}"
    else:
        return
    raise RunError(Cause.COMMAND, f"not started: this sample needs {lacking}")


def _runs_only_in_files(sample: Sample) -> list[str]:
    """Such a run, as of BAM, is neither converted nor merged, so its files keep their names."""
    reads = {path.name for path in (*sample.r1, *sample.r2, *sample.single)}
    others = {path.name for path in sample.files} - reads
    runs = (run for run in sample.runs if not is_index_run(run.files))
    names = {run.accession: {file.name for file in run.files} for run in runs}
    return [run for run, own in names.items() if own & others and not own & reads]


def filled_in(command: str, sample: Sample) -> str:
    """Each path is one word, whatever it holds. Inside quotes, all of them are part of one."""
    pieces: list[str] = []
    end = 0
    for found in find_placeholders(command):
        words = [sample.id] if found.name == "id" else list(map(str, getattr(sample, found.name)))
        pieces += command[end : found.start], _quoted(words, found.quoting)
        end = found.end
    return "".join(pieces) + command[end:]


def _quoted(words: list[str], quoting: str) -> str:
    if all(shlex.quote(word) == word for word in words):
        return " ".join(words)
    if quoting == HERE_DOCUMENT:
        raise RunError(
            Cause.COMMAND,
            f"not started: a here-document cannot quote {words[0]}; give it as an argument",
        )
    return quoting + shlex.quote(" ".join(words)) + quoting if quoting else shlex.join(words)
