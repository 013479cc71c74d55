"""The conditions of --where by which a folder's runs were chosen. All calls block.

They are kept apart from the resolution, since a change in that would rerun Snakemake's jobs.
"""

from collections.abc import Iterable, Sequence

import msgspec

from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader

CONDITIONS = "conditions.json"

Conditions = dict[str, tuple[str, ...]]  # by the accession that was asked for


def stored_conditions(reader: OutputDirReader) -> Conditions:
    try:
        return msgspec.json.decode((reader.state_dir / CONDITIONS).read_bytes(), type=Conditions)
    except (FileNotFoundError, msgspec.DecodeError):
        return {}


def store_conditions(folder: OutputDir, accessions: Iterable[str], where: Sequence[str]) -> None:
    """The latest request for an accession decides. The folder's lock is held."""
    earlier = stored_conditions(folder)
    joined = earlier | dict.fromkeys(accessions, tuple(where))
    if (now := {id: tests for id, tests in joined.items() if tests}) != earlier:
        folder.write_state(CONDITIONS, msgspec.json.encode(now))
