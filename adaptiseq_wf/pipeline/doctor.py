"""Which archives, transports and programs work from this machine. Nothing is written."""

import asyncio
import shutil
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.archives import resolve
from adaptiseq_wf.archives.endpoints import (
    ENA_RUN,
    GSA_DATASET,
    GSA_RECENT,
    NCBI_RUN,
    Endpoint,
    endpoints,
)
from adaptiseq_wf.fastq import sratools
from adaptiseq_wf.fastq.convert import PROGRAMS
from adaptiseq_wf.model.errors import AdaptiseqError, InputError, RunError
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.faults import Fault, Moved
from adaptiseq_wf.net.lookup import Exchange, Lookup, exchanges
from adaptiseq_wf.system import subprocesses
from adaptiseq_wf.system.threads import in_thread
from adaptiseq_wf.transfer.attempts import MOST_REDIRECTS
from adaptiseq_wf.transfer.connection import Connection
from adaptiseq_wf.transfer.programs.ascp import Ascp
from adaptiseq_wf.transfer.programs.classic_tools import Axel, Wget

PATIENCE = 30
AT_ONCE = 16


class Finding(Struct, frozen=True):
    subject: str
    ok: bool
    detail: str
    optional: bool = False  # default settings can do without it


async def examine(settings: Settings, record: list[Exchange] | None = None) -> list[Finding]:
    """Every look-up is added to `record`."""
    exchanges.set(record)
    quick = replace(
        settings,
        format="fastq.gz",
        gzip=False,
        fastq=False,
        metadata=False,
        database="ena",
        no_sra_fallback=True,
        retry_wait=min(settings.retry_wait, 0.25),
        lookup_timeout=min(settings.lookup_timeout, PATIENCE),
        stall_timeout=min(settings.stall_timeout, PATIENCE),
    )
    groups = await asyncio.gather(
        _archive("ENA", ENA_RUN, quick),
        _archive("NCBI", NCBI_RUN, replace(quick, database="sra", allow_lite=True)),
        _archive("GSA", GSA_DATASET, quick),
        _archive("GSA recent", GSA_RECENT, quick),
        _endpoints(quick),
        _programs(settings),
    )
    return [finding for group in groups for finding in group]


async def _archive(name: str, accession: str, settings: Settings) -> list[Finding]:
    """A whole look-up, and a few bytes of a file by each transport."""
    answers = [answer async for answer in resolve([accession], settings)]
    runs = [run for answer in answers for run in answer.runs]
    if not runs:
        failure = next(failure for answer in answers for failure in answer.failures)
        return [Finding(f"{name} look-up", False, f"{failure.id}: {failure.detail}")]
    file = runs[0].files[0]
    urls = [url for url in (file.url, *file.mirrors) if not url.startswith("fasp:")]
    transports = await asyncio.gather(*(_transport(name, url, file, settings) for url in urls))
    return [Finding(f"{name} look-up", True, f"found {accession}"), *transports]


async def _transport(archive: str, url: str, file: File, settings: Settings) -> Finding:
    cloud = url.startswith(settings.gsa_cloud_url.rstrip("/") + "/")
    way = "Huawei Cloud" if cloud else url.partition(":")[0].upper()
    subject, optional = f"{archive} files by {way}", cloud or way == "FTP"
    connection = Connection(settings)
    try:
        for _ in range(1 + MOST_REDIRECTS):
            try:
                async with connection.source(url).open(url, 1, 2) as reply:
                    data = await reply.read(1)
                break
            except Moved as moved:
                url = moved.url
        else:
            raise Moved(url)
        if not data or (reply.total and file.size and reply.total != file.size):
            raise Fault(f"{file.name} does not have the size that the archive lists")
    except AdaptiseqError as error:
        return Finding(subject, False, str(error), optional)
    finally:
        await connection.close()
    detail = "works" if reply.ranged else "whole files only: one connection each, and no resuming"
    return Finding(subject, True, detail, optional)


async def _endpoints(settings: Settings) -> list[Finding]:
    async def attempt(endpoint: Endpoint) -> Finding:
        try:
            ok = bool(await endpoint.ask(endpoint.accession))
            detail = f"found {endpoint.accession}" if ok else f"nothing for {endpoint.accession}"
        except RunError as error:
            ok, detail = False, f"{endpoint.accession}: {error.cause}: {error}"
        return Finding(endpoint.name, ok, detail, optional=not endpoint.usual)

    # With few on the wire, a silent archive would hold up the questions to the others.
    async with Lookup(replace(settings, meta_jobs=AT_ONCE)) as lookup:
        return list(await asyncio.gather(*map(attempt, endpoints(lookup))))


async def _programs(settings: Settings) -> list[Finding]:
    return [
        *[await _sra_tool(name) for name in (*PROGRAMS, "vdb-validate")],
        _helper("wget", lambda: _path_of(Wget(settings).name)),
        _helper("axel", lambda: _path_of(Axel(settings).name)),
        _helper("ascp", lambda: _ascp(settings)),
    ]


async def _sra_tool(name: str) -> Finding:
    if advice := sratools.missing(name) or await in_thread(lambda: sratools.unusable(name)):
        return Finding(name, False, advice, optional=name not in PROGRAMS)
    offline = {"NCBI_SETTINGS": str(sratools.OFFLINE)}
    finished = await subprocesses.run([name, "--version"], environ=offline)
    return Finding(name, finished.status == 0, finished.last_words)


def _helper(name: str, describe: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, describe(), optional=True)
    except InputError as error:
        return Finding(name, False, str(error), optional=True)


def _path_of(program: str) -> str:
    return str(shutil.which(program))


def _ascp(settings: Settings) -> str:
    ascp = Ascp(settings)
    if ascp.ena_key is None:
        raise InputError(f"{ascp.path} has no key for ENA beside it; name one with --aspera-key")
    return f"{ascp.path}, with the key {ascp.ena_key}; no transfer was tried"
