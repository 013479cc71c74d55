"""The workflow's config: every setting of the command, and a few keys of its own."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from adaptiseq_wf.inputs.config import Setting, describe, load_settings, read_config_text
from adaptiseq_wf.inputs.request import whole_request
from adaptiseq_wf.integrations.snakemake import runtimes
from adaptiseq_wf.integrations.snakemake.release_after import check_pattern
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.settings import Settings, about
from adaptiseq_wf.pipeline.resolve.selection import require_names
from adaptiseq_wf.store.cache import Cache

WORKFLOW = "Workflow"
_HEADING = "# Generated: adaptiseq-wf workflow schema > workflow/schemas/config.schema.yaml\n"

# Settings of the command that make no sense in a workflow, each with what takes its place.
COMMAND_ONLY = {
    "input": "use accessions",
    "output": "use outdir",
    "link": "outputs are always symbolic links",
    "metadata": "ask Snakemake for metadata.tsv alone",
    "exec": "write a rule, and name its results in release_after",
    "exec_jobs": "use snakemake --cores",
    "dry_run": "use snakemake --dry-run",
    "json": "read success.log and fail.log",
    "quiet": "use snakemake --quiet",
}


class WorkflowSettings(Settings, frozen=True, kw_only=True):
    accessions: Annotated[
        tuple[str, ...], about(WORKFLOW, "A list of accessions, or the path of a file of them.")
    ] = ()
    outdir: Annotated[str, about(WORKFLOW, "The folder for all results.", metavar="DIR")] = (
        "results"
    )
    resolve_again: Annotated[
        bool, about(WORKFLOW, "Look every accession up again, as for a project that has grown.")
    ] = False
    parallel_batches: Annotated[
        Annotated[int, Meta(ge=1, le=8)] | None,
        about(WORKFLOW, "Download jobs at once. Unset: 2, or 1 if jobs or speed is set."),
    ] = None
    release_after: Annotated[
        tuple[str, ...],
        about(WORKFLOW, "With max_disk: delete reads once these exist, as in counts/{run}.tsv."),
    ] = ()
    network_resources: Annotated[
        tuple[str, ...],
        about(WORKFLOW, "NAME=VALUE resources that send a job to the nodes with a network."),
    ] = ()
    download_locally: Annotated[
        bool, about(WORKFLOW, "Download where Snakemake itself runs, not in cluster jobs.")
    ] = False
    max_runtime: Annotated[
        str, about(WORKFLOW, "The most time that a download job asks of a cluster, as in 90min.")
    ] = "8h"

    layout: ClassVar[Literal["flat", "workflow"]] = "workflow"
    feeds_pipeline: ClassVar[bool] = True

    @property
    def max_minutes(self) -> int:
        return runtimes.parse_max_runtime(self.max_runtime)

    @property
    def asks_again(self) -> bool:
        return self.resolve_again or self.update_lock

    @property
    def resolves_in_job(self) -> bool:
        return bool(self.network_resources) and not self.download_locally


class WrapperSettings(WorkflowSettings, frozen=True, kw_only=True):
    """A wrapper in a user's own rule fills a folder as the command does."""

    layout: ClassVar[Literal["flat", "workflow"]] = "flat"

    @property
    def budget_folder(self) -> str:
        return ".snakemake/adaptiseq-wf/hosts"


def read_config(config: Mapping[str, Any]) -> WorkflowSettings:
    """The settings that a config and the ASEQ_ variables come to, as the jobs are to use them."""
    for name, instead in COMMAND_ONLY.items():
        if name in config:
            raise InputError(f"the config: {name} is not a setting of the workflow; {instead}")
    given = load_settings({}, config, variables(), WorkflowSettings)
    outdir = os.path.normpath(given.outdir)
    is_set = given.accessions or given.samples or config.get("accessions") in ([], ())
    if not is_set or "-" in given.accessions:
        raise InputError(
            "the config: set accessions to a list of them, or to the path of a file; "
            "or set samples to the path of your sheet"
        )
    require_names(given, given.samples or "")
    for pattern in given.release_after:
        check_pattern(pattern)
    if given.release_after and not given.max_disk:
        raise InputError("the config: release_after needs max_disk, as in max_disk: 200GB")
    if "{" in outdir or "}" in outdir:
        raise InputError(f"the config: Snakemake would take the braces in {outdir} for wildcards")
    return replace(
        given.for_pipeline(),
        outdir=outdir,
        output=outdir,
        cache=given.cache or f"{outdir}/.cache",
        link=link_kind(given.cache),
        batch_gb=min(given.batch_gb, _gb_within_max_runtime(given)),
    )


def _gb_within_max_runtime(settings: WorkflowSettings) -> float:
    """Under release_after, the job that downloads a batch may also convert it."""
    seconds_per_mb = 1 / download_rate(settings)
    if settings.release_after:
        seconds_per_mb += 1 / runtimes.CONVERSION_RATE
    return runtimes.seconds_of_work_in(settings.max_minutes) / seconds_per_mb / 1000


def cache_of(settings: WorkflowSettings) -> Cache:
    return Cache(Path(settings.cache or "").resolve())


def link_kind(shared_cache: str | None) -> Literal["symlink", "copy"]:
    """Snakemake touches outputs, and a hard link would share its time with other projects.
    Through a symbolic link, root could write to their files."""
    return "copy" if shared_cache and os.geteuid() == 0 else "symlink"


def request_of(settings: WorkflowSettings) -> Request:
    is_empty = not (settings.accessions or settings.samples)
    return Request(()) if is_empty else whole_request(settings.accessions, settings)


def variables() -> dict[str, str]:
    """The environment, less what is meant for the command. A wrapper used alone takes `link`."""
    unmeant = {f"ASEQ_{name.upper()}" for name in COMMAND_ONLY.keys() - {"link"}}
    return {name: value for name, value in os.environ.items() if name not in unmeant}


def place_of_unknown_key(config: Mapping[str, Any], files: Iterable[str | Path]) -> str:
    """The file and line, as a remark, if one line has it. Snakemake hands over only the values."""
    known = set(WorkflowSettings.__struct_fields__) - COMMAND_ONLY.keys()
    unknown = [key for key in map(str, config) if key.replace("-", "_") not in known]
    if not unknown:
        return ""
    entry = re.compile(rf"""[^#]*(?<![\w-]){re.escape(unknown[0])}["']?\s*:""")
    places = {
        f" ({os.path.relpath(file)}, line {number})"
        for file in files
        for number, line in enumerate(read_config_text(Path(file)).split("\n"), 1)
        if entry.match(line)
    }
    return places.pop() if len(places) == 1 else ""


def batches_at_once(settings: WorkflowSettings) -> int:
    """A second job takes the connections that fall idle as the first ends. Under the user's own
    cap on files or speed, it would only take half of that."""
    wanted = settings.parallel_batches or (1 if settings.speed or settings.jobs else 2)
    return min(wanted, settings.jobs or wanted, settings.max_conns_per_host or wanted)


def download_rate(settings: WorkflowSettings) -> float:
    """The MB/s that one download job can count on."""
    return min(runtimes.DOWNLOAD_RATE, (settings.speed or math.inf) / batches_at_once(settings))


def share_of_one_job(settings: WorkflowSettings) -> WorkflowSettings:
    """One job's part of the user's -j. Running jobs share connections and speed by themselves."""
    return replace(settings, jobs=settings.jobs and settings.jobs // batches_at_once(settings))


def checked_values(settings: WorkflowSettings) -> dict[str, Any]:
    """The config for the schema, once `no`, `1e3` and the variables have been read as meant."""
    values: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(changed(settings)))
    values.setdefault("accessions", [])
    return {name: value for name, value in values.items() if name not in COMMAND_ONLY}


def changed(settings: WorkflowSettings) -> dict[str, Any]:
    """What differs from the defaults, as plain values that can travel to a job."""
    defaults = msgspec.to_builtins(WorkflowSettings())
    values = msgspec.to_builtins(settings)
    return {name: value for name, value in values.items() if value != defaults[name]}


def schema_text() -> str:
    """The JSON schema of the config."""
    import yaml

    settings = [one for one in describe(WorkflowSettings) if one.name not in COMMAND_ONLY]
    settings.sort(key=lambda setting: setting.group != WORKFLOW)
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "description": "The config of the adaptiseq-wf workflow.",
        "type": "object",
        "properties": {setting.name: _property(setting) for setting in settings},
        "anyOf": [{"required": ["accessions"]}, {"required": ["samples"]}],
        "additionalProperties": False,
    }
    return _HEADING + yaml.safe_dump(schema, sort_keys=False, width=100)


def _property(setting: Setting) -> dict[str, Any]:
    found = msgspec.json.schema(setting.annotation)
    if setting.type is tuple:
        found["type"] = ["array", "string"]
    elif setting.name != "user_agent":  # its default changes with every release
        found["default"] = setting.default
    if setting.name == "max_runtime":
        found["type"] = ["string", "integer"]
    return found
