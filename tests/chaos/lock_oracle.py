"""What a folder must hold under a lock, and what it must be told of the archive's changes.

It uses no code of the product.
"""

import copy
import csv
import re
from pathlib import Path

from lock_model import bounds, choice_of
from oracle import LOGS, demand, log_lines, md5, read

SAYINGS = {
    "replaced": r"(SRR\d+): \w+(?: has replaced|'s copy is replaced)",
    "withdrawn": r"(SRR\d+) is no longer listed",
    "added": r"(SRR\d+) was added",
}


def table(path, delimiter):
    return list(csv.DictReader((read(path) or b"").decode().splitlines(), delimiter=delimiter))


class LockOracle:
    """One folder's."""

    def __init__(self, folder, world, reads):
        self.folder, self.out, self.world, self.reads = folder, folder / "out", world, reads
        self._calls = set()
        self._last = None  # the last request and the archive then, if all went well
        self._results = {}  # by name: the md5s of the files that its result is of

    def _files(self):
        paths = (*self.out.rglob("*.fastq.gz*"), *self.folder.parent.glob("cache/files/*/*"))
        return [path for path in paths if path.is_file() and ".draft" not in str(path)]

    def _held(self):
        pieces = (piece for path in self._files() for piece in self.reads.pieces(path) or ())
        return {piece for piece in pieces if piece.whole and piece.edition != "flat"}

    def begin(self, step):
        self._before = self._held()
        own = [*self.out.glob("*.fastq.gz"), *self.out.glob("fastq/*.gz")]
        cached = self.folder.parent.glob("cache/files/*/*") if step.get("cache") else ()
        self._at_hand = {md5(read(path) or b"") for path in (*own, *cached)}
        aside = (path for path in self.out.glob("*.fastq.gz.kept-*") if not path.is_symlink())
        self._aside = {md5(read(path) or b"") for path in aside}

    def check(self, step, status, said, old, new, others):
        """`status` is None after a stop. The `others` ran at the same time, in other folders."""
        self.step, self.old, self.new, self.others = step, old, new, others
        self.done, self.failed = (log_lines(self.out / name, ()) for name in LOGS)
        # Another job's lock may be the one that this job has read.
        locks = (old, new) if others else (old,)
        limits = [[bounds(step, id, one, self.world) for one in locks] for id in step.accessions]
        self.must = set().union(*(set.intersection(*(m for m, _ in of)) for of in limits))
        self.may = set().union(*(may for of in limits for _, may in of))
        if step.get("first_runs"):
            self.must = set()
        is_whole = status == 0 or (status == 1 and step.way in ("command", "loop"))
        calls = self._check_calls(status)
        self._check_sayings(said, status)
        if not any(one.releases for one in (step, *others)):
            lost = {p for p in self._before - self._held() if p.run in self.world.withdrawn}
            demand(not lost, "lost", f"{lost}, which the archive has withdrawn")
        if status is not None and step.fetches:
            self._check_failures(status, is_whole)
        if is_whole and step.fetches:
            self._check_tables(status)
            self._check_locked()
        if status == 0 and step.task:
            self._check_results(calls)
        if not step.get("dry_run"):
            is_calm = status == 0 and not (step.outage or step.is_trial)
            self._last = (step, copy.deepcopy(self.world), set(self.may)) if is_calm else None
        return calls

    def _locked(self, id, status=0):
        """The copy that the run must come as, if the lock decides that."""
        step = self.step
        if not step.get("lock") or step.get("first_reads"):
            return None
        if any(other.get("update_lock") for other in self.others):
            return None
        is_written = status is not None and not (step.is_trial or self.others)
        if step.get("update_lock"):
            return self.new.copy(step, id) if is_written else None
        return self.old.copy(step, id) or (self.new.copy(step, id) if is_written else None)

    def _check_reads(self, paths, what, status=0):
        """Gives the runs that these files hold."""
        found = [self.reads.pieces(path) for path in paths]
        demand(None not in found, "wrong reads", f"{what}: {[path.name for path in paths]}")
        pieces = [piece for of_file in found for piece in of_file]
        runs = {piece.run for piece in pieces}
        demand(runs <= self.may, "wrong runs", f"{what} has {runs - self.may}")
        for id in runs:
            got = [piece for piece in pieces if piece.run == id]
            is_whole = self.step.get("first_reads") or all(piece.whole for piece in got)
            is_whole = is_whole and sorted(p.mate for p in got) == self.world.runs[id].mates
            demand(is_whole, "wrong reads", f"{what} has {got}")
            if locked := self._locked(id, status):
                same = {p.mate: p.edition for p in got} == self.world.reads_of(locked)
                demand(same, "not as locked", f"{what} has {got}")
                own = {md5(read(path)) for path in paths if path.name.startswith(id)}
                same = not own or (own == locked.md5s) == (locked.source == "ena")
                demand(same, "not as locked", f"{what} has the other archive's copy of {id}")
        return runs

    def _check_call(self, folder, status):
        _, name, *files = (folder / "begun").read_text().split()
        paths = [folder / Path(file).name for file in files]
        runs = self._check_reads(paths, f"the step on {name}", status)
        lacking = {id for id in self.must if self.step.unit_of(id) == name} - runs
        demand(not lacking, "wrong runs", f"the step on {name} lacks {lacking}")
        return name, [md5(read(path)) for path in paths]

    def _check_calls(self, status):
        new = {path.parent for path in self.folder.glob("calls/*/done")} - self._calls
        self._calls |= new
        return dict(self._check_call(folder, status) for folder in new)

    def _check_results(self, calls):
        step, before, self._results = self.step, self._results, {}
        results = self.folder / "results" / ("" if step.way == "snakemake" else step.task)
        for name in {step.unit_of(id) for id in self.must}:
            result = read(results / name)
            demand(result, "stalled", f"{name} has no result")
            call = self.folder / "calls" / result.decode().strip()
            self._results[name] = self._check_call(call, 0)[1]
        again = [name for name in calls if calls[name] == before.get(name)]
        demand(not (again and self._is_repeated()), "wasted", f"the step ran again for {again}")

    def _is_repeated(self):
        """Whether the last request went well, and was the same but for an update."""
        last, update = self._last and self._last[0], {"update_lock": True}
        is_same = last and last.settings | update == self.step.settings | update
        return bool(is_same) and last.entries == self.step.entries

    def _may_fail(self, id):
        step, world = self.step, self.world
        locks = (self.old, self.new) if self.others else (self.old,)
        copies = [one.copy(step, id) for one in locks if step.get("lock")]
        if step.get("update_lock") or not (copies and all(copies)):
            return bool(step.outage) or id not in world.listed or self._is_stale(id, copies)
        is_here = copies[0].md5s <= self._at_hand | self._aside
        is_here = is_here and not (self.others or step.get("first_reads"))
        return not is_here and self._is_stale(id, copies)

    def _is_stale(self, id, copies):
        if self.step.get("update_lock") and not self.others:
            return False
        return any(one and not self.world.serves(id, one) for one in copies)

    def _check_failures(self, status, is_whole):
        step, world = self.step, self.world
        doubts = set(filter(self._may_fail, self.may))
        unlisted = [
            id
            for id in step.accessions
            if not self.old.covers(step, id) and world.listed.isdisjoint(step.runs_of(id))
        ]
        demand(not status or doubts or unlisted or step.outage, "unfinished", f"{self.failed}")
        for id in self.may & self.failed.keys():
            line, locked = self.failed[id], self._locked(id, None)
            fellows = {one for one in doubts if step.unit_of(one) == step.unit_of(id)}
            demand(fellows or not is_whole, "unfinished", line)
            if locked and is_whole and not step.outage and fellows == {id}:
                demand("locked copy unavailable" in line, "wrong cause", line)
        for id in self.must if is_whole else ():
            is_told = status and self.failed.keys() & {id, step.unit_of(id), *step.accessions}
            demand(id in self.done or is_told, "unaccounted", f"{id}, with status {status}")

    def _check_tables(self, status):
        step = self.step
        listed = {row["run"] for row in table(self.out / "manifest.tsv", "\t")}
        demand(listed <= self.may, "wrong runs", f"the manifest has {listed - self.may}")
        seen = set()
        for row in table(self.out / "samplesheet.csv", ","):
            if step.is_trial and row.get("partial") != "true":
                continue
            paths = [Path(row[column]) for column in ("fastq_1", "fastq_2") if row[column]]
            runs = self._check_reads(paths, f"the row of {row['sample']}")
            demand(runs == {*row["run_accession"].split(";")}, "false row", f"{row}")
            seen |= runs
            if not paths[0].name.startswith("SRR") and not step.is_trial:
                lacking = {id for id in self.must if step.group_of(id) == row["sample"]} - runs
                demand(not lacking, "partial merge", f"{row['sample']} lacks {lacking}")
        if not (status or step.releases or step.is_trial):
            demand(self.must <= seen, "missing row", f"{self.must - seen}")

    def _check_locked(self):
        """A request that came to its end is in the lock, whoever else wrote meanwhile."""
        step, world = self.step, self.world
        if not step.get("lock") or step.is_trial or step.outage:
            return
        for accession in step.accessions:
            entry = self.new.entries.get(accession)
            is_in = entry and entry.choice == choice_of(step) and entry.is_complete
            is_gone = world.listed.isdisjoint(step.runs_of(accession))
            demand(is_in or is_gone, "not locked", f"{accession} has {entry}")
        if any(other.get("update_lock") for other in self.others):
            return
        for id in self.must & self.done.keys() & world.listed:
            locked = self.new.copy(step, id)
            demand(locked, "not locked", f"{id} was delivered")
            is_fresh = locked == world.copies[id][locked.source]
            demand(is_fresh or not step.get("update_lock"), "false lock", f"{id} is outdated")

    def _check_sayings(self, said, status):
        step, world = self.step, self.world
        told = {kind: set(re.findall(pattern, said)) for kind, pattern in SAYINGS.items()}
        switched = set(re.findall(r"(SRR\d+): \w+'s copy is replaced", said))
        true = {"withdrawn": world.withdrawn, "added": world.gained}
        true["replaced"] = world.replaced | switched
        if any(len(tissues) > 1 for tissues in world.tissues.values()) and step.get("where"):
            true["added"] = world.listed  # A new attribute lets a run into the lock.
        for kind, ids in told.items():
            demand(ids <= true[kind], "false change", f"{ids - true[kind]} as {kind}")
        is_silent = step.way == "loop" or (step.way == "nextflow" and status)
        if status is None or is_silent or step.outage or self.others or step.get("first_runs"):
            return
        owed = self._updated() if step.get("update_lock") else self._changed_since_last()
        for kind, ids in owed.items():
            demand(ids <= told[kind], "untold change", f"{ids - told[kind]} as {kind}")

    def _updated(self):
        step, world, lock = self.step, self.world, self.old
        if world.has_nothing_for(step):
            return {}
        entries = {id: entry for id in step.accessions if (entry := lock.entry(step, id))}
        runs = set().union(*(entry.runs for entry in entries.values()))
        copies = {id: one for id in runs if (one := lock.copy(step, id))}
        same = (id for id, entry in entries.items() if entry[:2] == (choice_of(step), True))
        return {
            "withdrawn": copies.keys() & world.withdrawn,
            "added": {id for one in same for id in step.runs_of(one)} & self.must - runs,
            "replaced": {
                id
                for id in self.must & copies.keys()
                if copies[id] != world.copies[id][copies[id].source]
                or self.new.copy(step, id) not in (None, copies[id])
            },
        }

    def _changed_since_last(self):
        """With no lock, the command does not look up a run that it has delivered."""
        step, world = self.step, self.world
        if step.get("lock") or not self._is_repeated():
            return {}
        then = self._last[1]
        ids = {id for one in step.entries if one not in world.runs for id in step.runs_of(one)}
        ids = {id for id in ids if all(world.verdicts(step, id))}
        from_ena = {id for id in ids & then.listed if then.copies[id]["ena"].md5s <= self._at_hand}
        return {
            "withdrawn": ids & then.listed - world.listed - step.accessions,
            "added": ids & world.listed - then.listed,
            "replaced": {
                id
                for id in from_ena & world.listed
                if then.copies[id] != world.copies[id] and "converted" not in self.done.get(id, "")
            },
        }
