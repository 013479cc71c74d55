"""Which settings a Nextflow pipeline takes, and the schema of our own pipeline's parameters."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from msgspec.structs import asdict, replace

from adaptiseq_wf.inputs.config import Setting, describe
from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.model.accessions import is_gsa
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.settings import WHAT, WHERE, Settings
from adaptiseq_wf.report.samplesheet import PIPELINES
from adaptiseq_wf.transfer.routes import LARGE_CAP, USUAL_CAP

_COMMAND_ONLY = {
    "dry_run": "use `adaptiseq-wf --dry-run`",
    "metadata": "take the output `metadata`",
    "exec": "write a process, and feed the release step with its results",
    "exec_jobs": "use maxForks",
}
_NEED_A_FOLDER = {
    "cache": "every task would have to reach the cache",
    "link": "it links files from a cache",
    "max_disk": "each task keeps its reads in Nextflow's work folder, where we cannot free them",
}
_OWN_PARAMETERS: dict[str, dict[str, dict[str, Any]]] = {
    WHAT: {
        "input": {
            "type": ["string", "array"],
            "description": "A list of accessions, or accessions with commas between.",
        },
    },
    WHERE: {
        "outdir": {
            "type": "string",
            "format": "directory-path",
            "default": "results",
            "description": "A folder that all tasks share, or a URI such as s3://bucket/reads.",
        },
        "samplesheet_for": {
            "type": "string",
            "description": "The pipeline that the samplesheet is for: the path of its "
            f"schema_input.json, or one of {', '.join(PIPELINES)}.",
        },
        "meta_columns": {
            "type": ["string", "array"],
            "description": "Columns of metadata.tsv to put into meta, with commas between.",
        },
        "adaptiseq_container": {
            "type": "string",
            "description": "The image in which our tasks run.",
        },
    },
}


def for_pipeline(settings: Settings) -> Settings:
    _refuse(settings, _COMMAND_ONLY, "is a setting of the command, not of the pipeline; ")
    return settings.for_pipeline()


def for_task(settings: Settings) -> Settings:
    """For a task that sees only its own folder."""
    _refuse(settings, _NEED_A_FOLDER, "needs the subworkflow with a shared folder, since ")
    return for_pipeline(settings)


def require_lasting_lock(settings: Settings) -> None:
    if settings.lock and not Path(settings.lock).is_absolute():
        raise InputError(
            f"the lock {settings.lock} would lie in a task's own folder; give its whole path, "
            'as in "${projectDir}/reads.lock.tsv"'
        )


class _Feeding(Settings, frozen=True, kw_only=True):
    feeds_pipeline: ClassVar[bool] = True


def feeding(settings: Settings) -> Settings:
    """For a task whose downloads go on to the user's processes."""
    return _Feeding(**asdict(settings))


class _Share(_Feeding, frozen=True, kw_only=True):
    at_once: int = 1

    @property
    def sharers(self) -> int:
        return self.at_once


def share(settings: Settings, accessions: Iterable[str], at_once: int) -> Settings:
    """One task's part of the connections and the speed. It needs at least one connection."""
    usual = (1 if settings.aspera else USUAL_CAP) if any(map(is_gsa, accessions)) else LARGE_CAP
    if at_once > (cap := settings.max_conns_per_host or usual):
        raise InputError(
            f"{at_once} tasks run at once, but a host is to get no more than {cap} connections; "
            f"set maxForks = {cap} for this process"
        )
    speed = settings.speed and settings.speed / at_once
    # One task cannot tune a host that others use too: what it gave up, they would take.
    adaptive = settings.adaptive and at_once == 1
    return replace(_Share(**asdict(settings)), speed=speed, adaptive=adaptive, at_once=at_once)


def _refuse(settings: Settings, reasons: Mapping[str, str], complaint: str) -> None:
    for name, reason in reasons.items():
        if getattr(settings, name) != getattr(Settings(), name):
            raise InputError(f"{name} {complaint}{reason}")


def schema_text() -> str:
    """nextflow_schema.json, in nf-core's form. main.nf makes its --help from it."""
    groups = defaultdict(dict, {title: dict(own) for title, own in _OWN_PARAMETERS.items()})
    for setting in describe():
        if setting.name not in ("input", "output", "json"):
            groups[setting.group][setting.name] = _property(setting)
    sections = {
        column_name(title): {"title": title, "type": "object", "properties": properties}
        for title, properties in groups.items()
    }
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": "nextflow_schema.json",
        "$comment": "Made by: adaptiseq-wf nextflow schema",
        "title": "adaptiseq-wf pipeline parameters",
        "description": "Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA",
        "type": "object",
        "$defs": sections,
        "allOf": [{"$ref": f"#/$defs/{name}"} for name in sections],
    }
    return json.dumps(schema, indent=2) + "\n"


def _property(setting: Setting) -> dict[str, Any]:
    """nf-core's tools want a plain type for each parameter, and have no null."""
    found = msgspec.json.schema(setting.annotation)
    found |= found.pop("anyOf", [{}])[0]
    if setting.choices:
        found["type"] = "string"
    if setting.type is tuple:
        found["type"] = ["string", "array"]
    elif setting.default is not None and setting.name != "user_agent":  # It holds the version.
        found["default"] = setting.default
    if setting.name in _COMMAND_ONLY:  # It stays a parameter, so that it is refused, not ignored.
        found["hidden"] = True
    return found
