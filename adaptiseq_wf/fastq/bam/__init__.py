"""From a 10x BAM file to FASTQ. Only the process that `convert` starts imports pysam."""

import importlib.util
import os
import sys
from functools import partial
from pathlib import Path

import msgspec

from adaptiseq_wf.fastq.bam.messages import CannotRebuild, Order, Outcome, Rebuilt
from adaptiseq_wf.fastq.convert import Converted
from adaptiseq_wf.fastq.roles import usual_length
from adaptiseq_wf.model.errors import DiskFullError, RunError, StorageError, writing
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Role, Run
from adaptiseq_wf.model.results import DeliveredFile
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.spot import UNKNOWN, Evidence, Read, describe
from adaptiseq_wf.system import subprocesses
from adaptiseq_wf.system.drafts import draft_folder
from adaptiseq_wf.system.threads import in_thread

_BOOT = Path(__file__).parents[2] / "_boot.py"


def missing_pysam() -> str | None:
    """What to install before a BAM file can be converted, or None."""
    if importlib.util.find_spec("pysam"):
        return None
    return f"its reads are in a 10x BAM, which takes pysam; install that for {sys.executable}"


async def convert(
    run: Run, bam: Path, folder: Path, settings: Settings, room: int | None = None
) -> Converted:
    """Write the run's FASTQ into the empty `folder`, which the caller publishes or discards.

    The work has a process of its own, which can fork workers safely and ends when we do.
    """
    with draft_folder(Path(settings.scratch) if settings.scratch else folder) as work:
        paths = [os.fsencode(path.absolute()) for path in (bam, folder, work)]
        order = Order(paths[0], paths[1], paths[2], run, settings.cpus, room)
        with writing(work):
            (work / "order").write_bytes(msgspec.msgpack.encode(order))
        finished = await subprocesses.run(
            [sys.executable, "-P", _BOOT, "rebuild-reads", work / "order"],
            environ=subprocesses.variables(*(n for n in os.environ if n.startswith("PYTHON"))),
            stdout=work / "outcome",
        )
        if finished.status:
            raise CannotRebuild(f"the conversion stopped ({finished.last_words})")
        outcome = msgspec.msgpack.decode((work / "outcome").read_bytes(), type=Outcome)
    if outcome.cause:
        raise RunError(outcome.cause, outcome.problem)
    if outcome.problem:
        raise (DiskFullError if outcome.is_disk_full else StorageError)(outcome.problem)
    return await in_thread(partial(_described, run, outcome, folder))


def _described(run: Run, outcome: Outcome, folder: Path) -> Converted:
    """Give the files their names and roles. Blocks."""
    if outcome.is_whole and run.spots not in (0, outcome.spots):
        raise CannotRebuild(f"it holds {outcome.spots:,} spots, but the archive has {run.spots:,}")
    against = "as the archive says" if run.spots else "with no count from the archive to compare"
    check = f"rebuilt from BAM; spots: {outcome.spots:,}, {against}"
    if not outcome.is_whole:
        check = "rebuilt from the start of the BAM"
    if outcome.lacking:
        check += f"; records that lack a barcode's tag: {outcome.lacking:,}"
    is_one = len(outcome.libraries) == 1
    # Libraries share barcodes, so their files get no role by which sheets and merges join them.
    roles = _roles(outcome.files, folder) if is_one else [UNKNOWN] * len(outcome.files)
    files = []
    for file, role in zip(outcome.files, roles, strict=True):
        library = "" if is_one else f"_lib{outcome.libraries.index(file.library) + 1}"
        name = f"{run.accession}{library}_{file.number}.{run.convert}"
        with writing(folder):
            (folder / file.name).rename(folder / name)
        files.append(DeliveredFile(name, role, file.packed.size, file.packed.md5))
    if not is_one:
        check += "".join(f"; lib{n}: {name}" for n, name in enumerate(outcome.libraries, 1))
        return Converted(tuple(files), check, (Flag.SEVERAL_LIBRARIES,))
    return Converted(tuple(files), check, (Flag.READS_NOT_TOLD_APART,) * (UNKNOWN in roles))


def _roles(files: list[Rebuilt], folder: Path) -> list[Role]:
    """The recipe says which reads are sample indexes. Any other short one is a barcode or UMI."""
    needed = [file for file in files if not file.is_index]
    reads = tuple(Read(usual_length(folder / file.name), mark=file.mark) for file in needed)
    roles = describe(Evidence(reads=reads, single_cell=True, paired=True)).roles
    if "index" in roles:
        roles = (UNKNOWN,) * len(roles)
    by_file = dict(zip(needed, roles, strict=True))
    return [by_file.get(file, "index") for file in files]
