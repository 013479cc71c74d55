"""Results that exist, though their rule failed or was stopped. Such results release no reads.

Under --keep-incomplete, Snakemake takes what a failed job left for finished in every later start.
So each failure is noted at once, where a kill cannot lose it.
"""

from collections.abc import Collection
from pathlib import Path

import msgspec

from adaptiseq_wf.integrations.snakemake.engine import Engine, FailedJob
from adaptiseq_wf.store import keys
from adaptiseq_wf.system.drafts import write_dated


class FailedJobs:
    def __init__(self, notes: Path, engine: Engine) -> None:
        self._notes, self._engine = notes, engine
        engine.on_failure(self.note)

    def note(self, job: FailedJob) -> None:
        write_dated(self._notes / f"{keys.digest(job.outputs)}.json", msgspec.json.encode(job))

    def left_behind(self, results: Collection[str]) -> list[str]:
        """The unfinished files that are among `results`, or that any of them is made from."""
        found = set(self._engine.incomplete(results))
        for note in self._notes.glob("*.json"):
            job = msgspec.json.decode(note.read_bytes(), type=FailedJob)
            if not job.affected.isdisjoint(results):
                failed_at = note.stat().st_mtime_ns
                outputs = filter(Path.exists, map(Path, job.outputs))
                found.update(str(one) for one in outputs if one.lstat().st_mtime_ns <= failed_at)
        return sorted(found)
