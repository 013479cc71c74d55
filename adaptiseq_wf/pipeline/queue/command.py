"""The command of --exec: its places filled in with a sample's files, and run."""

import re
import shlex
from functools import partial

from adaptiseq_wf.model.errors import Cause, InputError, RunError
from adaptiseq_wf.model.results import Sample
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.queue.step import CannotStart, Step
from adaptiseq_wf.system import subprocesses

# ${id} is the shell's own.
_PLACE = r"(?<!\$)\{(?P<name>id|r1|r2|single|files)\}"
_COMMENT = r"(?P<comment>(?<![^\s;&|(])#)"
_HERE_DOCUMENT = r"""(?<!<)<<-?\s*['"\\]?(?P<end>\w+)"""
_TOKEN = re.compile(rf"""{_PLACE}|{_COMMENT}|(?={_HERE_DOCUMENT})<|\$\(|[\\'"()`]""")
_NOT_STARTED = (126, 127)  # the shell's statuses for a program that it cannot find or run
_CLOSING = {"'": "'", '"': '"', "`": "`", "(": ")", "$(": ")"}


def exec_step(settings: Settings) -> Step | None:
    if not settings.exec:
        return None
    for typed in (place[0] for place in re.finditer(_PLACE, settings.exec, re.IGNORECASE)):
        if not typed.islower():
            raise InputError(f"--exec has {typed}, which is not filled in; write {typed.lower()}")
    return Step(partial(_run, settings.exec, settings.json), settings.exec, settings.exec_jobs)


async def _run(command: str, keeps_stdout: bool, sample: Sample) -> None:
    _require_reads(command, sample)
    finished = await subprocesses.run_shell(filled_in(command, sample), stdout=1 + keeps_stdout)
    if finished.status:
        said = f": {finished.last_words}" if finished.output.strip() else ""
        kind = CannotStart if finished.status in _NOT_STARTED else RunError
        raise kind(Cause.COMMAND, f"exit status {finished.status}{said}")


def _require_reads(command: str, sample: Sample) -> None:
    """A program may well succeed without some reads, which would then be released unread."""
    named = set(re.findall(_PLACE, command)) - {"id"}
    if not named or "files" in named:
        return
    if sample.r1 and named.isdisjoint(("r1", "r2")):
        lacking = "{r1} and {r2}, for its paired reads"
    elif sample.single != sample.unpaired and "single" not in named:
        lacking = "{single}, for its single-end reads"
    elif not (sample.r1 or sample.single):
        lacking = "{files}, as its files are not known as mates or single-end reads"
    else:
        return
    raise RunError(Cause.COMMAND, f"not started: this sample needs {lacking}")


def filled_in(command: str, sample: Sample) -> str:
    """Each path is one word, whatever it holds. Inside quotes, all of them are part of one."""
    nesting: list[str] = []  # what is open, as its closing character
    skipped = document = range(0)  # an escaped character or a comment; a here-document

    def fill(token: re.Match[str]) -> str:
        nonlocal skipped, document
        text, inside = token[0], nesting[-1] if nesting else ""
        is_quoted = inside in ("'", '"')
        if token.start() in skipped:
            return text
        if name := token["name"]:
            words = [sample.id] if name == "id" else list(map(str, getattr(sample, name)))
            return _quoted(words, "<<" if token.start() in document else inside)
        if token.start() in document:
            return text
        line_end = f"{command}\n".index("\n", token.end())
        if token["comment"] and not is_quoted:
            skipped = range(token.end(), line_end)
        elif token["end"] and not is_quoted:
            last = re.compile(rf"^\t*{token['end']}$|\Z", re.M).search(command, line_end)
            document = range(line_end, last.start() if last else line_end)
        elif text == inside:
            nesting.pop()
        elif inside != "'" and text == "\\":
            skipped = range(token.end(), token.end() + 1)
        elif inside != "'" and text in (("$(", "`") if is_quoted else _CLOSING):
            nesting.append(_CLOSING[text])
        return text

    return _TOKEN.sub(fill, command)


def _quoted(words: list[str], inside: str) -> str:
    if all(shlex.quote(word) == word for word in words):
        return " ".join(words)
    if inside == "<<":
        raise RunError(
            Cause.COMMAND,
            f"not started: a here-document cannot quote {words[0]}; give it as an argument",
        )
    return (
        inside + shlex.quote(" ".join(words)) + inside
        if inside in ("'", '"')
        else shlex.join(words)
    )
