"""Plays one seed's script against the stand-in archive, and asks the oracle after each step."""

import os
import random
import shutil
import signal
import time
from collections import Counter

from harm import do_harm
from lock_trial import LockTrial
from oracle import Oracle, Violation, demand, record_of
from request_trial import RequestTrial
from script import REQUESTS, Script, theme_of

from adaptiseq_wf.testing import Archive, Link

HANG = 120  # seconds
GRACE = 1.5  # a command that took longer to stop may have given up saving, as it is meant to
POLL = 0.003
IMPATIENT = {"ASEQ_STALL_TIMEOUT": "0.4", "ASEQ_LOOKUP_TIMEOUT": "1", "ASEQ_OUTAGE_TIMEOUT": "1"}


def play(seed, launchers, folder):
    """Returns the counts, and the violation's kind, details and story if there was one."""
    theme = theme_of(seed)
    with Archive(ftp=theme not in (*REQUESTS, "locks")) as archive:
        if theme == "locks":
            trial = LockTrial(seed, archive, launchers, folder)
        elif theme in REQUESTS:
            trial = RequestTrial(seed, theme, archive, launchers, folder)
        else:
            trial = Trial(seed, archive, launchers[0], folder)
        trial.counts["trials", theme] += 1
        try:
            trial.run()
        except Violation as violation:
            return trial.counts, (*violation.args, trial.story)
    shutil.rmtree(folder)
    return trial.counts, None


class Trial:
    def __init__(self, seed, archive, launcher, folder):
        self.seed, self.archive, self.launcher, self.folder = seed, archive, launcher, folder
        self.script = Script(seed, archive)
        self.oracle = Oracle(self.script, folder)
        self.counts = Counter()
        self.story = [f"{self.script.theme}: {' '.join(self.script.entries)}"]
        self._watch_faults()

    def run(self):
        self.folder.mkdir()
        (self.folder / "list.txt").write_text("\n".join(self.script.entries) + "\n")
        for number, step in enumerate(self.script.steps, 1):
            self.step = step
            self.story.append(f"step {number}: {self.step}")
            chance = random.Random(f"{self.seed}/{number}")
            for kind in self.step.harms:
                self.counts["damage", kind] += do_harm(kind, self.oracle, chance)
            self._attempt(self.folder / f"step-{number}.txt")
        self.oracle.check_end()

    def _attempt(self, log):
        step, archive, oracle = self.step, self.archive, self.oracle
        self._prepare_archive()
        saved = oracle.saved()
        log.touch()
        began = log.stat().st_mtime_ns  # by the file system's clock, which is coarser than ours
        environ = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "ASEQ_RETRY_WAIT": "0.02"}
        environ |= archive.environ | ({} if step.calm else IMPATIENT)
        arguments = ["adaptiseq-wf", "-i", "list.txt", "-g", "-o", "out", *step.flags]
        self.launcher.start(arguments, environ, self.folder, log)
        status, stopping = self._follow()
        self.story[-1] += f" -> {status}"
        self.counts["commands", f"exit {status}"] += 1

        said = log.read_text()
        demand("Traceback" not in said, "traceback", said[-1500:])
        stopped = stopping is not None and status in (-step.signal, 128 + step.signal)
        demand(stopped or status in (0, 1), "exit status", f"{status}: {said[-500:]}")
        oracle.check(step, None if stopped else status)
        resumed = oracle.check_resumed(step, saved, archive.requests)
        self.counts["resumes", "files that kept their bytes"] += resumed
        left = oracle.saved()
        if stopped:
            self.counts["signals that hit", step.signal.name] += 1
            self.counts["moments hit", step.moment] += 1
            self.counts["resumes", f"records left by {step.signal.name}"] += bool(left)
            if step.signal != signal.SIGKILL and stopping < GRACE:
                oracle.check_progress_kept(began)
        if step.change and step.change[1] == "unannounced":
            file = self.script.files[step.change[0]]
            file.change(file.data)  # the portal catches up
            oracle.editions[file.name].append(file.data)

    def _prepare_archive(self):
        step, archive = self.step, self.archive
        archive.lift()
        archive.requests.clear()
        archive.sent.clear()
        for target, faults, how_long in step.faults:
            archive.plan(target, *faults, **how_long)
        self._change_due = bool(step.change) and step.change[1] == "in mid-transfer"
        if step.change and not self._change_due:
            self._change_file()
        held = {
            name: sum(b - a for a, b in ranges) for name, ranges in self.oracle.saved().values()
        }
        self._expected = sum(
            file.size - held.get(name, 0)
            for name, file in self.script.files.items()
            if name in self.oracle.meddled or not (self.oracle.out / name).exists()
        )
        # Slow enough to be stopped in mid-transfer; a first record takes two seconds.
        seconds = {"record": 4, "share": 0.5}.get(step.moment, 0.3 * self._change_due)
        rate = max(self._expected, 20_000) / seconds if seconds else None
        archive.link = Link(total_rate=rate, seed=self.seed, **step.link)

    def _change_file(self):
        name, how = self.step.change
        file, oracle = self.script.files[name], self.oracle
        data = None
        if how == "at the same size":  # packed again at another time
            data = file.data[:4] + (file.edition + 1).to_bytes(4, "little") + file.data[8:]
        file.change(data, announce=how != "unannounced")
        if how != "unannounced" or not oracle.run_of[name].checksums:
            oracle.editions[name].append(file.data)
        oracle.misled.add(name)
        self.counts["files changed", how] += 1

    def _follow(self):
        """See the command to its end. Gives its status, and the seconds since any signal."""
        step, began, signalled = self.step, time.monotonic(), None
        self._drafts, self._reached = set(), None
        while True:
            watching = self._change_due or (step.signal and not signalled)
            status = self.launcher.wait(POLL if watching else 1)
            now = time.monotonic()
            if status is not None:
                return status, signalled and now - signalled
            if now - began > HANG or (signalled and now - signalled > HANG / 10):
                self.launcher.send(signal.SIGKILL, whole_group=True)
                self.launcher.wait(None)
                raise Violation("hang", "after the signal" if signalled else f"for {HANG} s")
            if self._change_due and self.archive.sent[step.change[0]]:
                self._change_due = False
                self._change_file()
            if step.signal and not signalled and self._is_moment(began, now):
                self.launcher.send(step.signal, whole_group=step.signal == signal.SIGINT)
                signalled = now

    def _is_moment(self, began, now):
        moment, point = self.step.moment, self.step.point
        sent = sum(self.archive.sent[name] for name in self.script.files)
        if moment == "draft":  # while something is being built under a hidden name
            self._drafts.update(self.oracle.out.glob(".*.*"), self.oracle.cache.glob("parts/.*"))
            return len(self._drafts) > point * 4
        if moment == "time" or not self._expected:
            return now - began > point * 0.3
        if moment == "share":
            return sent > (0.1 + 0.8 * point) * self._expected
        if moment == "last byte":
            reached, delay = sent >= self._expected, point**2 * 0.05
        else:
            records = map(record_of, self.folder.glob("*/*.part"))
            records = [*records, *self.oracle.cache.glob("parts/*.meta")]
            reached, delay = now - began > 2 and any(r.exists() for r in records), point * 0.5
        self._reached = self._reached or (reached and now)
        return self._reached and now - self._reached >= delay

    def _watch_faults(self):
        """Count the faults that are really served, and note those that pass for data."""
        plans = self.archive._site.plans
        take = plans.take

        def watched(targets, **options):
            fault = take(targets, **options)
            if fault != "ok":
                name = targets[0]
                self.counts["file faults" if "*" in targets else "portal faults", str(fault)] += 1
                # FTP does not say what it is sending, and wget does not ask.
                blind = "ftp" in targets or "classic" in self.step.flags
                if fault in ("corrupt", "rotten") or (
                    blind and fault in ("html", "wrong-range", "directory")
                ):
                    self.oracle.misled.add(name)
            return fault

        plans.take = watched
