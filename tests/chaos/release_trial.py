"""Plays --exec under --max-disk against stops, failing commands and failing runs.

It knows the stand-in's reads and the manual, and uses no code of the product.
"""

import gzip
import os
import random
import re
import signal
import threading
from collections import Counter
from contextlib import contextmanager, suppress

from oracle import demand, md5, read
from request_trial import CommandTrial

# Each is a change to the disk, as hook/sitecustomize.py sees it.
MOMENTS = {
    "download": r"\.part",
    "draft": r"\.draft",
    "command": "bash",
    "release": r"^\(.*\.fastq\.gz'\)?, -1\)$",
}
DATA = re.compile(r"\.(fastq|sra|part)")
COMMAND = (
    "test ! -e fails/{id} && zcat {r1} {r2} {single} > draft-{id} && "
    "mv draft-{id} results/{id}.VERSION && echo {id} >> calls"
)


class ReleaseTrial(CommandTrial):
    def __init__(self, seed, archive, launcher, folder):
        self.archive, self.launcher, self.folder = archive, launcher, folder
        self.counts, self._calls = Counter(), 0
        self.chance = chance = random.Random(seed)
        self.merged = chance.random() < 0.5
        self.link = chance.choice([None, None, "hardlink", "symlink", "copy"])
        self.runs = [
            archive.add_run(
                f"SRR{number:07}",
                "paired" if number < 3 else chance.choice(["single", "paired", "three"]),
                chance.randint(20_000, 60_000),
                experiment=f"SRX{max(number, 2):06}",
                ena="absent" if number == 3 and chance.random() < 0.5 else "fastq",
                ncbi="full" if number == 3 else "absent",
            )
            for number in range(1, 9)
        ]
        self.samples = {}
        for run in self.runs:
            self.samples.setdefault(self._id(run), []).append(run)
        copies = 1 + self.merged + (self.link in ("copy", "symlink"))
        self.limit = chance.randint(380_000, 440_000) * copies  # the converted run must fit
        self.story = [f"merged {self.merged}; link {self.link}; limit {self.limit}"]

    def _id(self, run):
        return run.experiment if self.merged else run.accession

    def run(self):
        chance = self.chance
        for name in ("tmp", "fails", "results"):
            (self.folder / name).mkdir(parents=True)
        (self.folder / "list.txt").write_text("\n".join(run.accession for run in self.runs))
        self.cache = ["--cache", "cache", "--link", self.link] if self.link else []
        self.others = self.runs[-1].files if self.link else []
        if self.others:
            self._call(["adaptiseq-wf", "-i", "SRR0000008", "-g", "-o", "other", *self.cache])
        self.version, self.finished = 1, set()
        for _ in range(chance.randint(2, 4)):
            if chance.random() < 0.2:
                self.version, self.finished = self.version + 1, set()
            failing = chance.sample(sorted(self.samples), chance.choice([0, 0, 1, 5]))
            missing = chance.sample(self.runs[:2] + self.runs[3:7], chance.choice([0, 0, 1]))
            number = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
            stop = chance.choice(list(MOMENTS)), chance.randint(0, 12), int(number), False
            self._attempt(failing, missing, stop if chance.random() < 0.8 else ())
        self._attempt([], [], ())
        left = [path.name for path in self._data()]
        demand(not left, "litter", f"{left}, after all was released")

    def _attempt(self, failing, missing, stop):
        folder = self.folder
        self.archive.lift()
        for run in missing:
            self.archive.plan(run.files[0].name, 404, always=True)
        for path in (*folder.glob("fails/*"), *folder.glob("calls")):
            path.unlink()
        for id in failing:
            (folder / "fails" / id).touch()
        flags = ["-i", "list.txt", "-o", "out", "-t", "1", *self.cache, *["-e", "ex"] * self.merged]
        flags += ["--max-disk", f"{self.limit}B", "--exec-jobs", self.chance.choice("13")]
        flags += ["--exec", COMMAND.replace("VERSION", str(self.version))]
        with self._watching():
            status, said = self._call(["adaptiseq-wf", *flags], stop, MOMENTS)
        lost = [run.accession for run in missing]
        self.story.append(f"v{self.version}; fails {failing}; 404 {lost}; {stop} -> {status}")
        demand("Traceback" not in said, "traceback", said[-1500:])
        stopped = self._proof.exists() and status in (-stop[2], 128 + stop[2])
        if stopped:
            self.counts["stops of releases", stop[0]] += 1
        demand(self.peak <= self.limit, "over the limit", f"{self.peak} bytes")
        self._check_results()
        if not stopped:
            undone = {id for id in self.samples if not read(self._result(id))}
            excused = {*failing, *map(self._id, missing)}
            demand(undone <= excused, "stalled", f"{undone - excused}: {said[-800:]}")
            demand(status in (0, 1) and status >= bool(undone), "exit status", said[-800:])
            demand(excused or not status, "exit status", said[-800:])
            self.finished |= self.samples.keys() - excused

    def _result(self, id):
        return self.folder / "results" / f"{id}.{self.version}"

    def _check_results(self):
        calls = (read(self.folder / "calls") or b"").decode().split()
        again = [id for id, count in Counter(calls).items() if count > 1 or id in self.finished]
        demand(not again, "wasted", f"the command ran again for {again}")
        for path in self.folder.glob("results/*"):
            roles = ("R1", "R2", "single", "unpaired")
            runs = self.samples[path.stem]
            files = (f for role in roles for run in runs for f in run.files if f.role == role)
            text = b"".join(gzip.decompress(file.data) for file in files)
            demand(read(path) == text, "wrong reads", path.name)
        lines = (read(self.folder / "out/success.log") or b"").decode().splitlines()
        released = {line.split("\t")[1] for line in lines if line.endswith("; released")}
        for id in {self._id(run) for run in self.runs if run.accession in released}:
            demand(any(self.folder.glob(f"results/{id}.*")), "released unused", id)
            self.counts["checked after releases", "released"] += 1
        for file in self.others:
            cached = self.folder / "cache/files" / file.md5[:2] / f"{file.md5}.fastq.gz"
            for path in (cached, self.folder / "other" / file.name):
                demand(md5(read(path) or b"") == file.md5, "lost", str(path))

    def _data(self):
        spared = {f"{file.md5}.fastq.gz" for file in self.others}
        for top in ("out", "cache/files", "cache/parts"):
            for parent, _, names in os.walk(self.folder / top):
                if not parent.endswith("locks"):
                    wanted = (name for name in names if DATA.search(name) and name not in spared)
                    yield from (self.folder / parent / name for name in wanted)

    def _sizes(self):
        found = {}
        for path in self._data():
            with suppress(FileNotFoundError):
                info = path.lstat()
                found[info.st_ino, path.name] = 512 * info.st_blocks
        return found

    @contextmanager
    def _watching(self):
        """Only what two looks in a row have seen was surely there at one time."""
        self.peak, done = 0, threading.Event()

        def watch():
            before = {}
            while not done.wait(0.004):
                now = self._sizes()
                both = {key[0]: min(now[key], before[key]) for key in now.keys() & before.keys()}
                self.peak, before = max(self.peak, sum(both.values())), now

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
