"""The jobs of a start under release_after, which keep the reads within max_disk.

- `fetch` brings a batch. Its inputs are the `release` jobs of enough earlier batches.
  Where only some nodes have a network, `transfer` downloads it first, and has those inputs.
- `release` takes the pipeline's results as inputs, but only those of units that arrived. That is
  why `fetch` is a checkpoint.
- Reads that were released depend on a checkpoint of their own, `need_reads`, which Snakemake runs
  only if a rule needs them. They join a batch after it. On a job that they shared with others,
  they would all be fetched again as soon as one was.
"""

import os
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.integrations.snakemake.arrivals import ENDED, Arrivals
from adaptiseq_wf.integrations.snakemake.disk_queue import Batch, DiskQueue
from adaptiseq_wf.integrations.snakemake.engine import Command, Engine
from adaptiseq_wf.integrations.snakemake.failed_jobs import FailedJobs
from adaptiseq_wf.integrations.snakemake.limited_jobs import UNITS, JobUnits, release_finished
from adaptiseq_wf.integrations.snakemake.placement import only_transfers
from adaptiseq_wf.integrations.snakemake.plan import Plan
from adaptiseq_wf.integrations.snakemake.release_after import QueueItem, queue_items, wildcards_of
from adaptiseq_wf.integrations.snakemake.settings import WorkflowSettings, batches_at_once, cache_of
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.plan.on_disk import bytes_on_disk
from adaptiseq_wf.pipeline.plan.space import Space
from adaptiseq_wf.pipeline.plan.units import reads_of
from adaptiseq_wf.pipeline.queue.budget import spare_room
from adaptiseq_wf.report.quantities import size_text
from adaptiseq_wf.store import logs
from adaptiseq_wf.store.state import PRESENT
from adaptiseq_wf.system.drafts import write_dated

_BATCHES = "batches-"  # opens the stage of waiting for several
_NO_READS = "(none)"


class LimitedPlan(Plan):
    def __init__(self, settings: WorkflowSettings, engine: Engine) -> None:
        super().__init__(settings, engine)
        self._place = f"attempts/{self.attempt}"
        if engine.is_main and not (self.known.pending or self.lookups.left):
            # An attempt that only brings reads back would leave the next start work to do.
            earlier = (int(path.name) for path in Path(self.work("restores")).glob("[0-9]*"))
            self._place = f"restores/{max(earlier, default=0) + 1}"
        self._batch_of: dict[str, Batch] = {}  # by unit
        self._asked: set[str] = set()  # the runs and merge groups that this start's targets need
        self._may_ask_all = False
        self._is_checked = False
        if engine.is_main:
            self._linked = set(filter(self.known.is_linked, self.known.names))
            self._known_items = self._items_in(self.known)
            self._failed = FailedJobs(Path(self.work("failed")), engine)
            engine.after_jobs(self._release_finished)

    def check_use(self, id: str | None = None) -> None:
        """A wrong pattern must not show only when the disk is full, or release reads too soon."""
        if not self.engine.is_main:
            return
        index, patterns = self.known.index, self.settings.release_after
        runs = index.members(id) if id and "sample" in wildcards_of(*patterns) else []
        is_name = runs and (id in index.samples or id in runs[0].geo_samples)
        if is_name and id not in (runs[0].accession, runs[0].experiment, runs[0].sample):
            raise InputError(
                f"a rule asks for {id}, but {{sample}} in release_after is the archive's "
                f"sample, as in {runs[0].sample}. For the names of a sheet write {{name}}, "
                "whatever your rule calls that wildcard"
            )
        if not self._is_checked:
            for path in (path for item in self._known_items for path in item.results):
                if not self.engine.has_rule_for(path):
                    raise InputError(f"release_after names {path}, which no rule makes")
                if self.engine.is_temporary(path):
                    raise InputError(
                        f"release_after names {path}, which is temp(), so nothing would show that "
                        "it was made. Name a later result that stays"
                    )
            self._is_checked = True

    # The queue

    def _items_in(self, state: Arrivals) -> list[QueueItem]:
        return queue_items(state.index, self.reader, self.settings, self.settings.release_after)

    @cached_property
    def _item_of(self) -> dict[str, QueueItem]:
        """By run and by merge group."""
        found = self._known_items if self.whole is self.known else self._items_in(self.whole)
        return {id: item for item in found for id in item.unit.ids}

    @cached_property
    def _queue(self) -> DiskQueue:
        """The queue opens with whatever an earlier start has left on disk."""
        settings, reader, pending = self.settings, self.reader, self.whole.pending
        every = list({item.unit.id: item for item in self._item_of.values()}.values())
        # Files in a shared cache that no job of ours has touched are not ours to count.
        touched = {file.owner for file in reader.files.values()} | (pending & reader.ids)
        left = [item for item in every if not touched.isdisjoint(item.unit.ids)]
        cache = cache_of(settings)
        outputs = {item.unit.id: reads_of(item.unit, reader, settings).outputs for item in left}
        sizes = {id: bytes_on_disk(reader, cache, its) for id, its in outputs.items()}
        total = sum(item.size.largest for item in every)
        limit = self._limit(sum(sizes.values()))
        spare = spare_room((item.size for item in every), limit)
        queue = DiskQueue(settings, limit, total, batches_at_once(settings), spare)
        whole, unusable, begun = [], [], []
        for item in left:
            ids = item.unit.ids
            if not pending.isdisjoint(ids):
                begun += [item] if sizes[item.unit.id] else []
            elif all(reader.delivered_state(id) in PRESENT for id in ids):
                whole.append(item)
            elif self._linked.isdisjoint(ids) or any(map(reader.is_released, ids)):
                unusable.append(replace(item, results=()))
            else:
                begun.append(item)
        if unusable:
            queue.add_unusable(unusable)
        for item in sorted(whole, key=lambda item: not all(map(os.path.exists, item.results))):
            self._batch_of[item.unit.id] = queue.add(item, sizes[item.unit.id], fetching=False)
        unfinished = (item for item in every if not pending.isdisjoint(item.unit.ids))
        failing = (item for item in unfinished if not self._room_for(item))
        for item in {item.unit.id: item for item in (*failing, *begun)}.values():
            self._batch_of[item.unit.id] = queue.add(item, self._room_for(item), fetching=True)
        return queue

    def _limit(self, on_disk: int) -> int:
        settings = self.settings
        usable = Space(settings, self.reader, cache_of(settings)).usable_limit(on_disk)
        if usable != settings.disk_limit:
            self.engine.say(f"the disk has room for only {size_text(usable)}, so that is the limit")
        return usable

    def _room_for(self, item: QueueItem) -> int:
        """A unit that is sure to fail takes none."""
        is_hopeless = item.lacking or item.size.least > (self.settings.disk_limit or 0)
        return 0 if is_hopeless else item.size.largest

    def had_part_of_the_limit(self, id: str) -> bool:
        return 0 < self._room_for(self._item_of[id]) < (self.settings.disk_limit or 0)

    def _join(self, id: str) -> Batch:
        queue, item = self._queue, self._item_of[id]
        self._asked.add(id)
        if item.unit.id not in self._batch_of:
            self._batch_of[item.unit.id] = queue.add(item, self._room_for(item), fetching=True)
        return self._batch_of[item.unit.id]

    def _joined_batch(self, id: str) -> Batch | None:
        return self._batch_of.get(self._item_of[id].unit.id) if id in self._item_of else None

    def turn_of(self, id: str) -> int:
        batch = self._joined_batch(id)
        return batch.number if batch else 0

    def _batch(self, wildcards: Any) -> Batch:
        return self._queue.batches[int(wildcards.id)]

    def batch_runs(self, wildcards: Any) -> list[Run]:
        found = self._batch(wildcards).items if self.engine.is_main else []
        return [run for item in found for run in item.unit.fetched]

    # What other jobs wait for

    def _file(self, rule: str, batch: Batch, name: str = ENDED) -> str:
        return self.work(self._place, rule, str(batch.number), name)

    def marker_of(self, id: str) -> list[str]:
        return [self._file("fetch", self._join(id))] if id in self._item_of else []

    def markers_of(self, ids: Iterable[str]) -> list[str]:
        """In the queue's order, or Snakemake would recurse through all of it at once."""
        wanted = set(ids)
        batches = {self._join(id).number for id in self._item_of if id in wanted}
        return [self._file("fetch", self._queue.batches[number]) for number in sorted(batches)]

    def last_markers(self) -> list[str]:
        self._may_ask_all = True
        self.markers_of(self.whole.pending)
        return [self._file("release", batch) for batch in self._queue.batches]

    def download_all_input(self, wildcards: Any) -> list[str]:
        raise InputError("under release_after, downloads go on only as the results are made")

    def marker_of_arrived(self, id: str) -> list[str]:
        self._asked.add(id)
        if id not in self._linked:
            self.engine.wait_for("need_reads", place=self._place, id=id)
            if self._join(id).is_fetched:
                return self.marker_of(id)
        return super().marker_of_arrived(id)

    def wait_for(self, stage: str, assumption: str) -> bool:
        self._may_ask_all = True
        return super().wait_for(stage, assumption)

    def wait_for_all(self, ids: Collection[str], assumption: str) -> bool:
        """Wait for the batches of `ids` alone: a later batch may be waiting for their results."""
        if not self.engine.is_main:
            return True
        numbers = [self._join(id).number for id in ids if id in self._item_of] or [0]
        return self.wait_for(f"{_BATCHES}{min(numbers)}-{max(numbers)}", assumption)

    def wait_for_files(self, run: Run, assumption: str) -> bool:
        if not self.engine.is_main:
            return True
        if self.engine.is_dry_run:
            self.engine.say(assumption)
            return False
        self._may_ask_all = True
        self._wait_for_fetch(self._join(run.accession))
        return True

    def has_ended(self, id: str) -> bool:
        if not self.engine.is_main:
            return True
        batch = self._joined_batch(id)
        return bool(batch and Path(self._file("fetch", batch)).exists())

    def _wait_for_fetch(self, batch: Batch) -> None:
        if batch.is_fetched:
            self.engine.wait_for("fetch", place=self._place, id=str(batch.number))
            self.reader.catch_up()

    def outcome_input(self, wildcards: Any) -> list[str]:
        if not wildcards.stage.startswith(_BATCHES):
            return super().outcome_input(wildcards)
        first, last = map(int, wildcards.stage.removeprefix(_BATCHES).split("-"))
        batches = self._queue.batches[first : last + 1]
        return [self._file("fetch", batch) for batch in batches if batch.is_fetched]

    # The rules

    def job_file(self, rule: str, name: str) -> str:
        if rule not in ("transfer", "fetch", "release", "need_reads"):
            return super().job_file(rule, name)
        place = self._place if self.engine.is_main else r"\w+/\d+"
        return self.work(f"{{place,{place}}}", rule, "{id,[^/]+}", name)

    @property
    def restores_by_jobs(self) -> bool:
        return True

    def fetch_input(self, wildcards: Any) -> list[str]:
        if not self.engine.is_main:
            return []
        batch = self._batch(wildcards)
        if (log := self._file("fetch", batch, logs.FAIL)) not in self._written:
            self._written.add(log)
            if self._place.startswith("attempts"):
                self.begin_attempt()
            # An output older than its input: the job runs even if all below it looks up to date.
            write_dated(Path(log), b"", old=True)
        if only_transfers(self.settings):
            return [self.manifest, self._file("transfer", batch)]
        return self.transfer_input(wildcards)

    def transfer_input(self, wildcards: Any) -> list[str]:
        if not self.engine.is_main:
            return []
        batch = self._batch(wildcards)
        before = [self._file("fetch", batch.follows)] if batch.follows else []
        before += (self._file("release", one) for one in self._queue.to_release_before(batch))
        return [self.manifest, *before]

    def release_input(self, wildcards: Any) -> list[str]:
        batch = self._batch(wildcards)
        if not self.engine.is_dry_run:
            self._wait_for_fetch(batch)
        fetch = [self._file("fetch", batch)] if batch.is_fetched else [self.manifest]
        arrived = (
            item
            for item in self._wanted(batch)
            if not item.lacking
            and (self.engine.is_dry_run or all(map(self.reader.delivery, item.unit.ids)))
        )
        return [*fetch, *(path for item in arrived for path in item.results)]

    def _wanted(self, batch: Batch) -> list[QueueItem]:
        """Reads that an earlier start left, and no target needs now, go without their results."""
        if self._may_ask_all or self.engine.has_own_checkpoints():
            return batch.items
        asked = [
            item
            for item in batch.items
            if not (item.results and self._asked.isdisjoint(item.unit.ids))
        ]
        if len(asked) < len(batch.items):  # which is sure only once all targets have been followed
            self.engine.wait_for("need_reads", place=self._place, id=_NO_READS)
        return asked

    def batch_command(self, step: str) -> Any:
        """Snakemake asks again just before the job. From then on, no unit may join its batch."""

        def command(wildcards: Any, input: Any, output: Any) -> Command:
            path = Path(output[0]).with_name(UNITS)
            is_due = self.engine.is_main and not self.engine.is_dry_run
            if is_due and str(path) not in self._written and all(map(os.path.exists, input)):
                batch = self._batch(wildcards)
                batch.is_open = False
                self._written.add(str(path))
                made = set(input).issuperset
                given = [
                    item if step != "release" or made(item.results) else replace(item, results=())
                    for item in batch.items
                ]
                units = JobUnits(given, self._queue.spare, self.engine.retries)
                write_dated(path, msgspec.json.encode(units))
            if is_due and step == "release" and (left := self._failed.left_behind(list(input))):
                return Command.refusal(
                    f"a failed or stopped job left {first_few(left)}, so its reads stay; "
                    "delete what it left, and run Snakemake again"
                )
            return self.command(step, output[0], in_conda=step != "release")

        return command

    def _release_finished(self) -> None:
        """No job asks for the last releases, unless reads.complete is a target and is not done."""
        for job in self.engine.failed_jobs():
            self._failed.note(job)
        release_finished(self.settings, self._failed)
