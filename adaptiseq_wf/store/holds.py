"""Who wants each output, and for what. An output may go once all its holds have ended.

A `keep` hold has no holder, and lasts. The others belong to a job, which keeps a lock for as long
as it lives; a later job takes over those of a dead one. Every call blocks.
"""

import atexit
import os
import socket
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from adaptiseq_wf.store import locks
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.entries import FOUND, Collected, Ended, Entry, Hold, Purpose
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.outputs import Files, Output, output_of
from adaptiseq_wf.store.record import Claim, StoredOutput
from adaptiseq_wf.system.drafts import this_writer
from adaptiseq_wf.system.threads import pause

WORKFLOW = "workflow"  # The holder for a workflow, whose reads outlast the job that fetched them.

_PROCESS = os.urandom(4).hex()  # A process ID can be used again.

Test = Callable[[Claim], bool]


class Holds:
    def __init__(self, folder: OutputDir, cache: Cache | None, holder: str = "") -> None:
        """With no `holder`, the holds are this job's own until `close`."""
        self.folder, self.cache = folder, cache
        self.holder = holder or f"{this_writer()}/{os.urandom(4).hex()}"
        self._locks: dict[str, locks.Lock] = {}
        self._dead = {"", WORKFLOW}
        self._alive = None if holder else self._lock_of(self.holder)
        self._cache_path = str(self._relative(cache.root)) if cache else ""

    def close(self) -> None:
        if self._alive:
            self._alive.release()

    def of_this_process(self) -> "Holds":
        """For holds that last until the process ends, whenever this job does."""
        holder = f"{this_writer()}/{_PROCESS}"
        with self.folder.locked():
            if (lock := self.folder.lock(f"holder/{holder}")).take():
                atexit.register(lock.release)
        return Holds(self.folder, self.cache, holder)

    def _relative(self, path: Path) -> Path:
        """A cache inside the folder moves with it."""
        root = self.folder.real_root
        return path.relative_to(root) if path.is_relative_to(root) else path

    def _lock_of(self, holder: str) -> locks.Lock:
        """Each is made once, since a dead lease is found by watching it."""
        if holder not in self._locks:
            self._locks[holder] = self.folder.lock(f"holder/{holder}")
        return self._locks[holder]

    def is_alive(self, holder: str) -> bool:
        """Whether `holder` is another job, and still running."""
        if holder == self.holder or holder in self._dead:
            return False
        lock = self._lock_of(holder)
        with self.folder.locked():  # Otherwise two that ask at once would see each other.
            if lock.take() or lock.take():  # The first try only clears a dead lease.
                lock.release()
                self._dead.add(holder)
        return holder not in self._dead

    def _is_ours_to_end(self, claim: Claim) -> bool:
        return claim.purpose != "keep" and not self.is_alive(claim.holder)

    def _is_ours_or_kept(self, claim: Claim) -> bool:
        return claim.purpose == "keep" or not self.is_alive(claim.holder)

    def _is_our_input(self, claim: Claim) -> bool:
        return claim.purpose == "input" and not self.is_alive(claim.holder)

    # Adding

    def add(self, outputs: Iterable[Output], purpose: Purpose, room: int = 0) -> None:
        with self.folder.locked():
            self.folder.commit([e for one in outputs for e in self._added(one, purpose, room)])

    def _added(self, output: Output, purpose: Purpose, room: int) -> Iterator[Entry]:
        folder, id, key = self.folder, output.id, output.key
        stored = folder.record.output(id, key)
        claim = Claim(purpose, "" if purpose == "keep" else self.holder, room)
        if purpose != "keep" and self._alive:
            self._alive.take()
        there = [file for file in folder.files_of(output) if folder.file_stat(file.name)]
        if not (stored and (stored.claims or stored.ended)):
            # The line of its hold may have been lost, or an earlier release may have had none.
            owners = (one for file in there for one in folder.record.owners(file))
            if there and not any(one.claims or one.ended for one in owners):
                yield Hold(id, key, "keep", FOUND, output.files)
        if not (stored and claim in stored.claims and stored.cache == self._cache_path):
            cached = purpose != "keep" and self._is_cached(output)
            yield Hold(id, key, *claim[:2], output.files, self._cache_path, cached, room)
        if stored and not there and purpose != "step":  # What was to be kept is not here.
            yield from _ended(stored, lambda old: old.purpose == "keep" and old != claim)

    def _is_cached(self, output: Output) -> bool:
        if self.cache and output.kind == "convert":
            return self.cache.conversion(output.key) is not None
        return self.cache is not None and any(self.cache.has(key) for _, key in output.files)

    def take_over(self, wanted: Collection[tuple[str, str]]) -> list[tuple[Files, str]]:
        """Deal with the reads that dead jobs fetched for a step.

        The `wanted` outputs, each an ID and a key, become ours, and the others may go.
        Gives the files of wanted ones that were begun with another cache than ours, and that cache.
        """
        record = self.folder.record
        self._await_leases({c.holder for one in record.all_outputs() for c in one.claims})
        entries: list[Entry] = []
        moved = []
        with self.folder.locked():
            for id, outputs in self.folder.record.outputs.items():
                left = (c for one in outputs for c in one.claims if c.purpose in ("use", "step"))
                for stored in outputs if any(map(self._is_ours_to_end, left)) else ():
                    claims = [claim for claim in stored.claims if self._is_ours_to_end(claim)]
                    ours = set()
                    if (id, stored.key) in wanted:
                        ours = {
                            c._replace(holder=self.holder) for c in claims if c.purpose != "step"
                        }
                        moved += [(stored.files, stored.cache)] * bool(
                            ours and stored.cache != self._cache_path
                        )
                    entries += (Hold(id, stored.key, *c[:2], room=c.room) for c in ours - {*claims})
                    entries += _ended(stored, (set(claims) - ours).__contains__, evict=True)
            if entries and self._alive:
                self._alive.take()
            self.folder.commit(entries)
        return moved

    def _await_leases(self, holders: set[str]) -> None:
        """A job that died on another host shows that only when its lease runs out."""
        here = f"@{socket.gethostname()}/"
        elsewhere = [holder for holder in holders - {FOUND} if here not in holder]
        if self.folder.lock_dir.marker.locks == "lease" and [*filter(self.is_alive, elsewhere)]:
            self.folder.notify("waiting to see whether a job on another host is still running")
            deadline = time.monotonic() + locks.LEASE_SECONDS + 2
            while [*filter(self.is_alive, elsewhere)] and time.monotonic() < deadline:
                pause(0.5)

    # Ending

    def _end(self, outputs: Iterable[StoredOutput], test: Test, **how: bool) -> None:
        with self.folder.locked():
            self.folder.commit([entry for one in outputs for entry in _ended(one, test, **how)])

    def _stored(self, outputs: Iterable[Output]) -> Iterator[StoredOutput]:
        return filter(None, (self.folder.record.output(one.id, one.key) for one in outputs))

    def _of(self, ids: Iterable[str]) -> Iterator[StoredOutput]:
        return (stored for id in ids for stored in self.folder.record.outputs.get(id, ()))

    def end(self, outputs: Iterable[Output], purpose: Purpose) -> None:
        """End our own holds of one purpose."""
        self._end(self._stored(outputs), lambda claim: claim[:2] == (purpose, self.holder))

    def release(self, outputs: Sequence[Output], *, has_succeeded: bool = True) -> None:
        """Kept files go only if a step `has_succeeded` on these very files."""
        is_over = self._is_ours_or_kept if has_succeeded else self._is_ours_to_end
        with self.folder.locked():
            if self.cache:  # A conversion's .sra has left the folder, but not the cache.
                sources = [one.source for one in outputs if one.source]
                self.add(sources, "input")
                self._end(self._stored(sources), self._is_our_input, released=True, evict=True)
            self.add((one for one in outputs if self.folder.files_of(one)), "use")
            self._end(self._stored(outputs), is_over, released=True, evict=True)
            self.drop(one.id for one in outputs)

    def keep(self, ids: Iterable[str]) -> None:
        """Our `use` holds give way to `keep`, which another job's release may have ended."""
        ours = Claim("use", self.holder)
        with self.folder.locked():
            used = [stored for stored in self._of(ids) if ours in stored.claims]
            self.folder.commit([Hold(s.id, s.key, "keep", "") for s in used if not s.is_kept])
            self._end(used, ours.__eq__)

    def drop(self, ids: Iterable[str]) -> None:
        """Give up what was fetched only for a step. Kept files stay."""
        self._end(self._of(ids), self._is_ours_to_end, evict=True)

    def _replace(self, old: Iterable[StoredOutput], new: Output, test: Test) -> None:
        """What takes the place of kept reads is kept too."""
        with self.folder.locked():
            old = list(old)
            if any(stored.is_kept and self.folder.stored_files(stored) for stored in old):
                self.add([new], "keep")
            self._end(old, test)

    def end_replaced(self, output: Output, by: Output | None = None) -> None:
        """The other archive's copy takes the place of `output`. Files that we only found stay."""

        def is_over(claim: Claim) -> bool:
            return claim == Claim("keep", "") or self._is_ours_to_end(claim)

        if by:
            self._replace(self._stored([output]), by, is_over)
        else:
            self._end(self._stored([output]), is_over)

    def end_found(self, outputs: Iterable[StoredOutput]) -> None:
        """Once none of the files that we found has its name, those that we fetch are our own."""
        emptied = (one for one in outputs if not self.folder.stored_files(one))
        self._end(emptied, lambda claim: claim.holder == FOUND)

    def end_outdated(self, outputs: Sequence[Output]) -> None:
        """These outputs are planned, so other trials of their runs and other .sra files may go."""
        wanted = {(one.id, one.key) for output in outputs for one in output.related()}
        with self.folder.locked():
            others = [s for s in self._of(one.id for one in outputs) if (s.id, s.key) not in wanted]
            self._end(others, self._is_our_input)
            trials = [stored for stored in others if stored.is_partial and stored.claims]
            ids = {stored.id for stored in trials}
            groups = {g for id in ids for g in self.folder.record.partial_merges.get(id, ())}
            for stored in self._of(groups):
                made = stored.delivery
                trials += [stored] * bool(made and stored.is_partial and ids & set(made.parts))
            self._end(trials, self._is_ours_or_kept)

    def end_sources(self, outputs: Sequence[Output], *, evict: bool = False) -> None:
        """These outputs are made, so nothing needs their .sra files or half of another copy."""
        if not outputs:
            return
        with self.folder.locked():
            for other in filter(None, (output.alternative for output in outputs)):
                if self.folder.state(other) == "missing":
                    self.end_replaced(other)
            ids = [output.id for output in outputs if not self._awaits_conversion(output)]
            self._end(self._of(ids), self._is_our_input, evict=evict)
            self.end((output.source for output in outputs if output.source), "input")

    def _awaits_conversion(self, output: Output) -> bool:
        """Whether `download` has fetched a trial's .sra for the whole conversion."""
        whole = output_of(output.run.whole) if output.run and output.kind == "head" else output
        claims = [c for one in self._stored([output.source or output]) for c in one.claims]
        is_wanted = self.is_kept(whole) and not self.folder.is_present(whole)
        return is_wanted and Claim("input", WORKFLOW) in claims and self.holder != WORKFLOW

    def end_outgrown(self, merge: Output, parts: Collection[str], names: set[str]) -> None:
        """An earlier merge may give way to one that has all its runs, and takes its `names`."""

        def is_outgrown(stored: StoredOutput) -> bool:
            made = stored.delivery
            if not (made and stored.key != merge.key and set(made.parts).issubset(parts)):
                return False
            return bool(names & dict(stored.files).keys()) and self._is_whole(stored)

        self._replace(filter(is_outgrown, self._of([merge.id])), merge, self._is_ours_or_kept)

    def _is_whole(self, stored: StoredOutput) -> bool:
        return self.folder.stored_state(stored) in ("ready", "touched")

    def end_unlisted(self) -> None:
        """A trial's merge goes with its line in success.log, and a run's .sra with its run."""
        folder = self.folder
        with folder.locked():
            groups = set[str]().union(*folder.record.partial_merges.values())
            trials = self._of(id for id in groups if not folder.waiting(id))
            lost = (s for s in trials if s.is_partial and folder.record.delivered(s.id) is not s)
            self._end(lost, self._is_ours_or_kept)
            self._end(self._of(folder.record.outputs.keys() - folder.ids), self._is_our_input)

    def move(self, old: Output, new: Output) -> None:
        """The files of `old` have been renamed, and are now those of `new`."""
        for stored in self._stored([old]):
            holds = (
                Hold(new.id, new.key, purpose, holder, new.files, stored.cache, stored.was_cached)
                for purpose, holder, _ in stored.claims
            )
            # Nothing is collected: a file that could not be renamed stays, as the user's own.
            self.folder.commit([*holds, *_ended(stored, bool), Collected(old.id, old.key)])

    def end_unwanted(self, wanted: Collection[tuple[str, str]], spared: Collection[str]) -> None:
        """A workflow's folder covers one request. Its `wanted` outputs and the `spared` IDs stay.

        Of other kept outputs, only those go that can be had again without the archive.
        """
        folder = self.folder

        def can_be_had_again(stored: StoredOutput) -> bool:
            # In a flat folder a merge may be the command's, and the only copy of its reads.
            is_merge = bool(stored.delivery and stored.delivery.parts)
            if stored.is_partial or (is_merge and folder.layout == "workflow"):
                return True
            files = folder.stored_files(stored)
            return bool(files) and all(file.copied or folder.is_our_link(file) for file in files)

        with folder.locked():
            others = [
                stored
                for stored in folder.record.all_outputs()
                if stored.claims
                and (stored.id, stored.key) not in wanted
                and stored.id not in spared
            ]
            for_step = {s.id for s in others if any(c.purpose == "use" for c in s.claims)}
            self._end((s for s in others if s.id in for_step), self._is_our_input, evict=True)
            self._end(others, self._is_our_input)
            self._end(filter(can_be_had_again, others), self._is_ours_or_kept)

    # Asking

    def due(self) -> set[str]:
        """The IDs that have an output with no holds left."""
        return {stored.id for stored in list(self.folder.record.unheld)}

    def has(self, output: Output, purposes: Collection[Purpose] = ("use", "step")) -> bool:
        """Whether we hold `output` for a step."""
        stored = self.folder.record.output(output.id, output.key)
        claims = stored.claims if stored else ()
        return any(c.purpose in purposes and c.holder == self.holder for c in claims)

    def is_kept(self, output: Output) -> bool:
        stored = self.folder.record.output(output.id, output.key)
        return stored is not None and stored.is_kept

    def spare_room_taken(self) -> int:
        with self.folder.locked():
            self.folder.widen()
            outputs = self.folder.record.all_outputs()
            return sum(claim.room for stored in outputs for claim in stored.claims)


def is_in_this_process(holder: str) -> bool:
    return holder.startswith(f"{this_writer()}/")


def _ended(
    stored: StoredOutput, test: Test, *, released: bool = False, evict: bool = False
) -> list[Ended]:
    """What came only for a step leaves the cache too. What was there before goes only if used."""
    over = [*filter(test, stored.claims)]
    evict |= any(claim.purpose == "use" for claim in over)
    evict &= released or not stored.was_cached
    return [Ended(stored.id, stored.key, *claim[:2], released, evict) for claim in over]
