"""Produces the FASTQ of an .sra or 10x BAM file."""

from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.fastq import inspect, sratools
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery, Provenance
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make.references import reference_folders
from adaptiseq_wf.pipeline.plan.allowance import Allowance
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.outputs import VerifiedFile, output_of


async def convert_into(
    job: Job,
    run: Run,
    source: VerifiedFile,
    folder: Path,
    allowance: Allowance | None,
    threads: int = 0,
) -> Delivery:
    from adaptiseq_wf.fastq import bam
    from adaptiseq_wf.fastq.convert import convert

    settings = keys.settings_for(run, job.settings)
    settings = replace(settings, threads=threads or settings.threads)
    room = allowance.for_fastq if allowance else None
    path = job.folder.data / source.name
    download = job.folder.made(output_of(run).source or output_of(run))
    provenance = download.provenance if download else Provenance.now()
    if run.is_from_bam:
        converted = await bam.convert(run, path, folder, settings, room)
    else:
        references = await job.disk(reference_folders, job)
        converted = await convert(run, path, folder, settings, room, references)
        provenance = replace(provenance, sra_tools=await job.disk(sratools.installed_version))
    if allowance:
        allowance.add_fastq(sum(file.size for file in converted.files))
    seen = await job.disk(flags_of, run, converted.files, folder)
    check = f"{', '.join(source.checks)}; {converted.check}"
    flags = tuple(dict.fromkeys((*seen, *converted.flags)))
    return Delivery(run.accession, converted.files, check, flags, "converted", (), provenance)


def flags_of(run: Run, files: tuple[DeliveredFile, ...], folder: Path) -> tuple[str, ...]:
    """What the resolver said of a run, and what a look at its files shows. Blocks."""
    seen = inspect.flags(run, files, folder)
    return tuple(dict.fromkeys((*run.flags, *seen)))
