"""The command of --exec: its places filled in with a sample's files, and run."""

import re
import shlex
from functools import partial

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.results import Sample
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.unit_queue import Step
from adaptiseq_wf.system import subprocesses

# ${id} is the shell's own.
_PLACE = r"(?<!\$)\{(?P<name>id|r1|r2|single|files)\}"
_TOKEN = re.compile(rf"""{_PLACE}|\$\(|[\\'"()`]""")
_CLOSING = {"'": "'", '"': '"', "`": "`", "(": ")", "$(": ")"}


def exec_step(settings: Settings) -> Step | None:
    if not settings.exec:
        return None
    return Step(partial(_run, settings.exec, settings.json), settings.exec, settings.exec_jobs)


async def _run(command: str, keeps_stdout: bool, sample: Sample) -> None:
    _require_reads(command, sample)
    finished = await subprocesses.run_shell(filled_in(command, sample), stdout=1 + keeps_stdout)
    if finished.status:
        said = f": {finished.last_words}" if finished.output.strip() else ""
        raise RunError(Cause.COMMAND, f"exit status {finished.status}{said}")


def _require_reads(command: str, sample: Sample) -> None:
    """A program that is given no file may well succeed, and the reads would be released unread."""
    named = set(re.findall(_PLACE, command)) - {"id"}
    given = {name for name in named if getattr(sample, name)}
    if named and not given:
        kind = "{r1} and {r2}" if sample.r1 else "{single}" if sample.single else "{files}"
        places = " or ".join(f"{{{name}}}" for name in sorted(named))
        raise RunError(Cause.COMMAND, f"not started, as it has no {places}; its reads are {kind}")


def filled_in(command: str, sample: Sample) -> str:
    """Each path is one word, whatever it holds. Inside quotes, all of them are part of one."""
    nesting: list[str] = []  # what is open, as its closing character
    escaped = -1

    def fill(token: re.Match[str]) -> str:
        nonlocal escaped
        text, inside = token[0], nesting[-1] if nesting else ""
        if token.start() == escaped:
            return text
        if name := token["name"]:
            words = [sample.id] if name == "id" else list(map(str, getattr(sample, name)))
            if inside in ("'", '"'):
                return inside + shlex.quote(" ".join(words)) + inside
            return shlex.join(words)
        if text == inside:
            nesting.pop()
        elif inside != "'" and text == "\\":
            escaped = token.end()
        elif inside != "'" and text in (("$(", "`") if inside == '"' else _CLOSING):
            nesting.append(_CLOSING[text])
        return text

    return _TOKEN.sub(fill, command)
