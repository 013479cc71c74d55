"""Merging the runs of an experiment, sample or study: which files go where."""

from collections import ChainMap
from collections.abc import Iterable, Mapping

from msgspec import Struct

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.file_names import (
    compression_of,
    holds_reads,
    is_index_run,
    is_safe_name,
    lanes_of,
)
from adaptiseq_wf.model.flags import NOT_IN_STEP
from adaptiseq_wf.model.manifest import Role, Run
from adaptiseq_wf.model.platforms import platform_name
from adaptiseq_wf.model.results import DeliveredFile, Delivery, Failure
from adaptiseq_wf.model.samples import is_local, local_deliveries
from adaptiseq_wf.model.text import first_few

_GROUPED_BY = {"ex": "experiment", "sa": "sample", "st": "study", "name": "name"}


class Target(Struct, frozen=True):
    name: str
    role: Role
    parts: tuple[DeliveredFile, ...]


class Merge(Struct, frozen=True):
    id: str
    runs: tuple[str, ...]  # in the order of their reads, the same in every target
    targets: tuple[Target, ...]
    flags: tuple[str, ...] = ()


def group_of(run: Run, by: str) -> str:
    """By name, the runs that have none go by their experiment."""
    return str(getattr(run, _GROUPED_BY[by])) or (run.experiment if by == "name" else "")


def groups(runs: Iterable[Run], by: str) -> dict[str, list[Run]]:
    """The runs of each group, in their fixed order. Runs with no group are under ""."""
    found: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: run.accession):
        if by == "name" or not is_local(run.accession):
            found.setdefault(group_of(run, by), []).append(run)
    return dict(sorted(found.items()))


def plan(
    runs: Iterable[Run], by: str, deliveries: Mapping[str, Delivery]
) -> tuple[list[Merge], list[Failure]]:
    """What to merge, and why the other groups cannot be. `runs` holds undelivered runs too."""
    merges, failures, known = [], [], dict(deliveries)
    for group, members in groups(runs, by).items():
        ids = [run.accession for run in members]
        try:
            if not group:
                raise _refused(f"the manifest gives no {_GROUPED_BY[by]} for {first_few(ids)}")
            _require_one_platform(members)
            merges.append(_merge(group, ids, ChainMap(local_deliveries(members), known)))
        except RunError as error:
            failures.append(Failure(group or f"no-{_GROUPED_BY[by]}", error.cause, str(error)))
    return merges, failures


def _require_one_platform(runs: list[Run]) -> None:
    platforms: dict[str, list[str]] = {}
    for run in runs:
        if platform := platform_name(run.platform):
            label = run.files[0].name if is_local(run.accession) else run.accession
            platforms.setdefault(platform, []).append(label)
    if len(platforms) > 1:
        kinds = "; ".join(f"{platform}: {first_few(ids)}" for platform, ids in platforms.items())
        raise _refused(f"runs of different platforms are never blended ({kinds})")


def _merge(group: str, ids: list[str], deliveries: Mapping[str, Delivery]) -> Merge:
    if absent := [id for id in ids if id not in deliveries]:
        raise _refused(f"the group is not complete without {first_few(absent)}")
    # A run of index reads alone belongs to the group, but adds nothing to its mates.
    files = {id: _reads(deliveries[id]) for id in ids if not is_index_run(deliveries[id].files)}
    if not files:
        raise _refused("it has only index reads")
    shapes: dict[str, list[str]] = {}
    for id in files:
        shape = "+".join(sorted({file.role for file in files[id]} - {"unpaired"}))
        shapes.setdefault(shape, []).append(files[id][0].name if is_local(id) else id)
    if len(shapes) > 1:
        kinds = "; ".join(f"{shape}: {first_few(runs)}" for shape, runs in shapes.items())
        raise _refused(f"runs of different layouts are never blended ({kinds})")

    parts = [file for id in files for file in files[id]]
    # Files are joined as they are. Local reads are packed like the others, but never with bzip2.
    packings = {compression_of(f.name) for id in files if not is_local(id) for f in files[id]}
    packings = packings or {".gz"}
    if len(packings) > 1 or (packings == {".bz2"} and any(map(is_local, ids))):
        raise _refused("its files are not all compressed in the same way")
    targets: list[Target] = []
    for role in sorted({file.role for file in parts}):
        number = f"_{role[1:]}" if role.startswith("R") else "_3" if role == "barcode" else ""
        name = f"{group}{number}.fastq{min(packings)}"
        if not is_safe_name(name) or name in [f.name for f in parts] + [t.name for t in targets]:
            raise _refused(f"{name!r} cannot be used as the merged file's name")
        targets.append(Target(name, role, tuple(file for file in parts if file.role == role)))
    flags = dict.fromkeys(flag for id in files for flag in deliveries[id].flags)
    return Merge(group, tuple(ids), tuple(targets), tuple(flags))


def _reads(delivery: Delivery) -> list[DeliveredFile]:
    """A run's FASTQ, with the lanes in the same order for each mate."""
    files = {file.name: file for file in delivery.files if holds_reads(file.role)}
    if any(file.role == "sra" for file in delivery.files) and not files:
        raise _refused(f"{delivery.id} came as .sra; fetch it as FASTQ, with -g")
    if not files:
        raise _refused(f"{delivery.id} has no FASTQ whose mates are known")
    lanes = lanes_of({name: file.role for name, file in files.items()})
    # Mates that are out of step in one run would be so in every run after it.
    if (
        lanes is None
        or NOT_IN_STEP.intersection(delivery.flags)
        or any(("R1" in lane) != ("R2" in lane) for lane in lanes)
    ):
        raise _refused(f"the mates of {delivery.id} do not pair up")
    mates = [files.pop(name) for lane in lanes for name in lane.values()]
    return mates + [files[name] for name in sorted(files)]


def _refused(why: str) -> RunError:
    return RunError(Cause.MERGE, why)
