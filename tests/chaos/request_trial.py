"""Plays a series of requests through the command or Snakemake, and asks the oracle after each."""

import json
import os
import random
import shutil
import signal
from collections import Counter
from pathlib import Path

from harm import flipped
from oracle import Violation, demand, md5, read
from read_oracle import NAME
from request_oracle import CommandOracle, WorkflowOracle
from request_script import ENDINGS, FLAGS, MOMENTS, RequestScript

HERE = Path(__file__).parent
HANG = 180  # seconds


class CommandTrial:
    workflow, Oracle = False, CommandOracle

    def __init__(self, seed, archive, launcher, folder):
        self.seed, self.archive, self.launcher, self.folder = seed, archive, launcher, folder
        self.script = RequestScript(seed, archive, self.workflow)
        self.oracle = self.Oracle(self.script, folder)
        self.counts = Counter()
        runs = [(id, r.experiment, len(r.files), r.ena) for id, r in self.script.runs.items()]
        self.story = [f"{runs}; {self.script.count}"]
        self._calls = 0

    def run(self):
        (self.folder / "tmp").mkdir(parents=True)
        oracle, way = self.oracle, "Snakemake" if self.workflow else "the command"
        for number, step in enumerate(self.script.steps, 1):
            self.story.append(f"step {number}: {step}")
            chance = random.Random(f"{self.seed}/{number}")
            for kind in step.harms:
                harmed = self._give_up(chance) if kind == "give up" else self._harm(kind, chance)
                self.counts["damage", kind] += bool(harmed)
                self.story[-1] += f"; {kind} {harmed}"
            self._prepare_archive(step)
            before = oracle.done
            status, said = self._request(step)
            self.story[-1] += f" -> {status}"
            self.counts[f"requests through {way}", f"exit {status}"] += 1
            demand("Traceback" not in said, "traceback", said[-1500:])
            stopped = self._proof.exists() and status in (-step.stop[2], 128 + step.stop[2])
            demand(stopped or status in (0, 1), "exit status", f"{status}: {said[-500:]}")
            if stopped:
                self.counts[f"stops of {way}", step.stop[0]] += 1
                self.counts["drafts", "left by a stop"] += any(self.folder.glob("[oc]*/**/*.draft"))
            oracle.check(step, None if stopped else status)
            for id, line in oracle.done.items() - before.items():
                made = "merged" if id in oracle.merged else "converted" * ("converted" in line)
                self.counts[f"checked after {way}", made or "downloaded"] += 1
            if stopped and self.workflow:
                status, said = self._call(["snakemake", "--unlock"])
                demand(status == 0, "exit status", f"--unlock: {said[-500:]}")
        for cache in (self.folder / "cache", self.folder / "out/.cache"):
            if (cache / "parts").exists() and any(cache.rglob("*.draft")):
                self._call(
                    ["adaptiseq-wf", "cache", "prune", f"--cache={cache}", "--older-than=9d"]
                )
                demand(not any(cache.rglob("*.draft")), "litter", f"in {cache}, after pruning")

    def _prepare_archive(self, step):
        self.archive.lift()
        for name, fault in step.faults.items():
            self.archive.plan(name, fault, always=True)
        if run := self.script.runs.get(step.republished):
            for file in run.files:
                file.change()
            self.oracle.reads.learn(run)

    def _request(self, step):
        if step.listed:
            (self.folder / "list.txt").write_text("\n".join(step.entries) + "\n")
        flags = ["-i", "list.txt" if step.listed else step.entries[0], *FLAGS[step.format]]
        flags += ["-e", step.merge] * bool(step.merge) + ["-m"] * step.metadata
        flags += ["--cache", "cache"] * step.cached
        return self._call(["adaptiseq-wf", *flags, "-t", "1", "-o", "out"], step.stop)

    def _call(self, command, stop=(), patterns=None):
        self._calls += 1
        log = self.folder / f"call-{self._calls}.txt"
        self._proof = log.with_suffix(".stopped")
        environ = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "ASEQ_RETRY_WAIT": "0.01"}
        environ |= self.archive.environ | {"TMPDIR": str(self.folder / "tmp")}
        if stop:
            pattern = patterns[stop[0]] if patterns else MOMENTS[stop[0]][0]
            environ["CHAOS_STOP"] = json.dumps([pattern, *stop[1:], str(self._proof)])
        self.launcher.start(command, environ, self.folder, log)
        status = self.launcher.wait(HANG)
        if status is None:
            self.launcher.send(signal.SIGKILL, whole_group=True)
            self.launcher.wait(None)
            raise Violation("hang", f"for {HANG} s")
        return status, log.read_text()

    def _give_up(self, chance):
        oracle, path = self.oracle, self.oracle.out / "fail.log"
        if not oracle.failed:
            return None
        id = chance.choice(sorted(oracle.failed))
        path.write_text(path.read_text().replace(oracle.failed[id], ""))
        os.utime(path, ns=(later := path.stat().st_mtime_ns + 10**7, later))  # past a clock tick
        oracle.given_up.add(id)
        return id

    def _harm(self, kind, chance):
        oracle, reads = self.oracle, self.oracle.reads
        names = sorted(p.name for p in reads.folder.glob("*") if NAME.fullmatch(p.name) and read(p))
        if kind == "own file":
            names += ["SRX000001.fastq.gz", "SRX000001_1.fastq.gz", "SRR0000002.fastq"]
        if not names or not reads.folder.exists():
            return None
        if kind == "release":
            names = chance.choice([names, [n for n in names if n[:10] == names[-1][:10]]])
        else:
            names = [chance.choice(names)]
        for path in (reads.folder / name for name in names):
            new = f"my own notes, number {chance.random()}\n".encode()
            new = {"edit": kind == "edit" and flipped(read(path), chance), "own file": new}.get(
                kind
            )
            if new is None and path.is_symlink() and chance.random() < 0.5:
                path.resolve().unlink(missing_ok=True)  # to free the space
            path.unlink(missing_ok=True)
            if new:
                path.write_bytes(new)
                oracle.users.add(md5(new))
                oracle.precious.add(md5(new))
            reads.meddled[path.name] = new
            reads.ever_meddled.add(path.name)
        oracle.precious &= oracle.digests()
        return names


class WorkflowTrial(CommandTrial):
    workflow, Oracle = True, WorkflowOracle

    def _request(self, step):
        reads = {"accessions": step.entries, "outdir": "out", "format": ENDINGS[step.format][1:]}
        reads |= {"allow_failures": step.allow_failures, "threads": 1}
        reads |= {"merge": step.merge} if step.merge else {}
        reads |= {"fastq": True, "gzip": True} if step.format == "converted" else {}
        config = {"reads": reads, "count": self.script.count}
        (self.folder / "config.json").write_text(json.dumps(config))
        shutil.copy(HERE / "pipeline.smk", self.folder / "Snakefile")
        command = ["snakemake", "--cores", "2", "--scheduler", "greedy"]
        status, said = self._call(command, step.stop)
        if status == 1 and "IncompleteFilesException" in said:
            self.counts["Snakemake asked for", "--rerun-incomplete"] += 1
            return self._call([*command, "--rerun-incomplete"], step.stop)
        return status, said
