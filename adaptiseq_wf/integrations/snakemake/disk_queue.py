"""The order in which units take their turn on a limited disk, in batches."""

from dataclasses import dataclass, field

from adaptiseq_wf.archives.batches import batch_bytes
from adaptiseq_wf.integrations.snakemake.release_after import QueueItem
from adaptiseq_wf.model.settings import Settings

_BATCHES_ON_DISK = 4  # so that some arrive while the pipeline works on others


@dataclass
class Batch:
    number: int
    room: int
    is_fetched: bool  # or it was on disk at the start
    follows: "Batch | None" = None  # whose fetch must have ended before this one's starts
    released_before: int = 0  # so many batches, from the first, must be gone by then
    items: list[QueueItem] = field(default_factory=list)
    size: int = 0
    is_open: bool = True  # more units may join


class DiskQueue:
    """Units join as they are asked for. What a batch waits for is fixed when it is opened, and
    lies before it, so the jobs form no cycle and a job never has to poll for room."""

    def __init__(
        self, settings: Settings, limit: int, total: int, at_once: int, spare: int = 0
    ) -> None:
        self._settings, self._total, self._at_once = settings, total, at_once
        self._limit, self.spare = limit - spare, spare
        self.batches: list[Batch] = []
        self._fetched: list[Batch] = []
        self._joined = self._on_disk = self._released = 0

    def add(self, item: QueueItem, size: int, *, fetching: bool) -> Batch:
        """Units that are on disk already must all be added before any that is to be fetched."""
        last = self.batches[-1] if self.batches else None
        if not (last and last.is_fetched == fetching and self._takes(last, size)):
            last = self._open(size, fetching)
        last.items.append(item)
        last.size += size
        self._joined += size * fetching
        self._on_disk += size
        return last

    def add_unusable(self, items: list[QueueItem]) -> None:
        """Remains of unknown size. Every fetch waits until they are gone."""
        self.batches.append(
            Batch(len(self.batches), 0, False, items=items, size=self._limit, is_open=False)
        )
        self._on_disk += self._limit

    def to_release_before(self, batch: Batch) -> list[Batch]:
        """The batches to wait for, less any that `batch.follows` has waited for already."""
        first = batch.follows.released_before if batch.follows else 0
        return self.batches[first : batch.released_before]

    def _takes(self, batch: Batch, size: int) -> bool:
        has_place = (
            sum(len(item.unit.runs) for item in batch.items) < self._settings.runs_in_a_batch
        )
        return batch.is_open and has_place and batch.size + size <= batch.room

    def _open(self, size: int, fetching: bool) -> Batch:
        usual = batch_bytes(self._joined, self._total, self._settings)
        room = max(size, min(usual, self._limit // _BATCHES_ON_DISK), 1)
        batch = Batch(len(self.batches), room, fetching)
        if fetching:
            while self._on_disk + room > self._limit and self._released < len(self.batches):
                self._on_disk -= self.batches[self._released].size
                self._released += 1
            batch.released_before = self._released
            if len(self._fetched) >= self._at_once:
                batch.follows = self._fetched[-self._at_once]
            self._fetched.append(batch)
        self.batches.append(batch)
        return batch
