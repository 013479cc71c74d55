"""The work of the three wrappers. Their meta.yaml files say what a rule gives them."""

import shutil
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.inputs.config import load_settings
from adaptiseq_wf.inputs.manifest_tsv import manifest_text, read_manifest
from adaptiseq_wf.inputs.request import whole_request
from adaptiseq_wf.integrations.snakemake import jobs
from adaptiseq_wf.integrations.snakemake.settings import (
    WorkflowSettings,
    WrapperSettings,
    link_kind,
    share_of_one_job,
    variables,
)
from adaptiseq_wf.model.accessions import Kind, Request, kind_of
from adaptiseq_wf.model.errors import InputError, writing
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.file_names import compression_of, roles_by_name
from adaptiseq_wf.model.results import Delivery, Failure, Result
from adaptiseq_wf.pipeline import steps
from adaptiseq_wf.pipeline.fetch import fetch_request, resolve_request
from adaptiseq_wf.pipeline.job import Mode
from adaptiseq_wf.pipeline.make.doubts import as_final, unchecked_reads
from adaptiseq_wf.pipeline.plan.units import plan
from adaptiseq_wf.pipeline.queue.command import exec_step
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.report.nf_core import is_mostly_paired
from adaptiseq_wf.report.read_files import all_reads
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.system.drafts import replace_file

_NAMED_ROLES = {"r1": "R1", "r2": "R2", "single": "single", "unpaired": "unpaired"}


class JobDescription(Struct, frozen=True):
    """A Snakemake job, as a wrapper describes it to the command."""

    input: dict[str, Any]
    inputs: list[str]
    output: dict[str, Any]
    outputs: list[str]
    params: dict[str, Any]
    wildcards: dict[str, str]
    threads: int
    log: str | None

    def settings(self, others: Collection[str] = (), **fixed: Any) -> WorkflowSettings:
        """Every parameter but the `others` is a setting, and so is each entry of `settings`."""
        given = {name: value for name, value in self.params.items() if name not in others}
        given = {**given.pop("settings", {}), **given, **fixed}
        if given.get("release_after"):
            raise InputError("release_after needs the imported workflow; a wrapper takes exec")
        return load_settings(given, None, variables(), WrapperSettings).for_pipeline()

    def named(self, name: str) -> str | None:
        """A value that a rule may give as a parameter or as a wildcard."""
        return self.params.get(name) or self.wildcards.get(name)

    def main(self, kind: str, name: str) -> str:
        """The input or output `name`, which need not be named if it is the only one."""
        named, paths = (self.input, self.inputs) if kind == "input" else (self.output, self.outputs)
        if name not in named and len(paths) != 1:
            raise InputError(f"the rule needs an {kind} called {name}")
        return str(named.get(name) or paths[0])

    def allows_failures(self) -> bool:
        return self.settings(self.params.keys() - {"settings", "allow_failures"}).allow_failures


async def resolve(job: JobDescription, listener: Listener) -> Result:
    settings, manifest = job.settings(), job.main("output", "manifest")
    request = whole_request([*job.inputs, *settings.accessions], settings)
    with tempfile.TemporaryDirectory(prefix=".", dir=Path(manifest).parent) as folder:
        result = await resolve_request(request, replace(settings, output=folder), listener)
        for name, path in (("manifest", manifest), ("metadata", job.output.get("metadata"))):
            if path:
                replace_file(Path(path), Path(folder, f"{name}.tsv").read_bytes())
    if settings.lock:  # The download wrapper must learn which runs are locked.
        replace_file(Path(manifest), manifest_text(result.runs).encode())
    result.failed += unchecked_reads(result.runs)  # The manifest would keep the doubt for good.
    _write_log(job, "fail", result.failed)
    return replace(result, output=str(Path(manifest).parent))


async def download(job: JobDescription, listener: Listener) -> Result:
    settings, manifest = job.settings(("batch",)), job.main("input", "manifest")
    runs = read_manifest(manifest)
    if batch := job.named("batch"):
        runs = [run for run in runs if run.batch == batch]
        if not runs:
            raise InputError(f"{manifest} has no batch {batch}")
    settings = share_of_one_job(replace(settings, output=settings.outdir))
    if settings.exec:
        resolution = Resolution(runs=[keys.with_options(run, settings) for run in runs])
        units, mode = (
            plan(resolution, settings),
            Mode(has_step=True, releases=bool(settings.max_disk)),
        )
        step = exec_step(settings)
        result = await steps.run_units(units, resolution, settings, listener, mode, step=step)
    else:
        result = await steps.download(runs, settings, listener)
    result = as_final(result)
    _write_log(job, "success", result.delivered)
    _write_log(job, "fail", result.failed)
    return result


def _write_log(job: JobDescription, name: str, outcomes: Iterable[Delivery | Failure]) -> None:
    if name in job.output:
        jobs.write_log(Path(job.output[name]), outcomes)


async def run(job: JobDescription, listener: Listener) -> Result:
    """One run, into the files that the rule names."""
    accession = (job.named("accession") or "").upper()
    if kind_of(accession) not in (Kind.RUN, Kind.GSA_RUN):
        raise InputError(f"the wildcard or parameter `accession` must be a run, not {accession!r}")
    outputs = _outputs_by_role(job)
    packed = {compression_of(path.name) for path in outputs.values()}
    if len(packed) != 1:
        raise InputError("the outputs must be all .fastq.gz or all .fastq")
    # Beside the outputs, but not one of them: Snakemake would delete the partial files.
    folder = Path(job.outputs[0]).with_name(f".{accession}.adaptiseq-wf")
    settings = job.settings(
        ("accession",),
        output=str(folder),
        format="fastq.gz" if packed == {".gz"} else "fastq",
        threads=job.threads,
    )
    if settings.exec and settings.max_disk:
        raise InputError(
            "exec with max_disk would delete the rule's outputs; use the download wrapper"
        )
    settings = replace(settings, link=link_kind(settings.cache))
    result = await fetch_request(Request((accession,)), settings, listener, described=False)
    if not (result := as_final(result)).ok:
        return result

    delivered = result.delivered[0].files
    files = {file.role: file.name for file in delivered if file.role != "index"}
    [reads] = all_reads(result.runs, {accession: result.delivered[0]})
    optional = {"unpaired"} if reads.lanes and is_mostly_paired(reads) else set()
    if (
        len(files) < sum(file.role != "index" for file in delivered)  # several lanes
        or outputs.keys() - files.keys()
        or files.keys() - outputs.keys() - optional
        or {compression_of(files[role]) for role in outputs} != packed  # GSA's come as submitted
    ):
        raise InputError(
            f"{accession} has {', '.join(f.name for f in delivered)}, which the rule's outputs "
            "do not match; "
            f"they are kept in {folder}. The workflow's reads.fastqs() needs no such guess"
        )
    if "unpaired" in files.keys() - outputs.keys():
        listener(Notice(f"{files['unpaired']} holds reads without mates, and is not an output"))
    for role, path in outputs.items():
        _hand_over(folder / files[role], path, settings)
    shutil.rmtree(folder)
    return replace(result, output=str(folder.parent))


def _outputs_by_role(job: JobDescription) -> dict[str, Path]:
    by_name = roles_by_name(Path(path).name for path in job.outputs)
    roles = {path: by_name[Path(path).name] for path in job.outputs}
    roles |= {job.output[name]: role for name, role in _NAMED_ROLES.items() if name in job.output}
    if len(set(roles.values())) < len(roles):
        raise InputError("the names of the outputs do not tell the mates; call them r1 and r2")
    return {role: Path(path) for path, role in roles.items()}


def _hand_over(source: Path, target: Path, settings: WorkflowSettings) -> None:
    with writing(target):
        if settings.cache and source.is_symlink():
            Cache(Path(settings.cache)).place(source.resolve(), target, "symlink", relative=True)
        else:
            shutil.move(source, target)
