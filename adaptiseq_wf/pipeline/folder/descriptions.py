"""Adds the sample attributes to a workflow's metadata.tsv, beside its downloads."""

from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.folder.tables import add_attributes
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes, wait_briefly
from adaptiseq_wf.pipeline.resolve.resolution import stored_resolution
from adaptiseq_wf.store.output_dir import OutputDir


async def add_descriptions(
    folder: OutputDir, settings: Settings, listener: Listener, *, again: bool = False
) -> None:
    again &= not settings.where  # --where has just asked.
    attributes, rows = KnownAttributes(folder, again=again), stored_resolution(folder).metadata
    await wait_briefly(attributes.ask(rows, settings, listener), len(rows), listener)
    add_attributes(folder, attributes)
