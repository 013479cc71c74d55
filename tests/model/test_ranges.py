import random

import pytest

from adaptiseq_wf.model.ranges import RangeSet

SIZE = 60


def offsets(ranges):
    return {offset for start, end in ranges for offset in range(start, end)}


@pytest.mark.parametrize("seed", range(5))
def test_a_range_set_agrees_with_a_set_of_offsets(seed):
    rng = random.Random(seed)
    for _ in range(100):
        ranges, model = RangeSet(), set()
        for _ in range(rng.randrange(1, 15)):
            start = rng.randrange(SIZE)
            end = min(SIZE, start + rng.randrange(-2, 12))
            ranges.add(start, end)
            model |= set(range(start, end))
            edges = [edge for pair in ranges for edge in pair]
            assert edges == sorted(set(edges)), "ranges must be merged, in order and not empty"
            assert offsets(ranges) == model
            assert ranges.size == len(model)
            assert ranges.front == min(set(range(SIZE + 1)) - model)
            size = rng.randrange(SIZE + 10)
            assert offsets(ranges.gaps(size)) == set(range(size)) - model
