"""What must hold for the user's step and its results, and which reads may or must leave the disk.

The step is use.sh, which keeps a copy of the files of each call. This uses no code of the product.
"""

import os
import re
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from typing import NamedTuple

from model import LOCAL
from oracle import demand, read
from read_oracle import LOCAL_PIECE, NAME, PACKINGS, id_of

DATA = re.compile(r"\.(fastq|sra|bam|part)")


class Call(NamedTuple):
    task: str
    name: str
    files: list  # the ending and the pieces of each; none unless the call succeeded

    @property
    def pieces(self):
        return {piece for _, pieces in self.files for piece in pieces}

    @property
    def runs(self):
        return {piece.run for piece in self.pieces}


class UseOracle:
    def __init__(self, tables):
        self.tables, self.reads, self.folder = tables, tables.reads, tables.folder
        self.calls = {}
        self.kept = set()  # reads that were in the folder before, or were fetched to keep
        self.used = set()  # reads on which a step has succeeded
        self.releasable = set()  # those of them that a request with a limit has met since
        self.for_use = set()  # the paths of files that were fetched only for a step
        self.fetched = {}  # by run: the settings with which it was delivered
        self.finished = {}  # by name: its runs, and all else that its result depends on
        self.sra_wanted = set()
        self.spoilt = set()  # runs of which the archive has had a broken file
        self.replacing = set()  # runs whose other copy a stopped request may have been making
        self.republished = set()  # any later look-up may find that these have other reads

    def on_disk(self):
        """Whole reads in the folder: if in a run's own file, how they are packed, and the piece."""
        found = set()
        for path in set(self.reads.folder.glob("*")) - set(self.reads.folder.glob("partial_*")):
            match = NAME.fullmatch(path.name.partition(".kept-")[0])
            for piece in self.reads.pieces(path) or ():
                places = (
                    {False, match["id"] == piece.run}
                    if piece.whole and piece != LOCAL_PIECE
                    else ()
                )
                found |= {(is_own, match["ending"], piece) for is_own in places}
        return found

    def unsettle(self, ids):
        """These runs may have to be fetched and used again."""
        self.fetched = {id: how for id, how in self.fetched.items() if id not in ids}
        self.finished = {name: of for name, of in self.finished.items() if ids.isdisjoint(of[0])}

    @contextmanager
    def watching(self, step):
        """Only what two looks in a row have seen was surely there at one time."""
        self._before, self._peak, done = self.on_disk(), 0, threading.Event()
        self.kept &= self._before  # less what the user has deleted
        if not step.get("cache"):  # What lies in one that is no longer named may stay.
            self.for_use -= set(self.folder.glob("cache/**/*"))
        self._spared = set(self._data()) - self.for_use
        self._cached = {run for path in self._spared for run in self._cached_runs(path)}
        self._allowed = sum({inode: n for (inode, _), n in self._sizes().items()}.values())
        self._whole = {
            id
            for id in step.asked
            if self.reads.delivery(id, step.ending, [id], step.get("first_reads"))
        }

        def watch():
            before = {}
            while step.releases and not done.wait(0.004):
                now = self._sizes()
                both = {key[0]: min(now[key], before[key]) for key in now.keys() & before.keys()}
                self._peak, before = max(self._peak, sum(both.values())), now

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

    def _cached_runs(self, path):
        """Those in a file of a cache, or in the file that a note describes."""
        file = path.parents[2] / "files" / path.parent.name / path.name.removesuffix(".json")
        return {piece.run for piece in self.reads.pieces(file) or ()}

    def _data(self):
        for top in ("out", "cache"):
            for parent, folders, names in os.walk(self.folder / top):
                folders[:] = [name for name in folders if not name.endswith(("locks", "logs"))]
                yield from (self.folder / parent / name for name in names if DATA.search(name))

    def _sizes(self):
        found = {}
        for path in set(self._data()) - self._spared:
            if ".kept-" in path.name:  # The user had it before, under another name.
                continue
            if path.parent.name == "fastq" and path.is_symlink():  # The manual does not count it.
                continue
            with suppress(FileNotFoundError):
                info = path.lstat()
                found[info.st_ino, path.name] = 512 * info.st_blocks
        return found

    def check(self, step, status, successes, sent, said):
        """`status` is as for the tables. `successes` are the requests that exited with 0."""
        requests = [step, step.second] if step.second else [step]
        calls = self._new_calls(requests)
        self._check_deletions(requests, status)
        for request in requests:
            if request in successes and not request.get("allow_failures"):
                self._check_results(request, request.units, alone=status is not None)
        if status is not None:
            whole = {n: ids for n, ids in step.units.items() if self._is_delivered(step, ids)}
            self._check_results(step, {n: whole[n] for n in whole.keys() - {*step.failing}}, True)
        if step.second:
            self.unsettle(set(step.covered))
        else:
            self._check_nothing_repeated(step, status, calls, sent)
        self._check_room(step, status, said)
        return calls

    def _is_delivered(self, step, ids):
        groups = {step.group_of(id) for id in ids if step.way != "snakemake" or step.per != "runs"}
        return (ids | groups) - {None} <= self.tables.done.keys()

    def _new_calls(self, requests):
        new = []
        for folder in sorted(self.folder.glob("calls/*")):
            if folder.name in self.calls or not read(folder / "begun"):
                continue
            task, name, *names = (folder / "begun").read_text().split()
            demand(not (folder / "disturbed").exists(), "disturbed", f"{names}, while in use")
            paths = [folder / name.rpartition("/")[2] for name in names]
            paths = paths if (folder / "done").exists() else []
            files = [(NAME.fullmatch(p.name)["ending"], self.reads.pieces(p)) for p in paths]
            meddled = any(read(path) in self.reads.meddled.values() for path in paths)
            sound = all(pieces is not None for _, pieces in files)
            demand(sound, "wrong reads", f"{name} got {names}" + ", of the user's" * meddled)
            self.calls[folder.name] = call = Call(task, name, files)
            if name == LOCAL:
                demand(call.pieces <= {LOCAL_PIECE}, "wrong reads", f"{name} got {call.pieces}")
                continue
            request = next(request for request in requests if request.task == task)
            demand(name in request.units, "wrong reads", f"the step ran on {name}")
            if files:
                why = self._objection(request, call)
                demand(not why, "wrong reads", f"the step on {name} got {why}")
                self.used |= {(ending, piece) for ending, pieces in files for piece in pieces}
                new.append(call)
        return new

    def _objection(self, step, call):
        """Why these are not the reads that the name has in this request."""
        runs = step.units[call.name]
        may_have = self.tables.candidates(call.name) if call.name in step.groups else set()
        if not runs <= call.runs <= runs | may_have:
            return f"{sorted(call.runs)}, not {sorted(runs)}"
        pieces = sorted((p for _, pieces in call.files for p in pieces), key=lambda p: p[:2])
        if any((ending in PACKINGS) != step.wants_fastq for ending, _ in call.files):
            return f"no {step.ending} files"
        first = step.get("first_reads")
        earlier = call.runs - runs if first else ()  # a trial may merge these whole
        for mate in ("_1", "_2", "") if step.wants_fastq else ():
            own = [piece for piece in pieces if piece.mate == mate]
            if not self.reads.fits(own, mate, sorted(call.runs), first, earlier):
                return f"other amounts: {own}"
        flat = {piece.run for piece in pieces if piece.edition == "flat"} & runs
        flat = [id for id in flat if not self.reads.may_be_flat(step, id)]
        return flat and f"made-up qualities of {flat}"

    def _check_results(self, step, units, alone):
        for name in units:
            folder = self.folder / "results" / ("" if step.way == "snakemake" else step.task)
            call = self.calls.get((read(folder / name) or b"").decode().strip())
            demand(call and call.task == step.task, "stalled", f"{name} has no result")
            why = self._objection(step, call) if call.name == name else f"{call.name}'s reads"
            demand(not why, "stale result", f"that of {name} is of {why}")
            for id in call.runs if alone else ():
                now = self.reads.pieces_of(id, step.ending, [id], step.get("first_reads"))
                then = {piece for piece in call.pieces if piece.run == id}
                if self.tables.is_released(id):  # The user may have put ENA's lesser copy there.
                    now = {piece for piece in now or () if piece.edition != "flat"}
                demand(not now or now == then, "stale result", f"{name}: {then}, but now {now}")

    def _check_deletions(self, requests, status):
        step, now = requests[0], self.on_disk()
        self.spoilt |= set(filter(step.is_spoilt, step.asked))
        if any(request.releases for request in requests):
            self.releasable |= self.used
        for id in filter(self.tables.is_released, self.reads.runs):
            demand(any(p.run == id for _, p in self.used), "released unused", id)
        for is_own, ending, piece in self.kept - now if step.way != "snakemake" else ():
            # NCBI's copy replaces ENA's if that has made-up qualities, or a file of it is broken.
            is_bad = piece.edition == "flat" or piece.run in self.spoilt - self.reads.brought
            # With both archives, one copy's lone mate gives way to the other copy's pair.
            is_lone = piece.run in map(id_of, self.reads.ever_meddled)
            is_bad = is_bad or (is_lone and step.get("database") == "any" and status is None)
            using = (
                r for r in requests if piece.run in r.asked or r.group_of(piece.run) in r.groups
            )
            is_asked = piece.run in self.replacing or any(one.wants_fastq for one in using)
            replaced = is_bad and is_asked
            if (
                piece.run in self.republished
            ):  # Newer reads replace a merge, or a link to the cache.
                cached = map(self.reads.pieces, self.folder.glob("cache/files/*/*"))
                was_own = (True, ending, piece) in self._before
                replaced = replaced or not was_own or [piece] in cached
            sound = (ending, piece) in self.releasable or replaced
            sound = sound or (step.way == "nextflow" and not is_own)
            demand(sound, "deleted unused", f"{piece} as {ending}")
        if step.stop and step.wants_fastq:
            self.replacing |= step.asked & self.spoilt
        keeping = [r for r in requests if not (r.releases or r.get("metadata"))]
        # An .sra that was fetched for a step may stay if that step has not succeeded.
        staying = requests if status or step.second else keeping
        self.sra_wanted.update(*(r.asked for r in staying if r.ending == ".sra"))
        for request in keeping if len(keeping) == len(requests) else ():
            ours = {(o, e, p) for o, e, p in now if e == request.ending and p.run in request.asked}
            self.kept |= ours - self._before
            if status is not None and not request.get("first_reads"):
                ours = {one for one in ours if one[2].run in self.tables.done and one[0]}
                ours = {one for one in ours if one[2] in self._delivered(request, one[2].run)}
                self.kept |= ours
                self.releasable -= {one[1:] for one in ours}
        self.kept &= now

    def _delivered(self, step, id):
        return self.reads.pieces_of(id, step.ending, [id], None) or ()

    def _check_nothing_repeated(self, step, status, calls, sent):
        tables = self.tables
        self.unsettle({id for id in step.asked if self.fetched.get(id) != step.content})
        if step.way in ("snakemake", "nextflow"):
            self.unsettle(step.runs.keys() - step.asked)
        keys = {}
        for name, ids in step.units.items():
            runs = ids | (tables.candidates(name) if name in step.groups else set())
            how = step.get("exec") or step.task, step.get("merge")
            if step.way == "nextflow":  # where `meta` has the accessions that led to the runs
                how += ({entry for entry in step.entries if ids & {*step.runs_of(entry)}},)
            keys[name] = runs, ids, how, step.way != "command" and step.releases
        self.finished = {
            name: key
            for name, key in self.finished.items()
            if keys.get(name, step.way in ("command", "loop") and key) == key
        }
        finished = self.finished.keys() & keys.keys()
        counts = Counter(call.name for call in calls)
        again = [name for name, count in counts.items() if count > 1 or name in finished]
        demand(not again, "wasted", f"the step ran again for {again}")
        skips = step.way != "nextflow" or step.remembers
        unneeded = {id for name in finished for id in step.units[name] if skips and step.releases}
        if not step.releases:  # which may delete reads for their room, and fetch them later
            unneeded |= self._whole & self.fetched.keys()
        again = [name for name, size in sent.items() if size and name[:10] in unneeded]
        demand(not again, "wasted", f"{again} were fetched again")
        if status is not None and not (step.outage or step.get("metadata")):
            sound = {id for id in step.asked & tables.done.keys() if not step.is_spoilt(id)}
            sound -= self.republished
            self.fetched |= dict.fromkeys(sound, step.content)
            for name, ids in step.units.items():
                if ids <= sound and name not in step.failing and self._is_delivered(step, ids):
                    self.finished[name] = keys[name]

    def _check_room(self, step, status, said):
        tables, alone = self.tables, step.releases and not step.second
        self.for_use = set(self._data()) - self._spared if alone else set()
        if alone and step.get("max_disk")[:-1].isdecimal():
            limit = max(int(step.get("max_disk")[:-1]), self._allowed)
            # The manual allows one sample more where kept reads of a failed step fill the limit.
            limit += int(step.get("max_disk")[:-1]) * bool(self.kept and "fetched beyond" in said)
            demand(self._peak <= limit, "over the limit", f"{self._peak} bytes")
        if status is None or step.get("metadata"):
            return
        # A trial leaves the .sra for the whole conversion that a stopped workflow has planned.
        may_wait = step.get("first_reads") and step.way in ("snakemake", "nextflow")
        for id in () if may_wait else step.asked & tables.done.keys() - self.sra_wanted:
            path = self.reads.folder / f"{id}.sra"
            is_users = self.reads.is_meddled(path.name) or any(
                ending == ".sra" and piece.run == id for _, ending, piece in self.kept
            )
            demand(is_users or not path.exists(), "litter", f"{path.name}, which nothing needs")
        if alone and not (status or step.get("allow_failures")):
            left = [
                str(path.relative_to(self.folder))
                for path in self.for_use
                if ".kept-" not in path.name and not self.reads.is_meddled(path.name)
                # A run that was partly in the cache leaves it only if a step has used those files.
                if self._cached.isdisjoint(self._cached_runs(path))
            ]
            demand(not left, "litter", f"{left}, after all was released")
