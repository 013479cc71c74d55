"""Names for an archive's files that stay in the output folder and overwrite nothing."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from adaptiseq_wf.model.file_names import is_safe_name
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import File, Run

_LONGEST = 150


def is_settled(run: Run) -> bool:
    """Whether no other run can want these names, so that the download may start at once."""
    own = re.compile(r"([A-Z]+\d+)[._]")
    return len({_key(file.name) for file in run.files}) == len(run.files) and all(
        (match := own.match(file.name)) and match[1] == run.accession and is_safe_name(file.name)
        for file in run.files
    )


def settle(runs: Sequence[Run], settled: Iterable[Run]) -> list[Run]:
    """Keep the archive's name if it is fit and nobody else has it; else put the run in front."""
    uses = Counter(_key(file.name) for run in (*runs, *settled) for file in run.files)

    def named(run: Run, file: File) -> File:
        if uses[_key(file.name)] == 1 and is_safe_name(file.name):
            return file
        plain = re.sub(r"[^A-Za-z0-9#+._-]|\.(?=\.|$)", "_", file.name[-_LONGEST:]) or "file"
        if not is_safe_name(f"{run.accession}_{plain}"):
            plain = plain.replace(".", "_")
        names = (f"{run.accession}{f'.{n}' if n > 1 else ''}_{plain}" for n in itertools.count(1))
        name = next(name for name in names if not uses[_key(name)])
        uses[_key(name)] += 1
        return replace(file, name=name)

    result = []
    for run in sorted(runs, key=lambda run: run.accession):
        files = tuple(named(run, file) for file in run.files)
        flags = (Flag.RENAMED,) if files != run.files else ()
        result.append(replace(run, files=files, flags=run.flags + flags))
    return result


def _key(name: str) -> str:
    """Names that some file systems take for one."""
    return unicodedata.normalize("NFC", name).casefold()
