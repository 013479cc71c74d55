"""Merging the delivered runs of a request, a group at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from adaptiseq_wf.fastq import local_reads, merge
from adaptiseq_wf.model.accessions import kind_of
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.flags import as_of_now, is_partial
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery, Failure
from adaptiseq_wf.model.samples import local_deliveries
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.make import derived_files
from adaptiseq_wf.pipeline.make.trial_files import beside_whole, remove_trial_merges
from adaptiseq_wf.pipeline.plan.space import require_room
from adaptiseq_wf.pipeline.resolve.groups import incomplete_groups
from adaptiseq_wf.pipeline.resolve.names import NameClaims
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import has_reads
from adaptiseq_wf.store.record import Forgotten, Waiting
from adaptiseq_wf.system.drafts import draft_folder


async def merge_all(
    job: Job, by: str, resolution: Resolution, names: NameClaims, only: str = ""
) -> None:
    """Merge the groups of the job's runs, each from all its runs in `resolution`.

    Samples of local reads are merged too, unless the job is `only` for one group.
    """
    local = [run for run in resolution.local if by == "name" and only in ("", run.name)]
    wanted = {merge.group_of(run, by) for run in job.result.runs + local}
    await merge_groups(job, by, resolution, names, wanted)


async def merge_groups(
    job: Job, by: str, resolution: Resolution, names: NameClaims, wanted: Collection[str]
) -> None:
    local = [run for run in resolution.local if by == "name" and run.name in wanted]
    runs = [run for run in resolution.runs if merge.group_of(run, by) in wanted] + local
    gaps = {id: gap for id, gap in incomplete_groups(resolution, by).items() if id in wanted}
    # The folder knows of runs from earlier requests, and of FASTQ beside a later .sra file.
    delivered = {delivery.id: delivery for delivery in job.result.delivered}
    delivered |= local_deliveries(local)
    failed = {failure.id for failure in job.result.failed}
    if any(not has_reads(delivered.get(run.accession)) for run in runs):
        earlier = await job.disk(job.folder.deliveries)
        delivered |= {id: one for id, one in earlier.items() if id not in failed}
    merges, failures = merge.plan(runs, by, delivered)
    refused = {**{failure.id: failure for failure in failures}, **gaps}
    for group in merges:
        files = {target.name: "" for target in group.targets}
        if group.id not in refused and (clash := names.claim(group.id, files)):
            refused[group.id] = clash
    ready = [group for group in merges if group.id not in refused]
    told = {failure.id for failure in job.result.failed}
    await job.fail([f for id, f in refused.items() if id not in told], overrule=True)
    await job.disk(_prepare, job, {merge_key_of(group, delivered): group for group in ready})

    waiting = iter(ready)

    async def work() -> None:
        for group in waiting:
            try:
                job.emit(await _merge(job, group, delivered))
            except RunError as error:
                await job.fail([Failure(group.id, error.cause, str(error))], overrule=True)

    async with together() as tasks:
        for _ in range(job.settings.cpus):
            tasks.create_task(work())


def withdraw_outdated_merges(folder: OutputDir, runs: Iterable[Run]) -> None:
    """Take out of the logs each group that gained a run or was renamed, or whose parts changed."""
    with folder.locked():
        done = filter(None, map(folder.done, folder.record.states))
        groups = [line.outcome for line in done if line.outcome.parts and not line.released]
        current = folder.deliveries() if groups else {}
        members = defaultdict(set)
        for run in runs if groups else ():
            for id in (run.experiment, run.sample, run.study, run.name):
                members[id].add(run.accession)
        members.pop("", None)  # a hand-made manifest need not say where a run belongs
        listed = set[str]().union(*members.values())
        for group in groups:
            if group.id not in current or members[group.id] != listed.intersection(group.parts):
                folder.commit([Forgotten(group.id)])
                names = first_few([file.name for file in group.files])
                folder.notify(
                    f"{group.id} was renamed; these keep its old name and are in no table: {names}"
                    if not (members[group.id] or kind_of(group.id)) and listed >= {*group.parts}
                    else f"the runs of {group.id} have changed, so its merged files have left "
                    "success.log and the samplesheet; -e merges them again"
                )
        remove_trial_merges(folder)


def merge_key_of(group: merge.Merge, delivered: Mapping[str, Delivery]) -> str:
    return keys.merge_key(group.id, (delivered[run] for run in group.runs))


def _outgrown(folder: OutputDir, group: merge.Merge) -> None:
    """An earlier merge whose runs are all in the new one may be replaced, if it is unchanged."""
    with folder.locked():
        for key, made in list(folder.record.made.items()):
            if made.id == group.id and set(made.parts) <= set(group.runs) and folder.made(key):
                files = (folder.record.files[file.name] for file in made.files)
                folder.commit([replace(file, temporary=True) for file in files])


def _prepare(job: Job, groups: Mapping[str, merge.Merge]) -> None:
    """Withdraw the lines of the groups that will change, in one rewrite, and see that they fit."""
    folder = job.folder
    with folder.locked():
        folder.commit(
            [Waiting(g.id) for key, g in groups.items() if not folder.is_logged(g.id, key)]
        )
        new = [group for output_key, group in groups.items() if not folder.has_made(output_key)]
    parts = (part for group in new for target in group.targets for part in target.parts)
    require_room(folder.data, sum(part.size for part in parts))


async def _merge(job: Job, group: merge.Merge, delivered: Mapping[str, Delivery]) -> Delivery:
    output_key = merge_key_of(group, delivered)
    async with job.holding([job.folder.lock(f"make/{group.id}")], job.hashing, group.id):
        made = await job.disk(derived_files.reuse, job, output_key, None)
        if made is None:
            with draft_folder(job.folder.state) as folder:
                files, copies = [], await job.disk(local_reads.prepare, group, folder)
                for target in group.targets:
                    parts = [copies.get(p.name) or job.folder.data / p.name for p in target.parts]
                    size, md5 = await job.disk(merge.concatenate, parts, folder / target.name)
                    sizes = {name: copy.stat().st_size for name, copy in copies.items()}
                    if size != sum(sizes.get(part.name, part.size) for part in target.parts):
                        raise RunError(Cause.MERGE, f"a part of {target.name} changed meanwhile")
                    files.append(DeliveredFile(target.name, target.role, size, md5))
                made = Delivery(
                    group.id, tuple(files), "size of the parts", group.flags, "merged", group.runs
                )
                if not is_partial(made) or job.folder.layout == "workflow":
                    await job.disk(_outgrown, job.folder, group)
                made = await job.disk(beside_whole, job.folder, made, folder)
                await job.disk(derived_files.publish, job, output_key, made, folder, None)
        made = replace(made, flags=as_of_now(made.flags, group.flags))
        await job.disk(job.log_delivery, made, output_key)
    return made
