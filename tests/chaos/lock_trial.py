"""Plays requests into folders that share a lock, changes the archive, and asks the oracles."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from lock_model import Lock, World, check_change
from lock_oracle import SAYINGS, LockOracle
from lock_script import LockScript
from oracle import demand
from read_oracle import Reads
from starter import LOOKUPS, Starter, at_ncbi

REFUSALS = re.compile(r"--where needs|no run (meets|has)")


class LockTrial:
    def __init__(self, seed, archive, launchers, folder):
        self.archive, self.launchers, self.folder = archive, launchers, folder
        self.script = script = LockScript(seed)
        self.served, self.world, self.counts = {}, World(script.runs), Counter()
        self.reads = Reads(script.runs, self.served, folder)
        self.starters = {name: Starter(folder / name, archive, self.counts) for name in "abc"}
        self.oracles = {name: LockOracle(folder / name, self.world, self.reads) for name in "abc"}
        self.story = [str([(r.id, r.group, r.layout, r.defect) for r in script.runs.values()])]

    def run(self):
        for id in self.script.first:
            self._serve(self.script.runs[id])
        for number, step in enumerate(self.script.steps, 1):
            self.story.append(f"step {number}: {step}")
            for kind, id in step.events:
                self.counts["changes at the archive", kind] += 1
                self._change(kind, self.served.get(id), id)
            self._plan_faults(step)
            self._attempt([step, step.second] if step.second else [step])

    def _serve(self, run):
        original = at_ncbi(run.id, run.layout, run.size, False)
        self.served[run.id] = served = self.archive.add_run(
            *(run.id, run.layout, run.size),
            experiment=run.experiment,
            sample=run.sample,
            attributes={"tissue": self.world.tissues[run.id][-1]},
            ena="no-fastq" if run.defect == "no-fastq" else "fastq",
            ena_qualities="Q30" if run.defect == "flat" else "real",
            sra=original.sra.data,
        )
        self.reads.learn(run.id, original.files, 0)
        if run.defect == "flat":
            self.reads.learn(run.id, served.files, "flat")
        self.world.listed.add(run.id)
        self.world.offer(run.id, "ena", served.files)
        self.world.offer(run.id, "ncbi", [served.sra])

    def _change(self, kind, served, id):
        world = self.world
        if kind == "gain":
            self._serve(world.runs[id])
            world.gained.add(id)
        elif kind == "replace":
            (file := served.files[-1]).change()
            self.reads.learn(id, [file], file.edition)
            world.offer(id, "ena", served.files)
            world.replaced.add(id)
        elif kind == "withdraw":
            served.ena = served.ncbi = "absent"
            world.listed.remove(id)
            world.withdrawn.add(id)
        elif kind == "relabel":
            tissue = {"liver": "lung", "lung": "liver"}[world.tissues[id][-1]]
            for run in (run for run in world.runs.values() if run.group == world.runs[id].group):
                world.tissues[run.id].append(tissue)
                if run.id in self.served:
                    self.served[run.id].attributes["tissue"] = tissue
        else:
            world.broken = world.broken | {id} if kind == "break" else set()

    def _plan_faults(self, step):
        self.archive.lift()
        names = [self.served[id].files[0].name for id in self.world.broken]
        for id in self.world.withdrawn:
            names += [id, *(file.name for file in self.served[id].files)]
        for name in set(names):
            self.archive.plan(name, 404, always=True)
        for service in LOOKUPS[step.outage]:
            self.archive.plan(service, 503, always=True)

    def _attempt(self, steps):
        path = self.folder / "reads.lock.tsv"
        old = Lock(path)
        for step in steps:
            self.oracles[step.folder].begin(step)
            self.world.first_seen.setdefault(step.folder, set(self.world.listed))
        with ThreadPoolExecutor() as pool:
            ends = list(pool.map(self._request, steps, self.launchers))
        self.story[-1] += f" -> {' and '.join(str(status) for status, _ in ends)}"
        new = Lock(path)
        writers = [step for step in steps if step.get("lock") and not step.is_trial]
        check_change(old, new, writers, self.world)
        self.counts["locks", "written"] += new.data != old.data
        for step, (status, said) in zip(steps, ends, strict=True):
            starter, oracle = self.starters[step.folder], self.oracles[step.folder]
            stopped = starter.was_stopped(step, status)
            # A test that leaves no run is refused, as is one whose attributes are not known.
            refused = status in (1, 2) and step.get("where") and REFUSALS.search(said)
            demand("Traceback" not in said, "traceback", said[-1500:])
            demand(
                stopped or refused or status in (0, 1), "exit status", f"{status}: {said[-500:]}"
            )
            others = [other for other in steps if other is not step]
            calls = oracle.check(
                step, None if stopped or refused else status, said, old, new, others
            )
            self._count(step, said, calls, old)
            if stopped:
                self.counts[f"stops of {step.way}", step.stop[0]] += 1
                if step.way == "snakemake":
                    starter.unlock(self.launchers[0])

    def _request(self, step, launcher):
        return self.starters[step.folder].request(launcher, step)

    def _count(self, step, said, calls, lock):
        failed = self.oracles[step.folder].failed.values()
        self.counts["requests", step.way] += 1
        self.counts["checked", "steps"] += len(calls)
        self.counts["locks", "followed"] += any(lock.covers(step, id) for id in step.accessions)
        self.counts["locks", "updates"] += bool(step.get("update_lock"))
        self.counts["locks", "unavailable"] += sum("locked copy" in line for line in failed)
        for kind, pattern in SAYINGS.items():
            self.counts["changes named", kind] += len(set(re.findall(pattern, said)))
        for name in ("outage", "second"):
            self.counts["troubles", name] += bool(getattr(step, name))
