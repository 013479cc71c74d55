"""The room that workflows keep for units that outgrow their own."""

import asyncio
import random

import pytest

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.events import ignore
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.cleanup import collect
from adaptiseq_wf.pipeline.job import Mode
from adaptiseq_wf.pipeline.plan.on_disk import bytes_on_disk
from adaptiseq_wf.pipeline.plan.sizes import Size, Sizes
from adaptiseq_wf.pipeline.plan.units import outputs_of, plan
from adaptiseq_wf.pipeline.queue.budget import ReservedRooms, spare_room
from adaptiseq_wf.pipeline.resolve.resolution import stored_resolution
from adaptiseq_wf.pipeline.steps import run_units
from adaptiseq_wf.store.holds import WORKFLOW, Holds
from adaptiseq_wf.store.output_dir import OutputDir


class Workflow:
    """Delivers a folder's units as a job of Snakemake's does, in rooms that were set beforehand."""

    def __init__(self, out, archive, spare):
        self.settings = Settings(output=str(out), gzip=True, max_disk="1GB", **archive.settings)
        self.folder, self.spare = OutputDir(out, print), spare
        self.resolution = stored_resolution(self.folder)
        self.units = plan(self.resolution, self.settings, "run")
        sizes = Sizes(self.resolution, self.folder, self.settings)
        self.rooms = {unit.id: sizes.of(unit).largest for unit in self.units}

    def deliver(self, units):
        def budget(job, units):
            return ReservedRooms(job, self.rooms, self.spare)

        mode = Mode(releases=True, holder=WORKFLOW)
        work = run_units(units, self.resolution, self.settings, ignore, mode, budget=budget)
        result = asyncio.run(work)
        self.folder.catch_up()
        return result

    def outputs(self, units):
        return outputs_of(units, self.folder, self.settings)


@pytest.mark.parametrize("seed", range(20))
def test_it_never_keeps_units_from_overlapping(seed):
    chance = random.Random(seed)
    limit = chance.randint(1, 2000)
    sizes = [chance.randint(1, 300) for _ in range(chance.randint(1, 20))]
    spare = spare_room((Size(size, size, size, size) for size in sizes), limit)
    fitting = [size for size in sizes if size <= limit]
    assert spare == 0 or limit - spare >= min(sum(fitting), 4 * max(fitting, default=0))
    assert spare >= limit // 4 or limit < 6 * max(fitting)


def test_what_a_unit_keeps_of_it_comes_back_with_its_release(archive, command, out, needs):
    needs("fasterq-dump", "latf-load")
    for number in range(1, 7):
        archive.add_run(f"SRR000000{number}", "single", 200_000, ena_qualities="Q30")
    assert command("resolve", "-i", "PRJNA000001", "-g", "-o", out).returncode == 0
    workflow = Workflow(out, archive, spare=600_000)
    folder, every = workflow.folder, workflow.units

    result = workflow.deliver(every)
    arrived = [unit for unit in every if folder.delivery(unit.id)]
    assert arrived and {failure.cause for failure in result.failed} == {Cause.NO_ROOM}
    reserved = sum(workflow.rooms[unit.id] for unit in arrived)
    assert bytes_on_disk(folder, None, workflow.outputs(every)) <= workflow.spare + reserved

    Holds(folder, None, WORKFLOW).release(workflow.outputs(arrived))
    collect(folder, None)
    assert workflow.deliver([next(unit for unit in every if unit not in arrived)]).ok


def test_a_trial_of_unequal_files_needs_none(archive, command, out, needs):
    needs("fastq-dump", "sharq", "general-loader")
    run = archive.add_run("SRR0000001", "10x", ena="no-fastq")
    words = ("-i", run.accession, "-g", "--first-reads", 1000, "-o", out)
    assert command("resolve", *words).returncode == 0
    workflow = Workflow(out, archive, spare=0)
    result = workflow.deliver(workflow.units)
    assert [len(delivery.files) for delivery in result.delivered] == [3]
