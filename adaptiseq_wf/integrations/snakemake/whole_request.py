"""max_disk without release_after: the whole request must fit, though no single job sees it."""

from collections.abc import Collection

from msgspec.structs import replace

from adaptiseq_wf.model.errors import DiskFullError
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.plan.units import Allowance, Unit, copies_on_disk, units
from adaptiseq_wf.pipeline.resolve.resolution import Resolution, stored_resolution
from adaptiseq_wf.report.quantities import size_text
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.output_reader import OutputDirReader

_MARGIN = 3  # of a conversion's room over the least that it can come to


def require_room_for_all(
    resolution: Resolution, reader: OutputDirReader, settings: Settings
) -> None:
    """Reads that were deleted count too, as any rule may bring them back."""
    if limit := settings.disk_limit:
        delivered, left = _sizes(resolution, reader, settings)
        if (total := delivered + sum(unit.least for unit in left)) > limit:
            raise DiskFullError(
                f"these reads need at least {size_text(total)}, and max_disk is "
                f"{size_text(limit)}. Raise it, or let reads go once your results exist, "
                'as with release_after: "counts/{run}.tsv"'
            )


def allowances(
    reader: OutputDirReader, settings: Settings, ids: Collection[str]
) -> dict[str, Allowance]:
    """The shares of these runs in what is left of the limit. Conversions are served first.

    A share only grows as other runs arrive, so jobs that run at once need not know of each other.
    """
    if not (limit := settings.disk_limit):
        return {}
    delivered, left = _sizes(stored_resolution(reader), reader, settings)
    spare = max(0, limit - delivered - sum(unit.certain for unit in left))
    wanted = _MARGIN * sum(unit.least - unit.certain for unit in left)
    converted = min(spare, wanted)
    largest = max((unit.runs[0].size for unit in left), default=0) or 1
    sizes = {unit.id: unit.runs[0].size or largest for unit in left}
    total = sum(sizes.values())

    def room(unit: Unit) -> int:
        fastq = converted * _MARGIN * (unit.least - unit.certain) // max(1, wanted)
        return unit.certain + fastq + (spare - converted) * sizes[unit.id] // total

    return {u.id: Allowance(replace(u, peak=room(u)), settings) for u in left if u.id in ids}


def _sizes(
    resolution: Resolution, reader: OutputDirReader, settings: Settings
) -> tuple[int, list[Unit]]:
    """The bytes of what has been delivered or is local, and the other runs, a unit each."""
    delivered, left, copies = 0, [], copies_on_disk(settings)
    for unit in units(resolution, reader, settings, "run"):
        if not unit.fetched:
            delivered += unit.certain
            continue
        run, line = reader.as_delivered(unit.runs[0]), reader.done(unit.id)
        if line and keys.plain(line.output_key) == keys.output_keys(run)[-1]:
            made = copies * sum(file.size for file in line.outcome.files)
            delivered += max(unit.certain, made + run.size * bool(run.convert))
        else:
            left.append(unit)
    return delivered, left
