"""What the archive has, what a lock file says, and how a lock may change, by the manual.

It uses no code of the product.
"""

import csv
import json
from collections import defaultdict
from typing import NamedTuple

from oracle import demand, read
from read_oracle import NAME


class Copy(NamedTuple):
    source: str
    md5s: frozenset


class World:
    """The archive as it is now, and the files that it has ever had."""

    def __init__(self, runs):
        self.runs, self.listed, self.withdrawn = runs, set(), set()
        self.broken = set()  # runs of which ENA lists a file that it does not serve
        self.first_seen = {}  # by folder: the runs that were listed at its first request
        self.gained, self.replaced = set(), set()
        self.tissues = {id: [run.tissue] for id, run in runs.items()}  # the latest last
        self.copies = defaultdict(dict)  # by run and source
        self.editions = {}  # by md5: the run, and the edition of each mate that the file gives

    def offer(self, id, source, files):
        self.copies[id][source] = Copy(source, frozenset(file.md5 for file in files))
        for file in files:
            if source == "ncbi":
                self.editions[file.md5] = id, dict.fromkeys(self.runs[id].mates, 0)
            else:
                edition = "flat" if self.runs[id].defect == "flat" else file.edition
                self.editions[file.md5] = id, {NAME.fullmatch(file.name)["mate"]: edition}

    def reads_of(self, copy):
        return {mate: n for md5 in copy.md5s for mate, n in self.editions[md5][1].items()}

    def serves(self, id, copy):
        is_broken = id in self.broken and copy.source == "ena"
        return id in self.listed and copy == self.copies[id][copy.source] and not is_broken

    def has_nothing_for(self, step):
        """An update then leaves the lock, since an outage can look the same."""
        return all(self.listed.isdisjoint(step.runs_of(id)) for id in step.accessions)

    def visible(self, step):
        """The listed runs that a request must know of. A workflow keeps its earlier answers."""
        asks = step.way in ("command", "loop") or step.get("update_lock")
        asks = asks or step.get("resolve_again")
        return self.listed if asks else self.listed & self.first_seen[step.folder]

    def verdicts(self, step, id):
        """What `where` may say of a run. Only an update must ask for the attributes again."""
        test, tissues = step.get("where"), self.tissues[id][-1 if step.get("update_lock") else 0 :]
        if not test or test.startswith("run"):
            return {not test or id != test.partition("=")[2]}
        return {(tissue == "liver") != ("!" in test) for tissue in tissues}


class Entry(NamedTuple):
    choice: tuple  # the settings, and the test of `where`
    is_complete: bool
    runs: set


def choice_of(step):
    database = step.get("database") or "ena"
    settings = "format=fastq.gz" + f" database={database}" * (database != "ena")
    return settings, step.get("where") and step.get("where").lower()


class Lock:
    def __init__(self, path):
        self.data, self.entries, self.copies = read(path), {}, {}
        text = (self.data or b"").decode()
        demand(self.data is None or text.endswith("\n"), "bad lock", "it is cut short")
        for row in csv.DictReader(text.splitlines(), delimiter="\t"):
            demand(None not in (*row, *row.values()), "bad lock", f"{row}")
            choice = row["settings"], *json.loads(row["where"] or "[null]")
            for accession in row["accession"].split(";"):
                new = Entry(choice, row["complete"] == "true", set())
                entry = self.entries.setdefault(accession, new)
                demand(entry[:2] == new[:2], "bad lock", f"{accession} has two choices")
                entry.runs.update(filter(None, [row["run"]]))
            if row["file"]:
                name = row["settings"], row["run"]
                md5s = self.copies[name].md5s if name in self.copies else frozenset()
                self.copies[name] = Copy(row["source"], md5s | {row["md5"]})

    def copy(self, step, id):
        return self.copies.get((choice_of(step)[0], id))

    def entry(self, step, accession):
        """None unless it was chosen with the request's settings, whatever its `where`."""
        entry = self.entries.get(accession) if step.get("lock") else None
        return entry if entry and entry.choice[0] == choice_of(step)[0] else None

    def covers(self, step, accession):
        entry = self.entry(step, accession)
        is_same = entry and entry[:2] == (choice_of(step), True)
        return bool(is_same) and not step.get("update_lock")


def bounds(step, accession, lock, world):
    """The runs that an accession must give, and those that it may."""
    entry = lock.entry(step, accession)
    if lock.covers(step, accession):
        return entry.runs, entry.runs
    ids = set(step.runs_of(accession))
    must = {id for id in ids & world.visible(step) if all(world.verdicts(step, id))}
    # Only an update drops a withdrawn run that the lock or the folder has.
    is_exact = step.get("update_lock") and not (step.outage or world.has_nothing_for(step))
    known = world.listed if is_exact else world.listed | world.withdrawn
    may = {id for id in ids & known if any(world.verdicts(step, id))}
    if step.outage:  # What cannot be looked up stays locked as it was.
        stays = entry.runs if entry and entry.choice == choice_of(step) else set()
        untested = {id for id in ids if step.needs_ncbi(id) or step.outage == "ena"}
        return must & stays, may | stays | untested
    return must, may


def check_change(old, new, writers, world):
    """`writers` are the requests that may have written the lock."""
    demand(writers or new.data == old.data, "lock changed", "by a request that never writes it")
    for accession in old.entries.keys() | new.entries.keys():
        before, now = old.entries.get(accession), new.entries.get(accession)
        if before == now:
            continue
        ours = [w for w in writers if accession in w.accessions and not old.covers(w, accession)]
        demand(ours, "lock changed", f"{accession} from {before} to {now}")
        if now is None:
            gone = world.listed.isdisjoint(ours[0].runs_of(accession))
            is_updated = any(w.get("update_lock") and not world.has_nothing_for(w) for w in ours)
            demand(gone and is_updated, "lock changed", f"{accession} has left it")
            continue
        limits = [bounds(w, accession, old, world) for w in ours if choice_of(w) == now.choice]
        sound = any(must <= now.runs <= may for must, may in limits)
        demand(sound, "false lock", f"{accession} has {now.runs}; the bounds are {limits}")
        if now.is_complete and not (before and before[:2] == now[:2]):
            unfit = {id for id in now.runs if not any(any(world.verdicts(w, id)) for w in ours)}
            demand(not unfit, "false lock", f"{accession} has {unfit}, which fail its test")
        if now.is_complete and now.choice[1] is None and (before or now).choice == now.choice:
            lacking = world.visible(ours[0]).intersection(ours[0].runs_of(accession)) - now.runs
            demand(not lacking, "false lock", f"{accession} is complete without {lacking}")
    is_updated = any(step.get("update_lock") for step in writers)
    listed = {(entry.choice[0], id) for entry in new.entries.values() for id in entry.runs}
    for name in listed:
        id, before, now = name[1], old.copies.get(name), new.copies.get(name)
        if before and before != now:
            is_stale = id in world.listed and not world.serves(id, before)
            # A job beside the update may list a withdrawn run's accession again, with no files.
            is_stale |= len(writers) > 1 and not now and id not in world.listed
            demand(is_updated and is_stale, "lock changed", f"{id} from {before} to {now}")
            stays = not now or now.source == before.source or id in world.broken
            demand(stays, "lock changed", f"{id} has left an archive that serves it")
        if now and before != now:
            owners = {world.editions.get(md5, [None])[0] for md5 in now.md5s}
            demand(owners == {id}, "false lock", f"{id} has the files of {owners}")
            is_lesser = "flat" in world.reads_of(now).values() and id in world.listed
            demand(not is_lesser, "false lock", f"{id} is locked with made-up qualities")
