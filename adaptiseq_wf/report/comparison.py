"""How the samples of a study differ: in their numbers of reads, and in how they were made."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median

from msgspec import Struct

from adaptiseq_wf.report.study import StudySample

FEWEST_JUDGED = 4  # samples of a kind
DEVIATIONS = 3.5
# ENA counts a pair once for some runs and twice for others, so a factor of 2 proves nothing.
LEAST_FACTOR = 3
_MAD_TO_SD = 1.4826


class Depths(Struct, frozen=True):
    """The counted samples of one kind, those with the fewest reads first."""

    kind: str
    samples: list[StudySample]
    median: float
    usual: tuple[float, float] | None  # None if they are too few to judge

    @property
    def outliers(self) -> list[StudySample]:
        """Those furthest from the median come first."""
        found = (sample for sample in self.samples if sample.outlier)
        return sorted(found, key=lambda sample: -abs(math.log(sample.reads / self.median)))

    def extremes(self, most: int) -> list[StudySample]:
        """Some outliers of either end, in order of their reads."""
        low = [one for one in self.samples if one.outlier and one.reads < self.median]
        high = [one for one in reversed(self.samples) if one.outlier and one.reads > self.median]
        high = high[: max(most // 3, most - len(low))]
        return low[: most - len(high)] + high[::-1]


def mark_outliers(samples: Iterable[StudySample]) -> list[Depths]:
    """Set each sample's `outlier`, and give the kinds of sample, the commonest first."""
    kinds = defaultdict(list)
    for sample in samples:
        if sample.reads:
            kinds[sample.kind].append(sample)
    return [_judged(*pair) for pair in sorted(kinds.items(), key=lambda pair: -len(pair[1]))]


def _judged(kind: str, samples: list[StudySample]) -> Depths:
    samples.sort(key=lambda sample: sample.reads)
    middle = median(sample.reads for sample in samples)
    if len(samples) < FEWEST_JUDGED:
        return Depths(kind, samples, middle, None)
    spread = _MAD_TO_SD * median(abs(math.log(sample.reads / middle)) for sample in samples)
    factor = max(LEAST_FACTOR, math.exp(DEVIATIONS * spread))
    low, high = middle / factor, middle * factor
    for sample in samples:
        sample.outlier = "few reads" * (sample.reads < low) + "many reads" * (sample.reads > high)
    return Depths(kind, samples, middle, (low, high))


class Split(Struct, frozen=True):
    """The names of the samples that have each value of a column, the commonest value first."""

    title: str
    groups: list[tuple[str, list[str]]]
    unstated: int


def split(title: str, samples: Sequence[StudySample], values: Iterable[str]) -> Split:
    """Letter case does not count, as in a sheet."""
    groups, spellings = defaultdict(list), dict[str, str]()
    for sample, value in zip(samples, values, strict=True):
        groups[spellings.setdefault(value.casefold(), value)].append(sample.name)
    unstated = len(groups.pop("", ()))
    return Split(title, sorted(groups.items(), key=lambda pair: -len(pair[1])), unstated)
