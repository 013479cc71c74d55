"""The Python API. Keywords are named like the long options, with underscores.

Nothing here prints or exits. A failed accession is in the result; an unusable list or setting
raises InputError, and a full disk or unwritable folder raises StorageError.
"""

import asyncio
import os
from collections.abc import AsyncGenerator, Generator, Iterable
from contextlib import aclosing
from pathlib import Path
from typing import Literal, Unpack

from msgspec.structs import replace

from adaptiseq_wf.inputs.config import load_settings
from adaptiseq_wf.inputs.data_frame import is_data_frame, request_with_frame
from adaptiseq_wf.inputs.keywords import errors_with_keywords
from adaptiseq_wf.inputs.request import whole_request
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.events import Listener, ignore
from adaptiseq_wf.model.options import Options
from adaptiseq_wf.model.results import Result, Sample
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.fetch import fetch_request, resolve_request
from adaptiseq_wf.pipeline.folder.citation import cite_folder
from adaptiseq_wf.pipeline.queue.iterator import samples_in_turn
from adaptiseq_wf.report.citation import Citation
from adaptiseq_wf.system.threads import iterate_aside, run_to_end

Source = str | os.PathLike[str]
Accessions = Source | Iterable[Source]
Release = Literal["auto", "manual"]


def fetch(
    accessions: Accessions = (), *, progress: Listener = ignore, **options: Unpack[Options]
) -> Result:
    """Deliver verified files: `fetch("SRR1553469", output="data", gzip=True)`.

    `accessions` is an accession, the path of a list, or several of either. With `samples`,
    which is the path of a sheet or a DataFrame, there need be none.
    `progress` is called with each event of `adaptiseq_wf.model.events`.
    """
    return run_to_end(fetch_async(accessions, progress=progress, **options))


def resolve(
    accessions: Accessions = (), *, progress: Listener = ignore, **options: Unpack[Options]
) -> Result:
    """Find the runs and their files (`Result.runs`). Tables are written only if `output` is set."""
    return run_to_end(resolve_async(accessions, progress=progress, **options))


def get_metadata(
    accessions: Accessions = (), *, progress: Listener = ignore, **options: Unpack[Options]
) -> Result:
    """Look up a row for each run (`Result.metadata`), written only if `output` is set."""
    return run_to_end(get_metadata_async(accessions, progress=progress, **options))


def iter_reads(
    accessions: Accessions = (),
    *,
    task: str = "",
    release: Release = "auto",
    progress: Listener = ignore,
    **options: Unpack[Options],
) -> Generator[Sample, None, None]:
    """Each run, merged group or named sample as it arrives, while the downloads go on.

    With `max_disk`, taking the next one releases the last. With `release="manual"`, a sample stays
    until you call its `release()`, so you can work on several at once. If the work has a name,
    `task`, a rerun skips what it has finished.
    Failures raise NotDeliveredError once all else has come.
    """
    return iterate_aside(
        iter_reads_async(accessions, task=task, release=release, progress=progress, **options)
    )


async def iter_reads_async(
    accessions: Accessions = (),
    *,
    task: str = "",
    release: Release = "auto",
    progress: Listener = ignore,
    **options: Unpack[Options],
) -> AsyncGenerator[Sample, None]:
    """`iter_reads`, for `async for`."""
    request, settings = await asyncio.to_thread(_read, accessions, options)
    for name in ("exec", "dry_run", "metadata"):
        if getattr(settings, name):
            raise InputError(f"{name} is a setting of fetch, but not of iter_reads")
    if release not in ("auto", "manual"):
        raise InputError(f'release is "auto" or "manual", not {release!r}')
    settings, is_manual = settings.for_pipeline(), release == "manual"
    found = samples_in_turn(request, settings, progress, task, is_manual=is_manual)
    with errors_with_keywords():
        async with aclosing(found):
            async for sample in found:
                yield sample


async def fetch_async(
    accessions: Accessions = (), *, progress: Listener = ignore, **options: Unpack[Options]
) -> Result:
    """`fetch`, for a running event loop. Cancelling it saves the progress made."""
    request, settings = await asyncio.to_thread(_read, accessions, options)
    with errors_with_keywords():
        return await fetch_request(request, settings, progress)


async def resolve_async(
    accessions: Accessions = (), *, progress: Listener = ignore, **options: Unpack[Options]
) -> Result:
    """`resolve`, for a running event loop."""
    request, settings = await asyncio.to_thread(_read, accessions, options)
    if options.get("output") is None and settings.output == Settings().output:
        settings = replace(settings, dry_run=True)
    with errors_with_keywords():
        return await resolve_request(request, settings, progress)


async def get_metadata_async(
    accessions: Accessions = (), *, progress: Listener = ignore, **options: Unpack[Options]
) -> Result:
    """`get_metadata`, for a running event loop."""
    options["metadata"] = True
    return await resolve_async(accessions, progress=progress, **options)


def cite(output: Source) -> Citation:
    """A paper's paragraphs on methods and data availability, from an output folder's record."""
    return cite_folder(Path(output))


@errors_with_keywords()
def _read(accessions: Accessions, options: Options) -> tuple[Request, Settings]:
    given = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
        if value is not None
    }
    if "input" in given:
        raise InputError("input is not a keyword; give all accessions as the first argument")
    if is_data_frame(accessions):
        raise InputError("give a DataFrame as `samples`, or its column of accessions by itself")
    frame = given.pop("samples") if is_data_frame(given.get("samples")) else None
    given.pop("config", None)
    config = options.get("config")
    settings: Settings = load_settings(given, Path(config) if config else None)
    sources = [accessions] if isinstance(accessions, str | os.PathLike) else accessions
    inputs = [os.fspath(s) if isinstance(s, os.PathLike) else str(s) for s in sources]
    if frame is not None:
        return request_with_frame(inputs, settings, frame), settings
    return whole_request(inputs, settings), settings
