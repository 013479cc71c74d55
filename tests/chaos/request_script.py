"""What a seed stands for where the request changes: runs in groups, and requests for them."""

import functools
import random
import signal
from dataclasses import dataclass, field

from adaptiseq_wf.testing import Archive

TYPO = "SRR9999999"
# What a process is about to do at each moment, and over how many changes to the disk it lasts.
MOMENTS = {
    "merge": (r"\.draft/(SRX|SAM|PRJ)", 14),
    "conversion": (r"fastq-dump.*\.sra", 30),
    "download": (r"\.part'", 30),
    "tables": (r"(manifest\.tsv|samplesheet\.csv)'", 8),
}
FLAGS = {"ena": ["-g"], "fastq": ["-q"], "converted": ["-q", "-g"], "sra": ["--format", "sra"]}
ENDINGS = {"ena": ".fastq.gz", "fastq": ".fastq", "converted": ".fastq.gz", "sra": ".sra"}


def size_of(accession):
    return 1300 + 300 * int(accession[-1])  # so that no two runs have as many reads


@functools.cache
def sra_of(accession, layout):
    with Archive() as archive:
        return archive.add_run(accession, layout, size_of(accession)).sra.data


def group_of(run, level):
    return {"ex": run.experiment, "sa": run.biosample, "st": run.project}[level]


@dataclass
class Request:
    entries: list[str]
    format: str
    merge: str
    listed: bool = True  # in list.txt, or else on the command line
    metadata: bool = False  # -m
    cached: bool = False
    allow_failures: bool = False
    harms: list[str] = field(default_factory=list)
    faults: dict = field(default_factory=dict)  # lasting ones, by the file's name
    republished: str = ""  # a run that has other reads at ENA from now on
    stop: tuple = ()  # a moment, how many changes later, a signal, and whether to the whole group

    def __str__(self):
        return "; ".join(f"{name} {value}" for name, value in vars(self).items() if value)


class RequestScript:
    def __init__(self, seed, archive, workflow):
        """Also puts the runs in `archive`."""
        self._chance = chance = random.Random(seed)
        self.workflow = workflow
        self.count = chance.choice(["runs", "experiments", "experiments"])  # by the pipeline's rule
        layouts = chance.choice([["single"], ["paired"], ["paired", "three"]] * 3 + [[]])
        experiments = chance.choice(["11", "111", "112", "121"] + ["1122"] * (not workflow))
        self.runs = {}
        for number, experiment in enumerate(experiments, 1):
            id, layout = f"SRR000000{number}", chance.choice(layouts or ["single", "paired"])
            self.runs[id] = archive.add_run(
                *(id, layout, size_of(id)),
                experiment=f"SRX00000{experiment}",
                sample=f"SAMN000000{experiment}",
                ena="no-fastq" if chance.random() < 0.08 else "fastq",
                sra=sra_of(id, layout),
            )
        self._pool = [*self.runs, *self.runs, "SRX000001", f"SRX00000{max(experiments)}"]
        self._pool += ["PRJNA000001", TYPO]
        self._entries = sorted(set(chance.sample(self._pool, 2)))
        self._format = chance.choice(["ena"] * 12 + ["fastq", "converted"])
        self._merge = chance.choice(["ex", "ex", "ex", "ex", "sa", "st", ""])
        self._cached = chance.random() < 0.3 and not workflow
        steps = chance.choice([2, 2, 3] if workflow else [2, 3, 3, 4])
        self.steps = []
        for number in range(steps):
            self.steps.append(self._step(last=number == steps - 1))

    def runs_of(self, entries):
        return {id for id, run in self.runs.items() if run.accessions & set(entries)}

    def _step(self, last):
        chance = self._chance
        kinds = ["add", "add", "remove", "remove", "format", "merge", "harm", "harm"]
        kinds += ["release"] * 3 if self.workflow else ["one", "one", "-m", "cache", "republish"]
        changes = chance.sample(kinds, chance.choice([0, 1, 2, 2, 3])) if self.steps else []
        self._change(changes)
        step = Request(list(self._entries), self._format, self._merge, cached=self._cached)
        step.allow_failures = self.workflow and chance.random() < 0.25
        if "one" in changes:
            step.entries, step.listed = [chance.choice(list(self.runs))], False
        step.metadata = "-m" in changes
        if step.metadata or step.format == "sra":
            step.merge = ""
        if "republish" in changes:
            step.republished = chance.choice(list(self.runs))
        harms = ["delete", "delete", "edit", "own file"] + ["give up"] * (not self.workflow)
        step.harms = ["release"] * ("release" in changes)
        step.harms += chance.choices(harms, k=changes.count("harm"))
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
        if "format" in changes:
            others = ["ena", "fastq", "converted"] + ["sra", "sra"] * (not self.workflow)
            self._format = chance.choice(others) if self._format == "ena" else "ena"
        if "merge" in changes:
            self._merge = chance.choice(["", "", "ex", "sa", "st"])
        self._cached ^= "cache" in changes

    def _spoil(self, step):
        chance = self._chance
        asked = [self.runs[id] for id in sorted(self.runs_of(step.entries))]
        converts = step.format in ("fastq", "converted") or any(r.ena != "fastq" for r in asked)
        if asked and chance.random() < 0.35:
            run = chance.choice(asked)
            step.faults[chance.choice(run.files).name] = chance.choice([404, "rotten"])
            if chance.random() < 0.7:
                step.faults[run.sra.name] = 404
            else:  # NCBI's copy takes the place of ENA's
                converts = True
        if chance.random() < 0.5:
            moments = ["download", "tables"] + ["merge"] * 4 * bool(step.merge)
            moment = chance.choice(moments + ["conversion"] * 6 * converts)
            number = chance.choice([signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT])
            number = signal.SIGKILL if self.workflow else number
            later = int(chance.random() ** 2 * MOMENTS[moment][1])
            step.stop = moment, later, number, chance.random() < 0.8
