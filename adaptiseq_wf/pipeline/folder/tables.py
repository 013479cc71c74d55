"""Making an output folder agree with a resolution: its names, logs and tables. All calls block."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.inputs.manifest_tsv import manifest_pieces
from adaptiseq_wf.model.flags import Flag, as_of_now
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNRESOLVED
from adaptiseq_wf.model.samples import NamedSample
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.cleanup import take_over
from adaptiseq_wf.pipeline.folder.checksums import write_checksums
from adaptiseq_wf.pipeline.folder.conditions import store_conditions
from adaptiseq_wf.pipeline.plan.units import outputs_of, plan
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes
from adaptiseq_wf.pipeline.resolve.groups import incomplete_groups
from adaptiseq_wf.pipeline.resolve.later_requests import added
from adaptiseq_wf.pipeline.resolve.resolution import (
    MANIFEST,
    METADATA,
    Resolution,
    store_resolution,
    stored_resolution,
)
from adaptiseq_wf.store.collect import rename
from adaptiseq_wf.store.holds import Holds
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.outputs import output_of


def add_request(
    holds: Holds,
    found: Resolution,
    settings: Settings,
    answered: Collection[str],
    given: Sequence[NamedSample] = (),
) -> Resolution:
    """Add a request to what the folder holds. The `answered` IDs no longer fail to resolve."""
    folder = holds.folder
    with folder.locked():
        back = folder.given_up & {row["run"] for row in found.metadata}
        earlier = stored_resolution(folder)  # Another process may have added its own.
        resolution = added(earlier, found, folder, settings, given)
        over = filter(None, map(folder.failure, answered))
        mended = {failure.id for failure in over if failure.cause in UNRESOLVED}
        folder.forget(mended)
        out = {row["run"] for row in resolution.excluded.metadata}
        out.difference_update(failure.id for failure in found.failures)
        folder.forget_failed_steps(out)
        folder.forget(id for id in out & folder.ids if not folder.delivery(id))
        if unlisted := [r.accession for r in earlier.runs if r.accession in out and folder.has(r)]:
            order = ("first_runs", *["lock"] * bool(found.locked), "where", "lock")
            named = (name for name in order if getattr(settings, name))
            option = next((f"--{name.replace('_', '-')}" for name in named), "the archive")
            folder.notify(f"{option} takes {first_few(unlisted)} out of the tables; the files stay")
        _store(holds, earlier, resolution)
        store_conditions(folder, found.accessions, settings.where)
        folder.forget(back)  # They are asked for again, so they are no longer given up.
        # A failed look-up may have taken the line of a run whose files are all in place.
        outputs = (folder.output_for(run) for run in resolution.runs if run.accession in mended)
        folder.log_delivered(output for output in outputs if folder.state(output) == "ready")
    return resolution


def replace_request(holds: Holds, resolution: Resolution, settings: Settings) -> None:
    """Make a workflow's folder cover this request alone.

    The links and merged files of any other are removed, as are reads that came only for a step.
    """
    folder, by = holds.folder, settings.merge
    runs = {run.accession: run for run in resolution.runs}
    groups = merge.groups(resolution.runs + resolution.local, by) if by else {}
    incomplete = incomplete_groups(resolution, by) if by else {}
    failures = {failure.id: failure for failure in resolution.failures}

    def is_current(id: str) -> bool:
        delivery = folder.delivery(id)
        if id in groups:
            parts = tuple(run.accession for run in groups[id])
            return not delivery or (delivery.parts == parts and id not in incomplete)
        if id in runs and delivery:
            output = folder.output_for(runs[id])
            return any(map(folder.is_delivered, filter(None, (output, output.source))))
        return id in runs and id not in were_unresolved

    with folder.locked():
        earlier = stored_resolution(folder)
        # The cause does not tell, since a download can fail for the same causes as a look-up.
        were_unresolved = {failure.id for failure in earlier.failures}
        _store(holds, earlier, resolution)
        store_conditions(folder, resolution.accessions, settings.where)
        stale = {id for id in folder.ids if id not in failures and not is_current(id)}
        folder.forget([*folder.given_up, *stale])
        folder.forget_failed_steps([failure.id for failure in folder.failures()])
        folder.log_failures(one for id, one in failures.items() if folder.failure(id) != one)
        outputs = outputs_of(plan(resolution, settings), folder, settings)
        wanted = {(one.id, one.key) for output in outputs for one in output.related()}
        # The archive cannot give the reads of a withdrawn run again.
        gone = {change.id for change in resolution.changes if change.kind == "withdrawn"}
        holds.end_unwanted(wanted, groups.keys() - stale | gone - runs.keys())
        holds.end_outdated([output for output in outputs if output.run])
        holds.end_unlisted()
    take_over(holds, outputs)
    write_checksums(folder)


def _store(holds: Holds, earlier: Resolution, resolution: Resolution) -> None:
    _rename_delivered(holds, earlier.runs, resolution.runs)
    forget_switches(holds.folder, [run for run in resolution.runs if run.locked])
    store_resolution(holds.folder, resolution)
    update_flags(holds.folder, resolution.runs)
    write_tables(holds.folder, resolution)


def forget_switches(folder: OutputDir, locked: Iterable[Run]) -> None:
    """NCBI's copy then counts as kept reads, and is moved aside for ENA's locked files."""
    switched = (run for run in locked if folder.copy_of(replace(run, locked=UNSET)))
    folder.forget(run.accession for run in switched if not folder.is_delivered(output_of(run)))


def write_tables(folder: OutputDir, resolution: Resolution) -> None:
    runs = list(map(folder.as_delivered, resolution.runs))
    folder.write(MANIFEST, manifest_pieces(runs, resolution.superseded))
    folder.write(METADATA, KnownAttributes(folder).table(resolution.metadata))


def add_attributes(folder: OutputDir, attributes: KnownAttributes) -> None:
    with folder.locked():
        attributes.save()
        folder.write(METADATA, KnownAttributes(folder).table(stored_resolution(folder).metadata))


def update_flags(folder: OutputDir, runs: Iterable[Run]) -> None:
    """Let success.log say what the last look-up found, or could not find out."""
    with folder.locked():
        resolved, flags = {}, {}
        members = defaultdict(set)
        for run in runs:
            resolved[run.accession] = run.flags
            for group in (run.name, run.experiment, run.sample, run.study):
                members[group].add(run.accession)
        for one in filter(None, map(folder.delivery, folder.ids)):
            ids = one.parts or (one.id,)
            # A trial that runs beside this request may have merged only some of a group's runs.
            is_cut = Flag.SAMPLE_CUT in one.flags and not members[one.id].issubset(ids)
            if all(id in resolved for id in ids) and not is_cut:
                flags[one.id] = as_of_now(one.flags, [flag for id in ids for flag in resolved[id]])
        folder.log_flags(flags)


def _rename_delivered(holds: Holds, earlier: Iterable[Run], runs: Iterable[Run]) -> None:
    """A name depends on the other runs of the folder, but not on the order in which they came."""
    folder, before = holds.folder, {run.accession: run for run in earlier}
    for run in runs:
        old, delivery = before.get(run.accession), folder.delivery(run.accession)
        if not (old and delivery) or old.files == run.files:
            continue
        named = {(file.archive_name or file.name, file.size, file.md5): file for file in run.files}
        new = {f.name: named.get((f.archive_name or f.name, f.size, f.md5)) for f in old.files}
        names = {name: file.name for name, file in new.items() if file}
        was, now = (one.source or one for one in map(output_of, (old, run)))
        if (
            len(names) < len(new)
            or names.keys() == {*names.values()}
            or not folder.is_delivered(was)
        ):
            continue
        if now.kind != "download" or was.kind != "download":
            continue
        keys, is_checked = dict(now.files), folder.is_checked(was)
        holds.move(was, now)
        for name in (name for name in names if names[name] != name):
            rename(holds, name, names[name], keys[names[name]])
        files = tuple(replace(file, name=names[file.name]) for file in delivery.files)
        flags = (*run.flags, *(flag for flag in delivery.flags if flag not in old.flags))
        folder.record_made(
            now, replace(delivery, files=files, flags=flags), now.files, checked=is_checked
        )
        if folder.is_present(now):
            folder.log_delivered([now])
