"""What the logs, the samplesheet and the exit status must say after each request, by the manual."""

import csv
import io
import re
from pathlib import Path

from model import ENDINGS, LOCAL, TYPO
from oracle import LOGS, check_checksums, demand, log_lines, md5, read
from read_oracle import LOCAL_PIECE, NAME, PACKINGS, Reads, id_of


def trial_size(line):
    match = re.search(r"first (\d+) spots", line)
    return match and int(match[1])


class RequestOracle:
    """What the command and the workflows all promise."""

    def __init__(self, runs, served, folder, reads):
        self.runs, self.folder, self.out = runs, folder, folder / "out"
        self.reads = Reads(runs, served, reads)
        self.users = set()  # md5s of all that the user ever wrote
        self.precious = set()  # those of them that the user has not destroyed since
        self.done, self.failed, self.rows = {}, {}, {}
        self.whole_rows = set()  # the runs in rows that are not a trial's
        self.merged = {}  # the runs that success.log gives for each group
        self.left_out = set()  # runs that --where or --first-runs may have taken off its tables
        self.maybe = set()  # runs that the folder may know, as a request can stop at any point

    def digests(self):
        return {md5(path.read_bytes()) for path in self.reads.folder.glob("*") if path.is_file()}

    def is_released(self, id):
        return self.done.get(id, "").endswith("released\n")

    def check(self, step, status):
        """`status` is None if the request did not run to its end alone."""
        self.step, self.asked, self.groups = step, step.asked, step.groups
        for request in filter(None, (step, step.second)):
            self.reads.trials |= {request.get("first_reads")} - {None}
        for id, name in step.names.items():
            self.reads.named[name].add(id)
        self.reads.check_files()
        demand(self.precious <= self.digests(), "lost", "a file that the user wrote is gone")
        before, failed_before = self.done, self.failed
        self.done, self.failed = (log_lines(self.out / name, self.users) for name in LOGS)
        both = self.done.keys() & self.failed.keys()
        demand(not both, "both logs", f"{both}")
        self.merged = {}
        self.done.pop(LOCAL, None)  # its merge
        for id, line in self.done.items():
            demand(self.reads.members(id), "false line", f"{line!r} names nothing")
            if id not in self.runs:
                self.merged[id] = re.findall(r"SRR\d+", line.partition("merged from")[2])
            if not self.is_released(id):
                time, failure = line.split("\t")[0], failed_before.get(id, "")
                is_old = before.get(id, "").split("\t")[0] == time
                # A step's failure hides the line of a delivery only until the next try.
                is_old |= "your command failed" in failure and time <= failure.split("\t")[0]
                self._check_line(id, line, is_old, stopped=status is None)
        if status is not None:
            self._read_rows()
            self._check_request()
            self.check_outcome(status)
            self._check_litter()
            self._check_checksums()

    def _check_checksums(self):
        """The files in the samplesheet are delivered, unless they are the user's own."""
        reads, sheet = self.reads, (read(self.out / "samplesheet.csv") or b"").decode()
        there = (p for p in reads.folder.glob("*") if p.is_file() and NAME.fullmatch(p.name))
        listed = (p for p in there if f"{p}," in sheet and not reads.is_meddled(p.name))
        if self.step.get("metadata"):  # -m hashes nothing, and -k may have been killed first.
            listed = (p for p in listed if "\tsize\n" not in self.done.get(id_of(p.name), ""))
        owed = {str(path.relative_to(self.out)) for path in listed}
        check_checksums(self.out, self.users, owed, reads.is_meddled)

    def _check_line(self, id, line, is_old, stopped):
        parts, reads = self.merged.get(id, [id]), self.reads
        first, loose = trial_size(line), parts if id in self.merged and "partial" in line else ()

        def is_true(name):
            work = self.out / ".work/files"  # a workflow links these into fastq/ later
            if stopped and reads.holds(name, parts, first, loose, work):
                return True
            return ((stopped and is_old) or self.is_excused(name)) and reads.is_meddled(name)

        endings = (
            PACKINGS
            if id in self.merged or re.search("converted|rebuilt", line)
            else ENDINGS.values()
        )
        is_cut = id in self.merged and "--first-runs left out" in line
        true = any(reads.delivery(id, e, parts, first, loose, is_true, is_cut) for e in endings)
        demand(true, "false line", f"{line!r}, but its files do not hold these reads")

    def _read_rows(self):
        """The runs that each row passes on, by the ID in its files' names."""
        data, self.rows = read(self.out / "samplesheet.csv") or b"", {}
        self.whole_rows = set()
        for row in csv.DictReader(io.StringIO("" if md5(data) in self.users else data.decode())):
            parts = row["run_accession"].split(";")
            paths = [Path(row[c]) for c in ("fastq_1", "fastq_2", "fastq_unpaired") if row[c]]
            if row["sample"] == LOCAL:
                true = [*map(self.reads.pieces, paths)] == [[LOCAL_PIECE]]
                demand(true, "false row", f"{row}: not the user's local reads")
                continue
            id = id_of(paths[0].name)
            self._check_files_of_row(row, id, parts, paths)
            self._check_sample_of_row(row, id, parts)
            again = set(parts) & {part for others in self.rows.values() for part in others}
            demand(not again, "false row", f"{again} would be read twice")
            self.rows[id] = parts
            self.whole_rows.update(() if row.get("partial") else parts)

    def _check_files_of_row(self, row, id, parts, paths):
        step, reads = self.step, self.reads
        ending = NAME.fullmatch(paths[0].name)["ending"]
        first, loose = None, set(parts if row.get("partial") else ())
        is_present = step.wants_fastq and not step.get("metadata") and id in self.done
        # Once a trial is released, the row may be that of earlier whole files.
        if is_present and id in self.asked | self.groups and not self.is_released(id):
            first, loose = step.get("first_reads"), loose - self.asked
            demand(row.get("partial") or not first, "false row", f"{row}: not called partial")
            demand(ending == step.ending, "false row", f"{row}: not {step.ending}")
        names = sorted(reads.names(id, ending, parts), key=lambda name: "_" not in name)
        given = [path.name.removeprefix("partial_") for path in paths]
        right = given == names or (row.get("partial") and given == names[:2])
        right = right and {path.parent for path in paths} == {reads.folder}
        demand(right and not row["fastq_other"], "false row", f"{row}: not {names}")
        for name in (path.name for path in paths):
            true = reads.holds(name, parts, first, loose) and (reads.folder / name).exists()
            excused = reads.is_meddled(name) and self.is_excused(name)
            demand(true or excused, "false row", f"{name} does not hold the reads of {parts}")

    def _check_sample_of_row(self, row, id, parts):
        step, sample = self.step, row["sample"]
        labels = {step.label(part) for part in parts}
        if sample in step.names.values():
            demand(labels == {sample}, "false row", f"{sample} has the reads of {parts}")
        else:
            named = self.asked & step.names.keys() & set(parts)
            demand(not named, "false row", f"{sample} hides the names of {named}")
            plain = self.runs[id].experiment if id in self.runs else id
            # The folder remembers names until a sheet says otherwise.
            remembered = set(parts) <= self.reads.named[sample] and self.remembers(parts)
            demand(sample == plain or remembered, "false row", f"{row}: not of {plain}")

    def _check_request(self):
        step, reads = self.step, self.reads
        demand(TYPO in self.failed or TYPO not in step.entries, "unaccounted", TYPO)
        for id in () if step.get("metadata") else (*self.asked, *self.groups):
            if id not in self.done:
                is_logged = id in self.failed or self.failed.keys() & self._samples_of(id)
                runs = self.candidates(id) - (self.left_out - self.asked)
                is_empty = id in self.groups and not runs & self.done.keys()
                demand(is_logged or is_empty, "unaccounted", f"{id} is in neither log")
                demand(self.may_fail(id), "unfinished", f"with no fault: {self.failed.get(id)!r}")
            elif not self.is_released(id):
                parts, first = self.merged.get(id, [id]), step.get("first_reads")
                earlier, is_cut = set(parts) - self.asked, "partial" in self.done[id]
                names = reads.delivery(
                    id, step.ending, parts, first, earlier, self.is_excused, is_cut
                )
                demand(names, "wrong format", f"{id} is logged, without a sound {step.ending}")
                for piece in (p for name in names for p in reads.pieces(reads.folder / name) or ()):
                    sound = piece.edition != "flat" or piece.run not in self.asked
                    demand(sound or reads.may_be_flat(step, piece.run), "made-up qualities", piece)
        for id in self.rows.keys() - self.runs.keys():
            logged = self.rows[id] == self.merged.get(id) or self.step_failed(id)
            demand(logged, "false row", f"{id} has a row, but success.log has no such merge")

    def _fellows(self, id):
        """The runs that go to the user's step together with this run or group."""
        step = self.step
        ids = {id} if id in self.runs else {i for i in self.asked if step.group_of(i) == id}
        labels = {step.names[i] for i in ids if i in step.names}
        units = {step.unit_of(i) for i in ids}
        return {i for i in self.asked if step.unit_of(i) in units or step.names.get(i) in labels}

    def _samples_of(self, id):
        step, ids = self.step, self._fellows(id) if self.step.task else ()
        return {name for i in ids for name in (step.unit_of(i), step.names.get(i))}

    def step_failed(self, id):
        return "your command failed" in self.failed.get(id, "")

    def may_fail(self, id):
        step = self.step
        if not step.task and not step.get("max_disk"):
            return step.may_fail(id) if id in self.runs else self.may_refuse(id)
        ids = self._fellows(id)
        groups = {step.group_of(one) for one in ids} - {None}
        refused = any(self.may_refuse(group, spared=ids) for group in groups)
        # A workflow keeps only some room spare for runs that must come from NCBI after all.
        flat = (i for i in ids if self.runs[i].defect == "flat" and self.may_lack_room)
        refused = refused or any("over the limit" in self.failed.get(i, "") for i in flat)
        return refused or any(step.may_fail(i) or step.unit_of(i) in step.failing for i in ids)

    def is_mixed(self, ids):
        return len({self.runs[id].layout == "single" for id in ids}) > 1

    def candidates(self, group):
        """The runs that the group may hold."""
        if group in self.step.names.values():
            return {id for id in self.maybe if self.step.names.get(id) == group}
        named = self.step.names.keys() if self.step.get("merge") == "name" else set()
        return self.reads.members(group) & self.maybe - named

    def require_rows(self, ids):
        """These runs must be in the sheet, and in merged files if there are any."""
        step, reads = self.step, self.reads
        listed = {part: id for id, parts in self.rows.items() for part in parts}
        # A named sample has no row until it is whole.
        names = [runs for name, runs in reads.named.items() if name not in step.names.values()]
        names += [self.candidates(name) & self.asked for name in step.names.values()]
        owed = {id for id in ids if all(runs <= ids for runs in names if id in runs)}
        demand(listed.keys() >= owed, "missing row", f"{owed - listed.keys()}")
        for group, parts in self.merged.items():
            alone = [part for part in parts if listed.get(part) == part]
            gone = any(map(self.is_excused, reads.folder_names(group))) or self.is_released(group)
            # A merge of runs that have different names gives way to those names.
            named = any(ids & set(parts) for ids in reads.named.values())
            names = {step.names.get(part) for part in parts}
            is_one = group in self.groups and len(names) == 1 and None not in names
            # So does one with a run that --where or --first-runs has taken off the tables.
            is_cut = not self.left_out.isdisjoint(parts)
            sound = gone or (named and not is_one) or is_cut or not alone
            demand(sound, "missing row", f"{group} is merged, but {alone} are listed")

    def is_brought_unasked(self, id):
        """A trial does not ask for whole files."""
        return id in self.reads.brought and (id not in self.asked or self.step.get("first_reads"))

    def _check_litter(self):
        # Reads are staged in a cache's parts/. Its other drafts may wait for `cache prune`.
        litter = [path for path in self.out.rglob("*.draft") if ".cache" not in path.parts]
        litter += self.out.glob(".cache/parts/*.draft") if not self.step.get("cache") else ()
        litter += self.folder.glob("cache/parts/*.draft") if self.step.get("cache") else ()
        for path in {*self.out.iterdir(), *self.reads.folder.glob("*")}:
            name, kept, _ = path.name.partition(".kept-")
            final, part, _ = name.partition(".part")
            if kept:  # with reason if it is the user's, or holds reads that others have replaced
                sound = md5(read(path) or b"") in self.users or (
                    NAME.fullmatch(name) and read(path)
                )
            elif part:  # of use until its file has come
                come = self.reads.pieces(self.out / final)
                has_come = come and come[0].whole and not self.is_brought_unasked(id_of(final))
                sound = NAME.fullmatch(final) and not has_come
            else:
                sound = name in self.expected or NAME.fullmatch(name)
            litter += [] if sound else [path]
        demand(not litter, "litter", ", ".join(str(p.relative_to(self.folder)) for p in litter))
