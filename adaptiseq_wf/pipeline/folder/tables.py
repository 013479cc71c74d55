"""Making an output folder agree with a resolution: its names, logs and tables. All calls block."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.inputs.manifest_tsv import manifest_pieces
from adaptiseq_wf.model.flags import as_of_now
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNRESOLVED
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.make.trial_files import remove_outdated, remove_trial_merges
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
from adaptiseq_wf.store import keys, logs
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.record import Done, Dropped, Entry, Failed, Forgotten


def add_request(
    folder: OutputDir, found: Resolution, settings: Settings, answered: Collection[str]
) -> Resolution:
    """Add a request to what the folder holds. The `answered` IDs no longer fail to resolve."""
    with folder.locked():
        back = folder.record.given_up.intersection(row["run"] for row in found.metadata)
        earlier = stored_resolution(folder)  # anew, since another process may have added its own
        resolution = added(earlier, found, folder, settings)
        over = filter(None, map(folder.failure, answered))
        folder.commit([Forgotten(failure.id) for failure in over if failure.cause in UNRESOLVED])
        out = {row["run"] for row in resolution.excluded.metadata}
        folder.commit(
            [Forgotten(id) for id in out & folder.record.states.keys() if not folder.done(id)]
        )
        if unlisted := [
            r.accession for r in earlier.runs if r.accession in out and folder.holds(r)
        ]:
            option = "--first-runs" if settings.first_runs else "--where"
            folder.notify(f"{option} takes {first_few(unlisted)} out of the tables; the files stay")
        _store(folder, earlier, resolution)
        folder.commit([Forgotten(id) for id in back])  # asked for again, so no longer given up
    return resolution


def replace_request(folder: OutputDir, resolution: Resolution, settings: Settings) -> None:
    """Make the folder cover this request alone. Links and merged files of any other are removed."""
    runs = {run.accession: run for run in resolution.runs}
    groups = (
        merge.groups(resolution.runs + resolution.local, settings.merge) if settings.merge else {}
    )
    incomplete = incomplete_groups(resolution, settings.merge) if settings.merge else {}
    failures = {failure.id: failure for failure in resolution.failures}

    def is_current(id: str) -> bool:
        done, failure = folder.done(id), folder.failure(id)
        if id in groups:
            parts = tuple(run.accession for run in groups[id])
            return not done or (done.outcome.parts == parts and id not in incomplete)
        if id in runs and done:
            return keys.plain(done.output_key) in keys.output_keys(folder.as_delivered(runs[id]))
        return id in runs and not (failure and failure.cause in UNRESOLVED)

    with folder.locked():
        _store(folder, stored_resolution(folder), resolution)
        folder.commit([Forgotten(id) for id in folder.record.given_up])
        remove_outdated(folder, resolution.runs, others=True)
        stale = {id for id in folder.record.states if id not in failures and not is_current(id)}
        owners = (runs.keys() | groups.keys()) - stale
        # In a flat folder a merge may be the command's, and the only copy of its reads.
        made = folder.record.made.values() if folder.layout == "workflow" else ()
        merged = {one.id for one in made if one.parts}
        files = [
            file
            for file in folder.record.files.values()
            if file.owner not in owners
            if folder.is_our_link(file)
            or ((file.owner in merged or file.copied) and folder.unchanged(file.name, [file.key]))
        ]
        folder.unlink_reads(file.name for file in files)
        entries: list[Entry] = [Dropped(file.name) for file in files]
        entries += map(Forgotten, stale)
        entries += (Failed(logs.now(), f) for id, f in failures.items() if folder.failure(id) != f)
        folder.commit(entries)
        for file in files:
            (folder.data / file.name).unlink()
        remove_trial_merges(folder)


def _store(folder: OutputDir, earlier: Resolution, resolution: Resolution) -> None:
    _rename_delivered(folder, earlier.runs, resolution.runs)
    store_resolution(folder, resolution)
    update_flags(folder, resolution.runs)
    write_tables(folder, resolution)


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
        resolved = {run.accession: run.flags for run in runs}
        entries = []
        for done in filter(None, map(folder.done, folder.record.states)):
            ids = done.outcome.parts or (done.outcome.id,)
            if all(id in resolved for id in ids):
                flags = as_of_now(done.outcome.flags, [f for id in ids for f in resolved[id]])
                if flags != done.outcome.flags:
                    entries.append(replace(done, outcome=replace(done.outcome, flags=flags)))
        folder.commit(entries)


def _rename_delivered(folder: OutputDir, earlier: Iterable[Run], runs: Iterable[Run]) -> None:
    """A name depends on the other runs of the folder, but not on the order in which they came."""
    before = {run.accession: run for run in earlier}
    for run in runs:
        old, done = before.get(run.accession), folder.done(run.accession)
        if not (old and done) or old.files == run.files:
            continue
        named = {(file.archive_name or file.name, file.size, file.md5): file for file in run.files}
        new = {f.name: named.get((f.archive_name or f.name, f.size, f.md5)) for f in old.files}
        renamed = {name: file for name, file in new.items() if file and file.name != name}
        if not renamed or not all(new.values()) or done.output_key != keys.download_key(old):
            continue
        for name, file in renamed.items():
            folder.rename(name, file.name, keys.file_key(run, file))
        delivered = done.outcome
        files = tuple(
            replace(f, name=renamed[f.name].name) if f.name in renamed else f
            for f in delivered.files
        )
        flags = (*run.flags, *(flag for flag in delivered.flags if flag not in old.flags))
        delivered = replace(delivered, files=files, flags=flags)
        if folder.is_whole(delivered):
            folder.commit([Done(done.time, delivered, keys.download_key(run))])
