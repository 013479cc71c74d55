import asyncio

import pytest

from adaptiseq_wf.system.threads import in_thread, pause


def test_cancelled_work_has_stopped_by_the_time_that_the_caller_hears(until):
    states = []

    def endless():
        states.append("started")
        try:
            while True:
                pause(60)
        finally:
            states.append("closed")

    async def cancel():
        task = asyncio.create_task(in_thread(endless))
        await asyncio.to_thread(until, lambda: states)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert states == ["started", "closed"]

    asyncio.run(cancel())
