"""The room that workflows keep for units that outgrow their own."""

import asyncio
import random

import pytest

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.events import ignore
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.plan.units import Unit, units
from adaptiseq_wf.pipeline.queue.release import held, release
from adaptiseq_wf.pipeline.queue.spare_room import spare_room
from adaptiseq_wf.pipeline.resolve.resolution import stored_resolution
from adaptiseq_wf.pipeline.steps import deliver_units
from adaptiseq_wf.store.output_dir import OutputDir


@pytest.mark.parametrize("seed", range(20))
def test_it_never_keeps_units_from_overlapping(seed):
    chance = random.Random(seed)
    limit = chance.randint(1, 2000)
    sizes = [chance.randint(1, 300) for _ in range(chance.randint(1, 20))]
    spare = spare_room((Unit("", (), (), size, size, size) for size in sizes), limit)
    fitting = [size for size in sizes if size <= limit]
    assert spare == 0 or limit - spare >= min(sum(fitting), 4 * max(fitting, default=0))
    assert spare >= limit // 4 or limit < 6 * max(fitting)


def test_what_a_unit_keeps_of_it_comes_back_with_its_release(archive, command, out, needs):
    needs("fasterq-dump", "latf-load")
    for number in range(1, 7):
        archive.add_run(f"SRR000000{number}", "single", 200_000, ena_qualities="Q30")
    assert command("resolve", "-i", "PRJNA000001", "-g", "-o", out).returncode == 0
    settings = Settings(output=str(out), gzip=True, max_disk="1GB", **archive.settings)
    folder, spare = OutputDir(out, print), 600_000
    resolution = stored_resolution(folder)
    every = units(resolution, folder, settings, "run")

    def deliver(some):
        result = asyncio.run(deliver_units(some, spare, settings, ignore, resolution))
        folder.catch_up()
        return result

    result = deliver(every)
    arrived = [unit for unit in every if folder.done(unit.id)]
    assert arrived and {failure.cause for failure in result.failed} == {Cause.NO_ROOM}
    assert sum(held(folder, None, every).values()) <= spare + sum(unit.peak for unit in arrived)

    left = next(unit for unit in every if unit not in arrived)
    for unit in arrived:
        release(folder, None, unit)
    assert deliver([left]).ok


def test_a_trial_of_unequal_files_needs_none(archive, command, out, needs):
    needs("fastq-dump", "sharq", "general-loader")
    run = archive.add_run("SRR0000001", "10x", ena="no-fastq")
    words = ("-i", run.accession, "-g", "--first-reads", 1000, "-o", out)
    assert command("resolve", *words).returncode == 0
    settings = Settings(output=str(out), gzip=True, max_disk="1GB", **archive.settings)
    folder = OutputDir(out, print)
    resolution = stored_resolution(folder)
    every = units(resolution, folder, settings, "run")
    result = asyncio.run(deliver_units(every, 0, settings, ignore, resolution))
    assert [len(delivery.files) for delivery in result.delivered] == [3]
