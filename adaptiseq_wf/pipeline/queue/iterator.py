"""The samples of a request as an iterator. Downloads go on while the caller works."""

import asyncio
import multiprocessing
import sys
import threading
import time
import warnings
from collections.abc import AsyncGenerator

from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import InputError, NotDeliveredError
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.results import Sample
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.fetch import fetch_request
from adaptiseq_wf.pipeline.queue.step import Step
from adaptiseq_wf.system.tasks import cancel_and_wait
from adaptiseq_wf.system.threads import OUR_THREADS

_LOOKS = 20  # A pool's worker may be between two tasks, or have just released a sample.
_LONG_WAIT = 600  # seconds for which unreleased samples fill the limit before we warn of it


class _Offers:
    def __init__(self) -> None:
        self.samples: asyncio.Queue[Sample | None] = asyncio.Queue()
        self.asking_since: float | None = None  # The caller is waiting for a sample.
        self._times_alone = 0

    async def offer(self, sample: Sample) -> None:
        self.samples.put_nowait(sample)
        await self.samples.join()

    def waits_for(self, names: list[str]) -> bool:
        """Only another thread or process can release a sample while the caller waits for one."""
        if self.asking_since is None:
            return True
        full = f"max_disk is taken up by {first_few(names)}, which you have not released"
        self._times_alone = self._times_alone + 1 if _is_caller_alone() else 0
        if self._times_alone > _LOOKS:
            raise InputError(f"{full}; call release() on each sample, or use `with sample:`")
        if time.monotonic() - self.asking_since > _LONG_WAIT:
            warnings.warn(f"iter_reads is waiting, as {full}", stacklevel=1)
        return True


def _is_caller_alone() -> bool:
    """False also in a caller's own event loop, whose other tasks may release samples."""
    ours = (OUR_THREADS, "asyncio_")
    others = [thread for thread in threading.enumerate() if not thread.name.startswith(ours)]
    frames = sys._current_frames()
    # The worker of a thread pool waits for its next task in the pool's own loop.
    places = (frame.f_code for thread in others if (frame := frames.get(thread.ident or 0)))
    busy = [
        one for one in places if not (one.co_name == "_worker" and "futures" in one.co_filename)
    ]
    is_aside = threading.current_thread() not in others
    return is_aside and len(busy) == 1 and not multiprocessing.active_children()


async def samples_in_turn(
    request: Request, settings: Settings, listener: Listener, task: str, *, is_manual: bool
) -> AsyncGenerator[Sample, None]:
    """A sample counts as used once the next is asked for, so never after an error or a break.

    If its release `is_manual`, it counts as used once the caller has released it.
    """
    offers = _Offers()
    key, waits_for = task and f"iter_reads {task}", offers.waits_for if is_manual else None
    step = Step(offers.offer, key, waits_for=waits_for, needs_attributes=True)
    fetching = asyncio.create_task(fetch_request(request, settings, listener, step=step))
    fetching.add_done_callback(lambda _: offers.samples.put_nowait(None))
    try:
        while sample := await offers.samples.get():
            offers.asking_since = None
            yield sample
            offers.asking_since = time.monotonic()
            offers.samples.task_done()
        result = await fetching
    finally:
        await cancel_and_wait(fetching)
    if result.failed and not settings.allow_failures:
        reasons = first_few([f"{failure.id} ({failure.detail})" for failure in result.failed])
        raise NotDeliveredError(f"not delivered: {reasons}. See fail.log in {result.output}")
