"""Where a folder of the command and one of a workflow differ, by the manual."""

from collections import defaultdict

from model import TYPO
from oracle import CHECKSUMS, LOGS, TABLES, demand
from read_oracle import PACKINGS, id_of
from request_oracle import RequestOracle

OURS = {*LOGS, *TABLES, CHECKSUMS, ".adaptiseq-wf"}


class CommandOracle(RequestOracle):
    """A folder of the command adds each request to the earlier ones."""

    expected, may_lack_room = OURS, False

    def __init__(self, runs, served, folder):
        super().__init__(runs, served, folder, folder / "out")
        self.known = set()  # runs that the folder must know
        self.given_up = set()  # lines that the user has deleted from fail.log
        self.kinds = set()  # of all files that were asked for: their ending, and a trial's size
        self._list = []  # what the list held at the last request, if that came to its end
        self._entries = defaultdict(set)  # that have led to each run; "" if not from the list
        self._last = []  # what the list held at the last request
        self._ever_merged = set()
        self._unseen = set()  # runs that were released, or whose merge a second command withdrew
        self._sheet = set()  # the runs that have had a row

    def is_excused(self, name):
        """-m hashes nothing, so it cannot see an edit."""
        return self.step.get("metadata") and self.reads.meddled.get(name) is not None

    def remembers(self, parts):
        return not self.step.names or self.asked.isdisjoint(parts)

    def check(self, step, status):
        asked, failed, delivered = step.asked, self.failed, self.done
        for request in filter(None, (step, step.second)):
            self.kinds.add((request.ending, request.get("first_reads")))
            self.maybe |= request.asked
            self.left_out |= set(request.covered) - request.asked
        left = set(self._list) - set(step.entries) if step.listed else set()
        over = (self.given_up | (left & failed.keys())) - set(step.covered) - set(step.entries)
        over -= {id for ids in self.reads.named.values() for id in ids} - self.given_up
        for entry in (*step.entries, *step.names):
            for id in step.runs_of(entry):
                self._entries[id].add(entry if step.listed else "")
        if step.listed and step.get("merge"):  # what has left the list unfetched blocks no merge
            dropped = set(self._last) - set(step.entries)
            unwanted = {id for id in self.maybe - asked if self._entries[id] <= dropped}
            unwanted -= self._ever_merged | self._unseen  # Those came, though they may be gone now.
            over |= {id for id in unwanted - {*step.covered} if not self.reads.folder_names(id)}
            # So may a run whose files the user has done away with, unless they were merged.
            self.known -= set(map(id_of, self.reads.ever_meddled)) - self._ever_merged
        # Whatever has not arrived may have been given up with a list or a line.
        self.known &= delivered.keys() | asked
        if status is not None:
            self.known |= asked
            self.left_out -= asked
            self.maybe -= {id for id in over - delivered.keys() if not self.reads.folder_names(id)}
        super().check(step, status)
        stuck = (over - self.groups) & self.failed.keys() if status is not None else ()
        demand(not stuck, "not given up", f"{stuck} are still in fail.log")
        self._ever_merged.update(*self.merged.values())
        self._unseen |= asked if step.second and step.get("merge") else set()
        self._unseen.update(filter(self.is_released, asked))
        self.given_up = set()
        if step.listed:
            self._last, self._list = step.entries, step.entries if status is not None else []

    def may_refuse(self, group, spared=frozenset()):
        ids = self.candidates(group)
        # A run of an earlier request is not fetched again, and may be here in another format.
        unfit = ids - self.done.keys() - spared or (ids - self.asked and len(self.kinds) > 1)
        unfit = unfit or any(map(self.is_released, ids - self.asked))
        # Only the archive could say that a run of an earlier request is not in this group.
        is_unanswered = f"{TYPO} could not be looked up" in self.failed.get(group, "")
        unfit = unfit or (is_unanswered and TYPO in self.failed.keys() - {*self.step.entries})
        return bool(unfit) or self.is_mixed(ids)

    def check_outcome(self, status):
        step, reads = self.step, self.reads
        ours = {TYPO} & {*step.entries}
        if not step.get("metadata"):
            ours |= self.asked | self.groups | step.units.keys()
        failures = ours & self.failed.keys() if not step.get("allow_failures") else set()
        demand(status == bool(failures), "exit status", f"{status}, and {failures} failed")
        for group, parts in self.merged.items():
            self._check_merge(group, parts)
        here = {
            id
            for id in self.runs
            if any(reads.delivery(id, e, [id]) for e in PACKINGS) and not self.is_released(id)
        }
        touched = set(map(id_of, reads.ever_meddled))
        owed = self._sheet & here - touched - self.failed.keys() - self.left_out
        if not step.get("metadata") and step.wants_fastq:
            first = step.get("first_reads")
            there = {id for id in self.asked if reads.delivery(id, step.ending, [id], first)}
            # A failed command does not undo a delivery.
            owed |= {id for id in there if id in self.done or self.step_failed(id)}
            # Files that the user puts back after a release are not checked while none needs them.
            owed -= set(filter(self.is_released, reads.brought))
        if owed:
            self.require_rows(owed)
        self._sheet = self.whole_rows

    def _check_merge(self, group, parts):
        step, reads = self.step, self.reads
        known = (self.known | self.done.keys() | self.failed.keys()) - self.left_out
        # A released merge has no files to mislead with, and its line names its runs.
        if group in self.groups or not (any(reads.named.values()) or self.is_released(group)):
            lacking = known & self.candidates(group) - set(parts)
            if step.get("merge") == "name":
                lacking -= {id for ids in reads.named.values() for id in ids} - self.asked
            demand(not lacking, "partial merge", f"{group} is logged without {lacking}")
        if not (step.get("metadata") or any(map(self.is_released, (group, *parts)))):
            own = {piece for part in parts for piece in reads.pieces_under(part)}
            sizes = [(e, n) for e in PACKINGS for n in (None, *reads.trials)]
            found = [reads.pieces_of(group, e, parts, n) for e, n in sizes]
            found += [reads.pieces_of(group, e, parts, None, parts) for e in PACKINGS]
            demand(
                any(pieces and pieces <= own for pieces in found),
                "outdated merge",
                f"{group} is not its parts",
            )


class WorkflowOracle(RequestOracle):
    """A workflow's tables cover the present request alone."""

    expected, may_lack_room = OURS | {".cache", ".work", "fastq"}, True

    def __init__(self, runs, served, folder, reads):
        super().__init__(runs, served, folder, folder / reads)
        self.used = set()  # the runs and groups whose files Snakemake's rule may have read

    def is_excused(self, name):
        """Reads that were deleted after use stay away."""
        gone = self.reads.is_meddled(name) and self.reads.meddled[name] is None
        return gone and id_of(name) in self.used

    def remembers(self, parts):
        return False

    def check(self, step, status):
        self.maybe = step.asked
        if step.way == "snakemake":
            self.used |= step.asked | (step.groups if step.per != "runs" else set())
        super().check(step, status)

    def may_refuse(self, group, spared=frozenset()):
        ids = self.candidates(group)
        return bool(ids - self.done.keys() - spared) or self.is_mixed(ids)

    def check_outcome(self, status):
        step = self.step
        failing = bool(self.failed) and not step.get("allow_failures")
        demand(status == failing, "exit status", f"{status}, and fail.log has {self.failed}")
        covered = self.asked | self.groups | {*step.names.values()} | ({TYPO} & {*step.entries})
        others = {*self.done, *self.failed, *self.rows} - covered - step.units.keys()
        demand(not others, "false line", f"{others} are not of this config")
        for group, parts in self.merged.items():
            wanted = sorted(self.candidates(group))
            demand(parts == wanted, "partial merge", f"{group} has {parts}, not {wanted}")
        gone = {id_of(name) for name in self.reads.meddled if self.is_excused(name)}
        self.require_rows(
            {i for i in self.asked & self.done.keys() if not self.is_released(i)} - gone
        )
