import runpy
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.utils import validate

# The rules use the copy of the package that they came with: around them in a wheel, and beside
# them in a clone.
top = Path(str(workflow.current_basedir)).resolve().parent
try:
    runpy.run_path(str([*top.glob("_boot.py"), top / "adaptiseq_wf/_boot.py"][0]))[
        "load"
    ]()
    from adaptiseq_wf.model.errors import AdaptiseqError
    from adaptiseq_wf.integrations.snakemake import WORKFLOW
    from adaptiseq_wf.integrations.snakemake import resources as needs
    from adaptiseq_wf.integrations.snakemake import wrapper_uri
    from adaptiseq_wf.integrations.snakemake.engine import Engine
    from adaptiseq_wf.integrations.snakemake.plan import Plan
    from adaptiseq_wf.integrations.snakemake.reads import Reads
    from adaptiseq_wf.integrations.snakemake.settings import (
        checked_values,
        place_of_unknown_key,
        read_config,
    )
except ModuleNotFoundError as error:
    raise WorkflowError(
        f"{error}. Install adaptiseq-wf beside Snakemake: pip install '{top}'"
    ) from None

try:
    settings = read_config(config)
    plan = Plan(settings, Engine(workflow, checkpoints))
    NETWORK = needs.network(plan)
except AdaptiseqError as error:
    place = place_of_unknown_key(config, workflow.configfiles)
    raise WorkflowError(f"adaptiseq-wf: {error}{place}") from None
validate(
    checked_values(settings),
    "../workflow/schemas/config.schema.yaml",
    set_default=False,
)

ENVIRONMENT = str(WORKFLOW / "envs/adaptiseq-wf.yaml")
STEP = str(WORKFLOW / "scripts/step.py")

# For pipelines that import us; docs/snakemake.md describes them.
helpers = Reads(plan)
complete = plan.complete
fastqs = helpers.fastqs
mates = helpers.mates
runs = helpers.runs
experiments = helpers.experiments
samples = helpers.samples
geo_samples = helpers.geo_samples


wildcard_constraints:
    attempt=r"\d+",
    batch=r"[^/]+",
    group=r"[^/]+",
    name=r"[^/]+",
    run=r"[^/]+",
