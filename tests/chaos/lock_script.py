"""What a seed stands for where folders share a lock, while the archive changes."""

import random
import signal
from dataclasses import dataclass, field

from model import PROJECT, TESTS, Request, Run
from request_script import MOMENTS, STEP

LOCK, CACHE = "../reads.lock.tsv", "../cache"
GROUPS, GAINS = "1123", "14"  # the samples of the first runs, and of those that come later
NAMED = ("SRR0000003", "SRR0000004")
EVENTS = ("replace", "replace", "withdraw", "withdraw", "gain", "gain", "break", "mend", "relabel")
TRIALS = ({"first_reads": 3}, {"first_runs": 2}, {"dry_run": True}, {"metadata": True})


@dataclass
class LockRequest(Request):
    folder: str = ""
    events: list[tuple[str, str]] = field(default_factory=list)  # at the archive, each with a run

    def __str__(self):
        return f"{self.events or ''} in {self.folder}: {super().__str__()}".strip()

    @property
    def accessions(self):
        return {*self.entries, *self.names}

    @property
    def is_trial(self):
        return any(self.get(name) for trial in TRIALS for name in trial)

    @property
    def fetches(self):
        return not (self.get("dry_run") or self.get("metadata"))


class LockScript:
    def __init__(self, seed):
        self._chance = chance = random.Random(seed)
        layout, self.runs = chance.choice(["single", "paired"]), {}
        for number, group in enumerate(GROUPS + GAINS, 1):
            defect = chance.choice([""] * 14 + ["flat", "no-fastq"] * (number % 2 == 0))
            id = f"SRR{number:07}"
            self.runs[id] = Run(id, layout, 1300 + 300 * number, int(group), defect)
        self.first = list(self.runs)[: len(GROUPS)]
        self._listed, self._coming = [*self.first], list(self.runs)[len(GROUPS) :]
        samples = sorted({self.runs[id].sample for id in self.first})
        self._pool = [PROJECT, *samples, *self.first]
        entries = chance.choice([[PROJECT]] * 3 + [samples, self.first, samples[:1]])
        self._names = {id: chance.choice(["treated", "control"]) for id in NAMED}
        self._shared = self._some({"where": (0.25, list(TESTS)), "database": (0.1, ["any"])})
        self._has_cache, self._has_sheet = chance.random() < 0.5, chance.random() < 0.25
        ways = ["command"] * 8 + ["loop"] * 2 + ["snakemake"] * 2
        self._folders = {name: self._folder(chance.choice(ways), entries) for name in "abc"}
        if seed % 50 == 49:
            self._folders["b"] = self._folder("nextflow", entries)
        self._is_free = chance.random() < 0.25  # whether folder a mostly goes without the lock
        order = "a" + "".join(chance.choices("aabbc", k=chance.choice([3, 4, 5])))
        self.steps = []
        for number, name in enumerate(order, 1):
            self.steps.append(self._step(name, last=number == len(order)))

    def _some(self, draws):
        chance = self._chance
        return {n: chance.choice(of) for n, (share, of) in draws.items() if chance.random() < share}

    def _folder(self, way, entries):
        """Its way, list and settings. The list only grows, since a folder keeps earlier runs."""
        settings = self._some(
            {
                "merge": (0.6, ["name" if self._has_sheet else "ex"]),
                "cache": (0.8 * self._has_cache, [CACHE]),
                "exec": (0.6 * (way == "command"), [STEP.replace("TASK", "v1")]),
                "max_disk": (0.25, ["1GB"]),
            }
        )
        settings |= {"input": "list.csv", "gzip": True}
        settings |= {"samples": "samples.csv"} if self._has_sheet else {}
        return way, [*entries], settings

    def _step(self, name, last):
        chance, way = self._chance, self._folders[name][0]
        if self.steps and chance.random() < 0.15:
            self._shared.pop("where", None)
            self._shared |= self._some({"where": (0.7, list(TESTS))})
        if self.steps and chance.random() < 0.05:
            self._shared["database"] = chance.choice(["ena", "sra", "any"])
        step = self._request(name)
        if self.steps:
            step.events = self._events(chance.choices(EVENTS, k=chance.choice([0, 1, 1, 2, 3])))
        else:
            step.events = self._events(["break"] * (chance.random() < 0.2))
        if self._is_free and name == "a" and chance.random() < 0.85:
            del step.settings["lock"]
            step.settings |= {"resolve_again": True} if way == "snakemake" else {}
        elif self.steps and chance.random() < 0.35:
            step.settings["update_lock"] = True
        if chance.random() < 0.12:
            trial = chance.choice(TRIALS if way == "command" else TRIALS[:2])
            step.settings |= trial
            for setting in ("merge", "exec", "max_disk") if "metadata" in trial else ():
                step.settings.pop(setting, None)
            step.task *= step.fetches
        if not last:
            self._spoil(step)
        return step

    def _request(self, name):
        way, entries, settings = self._folders[name]
        if self.steps and self._chance.random() < 0.15:
            entries[:] = sorted({*entries, self._chance.choice(self._pool)})
        settings = settings | self._shared | {"lock": LOCK}
        names = self._names if self._has_sheet else {}
        task = "v1" * (way != "command" or "exec" in settings)
        return LockRequest(self.runs, way, settings, [*entries], names, task=task, folder=name)

    def _events(self, kinds):
        events = []
        for kind in kinds:
            sound = [id for id in self._listed if not self.runs[id].defect]
            ids = {"gain": self._coming, "replace": sound, "break": sound}.get(kind, self._listed)
            if ids and not (kind == "withdraw" and len(ids) < 3):
                events.append((kind, id := self._chance.choice(ids)))
                if kind in ("gain", "withdraw"):
                    ids.remove(id)
                    self._listed += [id] * (kind == "gain")
        return events

    def _spoil(self, step):
        chance = self._chance
        if chance.random() < 0.15:
            step.outage = chance.choice(["ena", "ncbi", "locator"])
        others = [n for n, (way, *_) in self._folders.items() if way in ("command", "loop")]
        others = [name for name in others if name != step.folder]
        if others and chance.random() < 0.15:
            step.second = self._request(chance.choice(others))
            step.second.outage = step.outage
        elif chance.random() < 0.25:
            moments = ["download", "tables", "lock", "lock"] + ["merge"] * bool(step.get("merge"))
            moment = chance.choice(moments + ["step"] * bool(step.task))
            number = chance.choice([signal.SIGKILL] * 3 + [signal.SIGTERM, signal.SIGINT])
            number = number if step.way == "command" else signal.SIGKILL
            later = int(chance.random() ** 2 * MOMENTS[moment][1])
            step.stop = moment, later, int(number), True
