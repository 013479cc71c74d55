"""Runs and rows that are read back share their strings, as they did when they were looked up."""

from collections.abc import Mapping
from sys import intern

from msgspec.structs import replace

from adaptiseq_wf.model.codes import decoded
from adaptiseq_wf.model.interning import compact_row, interned, with_interned
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.store.outputs import VerifiedFile

_IN_ROW_TOO = ("experiment", "sample", "study", "layout", "platform", "organism", "sample_title")


class Compactor:
    def __init__(self, recorded: Mapping[str, VerifiedFile]) -> None:
        self._recorded = recorded
        self._runs: dict[str, Run] = {}

    def __call__(self, item: Run | dict[str, str]) -> Run | dict[str, str]:
        """A run comes before its row."""
        return self._row(item) if isinstance(item, dict) else self._run(item)

    def _run(self, run: Run) -> Run:
        run = replace(
            with_interned(decoded(run), "source", "batch", "name", *_IN_ROW_TOO),
            accession=intern(run.accession),
            asked=tuple(map(intern, run.asked)),
            files=tuple(map(self._file, run.files)),
        )
        self._runs[run.accession] = run
        return run

    def _file(self, file: File) -> File:
        known = self._recorded.get(file.name)
        same = known if known and known.md5 == file.md5 else file
        return replace(file, name=same.name, md5=same.md5, role=interned(file.role))

    def _row(self, row: dict[str, str]) -> dict[str, str]:
        row = compact_row(row)
        if run := self._runs.pop(row.get("run", ""), None):
            texts = (run.accession, *run.asked, *(getattr(run, name) for name in _IN_ROW_TOO))
            held = dict(zip(texts, texts, strict=True))
            row.update({column: held[cell] for column, cell in row.items() if cell in held})
        return row
