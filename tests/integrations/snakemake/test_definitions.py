"""The files that repeat a definition agree with it; and the config's own checks."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema
import pytest
import yaml
from packaging.requirements import Requirement

from adaptiseq_wf.inputs.config import describe
from adaptiseq_wf.integrations.snakemake import WORKFLOW
from adaptiseq_wf.integrations.snakemake.settings import WorkflowSettings, read_config, schema_text
from adaptiseq_wf.model.errors import InputError

ROOT = Path(__file__).parents[3]


def load(path):
    return yaml.safe_load(path.read_text())


def test_the_schema_is_current():
    text = (WORKFLOW / "schemas/config.schema.yaml").read_text()
    assert text == schema_text(), "the first line of the schema says how to make it again"


def test_the_schema_takes_our_configs_and_refuses_a_wrong_one():
    schema = load(WORKFLOW / "schemas/config.schema.yaml")
    jsonschema.validate(load(ROOT / "config/config.yaml"), schema)
    jsonschema.validate(load(WORKFLOW / "template/config.yaml")["reads"], schema)
    for wrong in ({"jobs": 0}, {"format": "bam"}, {"acessions": []}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"accessions": "list.txt", **wrong}, schema)


def test_the_workflows_own_keys_are_documented():
    page = (ROOT / "config/README.md").read_text()
    own = [one.name for one in describe(WorkflowSettings) if one.group == "Workflow"]
    assert [name for name in own if f"| `{name}` |" not in page] == []


def test_the_environments_hold_the_packages_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {re.sub(r"^isal", "python-isal", one) for one in project["dependencies"]}
    needed = {one for one in needed if not one.startswith("snakemake")}
    needed.add(f"python{project['requires-python']}")
    [pysam] = [one for one in needed if one.startswith("pysam")]  # only bioconda has it
    needed.remove(pysam)
    ours = load(WORKFLOW / "envs/adaptiseq-wf.yaml")
    assert {one.replace(" ", "") for one in ours["dependencies"]} == needed
    assert ours["channels"] == ["conda-forge"]
    converting = load(WORKFLOW / "envs/convert.yaml")["dependencies"]
    assert converting[:-1] == [*ours["dependencies"], pysam.replace(">", " >")]
    for name in ("resolve", "download", "run"):
        # The same bytes, or Snakemake would build a second environment.
        text = (WORKFLOW / "wrappers" / name / "environment.yaml").read_text()
        assert text == (WORKFLOW / "envs/adaptiseq-wf.yaml").read_text()
        assert load(WORKFLOW / "wrappers" / name / "meta.yaml")["name"] == f"adaptiseq-wf {name}"


def test_no_msgspec_is_allowed_whose_errors_are_not_value_errors():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [msgspec] = [one for one in map(Requirement, project["dependencies"]) if one.name == "msgspec"]
    assert "0.20.0" not in msgspec.specifier


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"accessions": None}, "set accessions"),
        ({"accessions": "-"}, "set accessions"),
        ({"output": "x"}, "use outdir"),
        ({"link": "hardlink"}, "symbolic links"),
        ({"quiet": True}, "snakemake --quiet"),
        ({"outdir": "a{b}"}, "braces"),
        ({"parallel_batches": 0}, "at least 1"),
        ({"merge": "sa", "format": "sra"}, "only FASTQ can be merged"),
    ],
)
def test_a_config_that_cannot_work_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        read_config({"accessions": ["SRR0000001"], **config})


def test_parsing_the_rules_needs_no_network_library_and_no_snakemake():
    code = (
        "import sys, adaptiseq_wf.integrations.snakemake.reads;"
        "print(*{'aiohttp', 'snakemake'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_variable_meant_for_the_command_does_not_divert_the_workflow(monkeypatch):
    for name, value in {"OUTPUT": "x", "DRY_RUN": "1", "LINK": "hardlink", "JOBS": "3"}.items():
        monkeypatch.setenv(f"ASEQ_{name}", value)
    settings = read_config({"accessions": "SRR0000001", "jobs": 5})
    assert (settings.output, settings.dry_run, settings.link) == ("results", False, "symlink")
    assert (settings.jobs, settings.wanted, settings.cache) == (3, "fastq.gz", "results/.cache")
