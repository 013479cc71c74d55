import os

from snakemake.exceptions import WorkflowError
from snakemake.utils import validate

from adaptiseq_wf.integrations.snakemake import (
    WORKFLOW,
    resources as needs,
    wrapper_uri,
)
from adaptiseq_wf.integrations.snakemake.apart_plan import ApartPlan
from adaptiseq_wf.integrations.snakemake.completion import UNLISTED, Completion
from adaptiseq_wf.integrations.snakemake.deliver import DeliverJobs
from adaptiseq_wf.integrations.snakemake.engine import Engine
from adaptiseq_wf.integrations.snakemake.environments import environment
from adaptiseq_wf.integrations.snakemake.limited_plan import LimitedPlan
from adaptiseq_wf.integrations.snakemake.placement import (
    converts_apart,
    only_transfers,
)
from adaptiseq_wf.integrations.snakemake.plan import Plan
from adaptiseq_wf.integrations.snakemake.reads import UNCLEAR, Reads
from adaptiseq_wf.integrations.snakemake.restart import Restart
from adaptiseq_wf.integrations.snakemake.settings import (
    checked_values,
    place_of_unknown_key,
    read_config,
)
from adaptiseq_wf.model.errors import AdaptiseqError

try:
    settings = read_config(config)
    NETWORK = needs.network(settings)
    engine = Engine(workflow, checkpoints, local, logger)
    restart = Restart(engine)
    usual = ApartPlan if converts_apart(settings, engine) else Plan
    plan = (LimitedPlan if settings.release_after else usual)(settings, engine)
    deliver = DeliverJobs(plan, restart)
    completion = Completion(plan, deliver)
except AdaptiseqError as error:
    place = place_of_unknown_key(config, workflow.configfiles)
    raise WorkflowError(f"adaptiseq-wf: {error}{place}") from None

validate(
    checked_values(settings),
    str(WORKFLOW / "schemas/config.schema.yaml"),
    set_default=False,
)

ENVIRONMENT = environment("adaptiseq-wf", engine)
WITH_SRA_TOOLS = environment("convert", engine)


def keep_existing(path):
    """Snakemake 9.13 crashes on an update() output that does not exist when its job starts."""
    return update(path) if os.path.exists(path) else path


# For pipelines that import us; docs/reference/snakemake.md describes them.
helpers = Reads(plan, deliver)
complete = completion.complete
fastqs = helpers.fastqs
mates = helpers.mates
pair_or_single = helpers.pair_or_single
is_paired = helpers.is_paired
delivered = helpers.delivered
names = helpers.names
metadata = helpers.metadata
runs = helpers.runs
experiments = helpers.experiments
samples = helpers.samples
geo_samples = helpers.geo_samples
