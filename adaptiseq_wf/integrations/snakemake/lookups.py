"""The resolution of a workflow's config, looked up while the Snakefile is read."""

import asyncio
from collections.abc import Awaitable
from functools import cached_property
from importlib import import_module
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.archives import Answer
from adaptiseq_wf.integrations.snakemake.engine import Engine
from adaptiseq_wf.integrations.snakemake.settings import WorkflowSettings, request_of
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.events import Event, Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.make.alternatives import full_copies, lack_real_qualities
from adaptiseq_wf.pipeline.resolve.answers import resolution_of
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes
from adaptiseq_wf.pipeline.resolve.locked_request import LockedRequest, unlocked
from adaptiseq_wf.pipeline.resolve.lookup import look_up, news_in
from adaptiseq_wf.pipeline.resolve.resolution import (
    MANIFEST,
    METADATA,
    Resolution,
    known_accessions,
    read_resolution,
    store_resolution,
    stored_resolution,
)
from adaptiseq_wf.pipeline.resolve.selection import undecided
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import WORK, OutputDirReader
from adaptiseq_wf.system.drafts import write_dated
from adaptiseq_wf.system.threads import run_to_end


class Lookups:
    """`known` is the whole resolution, unless accessions are left for the job `resolve` to ask."""

    def __init__(self, settings: WorkflowSettings, engine: Engine) -> None:
        self._settings, self._engine, self._work = settings, engine, Path(settings.outdir, WORK)
        manifests = self._work.glob("manifests/[0-9]*.tsv")
        self.serial = max((int(path.stem) for path in manifests), default=0)
        self.left: set[str] = set()
        self.is_applied = True
        self.replaceable: set[str] = set()  # delivered with made-up qualities, and NCBI has better

    @cached_property
    def _request(self) -> Request:
        return request_of(self._settings)

    @cached_property
    def path(self) -> Path:
        """Named by the request, since a dry run may try another config while jobs are running."""
        return self._work / "requests" / f"{keys.request_key(self._request, self._settings)}.json"

    @cached_property
    def known(self) -> Resolution:
        """The main process has set this. A cluster's job reads it only if it needs all of it."""
        reader = OutputDirReader(Path(self._settings.outdir), "workflow")
        return read_resolution(self.path) or stored_resolution(reader)

    def look_up(self, reader: OutputDirReader) -> None:
        request, settings, engine, work = self._request, self._settings, self._engine, self._work
        saved = read_resolution(self.path)
        stored = stored_resolution(reader)
        others = filter(None, map(read_resolution, () if saved else work.glob("requests/*.json")))
        asked = set(request.accessions)
        earlier = saved or max([stored, *others], key=lambda one: len(asked & set(one.accessions)))
        if settings.lock and saved:  # A dry run of an update may have left its findings there.
            is_applied = saved.request_key == stored.request_key
            earlier = stored if is_applied else replace(saved, changes=stored.changes)
        again, lock = settings.asks_again, LockedRequest(request, settings)
        sure = set() if again else known_accessions(earlier, reader, settings)
        answered = lock.known(sure, earlier)
        new = asked - answered | lock.open_runs(sure, earlier)
        attributes = KnownAttributes(reader, again=again)

        # Where only some nodes have a network, this one may have none.
        is_offline = settings.resolves_in_job or not engine.builds_dag
        tests = bool(request.where) and not lock.covers_all
        if is_offline and (request.where or settings.first_runs or lock.has_runs):
            found = resolution_of(request, Answer(), earlier, answered, reader, settings)
            if new or (tests and attributes.lacking(undecided(request, found))):
                new, answered = asked, set()  # no run is sure to stay until all can be tested
        if new and is_offline:
            self.left = new
            self.known = resolution_of(request, Answer(), earlier, answered, reader, settings)
        else:
            if new:
                engine.say(f"looking up {first_few(sorted(new))}")
            asking = look_up(
                request, earlier, reader, settings, self.say, attributes, again=again, lock=lock
            )
            self.known = run_to_end(_preloading(asking) if new else asking)
            attributes.save()
            told = set(stored.changes).difference(news_in(self.known, earlier))
            for change in (one for one in self.known.changes if one not in told):
                engine.say(change.text)

        if engine.builds_dag:
            self._follow_switches(reader, settings)

        tables = (reader.root / name for name in (MANIFEST, METADATA))
        is_same = self.known == stored
        if settings.lock and not (is_same or self.left):
            is_same = unlocked(self.known, reader) == unlocked(stored, reader)
            if is_same and engine.builds_dag:
                folder = OutputDir(reader.root, engine.say, "workflow", tidy=False)
                with folder.locked():
                    store_resolution(folder, self.known)
        is_stored = bool(self.serial) and is_same and all(map(Path.exists, tables))
        self.is_applied = is_stored and not self.left
        self.serial += not self.is_applied
        if not engine.builds_dag:
            return
        if not self.is_applied:
            write_dated(self.path, (earlier if self.left else self.known).encoded())
        elif saved != self.known:
            write_dated(self.path, self.known.encoded(), old=True)

    def _follow_switches(self, reader: OutputDirReader, settings: WorkflowSettings) -> None:
        flat = lack_real_qualities(self.known.runs, reader, settings)
        if flat and not settings.resolves_in_job:
            flat = {run.accession for run in run_to_end(full_copies(flat, settings)).runs}
        self.replaceable = flat

        def for_convert(run: Run) -> Run:
            """A download job may lack the sra-tools that the rule `convert` has."""
            failure = reader.failure(run.accession)
            lacks_tools = failure is not None and failure.cause is Cause.MISSING_PROGRAM
            return (lacks_tools and not settings.no_sra_fallback and reader.copy_of(run)) or run

        self.known = replace(self.known, runs=list(map(for_convert, self.known.runs)))

    def say(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._engine.say(event.text)


async def _preloading(asking: Awaitable[Resolution]) -> Resolution:
    """Import what Snakemake's check of the config needs, while the archives take their time."""
    import_module("aiohttp")  # The first question must not have to share the processor.
    return (await asyncio.gather(asking, asyncio.to_thread(import_module, "jsonschema")))[0]
