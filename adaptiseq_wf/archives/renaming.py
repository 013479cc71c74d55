"""Names for an archive's files that stay in the folder, overwrite nothing and suit a pipeline."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from adaptiseq_wf.model.file_names import is_safe_name
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import File, Run

_LONGEST = 150
_OWNER = re.compile(r"([A-Z]+\d+)[._]")
# Snakemake reads braces as wildcards, and both engines put names into shell commands as they are.
_SHELL_CHARACTERS = re.compile(r"""[\s{}$*?\[\]`;&|<>()'"!]""")


def is_settled(run: Run) -> bool:
    """Whether no other run can want these names, so that the download may start at once."""
    return len({_key(file.name) for file in run.files}) == len(run.files) and all(
        (match := _OWNER.match(file.name))
        and match[1] == run.accession
        and not (file.archive_name or _SHELL_CHARACTERS.search(file.name))
        and is_safe_name(file.name)
        for file in run.files
    )


def settle(runs: Sequence[Run], delivered: Collection[str] = ()) -> list[Run]:
    """Keep the archive's name if it is fit and nobody else has it; else put the run in front.

    The result depends on `runs` alone, except that a name which was `delivered` counts as fit.
    """
    runs = sorted(map(_as_archived, runs), key=lambda run: run.accession)
    if all(map(is_settled, runs)):
        return runs
    uses = Counter(_key(file.name) for run in runs for file in run.files)

    def named(run: Run, file: File) -> File:
        fit = is_safe_name(file.name) and (
            file.name in delivered or not _SHELL_CHARACTERS.search(file.name)
        )
        if fit and uses[_key(file.name)] == 1:
            return file
        plain = re.sub(r"[^A-Za-z0-9#+._-]|\.(?=\.|$)", "_", file.name[-_LONGEST:]) or "file"
        if not is_safe_name(f"{run.accession}_{plain}"):
            plain = plain.replace(".", "_")
        names = (f"{run.accession}{f'.{n}' if n > 1 else ''}_{plain}" for n in itertools.count(1))
        name = next(name for name in names if not uses[_key(name)])
        uses[_key(name)] += 1
        return replace(file, name=name, archive_name=file.name)

    def settled(run: Run) -> Run:
        files = run.files if is_settled(run) else tuple(named(run, file) for file in run.files)
        if files == run.files:
            return run
        return replace(run, files=files, flags=(*run.flags, Flag.RENAMED))

    return list(map(settled, runs))


def _as_archived(run: Run) -> Run:
    if not any(file.archive_name for file in run.files):
        return run
    files = tuple(replace(f, name=f.archive_name or f.name, archive_name="") for f in run.files)
    return replace(run, files=files, flags=tuple(f for f in run.flags if f != Flag.RENAMED))


def _key(name: str) -> str:
    """Names that some file systems take for one."""
    return unicodedata.normalize("NFC", name).casefold()
