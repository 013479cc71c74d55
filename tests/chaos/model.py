"""What a request means, by the manual: which runs it selects, under which names, with what reads.

It uses no code of the product.
"""

import shlex
from collections import defaultdict
from dataclasses import dataclass, field

PROJECT, TYPO = "PRJNA000001", "SRR9999999"
LOCAL, LOCAL_READS = "mine", b"@mine\nACGT\n+\nFF:F\n"  # a sample of the user's own reads
ENDINGS = {"fastq.gz": ".fastq.gz", "fastq": ".fastq", "sra": ".sra", "submitted": ".bam"}
TESTS = {
    "tissue=liver": lambda run: run.tissue == "liver",
    "tissue!=liver": lambda run: run.tissue != "liver",
    "run!=SRR0000001": lambda run: run.id != "SRR0000001",
}
# The settings that leave a run's own files as they are.
NEUTRAL = {"input", "column", "samples", "where", "first_runs", "metadata", "merge"}
NEUTRAL |= {"name_column", "exec", "exec_jobs", "max_disk", "allow_failures", "download_locally"}


def flags(settings):
    words = []
    for name, value in settings.items():
        words += [f"--{name.replace('_', '-')}", *[str(value)] * (value is not True)]
    return words


@dataclass(frozen=True)
class Run:
    id: str
    layout: str
    size: int  # of each FASTQ file, roughly
    group: int  # the number of its experiment and its sample
    defect: str = ""  # "flat" qualities at ENA, "no-fastq" there, or that and only "lite" at NCBI

    @property
    def experiment(self):
        return f"SRX{self.group:06}"

    @property
    def sample(self):
        return f"SAMN{self.group:07}"

    @property
    def tissue(self):
        return "liver" if self.group % 2 else "lung"

    @property
    def is_10x_bam(self):
        """Half of the pairs that ENA has no FASTQ for are rebuilt from a BAM, not from an .sra."""
        return (self.defect, self.layout) == ("no-fastq", "paired") and self.id[-1] in "1357"

    @property
    def accessions(self):
        return {self.id, self.experiment, self.sample, PROJECT}

    @property
    def mates(self):
        return {"single": [""], "paired": ["_1", "_2"], "three": ["_1", "_2", ""]}[self.layout]


@dataclass
class Request:
    """One start, with what happens to the folder before it and to the archive during it."""

    runs: dict[str, Run] = field(repr=False)  # all that the archive has
    way: str  # "command", "loop", "snakemake" or "nextflow"
    settings: dict
    entries: list[str]  # of the list, or of -i
    names: dict[str, str]  # the sheet's, by run
    local: bool = False  # whether the sheet also has LOCAL
    task: str = ""  # names the user's step, if there is one
    per: str = "names"  # what Snakemake's rule has a job for
    remembers: bool = True  # whether Nextflow is given the task's name
    harms: list[str] = field(default_factory=list)
    faults: dict = field(default_factory=dict)  # lasting ones, by the file's name
    outage: str = ""  # the archive that answers no look-up
    republished: str = ""  # a run that has other reads at ENA from now on
    failing: list[str] = field(default_factory=list)  # the names for which the step fails
    stop: tuple = ()  # a moment, how many changes later, a signal, and whether to the whole group
    second: "Request | None" = None  # made into the same folder meanwhile

    def __str__(self):
        extra = {"snakemake": ["per"], "nextflow": ["remembers"]}.get(self.way, [])
        troubles = ["faults", "outage", "republished", "failing", "stop", "second"]
        names = ["entries", "names", "local", "task", *extra, *troubles]
        shown = [f"{name} {getattr(self, name)}" for name in names if getattr(self, name)]
        return "; ".join([f"{self.way} {shlex.join(flags(self.settings))}", *shown])

    def get(self, name):
        return self.settings.get(name)

    @property
    def listed(self):
        return self.get("input") == "list.csv"

    @property
    def content(self):
        return {name: value for name, value in self.settings.items() if name not in NEUTRAL}

    @property
    def releases(self):
        return bool(self.task and self.get("max_disk"))

    @property
    def ending(self):
        if self.get("gzip") or self.get("fastq"):
            return ".fastq.gz" if self.get("gzip") else ".fastq"
        needs_fastq = self.get("merge") or self.get("first_reads") or self.way != "command"
        needs_fastq = needs_fastq or "{r1}" in (self.get("exec") or "")
        return ENDINGS[self.get("format") or ("fastq.gz" if needs_fastq else "sra")]

    @property
    def wants_fastq(self):
        return self.ending.startswith(".fastq")

    def runs_of(self, entry):
        return [id for id, run in self.runs.items() if entry in run.accessions]

    @property
    def covered(self):
        """The runs of the list and the sheet, in their order."""
        entries = [*self.entries, *self.names]
        return list(dict.fromkeys(id for entry in entries for id in self.runs_of(entry)))

    @property
    def asked(self):
        meets = TESTS.get(self.get("where"), bool)
        return set([id for id in self.covered if meets(self.runs[id])][: self.get("first_runs")])

    def label(self, id):
        """The run's sample in the samplesheet."""
        return self.names.get(id, self.runs[id].experiment)

    def group_of(self, id):
        run = self.runs[id]
        groups = {"ex": run.experiment, "sa": run.sample, "st": PROJECT, "name": self.label(id)}
        return groups.get(self.get("merge"))

    @property
    def groups(self):
        return {self.group_of(id) for id in self.asked} - {None}

    def unit_of(self, id):
        """The name under which the step gets the run."""
        if self.way == "snakemake":
            named = self.group_of(id) or self.label(id)
            others = (self.runs[one].accessions for one in self.asked if one in self.names)
            named += "_unnamed" * (id not in self.names and any(named in ids for ids in others))
            return {"runs": id, "experiments": self.runs[id].experiment, "names": named}[self.per]
        if self.way == "nextflow" and id in self.names and not self.get("merge"):
            return f"{self.names[id]}+{id}"
        return self.group_of(id) or self.names.get(id, id)

    @property
    def units(self):
        units = defaultdict(set)
        for id in self.asked if self.task else ():
            units[self.unit_of(id)].add(id)
        return dict(units)

    def needs_ncbi(self, id):
        if not self.wants_fastq:
            return self.ending == ".sra"
        chosen = self.get("fastq") or self.get("include_technical") or self.ending == ".fastq"
        lacking = self.runs[id].defect in ("no-fastq", "lite")
        return bool(chosen or lacking or self.get("database") == "sra")

    def is_spoilt(self, id):
        return any(name.startswith(id) for name in self.faults)

    def may_fail(self, id):
        lite = self.runs[id].defect == "lite" and not self.get("allow_lite")
        refused = self.needs_ncbi(id) and (lite or self.get("no_sra_fallback"))
        return bool(refused or self.is_spoilt(id) or self.outage)

    def may_be_flat(self, id):
        """Whether the run may be delivered with made-up qualities."""
        if self.runs[id].defect != "flat" or self.needs_ncbi(id):
            return self.runs[id].defect == "lite"
        accepted = any(map(self.get, ("allow_lite", "no_sra_fallback", "first_reads")))
        return bool(accepted or self.outage or self.is_spoilt(id))
