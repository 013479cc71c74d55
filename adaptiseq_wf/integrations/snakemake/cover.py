"""The first step of both engines: look up what is new, and make the folder cover one request."""

from collections.abc import Callable, Collection
from pathlib import Path

import msgspec
from msgspec.structs import replace

from adaptiseq_wf import pipeline
from adaptiseq_wf.integrations.snakemake.answers import (
    Answers,
    answer,
    read_answers,
    still_answered,
)
from adaptiseq_wf.integrations.snakemake.outdir import Outdir
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNANSWERED
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.incomplete_groups import gaps
from adaptiseq_wf.system.drafts import replace_file


async def cover(
    request: Request,
    kept: Path,
    settings: Settings,
    listener: Listener,
    *,
    reuse: bool,
    serial: int = 0,
    clear: Callable[[list[Run], Collection[str]], None] | None = None,
) -> Answers:
    """`kept` holds the last answers, and gets the new ones.

    `clear` is given the runs and the incomplete merge groups before the record forgets anything.
    """
    outdir, earlier = Outdir(settings), read_answers(kept)
    answered: frozenset[str] = frozenset()
    if reuse:
        answered = still_answered(earlier, request, settings, outdir.failures())
    found = await answer(earlier, request, answered, settings, listener)

    # An outage says nothing new of an accession that was asked before, so it undoes no merge.
    news = [f for f in found.failures if not (f.cause in UNANSWERED and f.id in earlier.accessions)]
    incomplete = gaps(found.runs, settings.merge, found.metadata, news) if settings.merge else {}
    if clear:
        clear(found.runs, incomplete)
    pipeline.retain(
        outdir.root, found.runs, found.failures, found.metadata, settings, listener, incomplete
    )
    replace_file(kept, msgspec.json.encode(replace(found, serial=serial)))
    return found
