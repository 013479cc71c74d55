"""What a seed stands for where the request changes: runs in groups, and requests for them."""

import random
import signal
from dataclasses import replace

from model import PROJECT, TESTS, TYPO, Request, Run

STEP = "bash use.sh TASK {id} {r1} {r2} {single}"
# Each setting, how often it is chosen beside the others, and its values. test_chaos.py fails if a
# setting that changes content or selection is never drawn.
DRAWS = {
    "input": (4, ["one run"]),  # in place of the list
    "column": (1, ["wanted"]),
    "samples": (5, ["samples.csv"]),
    "where": (3, list(TESTS)),
    "first_runs": (2, [1, 2, 3]),
    "first_reads": (5, [3, 5]),
    "format": (4, ["fastq.gz", "fastq", "sra", "sra", "submitted"]),
    "gzip": (1, [True]),
    "fastq": (2, [True]),
    "metadata": (2, [True]),
    "merge": (5, ["ex", "ex", "sa", "st", "name", "name"]),
    "database": (3, ["ena", "sra", "any", "any", "any"]),
    "no_sra_fallback": (1, [True]),
    "allow_lite": (2, [True]),
    "include_technical": (1, [True]),
    "skip_md5": (1, [True]),
    "cache": (3, ["cache"]),
    "link": (2, ["hardlink", "symlink", "copy"]),
    "max_disk": (4, ["tight", "tight", "tight", "1GB"]),
    "exec": (4, [STEP, STEP, "bash use.sh TASK {id} {files}", f"{STEP} | cat"]),
    "exec_jobs": (1, [3]),
    "allow_failures": (1, [True]),
    "download_locally": (2, [True]),  # Conversion and merging then have jobs of their own.
}
ONCE = ("input", "metadata")  # these hold for one request
LACKS = {
    "command": ("download_locally",),
    "loop": ("metadata", "exec_jobs", "download_locally"),
    "snakemake": (*ONCE, "exec_jobs", "link"),
    "nextflow": (*ONCE, "exec_jobs", "download_locally"),
}
# How likely each is to be set at first, by theme. Any setting may be changed besides.
LEANINGS = {
    "requests": {"gzip": 0.95, "merge": 0.7, "samples": 0.3, "cache": 0.3, "exec": 0.25},
    "releases": {"exec": 0.9, "max_disk": 0.85, "merge": 0.4, "samples": 0.3, "cache": 0.5}
    | {"gzip": 0.9, "link": 0.8, "exec_jobs": 0.5},
    "snakemake": {"merge": 0.6, "samples": 0.3, "max_disk": 0.3, "allow_failures": 0.25}
    | {"download_locally": 0.25},
    "nextflow": {"merge": 0.4, "samples": 0.5, "max_disk": 0.7},
}
NAMES = ("treated", "control", "rna-unchecked", "day.2")
# What a process is about to do at each moment, and over how many changes to the disk it lasts.
MOMENTS = {
    "merge": (rf"\.draft/(SRX|SAM|PRJ|{'|'.join(NAMES)})", 14),
    "conversion": (r"fastq-dump.*\.sra", 30),
    "download": (r"\.part'", 30),
    "tables": (r"(manifest\.tsv|samplesheet\.csv)'", 8),
    "lock": (r"reads\.lock", 6),
    "step": (r"use\.sh", 12),
    "release": (r"^\(.*\.fastq\.gz'\)?, -1\)$", 12),
}


class RequestScript:
    def __init__(self, seed, theme):
        self._chance = chance = random.Random(seed)
        self._large, self._workflow = theme == "releases", theme in ("snakemake", "nextflow")
        self.way = theme if self._workflow else chance.choice(["command"] * 5 + ["loop"])
        self.runs = self._runs()
        self._pool = [*self.runs, *self.runs, *{r.experiment: 0 for r in self.runs.values()}]
        self._pool += [PROJECT, TYPO]
        self._entries = sorted(set(chance.sample(self._pool, 2)))
        if self._large:
            self._entries = chance.choice([[PROJECT], list(self.runs)])
        self._per = chance.choice(["runs", "experiments", "names", "names"])
        self._remembers = chance.random() < 0.6
        self._local = chance.random() < 0.3 and self.way != "nextflow"
        self._names, self._version, self._settings = self._sheet(), 1, {}
        for name, share in LEANINGS[theme].items():
            if chance.random() < share:
                self._change_setting(self._settings, name)
        self._change_settings(self._settings, chance.choice([0, 0, 1, 2]))
        self.steps = []
        steps = chance.choice([2, 2, 3] if self._workflow else [2, 3, 3, 4])
        for number in range(1, steps + 1):
            self.steps.append(self._step(last=number == steps))

    def _runs(self):
        chance = self._chance
        layouts = chance.choice([["single"], ["paired"], ["paired", "three"]] * 3 + [[]])
        layouts = [one for one in layouts if one != "three" or self.way != "nextflow"]
        groups = chance.choice(["11", "111", "112", "121"] + ["1122"] * (not self._workflow))
        defects = (
            [""] * (30 if self._large else 14) + ["flat"] * 3 + ["no-fastq", "no-fastq", "lite"]
        )
        runs = {}
        for number, group in enumerate("1123456" if self._large else groups, 1):
            id, layout = f"SRR{number:07}", chance.choice(layouts or ["single", "paired"])
            size = (1300 + 300 * number) * (32 if self._large else 1)  # no two have as many reads
            runs[id] = Run(id, layout, size, int(group), chance.choice(defects))
        return runs

    def _sheet(self):
        chance = self._chance
        names = chance.sample(NAMES, len(NAMES) if self._large else 2)
        ids = chance.sample(list(self.runs), min(len(self.runs), chance.randint(2, 4)))
        return {id: chance.choice(names) for id in sorted(ids)}

    def _change_settings(self, settings, count, spared=()):
        names = [name for name in DRAWS if name not in (*LACKS[self.way], *spared)]
        for name in self._chance.choices(names, [DRAWS[name][0] for name in names], k=count):
            self._change_setting(settings, name)

    def _change_setting(self, settings, name):
        value = self._chance.choice(DRAWS[name][1])
        if settings.get(name) == value or (name in settings and self._chance.random() < 0.6):
            del settings[name]
        else:
            settings[name] = value

    def _step(self, last):
        chance = self._chance
        for name in ONCE:
            self._settings.pop(name, None)
        kinds = ["add", "remove", "setting", "setting", "setting", "setting", "harm", "harm"]
        kinds += ["sheet"] * 4 * ("samples" in self._settings) + ["task"]
        kinds += ["use up"] * 2 if self._workflow else ["republish"]
        changes = chance.sample(kinds, chance.choice([0, 1, 1, 2, 3])) if self.steps else []
        self._change(changes)
        step = self._request(self._settings, f"v{self._version}")
        if "republish" in changes:
            step.republished = chance.choice(list(self.runs))
        harms = ["delete", "delete", "edit", "own file", "chmod"]
        harms += ["give up", "right reads"] * (not self._workflow)
        step.harms = ["use up"] * ("use up" in changes)
        step.harms += chance.choices(harms, k=changes.count("harm"))
        if not (self.steps or self._workflow) and chance.random() < 0.25:
            step.harms.append(chance.choice(["right reads", "right reads", "own file"]))
        if not last:
            self._spoil(step)
        return step

    def _change(self, changes):
        chance = self._chance
        if "add" in changes:
            self._entries = sorted({*self._entries, chance.choice(self._pool)})
        if "remove" in changes:  # of a lone group, one run is left
            self._entries.remove(chance.choice(self._entries))
            self._entries = self._entries or [chance.choice(list(self.runs))]
        for _ in range(changes.count("sheet")):
            old = sorted(set(self._names.values()))
            swapped = dict(zip(old, old[1:] + old[:1], strict=True))
            renamed = {chance.choice(old): chance.choice(NAMES)}
            new = chance.choice([swapped, swapped, renamed, None])
            self._names = (
                {i: new.get(n, n) for i, n in self._names.items()} if new else self._sheet()
            )
        self._change_settings(self._settings, changes.count("setting"))
        self._version += "task" in changes

    def _request(self, drawn, task):
        """The drawn settings, less those that the manual says do not go together."""
        settings, entries = dict(drawn), list(self._entries)

        def drop(condition, *names):
            for name in names if condition else ():
                settings.pop(name, None)

        if "input" in settings:
            entries = [self._chance.choice(list(self.runs))]
            drop(True, "column", "samples")
        settings["input"] = entries[0] if "input" in settings else "list.csv"
        drop(self._workflow and settings.get("format") in ("sra", "submitted"), "format")
        drop("format" in settings, "gzip", "fastq")
        drop(settings.get("format") in ("sra", "submitted"), "merge", "first_reads")
        drop(settings.get("format") == "submitted", "database", "include_technical")
        drop("database" in settings, "no_sra_fallback")
        drop(settings.get("database") == "any", "download_locally")
        drop("cache" not in settings, "link")
        drop("metadata" in settings, "merge", "exec", "max_disk")
        if "samples" not in settings and not self._workflow and any(s.names for s in self.steps):
            drop(True, "merge", "exec")  # the manual leaves open which old names would then count
        has_step = self._workflow or "exec" in settings
        drop(self.way != "command" or not has_step, "exec", "exec_jobs")
        if "exec" in settings:
            any_file = settings.get("format") in ("sra", "submitted")
            command = DRAWS["exec"][1][2] if any_file else settings["exec"]
            settings["exec"] = command.replace("TASK", task)
        if settings.get("merge") == "name" and "samples" not in settings:
            settings["merge"] = "ex"
        if has_step and {"merge", "samples"} <= settings.keys():
            settings["merge"] = "name"  # or a step's sample could be part of a merged group
        names = dict(self._names) if "samples" in settings else {}
        drop(True, "name_column")
        if len(names) % 2:  # Such a sheet has its names under a title that we do not know.
            settings["name_column"] = "label"
        way = self.way if has_step else "command"
        per = "names" if "max_disk" in settings or names else self._per
        step = Request(self.runs, way, settings, entries, names, task=task * has_step, per=per)
        step.local, step.remembers = self._local and bool(names), self._remembers
        drop(not step.asked, "where")
        if settings.get("max_disk") == "tight":
            settings["max_disk"] = f"{tight_limit(step)}B" if step.units else "1GB"
        return step

    def _spoil(self, step):
        chance = self._chance
        asked = [self.runs[id] for id in sorted(step.asked)]
        converts = step.wants_fastq and any(step.needs_ncbi(r.id) or r.defect for r in asked)
        if asked and chance.random() < 0.3:
            run = chance.choice(asked)
            fault = 404 if step.get("skip_md5") or step.get("first_reads") else None
            name = f"{run.id}{chance.choice(run.mates)}.fastq.gz"
            step.faults[name] = fault or chance.choice([404, "rotten"])
            if chance.random() < 0.7 or step.releases:
                step.faults[run.id] = 404
            else:  # NCBI's copy takes the place of ENA's
                converts = True
        is_flat = any(run.defect == "flat" for run in asked)
        # Which runs are the first cannot be told while some are unknown.
        if chance.random() < (0.4 if is_flat else 0.08) and not step.get("first_runs"):
            step.outage = chance.choice(["ncbi"] * (1 + 3 * is_flat) + ["ena"])
        if (units := sorted(step.units)) and chance.random() < (0.2 if self._workflow else 0.5):
            step.failing = chance.sample(units, min(len(units), chance.choice([1, 1, 5])))
        if self.way == "command" and chance.random() < (0.25 if step.task else 0.05):
            step.second = self._second(step)
        elif chance.random() < 0.5:
            moments = ["download", "tables"] + ["merge"] * 4 * bool(step.get("merge"))
            moments += ["conversion"] * 6 * converts + ["release"] * 3 * step.releases
            moment = chance.choice(moments + ["step"] * 2 * bool(step.task and not self._workflow))
            number = chance.choice([signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT])
            number = number if step.way == "command" else signal.SIGKILL
            later = int(chance.random() ** 2 * MOMENTS[moment][1])
            step.stop = moment, later, int(number), chance.random() < 0.8

    def _second(self, step):
        """The same list and sheet, with other settings."""
        settings = dict(self._settings)
        for name in ("first_reads", "exec", "max_disk"):
            if self._chance.random() < 0.5:
                self._change_setting(settings, name)
        self._change_settings(settings, self._chance.randint(0, 1), ("input", "column", "samples"))
        second = self._request(settings, "second")
        if second.get("skip_md5"):  # With no md5, nothing would find rotten bytes.
            step.faults.update(dict.fromkeys(step.faults, 404))
        return replace(second, faults=step.faults, outage=step.outage, failing=step.failing)


def tight_limit(step):
    """Room for the largest sample, even if it is converted, but not for many."""
    copies = 1 + bool(step.get("merge")) + bool(step.get("cache"))

    def room(run):
        fastq = run.size * min(len(run.mates), 2.1)
        slack = 13_000 * len(run.mates) * copies
        if not (run.defect or step.needs_ncbi(run.id)):
            return fastq * copies * 1.05 + slack
        sra = 100_000 + fastq  # from which the size of a conversion is guessed
        converted = 2.3 * sra if step.ending == ".fastq" else max(0.75 * sra, 1.5 * fastq)
        return sra + converted * copies + 3 * slack

    samples = [[i for i in step.runs if step.label(i) == step.label(id)] for id in step.names]
    merged = [[i for i in step.runs if step.group_of(i) == group] for group in step.groups]
    units = [*step.units.values(), *merged, *samples]
    return 50_000 + int(max(sum(room(step.runs[id]) for id in ids) for ids in units))
