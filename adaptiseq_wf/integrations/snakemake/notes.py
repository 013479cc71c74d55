"""Facts about the whole request, which the main process finds and leaves for a cluster's jobs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec

from adaptiseq_wf.integrations.snakemake.engine import Engine
from adaptiseq_wf.system.drafts import write_dated

T = TypeVar("T")


class Notes:
    def __init__(self, folder: Path, engine: Engine) -> None:
        self._folder, self._engine = folder, engine
        self._facts: dict[Path, Any] = {}
        self._written: set[Path] = set()

    def get(self, name: str, kind: type[T], find: Callable[[], T]) -> T:
        path = self._folder / f"{name}.json"
        if path not in self._facts:
            is_noted = not self._engine.is_main and path.exists()
            found = msgspec.json.decode(path.read_bytes(), type=kind) if is_noted else find()
            self._facts[path] = found
        return cast("T", self._facts[path])

    def write(self) -> None:
        """Only a start that runs jobs may, since a dry run can have another config than they."""
        for path in self._facts.keys() - self._written if self._engine.has_begun_jobs else ():
            write_dated(path, msgspec.json.encode(self._facts[path]))
            self._written.add(path)
