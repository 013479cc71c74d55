"""Resolving one request: ask the archives about what is new, and take the rest from before."""

import asyncio
from collections.abc import Awaitable, Callable, Collection

from msgspec import UNSET
from msgspec.structs import replace

from adaptiseq_wf import archives
from adaptiseq_wf.archives import Answer
from adaptiseq_wf.model.accessions import Kind, Request, kind_of
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.flags import CUT_FLAGS, Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNANSWERED, Change, Failure
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.job import together
from adaptiseq_wf.pipeline.resolve import changes
from adaptiseq_wf.pipeline.resolve.resolution import (
    Excluded,
    Resolution,
    also_asked,
    never_described,
    with_runs,
)
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.outputs import output_of

Take = Callable[[list[Run]], Awaitable[None]]


async def ask_archives(
    accessions: Collection[str], settings: Settings, listener: Listener, take: Take | None = None
) -> Answer:
    """All answers as one. `take` gets runs as they come, in larger lots while it is busy."""
    total = Answer()
    if not accessions:
        return total
    runs: dict[str, Run] = {}
    new: list[Run] = []
    taking: asyncio.Task[None] | None = None

    async def hand_over(take: Take) -> None:
        while lot := new.copy():
            new.clear()
            await take(lot)

    async with together() as tasks:
        async for answer in archives.resolve(sorted(accessions), settings, listener):
            for run in answer.runs:
                run = keys.with_options(run, settings)
                new += [run] if run.accession not in runs else []
                runs[run.accession] = also_asked(run, runs.get(run.accession))
            total.failures += answer.failures
            total.metadata += answer.metadata
            total.unchecked += answer.unchecked
            total.unconfirmed += answer.unconfirmed
            total.attachments |= answer.attachments
            total.failed_samples |= answer.failed_samples
            if take and (taking is None or taking.done()):
                taking = tasks.create_task(hand_over(take))
    total.runs = list(runs.values())
    return total


def resolution_of(
    request: Request,
    answer: Answer,
    earlier: Resolution,
    known: Collection[str],
    reader: OutputDirReader,
    settings: Settings,
) -> Resolution:
    """What `request` comes to. The archives were not asked about the `known` accessions.

    Its `changes` are those that this answer shows.
    """
    listed = {run.accession for run in earlier.runs}
    excluded, earlier = earlier.excluded, earlier.unfiltered()
    resolve_key, asked = keys.resolve_key(settings), set(request.accessions)
    runs = {run.accession: run for run in answer.runs}
    # An outage must not take away runs that were known, and may have been processed.
    unheard = {failure.id for failure in answer.failures if failure.cause in UNANSWERED}
    standing = asked.intersection(known) | changes.in_doubt(answer, asked, settings)
    unsure = unheard.union(answer.unconfirmed)
    kept = set(unheard)  # whose rows still say which group they belong to
    fileless = {failure.id for failure in answer.failures if failure.cause in changes.WITHDRAWALS}
    described = {row["run"] for row in answer.metadata}
    news, gone, held = _gained(answer, earlier), [], set[str]()
    for run in earlier.runs:
        id, is_same_format = run.accession, earlier.resolve_keys.get(run.accession) == resolve_key
        if id in runs and is_same_format:
            runs[id] = _unless_delivered(runs[id], run, reader)
            if runs[id].source == run.source and runs[id].is_from_bam == run.is_from_bam:
                news += changes.replaced(reader.as_delivered(run), reader.as_delivered(runs[id]))
        leads = (asked if id in unsure else standing).intersection((id, *run.asked))
        is_missing = not (leads or id in runs or (id in described and id not in fileless))
        if (is_missing or (id not in runs and Flag.WITHDRAWN in run.flags)) and (
            leads := asked.intersection((id, *run.asked))
        ):
            is_held = id in listed and reader.is_delivered(reader.output_for(run))
            if Flag.WITHDRAWN not in run.flags:
                run = replace(run, flags=(*run.flags, Flag.WITHDRAWN))
                news += [changes.withdrawn(run, is_held=is_held)] * (id in listed)
            if not (is_held and is_same_format) or settings.update_lock:
                gone += [replace(run, batch="", locked=UNSET)] * (id not in described)
                continue
            held.update((id, *leads, *run.geo_samples))
        if leads and is_same_format:
            old = _asked_again(run, leads, settings)
            if id not in runs:
                kept.add(id)
            runs[id] = also_asked(runs.get(id, old), old)

    # What is no longer listed does not fail, if the folder has its reads.
    over = {*runs, *(held & fileless)}
    failures = [_attributed(one, asked) for one in answer.failures if one.id not in over]
    leads_of = {row["run"]: row["accession"].split(";") for row in excluded.metadata}
    heard = {*runs, *(failure.id for failure in failures)}
    for failure in excluded.failures:  # which another test may let in
        if failure.id not in heard and standing.intersection(leads_of[failure.id]):
            failures.append(failure)
            kept.add(failure.id)
    lost = {run.accession for run in gone}
    resolution = Resolution(
        request_key=keys.request_key(request, settings),
        hosts_key=earlier.hosts_key if asked.issubset(known) else keys.hosts(settings),
        accessions=sorted(asked),
        resolve_keys=dict.fromkeys(sorted(runs), resolve_key),
        metadata=[row for row in earlier.metadata if row["run"] in kept] + answer.metadata,
        failures=[*request.malformed, *failures],
        samples=list(request.samples),
        excluded=Excluded(gone, [row for row in earlier.metadata if row["run"] in lost]),
        describes_reads=earlier.describes_reads
        or (bool(answer.runs) and unheard.isdisjoint(never_described(earlier))),
        failed_samples=answer.failed_samples,
        unchecked=sorted(set(answer.unchecked) | (unheard & runs.keys())),
        answered_before=sorted(unheard & asked & _answered(earlier, resolve_key)),
        changes=news,
    )
    return with_runs(resolution, runs.values(), earlier, reader.files, settings)


def _asked_again(run: Run, leads: Collection[str], settings: Settings) -> Run:
    """An earlier run, as the answer to the accessions that now lead to it."""
    by_geo = any(kind_of(one) in (Kind.GEO_SERIES, Kind.GEO_SAMPLE) for one in leads)
    again = replace(
        run,
        asked=tuple(sorted(leads)),
        geo_samples=run.geo_samples * by_geo,
        flags=tuple(flag for flag in run.flags if flag not in CUT_FLAGS),
        options=(),
        locked=UNSET,
    )
    again = keys.with_options(again, settings)
    return run if again == run else again  # which saves a copy


def _gained(answer: Answer, earlier: Resolution) -> list[Change]:
    """The new runs of accessions of which `earlier` has surely had all runs."""
    if not (earlier.metadata and answer.runs):
        return []
    rows = {row["run"]: row for row in earlier.metadata}
    whole = {id for row in rows.values() for id in row.get("accession", "").split(";")}
    cut = (run.asked for run in earlier.runs if Flag.RUNS_UNCHECKED in run.flags)
    unheard = {one.id for one in earlier.failures if one.cause in UNANSWERED}
    unheard.update(series for series, ids in earlier.failed_samples.items() if unheard & {*ids})
    whole.difference_update(*cut, unheard - {*earlier.answered_before}, earlier.locked)
    samples = {run.sample for run in earlier.runs} - {""}
    new = (run for run in answer.runs if run.accession not in rows and whole & {*run.asked})
    return [changes.added(run, samples) for run in new]


def _unless_delivered(run: Run, earlier: Run, reader: OutputDirReader) -> Run:
    """Delivered files stay when another archive's have become the first choice."""
    is_delivered = reader.is_delivered(output_of(earlier))
    is_delivered &= earlier.first_reads in (0, run.first_reads)
    is_delivered |= bool(earlier.first_reads) and reader.has(earlier.whole)
    if not is_delivered or Flag.READS_UNCHECKED in earlier.flags:
        return run
    is_same_copy = (run.source, run.is_from_bam) == (earlier.source, earlier.is_from_bam)
    made = reader.made(output_of(earlier))
    is_short = Flag.NCBI_FOR_READ in run.flags and made and Flag.TECHNICAL_LEFT_OUT in made.flags
    # In an outage of NCBI, files keep the roles that its statistics gave them.
    has_lost_roles = Flag.READS_UNCHECKED in run.flags and _checksums(run) == _checksums(earlier)
    if is_same_copy and not (is_short or (has_lost_roles and run.files != earlier.files)):
        return run
    earlier = earlier.with_first_reads(run.first_reads)
    if earlier.convert and run.options != earlier.options:
        return run
    is_better = not {Flag.NCBI_FOR_READ, Flag.FROM_BAM}.isdisjoint(run.flags)
    lacking = (Flag.READ_MISSING,) * is_better
    over = (*CUT_FLAGS, Flag.WITHDRAWN)
    flags = tuple(flag for flag in dict.fromkeys((*earlier.flags, *lacking)) if flag not in over)
    return replace(earlier, asked=run.asked, geo_samples=run.geo_samples, flags=flags, locked=UNSET)


def _checksums(run: Run) -> list[tuple[str, str]]:
    return [(file.url, file.md5) for file in run.files]


def _answered(earlier: Resolution, resolve_key: str) -> set[str]:
    """The accessions to which `earlier` has a full answer."""
    ids = {id for run in earlier.runs for id in run.asked}.union(earlier.accessions)
    outdated = (
        run for run in earlier.runs if earlier.resolve_keys.get(run.accession) != resolve_key
    )
    cut = {failure.id for failure in earlier.failures if failure.cause in UNANSWERED}
    return ids.difference(cut - set(earlier.answered_before), *(run.asked for run in outdated))


def _attributed(failure: Failure, asked: Collection[str]) -> Failure:
    """A GSA dataset that nobody asked for fails only for its workbook, under -m."""
    if kind_of(failure.id) is Kind.GSA_DATASET and failure.id not in asked:
        return replace(failure, id=f"{failure.id}.metadata.xlsx")
    return failure
