"""What must hold after each of a series of requests into one folder, by the manual."""

import re
from collections import defaultdict

from oracle import LOGS, TABLES, demand, log_lines, md5, read
from read_oracle import NAME, PACKINGS, Reads
from request_script import ENDINGS, TYPO, group_of

OURS = {*LOGS, *TABLES, ".adaptiseq-wf"}


class RequestOracle:
    """What the command and the workflow both promise."""

    def __init__(self, script, folder, reads):
        self.script, self.folder, self.out = script, folder, folder / "out"
        self.reads = Reads(script.runs, reads)
        self.users = set()  # md5s of all that the user ever wrote
        self.precious = set()  # those of them that the user has not destroyed since
        self.done, self.failed, self.rows = {}, {}, {}
        self.merged = {}  # the runs that success.log gives for each group

    def digests(self):
        return {md5(path.read_bytes()) for path in self.reads.folder.glob("*") if path.is_file()}

    def check(self, step, status):
        """`status` is None if the request was stopped."""
        self.step, self.asked = step, self.script.runs_of(step.entries)
        self.groups = {group_of(self.script.runs[id], step.merge or "ex") for id in self.asked}
        self.groups = self.groups if step.merge else set()
        self.reads.check_files()
        demand(self.precious <= self.digests(), "lost", "a file that the user wrote is gone")
        before = self.done
        self.done, self.failed = (log_lines(self.out / name, self.users) for name in LOGS)
        both = self.done.keys() & self.failed.keys()
        demand(not both, "both logs", f"{both}")
        self.merged = {}
        for id, line in self.done.items():
            demand(self.reads.members(id), "false line", f"{line!r} names nothing")
            if id not in self.script.runs:
                self.merged[id] = re.findall(r"SRR\d+", line.partition("merged from")[2])
            self._check_line(id, line, is_old=before.get(id) == line, stopped=status is None)
        if status is not None:
            self.rows = self.reads.rows(self.out / "samplesheet.csv", self.users, self.is_excused)
            self._check_request()
            self.check_outcome(status)
            self._check_litter()

    def _check_line(self, id, line, is_old, stopped):
        parts = self.merged.get(id, [id])

        def is_true(name):
            if stopped and self.reads.holds(name, parts, self.out / ".work/files"):
                return True  # a workflow links it into fastq/ later
            unseen = (stopped and is_old) or self.is_excused(name)
            return self.reads.holds(name, parts) or (unseen and self.reads.is_meddled(name))

        endings = PACKINGS if id in self.merged or "converted" in line else (".fastq.gz", ".sra")
        true = any(all(map(is_true, self.reads.names(id, e, parts))) for e in endings)
        demand(true, "false line", f"{line!r}, but its files do not hold these reads")

    def _check_request(self):
        step, ending = self.step, ENDINGS[self.step.format]
        demand(TYPO in self.failed or TYPO not in step.entries, "unaccounted", TYPO)
        for id in () if step.metadata else (*self.asked, *self.groups):
            demand(id in self.done or id in self.failed, "unaccounted", f"{id} is in neither log")
            if id in self.done:
                parts = self.merged.get(id, [id])
                for name in self.reads.names(id, ending, parts):
                    there = self.reads.holds(name, parts) or self.is_excused(name)
                    demand(there, "wrong format", f"{id} is logged, without a sound {name}")
            elif id in self.asked:
                files = (*self.script.runs[id].files, self.script.runs[id].sra)
                spoilt = step.faults.keys() & {file.name for file in files}
                demand(spoilt, "unfinished", f"with no fault: {self.failed[id]!r}")
            else:
                demand(self.may_refuse(id), "unfinished", f"{self.failed[id]!r}")
        for id in self.rows.keys() - self.script.runs.keys():
            logged = self.rows[id] == self.merged.get(id)
            demand(logged, "false row", f"{id} has a row, but success.log has no such merge")

    def is_mixed(self, ids):
        return len({"_1" in self.reads.editions[id] for id in ids}) > 1

    def require_rows(self, ids):
        """These runs must be in the sheet, and in merged files if there are any."""
        listed = {part: id for id, parts in self.rows.items() for part in parts}
        demand(listed.keys() >= set(ids), "missing row", f"{set(ids) - listed.keys()}")
        for group, parts in self.merged.items():
            alone = [part for part in parts if listed.get(part) == part]
            gone = any(map(self.is_excused, self.reads.folder_names(group)))
            demand(gone or not alone, "missing row", f"{group} is merged, but {alone} are listed")

    def _check_litter(self):
        # Reads are staged in a cache's parts/. Its other drafts may wait for `cache prune`.
        litter = [path for path in self.out.rglob("*.draft") if ".cache" not in path.parts]
        litter += self.out.glob(".cache/parts/*.draft")
        litter += self.folder.glob("cache/parts/*.draft") if self.step.cached else ()
        for path in {*self.out.iterdir(), *self.reads.folder.glob("*")}:
            name, kept, _ = path.name.partition(".kept-")
            final, part, _ = name.partition(".part")
            if kept:  # with reason if it is the user's, or holds reads that others have replaced
                sound = md5(read(path) or b"") in self.users or (
                    NAME.fullmatch(name) and read(path)
                )
            elif part:  # of use until its file has come
                sound = NAME.fullmatch(final) and not (self.out / final).exists()
            else:
                sound = name in self.expected or NAME.fullmatch(name)
            litter += [] if sound else [path]
        demand(not litter, "litter", ", ".join(str(p.relative_to(self.folder)) for p in litter))


class CommandOracle(RequestOracle):
    """A folder of the command adds each request to the earlier ones."""

    expected = OURS

    def __init__(self, script, folder):
        super().__init__(script, folder, folder / "out")
        self.known = set()  # runs that the folder must know
        self.maybe = set()  # and those that it may, as a request can be stopped at any point
        self.given_up = set()  # lines that the user has deleted from fail.log
        self.endings = set()  # of all formats that were asked for
        self._list = []  # what list.txt held at the last request, if that came to its end
        self._entries = defaultdict(set)  # that have led to each run; "" if not from the list
        self._last = []  # what list.txt held at the last request
        self._ever_merged = set()
        self._sheet = set()  # the runs that have had a row

    def is_excused(self, name):
        """-m hashes nothing, so it cannot see an edit."""
        return self.step.metadata and self.reads.meddled.get(name) is not None

    def check(self, step, status):
        asked, failed, delivered = self.script.runs_of(step.entries), self.failed, self.done
        self.endings.add(ENDINGS[step.format])
        self.maybe |= asked
        left = set(self._list) - set(step.entries) if step.listed else set()
        over = (self.given_up | (left & failed.keys())) - asked - set(step.entries)
        for entry in step.entries:
            for id in self.script.runs_of([entry]):
                self._entries[id].add(entry if step.listed else "")
        if step.listed and step.merge:  # what has left the list unfetched must not block a merge
            dropped = set(self._last) - set(step.entries)
            unwanted = {id for id in self.maybe - asked if self._entries[id] <= dropped}
            over |= {id for id in unwanted if not self.reads.folder_names(id)}
            # So may a run whose files the user has done away with, unless they were merged.
            harmed = {NAME.fullmatch(name)[1] for name in self.reads.ever_meddled}
            self.known -= harmed - self._ever_merged
        # Whatever has not arrived may have been given up with a list or a line.
        self.known &= delivered.keys() | asked
        if status is not None:
            self.known |= asked
            self.maybe -= {id for id in over if not self.reads.folder_names(id)}
        super().check(step, status)
        stuck = (over - self.groups) & self.failed.keys() if status is not None else ()
        demand(not stuck, "not given up", f"{stuck} are still in fail.log")
        self._ever_merged.update(*self.merged.values())
        self.given_up = set()
        if step.listed:
            self._last, self._list = step.entries, step.entries if status is not None else []

    def may_refuse(self, group):
        ids = self.maybe.intersection(self.reads.members(group))
        # A run of an earlier request is not fetched again, and may be here in another format.
        unfit = ids - self.done.keys() or (ids - self.asked and len(self.endings) > 1)
        return bool(unfit) or self.is_mixed(ids)

    def check_outcome(self, status):
        step, reads = self.step, self.reads
        ours = {*step.entries} & {TYPO} if step.metadata else {TYPO} & {*step.entries} | self.asked
        failures = (ours | self.groups) & self.failed.keys()
        demand(status == bool(failures), "exit status", f"{status}, and {failures} failed")
        for group, parts in self.merged.items():
            known = self.known | self.done.keys() | self.failed.keys()
            lacking = known.intersection(reads.members(group)).difference(parts)
            demand(not lacking, "partial merge", f"{group} is logged without {lacking}")
            current = any(reads.is_current(group, ending, parts) for ending in PACKINGS)
            demand(current or step.metadata, "outdated merge", f"{group} is not its parts")
        whole = {id for id in reads.runs if any(reads.has(id, ending) for ending in PACKINGS)}
        touched = {NAME.fullmatch(name)[1] for name in reads.ever_meddled}
        owed = self._sheet & whole - touched - self.failed.keys()
        if not step.metadata and step.format != "sra":
            owed |= self.asked & self.done.keys()
        if owed:
            self.require_rows(owed)
        self._sheet = {part for parts in self.rows.values() for part in parts}
        for id in () if step.metadata or ".sra" in self.endings else self.asked:
            left = "converted" in self.done.get(id, "") and (self.out / f"{id}.sra").exists()
            demand(not left or reads.is_meddled(f"{id}.sra"), "litter", f"{id}.sra")


class WorkflowOracle(RequestOracle):
    """A workflow's folder covers the present config alone."""

    expected = OURS | {".cache", ".work", "fastq"}

    def __init__(self, script, folder):
        super().__init__(script, folder, folder / "out/fastq")
        self.used = set()  # the runs and groups whose files the pipeline's rule may have read

    def is_excused(self, name):
        """Reads that were deleted after use stay away."""
        gone = self.reads.is_meddled(name) and self.reads.meddled[name] is None
        return gone and NAME.fullmatch(name)[1] in self.used

    def check(self, step, status):
        runs = self.script.runs_of(step.entries)
        groups = {group_of(self.script.runs[id], step.merge) for id in runs if step.merge}
        self.used |= runs | (groups if self.script.count == "experiments" else set())
        super().check(step, status)

    def may_refuse(self, group):
        ids = self.asked.intersection(self.reads.members(group))
        return bool(ids - self.done.keys()) or self.is_mixed(ids)

    def check_outcome(self, status):
        step, runs = self.step, self.script.runs
        failing = bool(self.failed) and not step.allow_failures
        demand(status == failing, "exit status", f"{status}, and fail.log has {self.failed}")
        covered = self.asked | self.groups | ({TYPO} & {*step.entries})
        others = {*self.done, *self.failed, *self.rows} - covered
        demand(not others, "false line", f"{others} are not of this config")
        for group, parts in self.merged.items():
            wanted = sorted(self.asked.intersection(self.reads.members(group)))
            demand(parts == wanted, "partial merge", f"{group} has {parts}, not {wanted}")
        released = {NAME.fullmatch(n)[1] for n in self.reads.meddled if self.is_excused(n)}
        self.require_rows(self.asked & self.done.keys() - released)
        for id in self.asked:
            counted = id if self.script.count == "runs" else runs[id].experiment
            parts = self.asked.intersection(self.reads.members(counted))
            groups = {group_of(runs[part], step.merge) for part in parts if step.merge}
            if parts <= self.done.keys() and (counted in runs or groups <= self.done.keys()):
                found, wanted = read(self.folder / "counts" / counted), self.reads.count(parts)
                true = found == b"%d\n" % wanted
                demand(true, "wrong count", f"{counted} has {wanted} reads, not {found}")
