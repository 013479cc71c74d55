"""The Python API. Keywords are named like the long options, with underscores.

Nothing here prints or exits. A failed accession is in the result; an unusable list or setting
raises InputError, and a full disk or unwritable folder raises StorageError.
"""

import asyncio
import os
from collections.abc import Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from adaptiseq_wf import pipeline
from adaptiseq_wf.inputs.config import load_settings
from adaptiseq_wf.inputs.lists import read_request
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.events import Listener, ignore
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.settings import Settings

Source = str | os.PathLike[str]
Accessions = Source | Iterable[Source]
T = TypeVar("T")


def fetch(accessions: Accessions, *, progress: Listener = ignore, **options: Any) -> Result:
    """Deliver verified files: `fetch("SRR1553469", output="data", gzip=True)`.

    `accessions` is an accession, the path of a list, or several of either.
    `progress` is called with each event of `adaptiseq_wf.model.events`.
    """
    return _wait(fetch_async(accessions, progress=progress, **options))


def resolve(accessions: Accessions, *, progress: Listener = ignore, **options: Any) -> Result:
    """Find the runs and their files (`Result.runs`). Tables are written only if `output` is set."""
    return _wait(resolve_async(accessions, progress=progress, **options))


def get_metadata(accessions: Accessions, *, progress: Listener = ignore, **options: Any) -> Result:
    """Look up a row for each run (`Result.metadata`), written only if `output` is set."""
    return _wait(get_metadata_async(accessions, progress=progress, **options))


async def fetch_async(
    accessions: Accessions, *, progress: Listener = ignore, **options: Any
) -> Result:
    """`fetch`, for a running event loop. Cancelling it saves the progress made."""
    request, settings = await asyncio.to_thread(_read, accessions, options)
    return await pipeline.fetch(request, settings, progress)


async def resolve_async(
    accessions: Accessions, *, progress: Listener = ignore, **options: Any
) -> Result:
    """`resolve`, for a running event loop."""
    request, settings = await asyncio.to_thread(_read, accessions, options)
    if options.get("output") is None and settings.output == Settings().output:
        settings = replace(settings, dry_run=True)
    return await pipeline.resolve(request, settings, progress)


async def get_metadata_async(
    accessions: Accessions, *, progress: Listener = ignore, **options: Any
) -> Result:
    """`get_metadata`, for a running event loop."""
    return await resolve_async(accessions, progress=progress, **{**options, "metadata": True})


def _read(accessions: Accessions, options: dict[str, Any]) -> tuple[Request, Settings]:
    given = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
        if value is not None
    }
    if "input" in given:
        raise InputError("input is not a keyword; give all accessions as the first argument")
    config = given.pop("config", None)
    settings: Settings = load_settings(given, Path(config) if config else None)
    sources = [accessions] if isinstance(accessions, str | os.PathLike) else accessions
    inputs = [os.fspath(s) if isinstance(s, os.PathLike) else str(s) for s in sources]
    return read_request(inputs, columns=settings.column), settings


def _wait(work: Coroutine[Any, Any, T]) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _wait_aside(work)
    return asyncio.run(work)


def _wait_aside(work: Coroutine[Any, Any, T]) -> T:
    """This thread's loop is taken, as in Jupyter, so use one in another thread."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop):
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(run)
        try:
            return outcome.result()
        finally:
            if not task.done():  # an interrupt: leaving the block waits until progress is saved
                loop.call_soon_threadsafe(task.cancel)
