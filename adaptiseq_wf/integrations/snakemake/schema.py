"""The JSON schema of the workflow's config, made from the definition of the settings."""

from typing import Any

import msgspec

from adaptiseq_wf.inputs.config import Setting, describe
from adaptiseq_wf.integrations.snakemake.settings import COMMAND_ONLY, WORKFLOW, WorkflowSettings

_HEADING = "# Generated: adaptiseq-wf workflow schema > workflow/schemas/config.schema.yaml\n"


def schema_text() -> str:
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
    return found
