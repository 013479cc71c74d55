"""Sends each accession to its archive, and passes on the answers as they come."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator, Sequence
from functools import partial

from adaptiseq_wf.archives import gsa, insdc
from adaptiseq_wf.archives.collector import Answer, RunCollector
from adaptiseq_wf.archives.ena_portal import chunk_size
from adaptiseq_wf.archives.eutils import MOST_IDS
from adaptiseq_wf.archives.geo import Geo
from adaptiseq_wf.archives.gsa_human import GsaHuman
from adaptiseq_wf.archives.gsa_site import GsaSite
from adaptiseq_wf.archives.parents import Parents
from adaptiseq_wf.archives.queries import chunks
from adaptiseq_wf.archives.records import Findings
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Resolving
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.lookup import Lookup
from adaptiseq_wf.system.tasks import cancel_and_wait

Question = tuple[int, Callable[[], Awaitable[Findings]]]  # how many accessions, and how to ask
ByKind = defaultdict[Kind | None, list[str]]


async def answers(
    accessions: Sequence[str], settings: Settings, listener: Listener
) -> AsyncGenerator[Answer, None]:
    by_kind: ByKind = defaultdict(list)
    for accession in sorted(set(accessions)):  # the order of the list must change nothing
        by_kind[kind_of(accession)].append(accession)
    collector = RunCollector(settings, listener)
    malformed = RunError(Cause.MALFORMED, "no archive has accessions of this form")
    collector.add(Findings(problems=dict.fromkeys(by_kind[None], malformed)))
    done, total = len(by_kind[None]), len(set(accessions))
    listener(Resolving(done, total))

    arrivals: asyncio.Queue[tuple[int, Findings] | asyncio.Task[None]] = asyncio.Queue()
    async with Lookup(settings) as lookup:
        workers = _start(by_kind, lookup, listener, arrivals.put_nowait)
        for worker in workers:
            worker.add_done_callback(arrivals.put_nowait)
        try:
            while workers:
                arrival = await arrivals.get()
                if isinstance(arrival, asyncio.Task):
                    workers.remove(arrival)
                    arrival.result()
                    continue
                count, findings = arrival
                done += count
                listener(Resolving(done, total))
                if (answer := collector.add(findings)) != Answer():
                    yield answer
        finally:
            await cancel_and_wait(*workers)
    if (answer := collector.close()) != Answer():
        yield answer


def _start(
    by_kind: ByKind,
    lookup: Lookup,
    listener: Listener,
    arrive: Callable[[tuple[int, Findings]], None],
) -> set[asyncio.Task[None]]:
    """Each archive has its own workers, so that a slow one does not hold up the others."""
    runs = insdc.Insdc(lookup, listener)
    parents = Parents(lookup, runs)
    geo = Geo(lookup, runs, listener)
    site = GsaSite(lookup)

    async def find_runs(kind: Kind, chunk: Sequence[str]) -> Findings:
        sent = 0

        def early(findings: Findings) -> None:  # downloads need not wait for NCBI
            nonlocal sent
            sent = len(findings.matches)
            arrive((0, findings))

        if kind is Kind.BIOPROJECT:
            findings = await parents.find_projects(chunk, early)
        else:
            findings = await runs.find(kind, chunk, early)
        del findings.matches[:sent]
        return findings

    def for_insdc() -> Iterator[Question]:
        for kind in insdc.KINDS:
            for chunk in chunks(by_kind[kind], chunk_size(kind)):
                yield len(chunk), partial(find_runs, kind, chunk)
        for study in by_kind[Kind.ARRAY_EXPRESS]:
            yield 1, partial(parents.find_study, study)

    def for_geo() -> Iterator[Question]:
        for chunk in chunks(by_kind[Kind.GEO_SAMPLE], MOST_IDS):
            yield len(chunk), partial(geo.find_samples, chunk)
        for series in by_kind[Kind.GEO_SERIES]:
            yield 1, partial(geo.find_series, series)

    async def work(questions: Iterable[Question]) -> None:
        for count, ask in questions:
            arrive((count, await ask()))

    async def ask_gsa() -> None:
        wanted = [one for kind in gsa.KINDS for one in by_kind[kind]]
        async for findings in gsa.Gsa(lookup, site, listener).find(wanted):
            arrive((1, findings))
        human = GsaHuman(lookup, site)
        await work((1, partial(human.find, one)) for one in by_kind[Kind.GSA_HUMAN])

    shared = (for_insdc(), for_geo())
    jobs = [work(questions) for questions in shared for _ in range(lookup.settings.meta_jobs)]
    return {asyncio.create_task(job) for job in (*jobs, ask_gsa())}
