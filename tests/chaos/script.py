"""What a seed stands for: a list, and the attempts to fetch it. Only the timing is left open."""

import itertools
import random
import signal
from dataclasses import dataclass, field

# Seeds take these in turn. The REQUESTS are request_script.py's. The others download one list; each
# but "mixed" leans towards one trouble. Nextflow is rare, since each start takes many seconds.
REQUESTS = ("requests", "releases", "snakemake", "nextflow")
THEMES = [
    theme
    for download in ("mixed", "lies", "resume", "meddling", "wreckage") * 4
    for theme in (download, *["requests"] * 4, "snakemake", "requests", *["releases"] * 3)
]
THEMES[195] = "nextflow"
LOCK_SEEDS = 1_000_000  # The seeds from here on are lock_script.py's.
ALL_THEMES = {*THEMES, "locks"}

LIES = ("corrupt", "corrupt", "rotten")
BREAKS = ("cut", "cut", "stall", "hang", "drop", "wrong-range", "no-ranges", "html", "empty")
DETOURS = ("directory", "redirect", 404, 500)
PUSHBACK = (403, 429, 503)
PORTAL = ("error-line", "error-line", "html", "browser-check", "header-only", "empty", "cut")

OUTPUT_HARMS = ("delete", "truncate", "edit", "replace", "own file", "own table")
PART_HARMS = (
    *("overwrite part", "truncate part", "flip in part", "swap parts", "orphan record"),
    *("garble record", "truncate record", "swap records", "orphan part", "stray part"),
)
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
MOMENTS = ("time", "share", "share", "share", "last byte", "last byte", "draft", "record")


def theme_of(seed):
    return "locks" if seed >= LOCK_SEEDS else THEMES[seed % len(THEMES)]


def seeds_from(first):
    """A lock's seed follows every ninth of the others."""
    for seed in itertools.count(first):
        yield seed
        if seed < LOCK_SEEDS and seed % 9 == 0:
            yield LOCK_SEEDS + seed // 9


@dataclass
class Step:
    """One run of the command, with what is done to the disk before it."""

    flags: list[str]
    harms: list[str] = field(default_factory=list)
    faults: list[tuple[str, list, dict]] = field(default_factory=list)
    link: dict = field(default_factory=dict)
    change: tuple[str, str] | None = None  # a file of the archive, and how it changes
    signal: int = 0
    moment: str = ""
    point: float = 0  # how far into that moment, from 0 to 1

    @property
    def calm(self):
        return not (self.faults or self.link or self.change)

    def __str__(self):
        stop = self.signal and f"{self.signal.name} at {self.moment} {self.point:.2f}"
        parts = (self.harms, " ".join(self.flags), self.faults, self.link, self.change, stop)
        return "; ".join(str(part) for part in parts if part)


class Script:
    def __init__(self, seed, archive):
        """Also puts the runs in `archive`."""
        self.theme = THEMES[seed % len(THEMES)]
        self._chance = chance = random.Random(seed)
        self.runs = [self._run(archive, number) for number in range(1, chance.randint(2, 4) + 1)]
        self.files = {file.name: file for run in self.runs for file in run.files}
        self.unknown = ["SRR9999999", "ERR9999998"][: chance.choice([0, 0, 0, 0, 1, 2])]
        self.asked = {
            run: run.study if chance.random() < 0.2 else run.accession for run in self.runs
        }
        self.entries = [*self.asked.values(), *self.unknown]
        self.entries += chance.choices(self.entries, k=chance.randint(0, 2))
        chance.shuffle(self.entries)
        self._cached = chance.random() < 0.4
        self.steps = [self._step(number) for number in range(chance.randint(2, 4))]
        self.steps.append(Step(self._flags(last=True), self._harms()))

    def _run(self, archive, number):
        chance = self._chance
        large = number == 1 and (self.theme in ("resume", "wreckage") or chance.random() < 0.5)
        return archive.add_run(
            f"{chance.choice(['SRR', 'SRR', 'SRR', 'ERR', 'DRR', 'CRR'])}{number:07}",
            layout=chance.choice(["single", "paired", "paired", "three"]),
            size=chance.choice([600_000, 2_600_000]) if large else chance.randint(300, 120_000),
            checksums=chance.random() > 0.2,
            ncbi="absent",  # a conversion would deliver other bytes
        )

    def _step(self, number):
        chance, theme = self._chance, self.theme
        step = Step(self._flags(), self._harms() if number or theme == "meddling" else [])
        resuming = theme in ("resume", "wreckage")
        if chance.random() < (0.2 if resuming else 0.5 if theme == "meddling" else 0.9):
            self._spoil(step)
        stopping = 0.4 if theme in ("lies", "meddling") else 0.6
        if chance.random() < stopping or (resuming and not number):
            step.signal, step.moment = chance.choice(SIGNALS), chance.choice(MOMENTS)
            step.point = chance.random()
        if resuming and not number:
            step.moment = "record" if step.signal == signal.SIGKILL else "share"
        return step

    def _flags(self, last=False):
        chance = self._chance
        self._cached ^= chance.random() < (0.05 if self.theme == "wreckage" else 0.2)
        flags = ["--cache", "cache"] if self._cached else []
        options = {
            "--jobs": [1, 2, 3, 20],
            "--max-segments": [1, 2, 4, 8],
            "--segment-size": [0.1, 0.1, 0.5],
            "--protocol": ["https", "https", "ftp"],
            "--adaptive-mode": ["topdown", "bottomup"],
            "--link": ["hardlink", "symlink", "copy"] if self._cached else [],
        }
        for flag, values in options.items():
            if values and chance.random() < 0.6:
                flags += [flag, str(chance.choice(values))]
        if "--adaptive-mode" not in flags and chance.random() < 0.5:
            flags.append("--no-adaptive")
        if chance.random() < 0.06:
            flags += ["--engine", "classic"]
        if not last and chance.random() < (0.8 if self.theme == "wreckage" else 0.1):
            flags.append("--skip-md5")  # with no md5 behind it, only the record guards a resume
        return flags

    def _harms(self):
        kinds, counts = {
            "resume": (PART_HARMS, [0, 0, 0, 1]),
            "wreckage": (PART_HARMS + ("overwrite part",) * 3, [2, 3, 4]),
            "meddling": (OUTPUT_HARMS, [1, 2, 3]),
        }.get(self.theme, (OUTPUT_HARMS * 2 + PART_HARMS, [0, 0, 1, 2]))
        return self._chance.choices(kinds, k=self._chance.choice(counts))

    def _spoil(self, step):
        chance = self._chance
        kinds = LIES * (8 if self.theme == "lies" else 1) + BREAKS + DETOURS + PUSHBACK
        for name in self.files:
            if chance.random() < 0.5:
                faults = chance.choices(kinds, k=chance.randint(1, 3))
                # Lasting cuts halve what is left for ever, and lasting stalls only take long.
                lasting = chance.random() < 0.15 and not {"cut", "stall", "hang"} & set(faults)
                step.faults.append((name, faults, {"always": True} if lasting else {}))
        if chance.random() < 0.3:
            burst = [chance.choice(PUSHBACK)] * chance.randint(2, 6)
            step.faults.append(("*", burst, chance.choice([{}, {"seconds": 0.4}])))
        if chance.random() < 0.35:
            faults = chance.choices(PORTAL + PUSHBACK, k=chance.randint(1, 3))
            service = "gsa" if chance.choice(self.runs).at_gsa else "ena"
            step.faults.append((service, faults, {"always": True} if chance.random() < 0.2 else {}))
        if chance.random() < 0.2:
            step.link = chance.choice([{"cut_share": 0.3}, {"refuse_above": 2}])
        if chance.random() < 0.2:
            how = chance.choice(["announced", "unannounced", "in mid-transfer", "at the same size"])
            step.change = chance.choice(list(self.files)), how
