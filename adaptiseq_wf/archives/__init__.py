"""From accessions to runs and their files.

Each archive's module turns its replies into RunRecords. `formats` picks the files that the settings
ask for, and the `collector` makes one Run of all the ways in which a request reached it.
"""

from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence

from adaptiseq_wf.archives.collector import Answer
from adaptiseq_wf.archives.metadata import Attributes
from adaptiseq_wf.model.events import Listener, ignore
from adaptiseq_wf.model.settings import Settings

__all__ = ["Answer", "Attributes", "attributes", "resolve"]


def resolve(
    accessions: Sequence[str], settings: Settings, listener: Listener = ignore
) -> AsyncGenerator[Answer, None]:
    """Yield runs as replies come, and all failures last.

    A run comes again, with the same files, when another accession leads to it too, or when it
    gains a flag.
    """
    from adaptiseq_wf.archives.dispatch import answers  # imports aiohttp

    return answers(accessions, settings, listener)


async def attributes(
    rows: Iterable[Mapping[str, str]], settings: Settings, listener: Listener = ignore
) -> Attributes:
    """The sample attributes of the runs in these rows of metadata. An outage raises nothing."""
    from adaptiseq_wf.archives.sample_attributes import collect  # imports aiohttp

    return await collect({row["run"]: row for row in rows}, settings, listener)
