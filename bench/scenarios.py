"""The benchmark's work, and the modelled links that it runs over."""

import random
from dataclasses import replace

from msgspec import Struct

from adaptiseq_wf.model.settings import MB
from adaptiseq_wf.testing import Link

# About what a distant client sees of ENA.
HEALTHY = Link(round_trip=0.1, handshake=0.2, connection_rate=3.5 * MB, total_rate=100 * MB)


class Scenario(Struct, frozen=True):
    about: str
    sizes: list[int]
    link: Link = HEALTHY
    changes: tuple[tuple[float, Link], ...] = ()  # from this second on, that link
    goal: float = 0  # the least share of the limit that we hold ourselves to

    def limit(self, size: int) -> float:
        """Seconds for `size` bytes at the best rate that each phase of the link allows."""
        now, link = 0.0, self.link
        for second, next_link in self.changes:
            possible = best_rate(link) * (second - now)
            if possible >= size:
                break
            now, link, size = second, next_link, size - int(possible)
        return now + size / best_rate(link)


def best_rate(link: Link) -> float:
    transfers = min(link.knee or 1000, link.refuse_above or 1000)
    unlimited = float("inf")
    return min(transfers * (link.connection_rate or unlimited), link.total_rate or unlimited)


def skewed(count: int, megabytes: int) -> list[int]:
    rng = random.Random(count)
    weights = [rng.lognormvariate(0, 0.9) for _ in range(count)]
    return [int(weight / sum(weights) * megabytes * MB) for weight in weights]


def overloaded(knee: int) -> Link:
    return replace(HEALTHY, knee=knee, collapse=1.5, total_rate=knee * 3.5 * MB)


SCENARIOS = {
    "one": Scenario("1 file, 2 GB", skewed(1, 2000), goal=0.87),
    "large": Scenario("16 files, 2.5 GB", skewed(16, 2500), goal=0.90),
    "long": Scenario("30 files, 7 GB", skewed(30, 7000), goal=0.96),
    "small": Scenario("400 files, 160 MB", skewed(400, 160), goal=0.34),
    "overloaded": Scenario(
        "80 files, 2 GB; collapses above 9", skewed(80, 2000), overloaded(9), goal=0.88
    ),
    "low-knee": Scenario(
        "40 files, 500 MB; collapses above 3", skewed(40, 500), overloaded(3), goal=0.80
    ),
    "refusing": Scenario(
        "30 files, 700 MB; 503 above 7",
        skewed(30, 700),
        replace(HEALTHY, refuse_above=7),
        goal=0.90,
    ),
    "dropping": Scenario(
        "30 files, 700 MB; drops connections above 5",
        skewed(30, 700),
        replace(HEALTHY, refuse_above=5, refusal="drop"),
        goal=0.90,
    ),
    "far": Scenario(
        "20 files, 2 GB; a round trip of 300 ms, and 60 MB/s",
        skewed(20, 2000),
        Link(round_trip=0.3, handshake=0.6, connection_rate=2 * MB, total_rate=60 * MB),
        goal=0.80,
    ),
    "noisy": Scenario(
        "60 files, 1.5 GB; collapses above 10, with 30% noise",
        skewed(60, 1500),
        replace(overloaded(10), noise=0.3),
        goal=0.80,
    ),
    "rough": Scenario(
        "30 files, 2.5 GB; cuts, slow connections, 20% noise",
        skewed(30, 2500),
        replace(HEALTHY, cut_share=0.1, slow_share=0.1, noise=0.2),
        goal=0.84,
    ),
    "changing": Scenario(
        "60 files, 6 GB; collapses above 8 from 15 s to 75 s",
        skewed(60, 6000),
        changes=((15, overloaded(8)), (75, HEALTHY)),
        goal=0.90,
    ),
}
