"""What a lock file decides about a request: what is looked up, and which runs and files it gets."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from adaptiseq_wf.archives import Answer
from adaptiseq_wf.inputs.lock_tsv import read_lock
from adaptiseq_wf.model.accessions import Kind, Request, kind_of
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.lock import Choice, LockFile
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNANSWERED, Change
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.folder.tables import forget_switches
from adaptiseq_wf.pipeline.make.alternatives import full_copies
from adaptiseq_wf.pipeline.resolve import changes
from adaptiseq_wf.pipeline.resolve.lock_entries import (
    choices_of,
    content_of,
    row_in,
    run_in,
    with_checksums,
    writes_lock,
)
from adaptiseq_wf.pipeline.resolve.resolution import Excluded, Resolution, with_runs
from adaptiseq_wf.pipeline.resolve.selection import Decided
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.disk import nearest
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader


class LockedRequest:
    """With no lock, or one that is still to be written, it decides nothing. Making one blocks."""

    def __init__(self, request: Request, settings: Settings) -> None:
        self._settings, self._updates = settings, settings.update_lock
        lock = read_lock(Path(settings.lock)) if settings.lock else LockFile()
        content, self._has_tests = content_of(settings), bool(request.where)
        self._choices = choices_of(request, settings) if settings.lock else {}
        self._entries = {id: one for (made, id), one in lock.runs.items() if made == content}
        listed = ((id, lock.accessions.get(id)) for id in self._choices)
        self._listed = {id: one for id, one in listed if one and one.choice.settings == content}
        # The lock has just the runs that this request would choose of these accessions.
        self._same = {id for id, one in self._listed.items() if one.choice == self._choices[id]}
        self.covered = set() if self._updates else set(self._same)
        self._in_force = set() if self._updates else set(self._listed)
        self.is_checked = self._updates  # An update has had a full answer.
        self._unchecked: set[str] = set()  # runs that an update could not look up in full
        self._unconfirmed: set[str] = set()  # the same, of runs that the answer lacks
        self._fresh: dict[str, Run] = {}
        made = (
            lock.accessions[id].choice.settings for id in self._choices.keys() & lock.accessions
        )
        self._other_settings = sorted(set(made) - {content})

    def require_writable(self) -> None:
        """Days of downloading must not end with a lock that cannot be written."""
        settings = self._settings
        if settings.lock and writes_lock(settings) and self._choices and not self.covers_all:
            folder = nearest(Path(settings.lock).resolve().parent)
            if not os.access(folder, os.W_OK):
                raise InputError(f"{settings.lock} has to change, but {folder} cannot be written")

    @property
    def has_runs(self) -> bool:
        return bool(self._entries)

    @property
    def covers_all(self) -> bool:
        return bool(self.covered) and len(self.covered) == len(self._choices)

    def _runs_of(self, accessions: Collection[str]) -> dict[str, set[str]]:
        """The locked runs of these accessions, each with those that lead to it."""
        found = defaultdict(set)
        for accession in accessions:
            for id in self._listed[accession].runs:
                found[id].add(accession)
        return found

    # Before the look-up

    def known(self, answered: set[str], earlier: Resolution) -> set[str]:
        """The accessions that need no look-up, given those that `earlier` has `answered`.

        An answer that came from a lock lacks the runs that were not chosen then.
        """
        return set() if self._updates else answered.difference(earlier.locked) | self.covered

    def open_runs(self, answered: set[str], earlier: Resolution) -> set[str]:
        """The runs of covered accessions whose files are not locked yet, and are not known."""
        sure = {run.accession for run in earlier.runs if answered.intersection(run.asked)}
        sure.difference_update(earlier.unchecked)
        return {id for id in self._runs_of(self.covered) if not self._entries[id].run.files} - sure

    def forget_switches(self, folder: OutputDir, earlier: Resolution) -> None:
        """An update tries ENA again for a run that is locked there, whichever copy `folder` has."""
        if self._updates and writes_lock(self._settings):
            entries = ((id, self._entries[id].run) for id in self._runs_of(self._listed))
            at_ena = {id for id, run in entries if run.files and run.source == "ena"}
            forget_switches(folder, (run for run in earlier.runs if run.accession in at_ena))

    # After it

    async def check_answer(self, answer: Answer, listener: Listener) -> None:
        """Under an update, what could not be looked up stays locked, and no run changes archive.

        The other archive's copy is still taken if the locked one proves to be missing.
        """
        settings = self._settings
        for other in self._other_settings:
            now = content_of(settings)
            listener(Notice(f"{settings.lock} is for {other}, not {now}, so it is not followed"))
        if not self._updates:
            return
        self._in_force = changes.in_doubt(answer, self._choices, settings) & {*self._listed}
        self.covered = self._in_force & self._same
        self._unconfirmed = self._entries.keys() & answer.unconfirmed
        locked = {id: one.run for id, one in self._entries.items() if one.run.files}
        runs = [run for run in answer.runs if run.accession in locked]
        moved = [run for run in runs if run.source != locked[run.accession].source]
        for run in moved:
            is_better = not {Flag.NCBI_FOR_READ, Flag.FROM_BAM}.isdisjoint(run.flags)
            old = replace(run_in(self._entries[run.accession], settings), locked=UNSET)
            self._fresh[run.accession] = old if old.source == "ena" and not is_better else run
        at_ncbi = await full_copies(
            {run.accession for run in moved if run.source == "ena"}, settings
        )
        for copy in at_ncbi.runs:
            old = run_in(self._entries[copy.accession], settings)
            facts = {name: getattr(copy, name) for name in ("files", "spots", "aligned")}
            self._fresh[copy.accession] = replace(old, **facts, locked=UNSET)
        failures = (*answer.failures, *at_ncbi.failures)
        self._unchecked = {one.id for one in failures if one.cause in UNANSWERED} & locked.keys()
        self._unchecked.update(r.accession for r in runs if Flag.READS_UNCHECKED in r.flags)
        unlisted = (id for id, run in self._fresh.items() if run.source != locked[id].source)
        hidden = {run.accession for run in moved if run.source != "ena"}.difference(unlisted)
        if stale := sorted(self._in_force | self._unchecked | self._unconfirmed | hidden):
            self.is_checked = False
            why = "the archives' answer may be that of an outage"
            listener(Notice(f"the lock stays as it is for {first_few(stale)}, as {why}"))

    def applied(
        self, found: Resolution, answer: Answer, earlier: Resolution, reader: OutputDirReader
    ) -> Resolution:
        """`found`, with the lock's runs and files. `decided` then says which runs must go."""
        if not self._settings.lock:
            return found
        found = replace(found, choices=self._choices_after(answer), locked=sorted(self.covered))
        if not (self._entries or self.covered):
            return found
        leads, gone = self._runs_of(self._in_force), self._left_out(found, earlier)
        if self._unconfirmed:
            leads |= {
                i: by for i, by in self._runs_of(self._listed).items() if i in self._unconfirmed
            }
        runs = {run.accession: run for run in found.runs}
        rows = {row["run"]: row for row in found.metadata}
        for id in leads.keys() | (rows.keys() & self._entries.keys()):
            entry, run = self._entries[id], runs.get(id)
            row = rows.get(id) or row_in(entry)
            asked = {one for one in row["accession"].split(";") if one in self._choices}
            asked = asked.union(leads.get(id, ()))
            geo_samples = tuple(sorted({*entry.run.geo_samples, *(run.geo_samples if run else ())}))
            rows[id] = row | {"accession": ";".join(sorted(asked))}
            if run := self._chosen(id, run, reader, is_in_force=id in leads):
                runs[id] = replace(run, asked=tuple(sorted(asked)), geo_samples=geo_samples)
        settled = {*runs, *(id for id in self._in_force if self._listed[id].runs)}
        # An update that could not find an accession must not pass for a success.
        settled -= {one.id for one in found.failures if self._updates} - runs.keys()

        def stands(id: str, is_unanswered: bool) -> bool:
            return id not in settled or (id not in runs and (is_unanswered or id in rows))

        failures = [one for one in found.failures if stands(one.id, one.cause in UNANSWERED)]
        whole = (id for id in self._in_force if self._listed[id].choice.is_complete)
        found = replace(
            found,
            metadata=list(rows.values()),
            failures=failures,
            resolve_keys=dict.fromkeys(sorted(runs), keys.resolve_key(self._settings)),
            answered_before=sorted({one.id for one in failures} & {*whole, *found.answered_before}),
            excluded=Excluded(
                [run for run in gone.runs if run.accession not in rows],
                [row for row in gone.metadata if row["run"] not in rows],
            ),
            describes_reads=found.describes_reads or self.covers_all,
        )
        return with_runs(found, runs.values(), earlier, reader.files, self._settings)

    def _left_out(self, found: Resolution, earlier: Resolution) -> Excluded:
        """With the runs that covered accessions gave under other settings, which `found` lacks."""
        gone, rows = found.excluded, {}
        known = {row["run"] for row in found.metadata + gone.metadata}
        for row in (row for row in earlier.metadata if row["run"] not in known):
            asked = self._choices.keys() & row["accession"].split(";")
            if asked and asked <= self.covered:
                rows[row["run"]] = row
        runs = [run for run in earlier.runs if run.accession in rows]
        return Excluded(gone.runs + runs, [*gone.metadata, *rows.values()])

    def _choices_after(self, answer: Answer) -> dict[str, Choice]:
        """A part that failed, such as a GEO sample, has no row in a lock to show for it."""
        doubts = changes.in_doubt(answer, self._choices, self._settings)
        doubts.update(answer.failed_samples)
        placed = {row["run"] for row in answer.metadata}.union(*answer.failed_samples.values())
        placed.update(self._choices, self._entries)
        if any(failure.id not in placed for failure in answer.failures):
            doubts.update(id for id in self._choices if kind_of(id) not in (Kind.RUN, Kind.GSA_RUN))
        # `where` does not test a run that got no answer, so that run may not belong.
        unheard = {one.id for one in answer.failures if one.cause in UNANSWERED}
        leads = (row["accession"].split(";") for row in answer.metadata if row["run"] in unheard)
        doubts.update(id for ids in leads for id in ids if self._has_tests)
        doubts -= self.covered
        return {
            id: replace(choice, is_complete=False) if id in doubts else choice
            for id, choice in sorted(self._choices.items())
        }

    def _chosen(
        self, id: str, run: Run | None, reader: OutputDirReader, *, is_in_force: bool
    ) -> Run | None:
        """The locked copy. `run` is what the folder or the look-up has."""
        entry = self._entries[id]
        if not entry.run.files:
            return run
        if self._updates and not (is_in_force or id in self._unchecked):
            run = self._fresh.get(id) or run
            # A workflow's folder may have NCBI's copy from a start that had no lock.
            has_other_copy = run and entry.run.source == "ena" and reader.copy_of(run)
            if not (run and has_other_copy) or changes.differing_files(entry.run, run):
                return run
        locked = run_in(entry, self._settings)
        if run and reader.is_delivered(reader.output_for(run)):
            # The folder knows a file with no md5 at the archive by another key, which must stay.
            own = reader.as_delivered(run)
            seen = with_checksums(own, reader.delivery(id))
            if _content(seen) == _content(locked):
                return replace(own, flags=locked.flags, locked=True)
        return locked

    def decided(self, found: Resolution) -> Decided:
        """A covered accession has the lock's runs, whatever a test would say of them today."""
        rows = found.metadata if self.covered else []
        covered = (row for row in rows if self.covered.issuperset(row["accession"].split(";")))
        stays = dict.fromkeys((row["run"] for row in covered), False)
        stays |= dict.fromkeys(self._runs_of(self.covered), True)
        return Decided(stays, self.covers_all, bool(self._same))

    def changes(self, found: Resolution, reader: OutputDirReader) -> list[Change]:
        """Those of `found` that the lock does not overrule, and what an update has found."""
        governed = self._runs_of(self._listed).keys()
        if not self._updates:
            locked = {run.accession for run in found.runs if run.locked}
            return [one for one in found.changes if one.id not in locked]
        runs = {run.accession: run for run in found.runs}
        left_out = {run.accession for run in found.excluded.runs if Flag.WITHDRAWN not in run.flags}
        left_out.update(one.id for one in found.failures if one.cause not in changes.WITHDRAWALS)
        described = {row["run"] for row in found.metadata}
        both = sorted(
            id for id in runs.keys() & self._entries.keys() if self._entries[id].run.files
        )
        pairs = ((self._entries[id].run, reader.as_delivered(runs[id])) for id in both)
        news = [change for pair in pairs for change in changes.replaced(*pair)]
        for id, asked in sorted(self._runs_of(self._listed).items()):
            old = replace(self._entries[id].run, asked=tuple(sorted(asked)))
            if id not in runs and id not in left_out and (old.files or id not in described):
                news.append(changes.withdrawn(old, is_held=bool(reader.reads_of(id))))
        samples = {self._entries[id].run.sample for id in governed}
        new = (r for id, r in runs.items() if id not in governed and self._same & {*r.asked})
        news += (changes.added(run, samples) for run in new)
        told = {one.id for one in news}.union(governed)
        return news + [one for one in found.changes if one.id not in told]


def unlocked(resolution: Resolution, reader: OutputDirReader) -> Resolution:
    """A lock that only confirms what has been delivered must give a workflow nothing to do."""
    return replace(
        resolution,
        runs=[replace(reader.as_delivered(run), locked=UNSET) for run in resolution.runs],
        metadata=[row | {"remarks": ""} for row in resolution.metadata],
        locked=[],
    )


def _content(run: Run) -> object:
    return {(f.name, f.role, f.size, f.md5) for f in run.files}, run.convert, run.options
