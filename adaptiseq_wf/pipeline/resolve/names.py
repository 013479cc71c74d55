"""Who has which file name in a folder, so that no run's file takes the place of another's."""

from collections.abc import Iterable

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.file_names import is_safe_name, made_names
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.output_reader import OutputDirReader


class NameClaims:
    def __init__(self, reader: OutputDirReader) -> None:
        # Folded, since two such names are one file on macOS and on SMB shares.
        self._owners = {
            known.name.casefold(): (known.owner, known.name, keys.plain(known.key))
            for known in list(reader.files.values())
            if reader.delivery(known.owner)
        }

    def claim(self, owner: str, files: dict[str, str]) -> Failure | None:
        """Give `owner` these names, each with the key of its content, or say why not."""
        for name, key in files.items():
            other, *held = self._owners.get(name.casefold(), (owner,))
            if other != owner and held != [name, key]:
                reason = f"{name} is also the name of a file of {other}; use another folder"
                return Failure(owner, Cause.NAME_CLASH, reason)
        self._owners.update((name.casefold(), (owner, name, key)) for name, key in files.items())
        return None

    def screen(self, runs: Iterable[Run]) -> tuple[list[Run], list[Failure]]:
        passed, failures = [], []
        for run in runs:
            if failure := self._objection(run):
                failures.append(failure)
            else:
                passed.append(run)
        return passed, failures

    def _objection(self, run: Run) -> Failure | None:
        if not run.files:
            return Failure(run.accession, Cause.NO_FILES, "the archive lists no file for it")
        files = {file.name: keys.file_key(run, file) for file in run.files}
        if len({name.casefold() for name in files}) < len(run.files):
            return Failure(run.accession, Cause.NAME_CLASH, "two of its files have one name")
        for name in files:
            if not is_safe_name(name):
                return Failure(run.accession, Cause.NAME_CLASH, f"{name!r} is not a safe file name")
        if run.convert:
            files |= dict.fromkeys(made_names(run.accession, run.convert), "")
        return self.claim(run.accession, files)
