"""Which work may be done where the network is. Sites close accounts for heavy work there."""

from adaptiseq_wf.fastq.convert import missing_tools
from adaptiseq_wf.integrations.snakemake.engine import Engine
from adaptiseq_wf.integrations.snakemake.settings import WorkflowSettings
from adaptiseq_wf.model.errors import InputError


def check_placement(settings: WorkflowSettings) -> None:
    if settings.download_locally and settings.database == "any":
        raise InputError(
            "the config: database: any converts as it downloads, which download_locally would do "
            "on the login node; leave one of them out"
        )


def only_transfers(settings: WorkflowSettings) -> bool:
    """Whether the jobs that have the network leave conversion and merging to others."""
    is_apart = bool(settings.download_locally or settings.network_resources)
    return is_apart and settings.database != "any"


def switch_lacks_tools(settings: WorkflowSettings, engine: Engine) -> bool:
    """Whether a run may switch to NCBI, and only conda can give it sra-tools."""
    is_allowed = not (settings.no_sra_fallback or settings.database == "any")
    return is_allowed and engine.uses_conda and bool(missing_tools())


def converts_apart(settings: WorkflowSettings, engine: Engine) -> bool:
    return only_transfers(settings) or switch_lacks_tools(settings, engine)
