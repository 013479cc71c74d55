"""Plays a series of requests into one folder, and asks the oracles after each."""

import gzip
import os
import random
import time
from collections import Counter

import ways
from as_bam import as_bam
from folder_oracles import CommandOracle, WorkflowOracle
from harm import flipped
from model import LOCAL, LOCAL_READS
from oracle import demand, md5, read
from read_oracle import NAME, id_of
from request_script import RequestScript
from starter import HANG, LOOKUPS, Starter, at_ncbi, wait
from use_oracle import UseOracle

from adaptiseq_wf.testing import Link

OVERLAP = 3  # seconds that a step waits for a second command, which may be waiting for it


class RequestTrial:
    def __init__(self, seed, theme, archive, launchers, folder):
        self.seed, self.archive, self.launchers, self.folder = seed, archive, launchers, folder
        self.script = script = RequestScript(seed, theme)
        self.served = {}
        if theme in ("snakemake", "nextflow"):
            reads = "out/fastq" if theme == "snakemake" else "out"
            self.tables = WorkflowOracle(script.runs, self.served, folder, reads)
        else:
            self.tables = CommandOracle(script.runs, self.served, folder)
        self.uses, self.reads = UseOracle(self.tables), self.tables.reads
        for run in script.runs.values():
            self._serve(run)
        self.counts, self._others = Counter(), []
        self.starter = Starter(folder, archive, self.counts)
        self.story = [str([(r.id, r.group, r.layout, r.defect) for r in script.runs.values()])]

    def _serve(self, run):
        is_lite = run.defect == "lite"
        original = at_ncbi(run.id, run.layout, run.size, is_lite)
        submitted, files = f"BAM of {run.id}".encode(), original.files
        if run.is_10x_bam:
            submitted, files = as_bam(run.id, *(file.data for file in files))
        self.served[run.id] = served = self.archive.add_run(
            *(run.id, run.layout, run.size),
            experiment=run.experiment,
            sample=run.sample,
            attributes={"tissue": run.tissue},
            ena="no-fastq" if run.defect in ("no-fastq", "lite") else "fastq",
            ncbi="lite" if is_lite else "full",
            ena_qualities="Q30" if run.defect == "flat" else "real",
            submitted={f"{run.id}.bam": submitted},
        )
        if run.is_10x_bam:
            self.archive.add_original(served, "possorted_genome_bam.bam", submitted)
        served.sra._make = served.lite._make = lambda edition: [original.sra.data]
        self.reads.learn(run.id, files, "flat" if is_lite else 0)
        if run.defect == "flat":
            self.reads.learn(run.id, served.files, "flat")

    def run(self):
        local, data = self.folder / f"{LOCAL}.fastq.gz", gzip.compress(LOCAL_READS)
        local.write_bytes(data)
        self._start_other_project()
        for number, step in enumerate(self.script.steps, 1):
            self.story.append(f"step {number}: {step}")
            chance = random.Random(f"{self.seed}/{number}")
            for kind in step.harms:
                harmed = self._harm(kind, chance)
                self.counts["damage", kind] += bool(harmed)
                self.story[-1] += f"; {kind} {harmed}"
            self._prepare(step)
            self._attempt(step)
            demand(read(local) == data, "lost", "the user's local reads")
        for cache in (self.folder / "cache", self.folder / "out/.cache"):
            if (cache / "parts").exists() and any(cache.rglob("*.draft")):
                prune = ["adaptiseq-wf", "cache", "prune", f"--cache={cache}", "--older-than=9d"]
                self.starter.call(self.launchers[0], prune)
                demand(not any(cache.rglob("*.draft")), "litter", f"in {cache}, after pruning")

    def _start_other_project(self):
        """It shares the cache, so a release must leave its files there."""
        step, run = self.script.steps[0], [*self.script.runs.values()][-1]
        if step.releases and step.get("cache") and not run.defect:
            link = ["--link", step.get("link")] if step.get("link") else []
            self.starter.call(
                self.launchers[0],
                ["adaptiseq-wf", "-i", run.id, "-g", "-o", "other", "--cache=cache", *link],
            )
            for file in self.served[run.id].files:
                cached = self.folder / "cache/files" / file.md5[:2] / f"{file.md5}.fastq.gz"
                self._others += [
                    (cached, file.data),
                    (self.folder / "other" / file.name, file.data),
                ]

    def _prepare(self, step):
        self.archive.lift()
        self.archive.sent.clear()
        # With both archives at once, ENA is slow enough for NCBI to take some runs over.
        size = sum(step.runs[id].size * len(step.runs[id].mates) for id in step.asked)
        is_race = size and step.get("database") == "any"
        self.archive.set_link("ena-files", Link(total_rate=size / 3) if is_race else None)
        for name, fault in (step.faults | dict.fromkeys(LOOKUPS[step.outage], 503)).items():
            self.archive.plan(name, fault, always=True)
        if (run := step.runs.get(step.republished)) and not run.defect:
            files = self.served[run.id].files
            for file in files:
                file.change()
            self.reads.learn(run.id, files, files[0].edition)
            self.uses.unsettle({run.id})
            self.uses.republished.add(run.id)
        for path in self.folder.glob("fails/*"):
            path.unlink()
        for name in step.failing:
            (self.folder / "fails" / name).touch()

    def _attempt(self, step):
        tables, before = self.tables, self.tables.done
        with self.uses.watching(step):
            ends = (
                self._overlap(step)
                if step.second
                else [self.starter.request(self.launchers[0], step)]
            )
        status, said = ends[0]
        self.story[-1] += f" -> {' and '.join(str(status) for status, _ in ends)}"
        self.counts["requests", step.way] += 1
        stopped = self.starter.was_stopped(step, status)
        for one, words in ends:
            demand("Traceback" not in words, "traceback", words[-1500:])
            # An outage may hide the attributes, or the only runs that meet a test.
            hidden = "--where needs" in words or ("no run meets" in words and "could not" in words)
            refused = one == 2 and step.outage and hidden
            demand(stopped or refused or one in (0, 1), "exit status", f"{one}: {words[-500:]}")
        if stopped:
            self.counts[f"stops of {step.way}", step.stop[0]] += 1
            self.counts["drafts", "left by a stop"] += any(self.folder.glob("[oc]*/**/*.draft"))
        # A failed step ends a loop or a workflow. In an outage, any part of a list can go unfound.
        cut_short = status and step.failing and step.way != "command"
        unsure = step.outage and (status or step.get("allow_failures"))
        ended = None if stopped or step.second or cut_short or unsure else status
        tables.check(step, ended)
        successes = [r for r, (one, _) in zip((step, step.second), ends, strict=False) if not one]
        calls = self.uses.check(step, ended, successes, self.archive.sent, said)
        for path, data in self._others:
            demand(read(path) == data, "lost", f"{path}, which another project uses")
        self._count(step, ended, calls, tables.done.items() - before.items())
        if stopped and step.way == "snakemake":
            self.starter.unlock(self.launchers[0])

    def _count(self, step, ended, calls, lines):
        self.counts["checked", "steps"] += len(calls)
        for word in ("merged", "converted", "rebuilt", "released", "partial", "quicker than ENA"):
            self.counts["checked", word] += sum(word in line for _, line in lines)
        for name in ("outage", "failing", "second", "republished"):
            self.counts["troubles", name] += bool(getattr(step, name))
        for name in step.settings if ended is not None else ():
            self.counts["settings of finished requests", name] += 1

    def _overlap(self, step):
        """The second command starts while the first one's step is running, or else at once."""
        (first, second), gate = self.launchers, self.folder / "gate"
        commands = [ways.prepare(request, self.folder) for request in (step, step.second)]
        calls, deadline = len([*self.folder.glob("calls/*")]), time.monotonic() + HANG
        gate.touch()
        statuses, logs = (
            [None, None],
            [self.starter.start(first, commands[0], CHAOS_GATE=str(gate))],
        )
        while step.task and len([*self.folder.glob("calls/*")]) == calls:
            statuses[0] = first.wait(0.01)
            if statuses[0] is not None or time.monotonic() > deadline:
                break
        logs.append(self.starter.start(second, commands[1]))
        statuses[1] = second.wait(OVERLAP)
        gate.unlink()
        for n, launcher in enumerate(self.launchers):
            statuses[n] = wait(launcher) if statuses[n] is None else statuses[n]
        demand(None not in statuses, "hang", f"for {HANG} s")
        return [(status, log.read_text()) for status, log in zip(statuses, logs, strict=True)]

    def _harm(self, kind, chance):
        """Does what a user may do to the folder, and gives the names that it touched."""
        if kind == "give up":
            return self._give_up(chance)
        if kind == "right reads":
            return self._put_right_reads(chance)
        tables, reads = self.tables, self.reads
        names = sorted(p.name for p in reads.folder.glob("*") if NAME.fullmatch(p.name) and read(p))
        names = [name for name in names if id_of(name) != LOCAL]
        if kind == "own file":
            names += ["SRX000001.fastq.gz", "SRX000001_1.fastq.gz", "SRR0000002.fastq"]
            names += ["SRR0000001.fastq.gz", "SRR0000002_1.fastq.gz"]
            reads.folder.mkdir(parents=True, exist_ok=True)
        if not names:
            return None
        if kind in ("use up", "chmod"):
            names = chance.choice([names, [n for n in names if id_of(n) == id_of(names[-1])]])
        else:
            names = [chance.choice(names)]
        for path in (reads.folder / name for name in names):
            if kind == "chmod":
                path.chmod(path.stat().st_mode | 0o020)
                continue
            new = f"my own notes, number {chance.random()}\n".encode()
            new = flipped(read(path), chance) if kind == "edit" else kind == "own file" and new
            if not new and path.is_symlink() and chance.random() < 0.5:
                self._others = []
                path.resolve().unlink(missing_ok=True)  # to free the space
                note = f"{path.resolve().name}.json"  # It may stay until `cache prune`.
                self.uses.for_use -= {one for one in self.uses.for_use if one.name == note}
            path.unlink(missing_ok=True)
            if new:
                path.write_bytes(new)
                tables.users.add(md5(new))
                tables.precious.add(md5(new))
            reads.meddled[path.name] = new or None
            reads.ever_meddled.add(path.name)
            self.uses.unsettle(reads.members(id_of(path.name)))
            self.uses.for_use.discard(path)
        tables.precious &= tables.digests()
        return names

    def _put_right_reads(self, chance):
        """As another downloader leaves them."""
        runs = [run for run in self.script.runs.values() if run.defect in ("", "flat")]
        # ENA's files are not the right ones once NCBI's have taken their place.
        runs = [run for run in runs if "from NCBI" not in self.tables.done.get(run.id, "")]
        folder, before, names = self.reads.folder, self.uses.on_disk(), []
        folder.mkdir(exist_ok=True)
        for run in chance.sample(runs, chance.choice([len(runs), min(len(runs), 2)])):
            served = self.served[run.id]
            files = {file.name: file for file in served.files}
            files = {f"{run.id}.sra": served.sra} if chance.random() < 0.1 else files
            for name in sorted(files) if not self.reads.folder_names(run.id) else ():
                (folder / name).write_bytes(files[name].data)
                names.append(name)
                self.reads.brought.add(run.id)
        added = self.uses.on_disk() - before
        self.uses.kept |= added
        self.uses.releasable -= {one[1:] for one in added}
        return names

    def _give_up(self, chance):
        tables, path = self.tables, self.tables.out / "fail.log"
        if not tables.failed:
            return None
        id = chance.choice(sorted(tables.failed))
        path.write_text(path.read_text().replace(tables.failed[id], ""))
        os.utime(path, ns=(later := path.stat().st_mtime_ns + 10**7, later))  # past a clock tick
        tables.given_up.add(id)
        return id
