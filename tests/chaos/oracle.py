"""What must hold after every step.

It knows the archive's bytes, what the campaign did, and docs/internals/formats.md. It uses none
of the product's code.
"""

import gzip
import hashlib
import json
import re
import zlib
from collections import defaultdict

LOGS = ("success.log", "fail.log")
TABLES = ("manifest.tsv", "metadata.tsv", "samplesheet.csv", "report.html")
CHECKSUMS = "checksums.md5"  # It is absent while there are no reads.
LINE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ\t([^\t]+)\t([^\t]+)\n")


class Violation(Exception):
    """Its arguments are a kind and the details."""


def demand(condition, kind, details):
    if not condition:
        raise Violation(kind, details)


def md5(data):
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def read(path):
    return path.read_bytes() if path.is_file() else None


def record_of(part):
    return part.with_name(f"{part.name}.meta")


def unpacked(data):
    try:
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error):
        return None


def log_lines(path, users):
    """Each line by its ID; none if the file has one of the md5s that are the user's."""
    data, lines = read(path) or b"", {}
    for line in [] if md5(data) in users else data.decode().splitlines(keepends=True):
        match = LINE.fullmatch(line)
        demand(match and match[1] not in lines, "bad line", f"{path.name}: {line!r}")
        lines[match[1]] = line
    return lines


def check_checksums(out, users, owed, is_excused=lambda name: False):
    """After a finished request, each line is true, and the `owed` paths have one."""
    data = read(out / CHECKSUMS)
    demand(data != b"", "false checksum", "md5sum rejects an empty list")
    lines = [] if data is None or md5(data) in users else data.decode().splitlines()
    listed = {line[34:]: line[:32] for line in lines}
    for path, digest in listed.items():
        found = read(out / path)
        true = found is not None and (md5(found) == digest or is_excused(path.rpartition("/")[2]))
        demand(true, "false checksum", f"{path} does not have {digest}")
    demand(listed.keys() >= owed, "no checksum", f"{owed - listed.keys()}")


class Oracle:
    def __init__(self, script, folder):
        self.script, self.out, self.cache = script, folder / "out", folder / "cache"
        self.run_of = {file.name: run for run in script.runs for file in run.files}
        self.editions = {name: [file.data] for name, file in script.files.items()}
        self.misled = set()  # names whose bytes went wrong in a way that only a checksum shows
        self.unchecked = set()  # md5s of the wrong files that -k then let through
        self.users = set()  # md5s of all that the user ever wrote
        self.precious = set()  # those of them that the user has not destroyed since
        self.meddled = {}  # what the user left under a final name; None for nothing
        self.wrecked = set()  # records as they were when they or their data were damaged
        self.harmed = set()  # the names of those files, which may now be anybody's
        self._lines = {}

    def digests(self):
        paths = [*self.out.glob("*"), *self.cache.glob("files/*/*"), *self.cache.glob("changed/*")]
        return {md5(path.read_bytes()) for path in paths if path.is_file()}

    def parts(self):
        """Each partial file, and the name that it is to get if that can be told."""
        found = {path: path.stem for path in self.out.glob("*.part")}
        keys = {md5(versions[-1]): name for name, versions in self.editions.items()}
        for path in self.cache.glob("parts/*.part"):
            found[path] = keys.get(path.name.partition(".")[0])
        return dict(sorted(found.items()))

    def saved(self):
        """The ranges of each unspoilt partial file. They must hold the right bytes."""
        saved = {}
        for part, name in self.parts().items():
            record = read(record_of(part))
            if name and record and record not in self.wrecked and name not in self.misled:
                ranges, data = json.loads(record)["ranges"], part.read_bytes()
                true = all(data[a:b] == self.editions[name][-1][a:b] for a, b in ranges)
                demand(true, "false record", f"{part.name} does not hold {ranges}")
                saved[part] = name, ranges
        return saved

    def check(self, step, finished):
        """After any step. `finished` is the exit status if the command ran to its end."""
        states = {name: self._state(name, step) for name in self.editions}
        done, failed = (log_lines(self.out / name, self.users) for name in LOGS)
        demand(not done.keys() & failed.keys(), "both logs", f"{done} and {failed}")
        runs = {run.accession: run for run in self.script.runs}
        for id, line in done.items():
            demand(id in runs, "false line", f"{line!r} names no run of the list")
            self._check_line(runs[id], line, states, step, finished is not None)
        self._lines = done
        demand(self.precious <= self.digests(), "lost", "a file that the user wrote is gone")
        for path in self.cache.glob("files/*/*"):
            key = path.name.partition(".")[0]
            if re.fullmatch("[0-9a-f]{32}", key):
                right = md5(path.read_bytes()) in {key, *self.users}
                demand(right, "wrong bytes", f"the cache's {path.name}")
        if finished is not None:
            self._check_outcome(step, finished, done, failed)
            owed = {file.name for id in done for file in runs[id].files}
            check_checksums(self.out, self.users, owed)

    def check_resumed(self, step, saved, requests):
        """With no fault in the way, nothing that was saved is asked for again.

        Returns the number of files that went on from saved bytes.
        """
        starts = defaultdict(list)
        for request in requests:
            # The look-up probes Huawei Cloud with the first byte of a file.
            if request.method != "HEAD" and request.headers.get("Range") != "bytes=0-0":
                start = re.match(r"bytes=(\d+)", request.headers.get("Range", "bytes=0"))
                starts[request.name].append(int(start[1]))
        resumed = 0
        for part, (name, ranges) in saved.items():
            if ("--cache" in step.flags) == (part.parent != self.out) and starts[name]:
                again = [at for at in starts[name] if any(a <= at < b for a, b in ranges)]
                owed = step.calm and "classic" not in step.flags
                demand(not (again and owed), "wasted", f"{name} had {ranges}; asked from {again}")
                resumed += bool(ranges) and not again
        return resumed

    def check_progress_kept(self, since):
        """After SIGTERM or Ctrl-C, each partial file that was written to has a record."""
        for part in self.parts():
            if part.stat().st_size and part.stat().st_mtime_ns > since:
                demand(record_of(part).exists(), "not saved", f"{part.name} has no record")

    def check_end(self):
        """After the last, clean run."""
        for run, entry in self.script.asked.items():
            # A run that is asked for by name is not looked up again, so it may be an older edition.
            for file in run.files if entry != run.accession and run.checksums else ():
                current = read(self.out / file.name) == file.data
                demand(current, "outdated", f"{file.name} is not what the archive has now")
        expected = {*self.editions, *LOGS, *TABLES, CHECKSUMS, ".adaptiseq-wf"}
        missing = [name for name in expected if not (self.out / name).exists()]
        demand(not missing, "unfinished", f"there is no {missing}")
        litter = [p for p in self.out.iterdir() if p.name not in expected and not self._is_kept(p)]
        litter += self.out.glob(".adaptiseq-wf/**/.*")
        if all("--cache" in step.flags for step in self.script.steps):
            # Otherwise a partial file there is still of use to other jobs, until it is pruned.
            litter += [
                part for part, name in self.parts().items() if name and part.name not in self.harmed
            ]
        demand(not litter, "litter", ", ".join(sorted({path.name for path in litter})))

    def _is_kept(self, path):
        """Whether this was moved aside with reason: it is the user's, outdated or wrong."""
        name, _, number = path.name.rpartition(".kept-")
        if self.harmed & {name, path.name}:
            return True
        if not number.isdecimal():
            return False
        data = read(path) or b""
        replaced = len(self.editions.get(name, ())) > 1 and data in self.editions[name]
        return replaced or md5(data) in self.users | self.unchecked

    def _state(self, name, step):
        data, editions = read(self.out / name), self.editions[name]
        if data in editions:
            self.meddled.pop(name, None)
            return "right"
        if name in self.meddled and self.meddled[name] == data:
            return "meddled"
        if data is None:
            return "absent"
        same_size = [edition for edition in editions if len(edition) == len(data)]
        if not self.run_of[name].checksums:
            # Without a checksum, gzip vouches for the reads but not for its own header.
            if unpacked(data) in map(unpacked, same_size):
                return "right"
        elif "--skip-md5" in step.flags and name in self.misled and same_size:
            self.unchecked.add(md5(data))
        demand(md5(data) in self.unchecked, "wrong bytes", f"{name}, of {len(data)} bytes")
        return "unchecked"

    def _check_line(self, run, line, states, step, finished):
        # Each file has its own check, or one check stands for all. Flags follow.
        detail = line.split("\t")[2]
        for file in run.files:
            own = re.search(rf"{re.escape(file.name)}: ([^;]*)", detail)
            hashed = "md5" in (own[1] if own else detail.partition(";")[0])
            state = states[file.name]
            # A command that is stopped early has had no chance to see what the user did.
            unseen = state == "meddled" and not finished and self._lines.get(run.accession) == line
            true = state == "right" or unseen or (state == "unchecked" and not hashed)
            demand(true, "false line", f"{line!r}, but {file.name} is {state}")
            demand(run.checksums or not hashed, "false line", f"{line!r}, but there is no md5")
            if finished and step.calm and run.checksums and "--skip-md5" not in step.flags:
                demand(hashed, "not hashed", f"{line!r}, though md5 was wanted")

    def _check_outcome(self, step, status, done, failed):
        script = self.script
        demand(status == bool(failed), "exit status", f"{status}, and fail.log has {failed}")
        for run, entry in script.asked.items():
            logged = run.accession in done or {run.accession, entry} & failed.keys()
            demand(logged, "unaccounted", f"{run.accession} is in neither log")
        demand(failed.keys() >= set(script.unknown), "unaccounted", f"{script.unknown}: {failed}")
        if step.calm:
            demand(failed.keys() == set(script.unknown), "unfinished", f"with no fault: {failed}")
