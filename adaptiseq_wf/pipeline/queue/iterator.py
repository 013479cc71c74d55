"""The samples of a request as an iterator. Downloads go on while the caller works."""

import asyncio
from collections.abc import AsyncGenerator

from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import NotDeliveredError
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.results import Sample
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.fetch import fetch_request
from adaptiseq_wf.pipeline.queue.step import Step
from adaptiseq_wf.system.tasks import cancel_and_wait


async def samples_in_turn(
    request: Request, settings: Settings, listener: Listener, task: str
) -> AsyncGenerator[Sample, None]:
    """A sample counts as used once the next is asked for, so never after an error or a break."""
    offered: asyncio.Queue[Sample | None] = asyncio.Queue()

    async def use(sample: Sample) -> None:
        offered.put_nowait(sample)
        await offered.join()

    step = Step(use, task and f"iter_reads {task}")
    fetching = asyncio.create_task(fetch_request(request, settings, listener, step=step))
    fetching.add_done_callback(lambda _: offered.put_nowait(None))
    try:
        while sample := await offered.get():
            yield sample
            offered.task_done()
        result = await fetching
    finally:
        await cancel_and_wait(fetching)
    if result.failed and not settings.allow_failures:
        reasons = first_few([f"{failure.id} ({failure.detail})" for failure in result.failed])
        raise NotDeliveredError(f"not delivered: {reasons}. See fail.log in {result.output}")
