"""How a request is started. Each way writes the user's files, and gives the command."""

import json
import shutil
from pathlib import Path

from model import LOCAL, flags

from adaptiseq_wf import snakefile

HERE = Path(__file__).parent
NEXTFLOW = {"NXF_ANSI_LOG": "false", "NXF_OFFLINE": "true", "NXF_DISABLE_CHECK_LATEST": "true"}
NEXTFLOW |= {"NXF_SYNTAX_PARSER": "v2"}


def prepare(step, folder):
    if step.listed:
        rows = [f"{entry},SRR9999998" for entry in step.entries]  # which is not to be fetched
        _write(folder / "list.csv", ["wanted,other", *rows] if step.get("column") else step.entries)
    if step.names:
        rows = [f"{name},{id}," for id, name in step.names.items()]
        rows += [f"{LOCAL},,{LOCAL}.fastq.gz"] * step.local
        header = f"{step.get('name_column') or 'sample'},accession,fastq_1"
        _write(folder / "samples.csv", [header, *rows])
    shutil.copy(HERE / "use.sh", folder)
    ways = {"command": _command, "loop": _loop, "snakemake": _snakemake, "nextflow": _nextflow}
    if step.way != "snakemake":
        (folder / "results" / step.task).mkdir(parents=True, exist_ok=True)
    settings = step.settings | {"threads": 1}
    if variables(step):
        del settings["update_lock"]
    return ways[step.way](step, settings, folder)


def variables(step):
    """A workflow updates its lock for one start, so that is not in its config."""
    is_workflow = step.way in ("snakemake", "nextflow")
    return {"ASEQ_UPDATE_LOCK": "1"} if is_workflow and step.get("update_lock") else {}


def _write(path, lines):
    path.write_text("\n".join(lines) + "\n")


def _command(step, settings, folder):
    return ["adaptiseq-wf", "-o", "out", *flags(settings)]


def _loop(step, settings, folder):
    (folder / "config.json").write_text(json.dumps(settings | {"output": "out"}))
    return ["loop", step.task]


def _snakemake(step, settings, folder):
    settings |= {"accessions": settings.pop("input"), "outdir": "out"}
    settings |= {name: [settings[name]] for name in ("where", "column") if name in settings}
    settings |= {"release_after": "results/{name}"} if step.releases else {}
    config = {"reads": settings, "per": step.per, "task": step.task}
    (folder / "config.json").write_text(json.dumps(config))
    shutil.copy(HERE / "pipeline.smk", folder / "Snakefile")
    for path in folder.glob("results/*"):
        if not path.stat().st_size:  # --keep-incomplete has left it, and it would pass for a result
            path.unlink()
    keeping = ["--keep-going", "--keep-incomplete"] if step.failing else []
    return ["snakemake", "--cores", "2", "--scheduler", "greedy", *keeping]


def _nextflow(step, settings, folder):
    del settings["input"]
    settings |= {"task": step.task} if step.releases and step.remembers else {}
    (folder / "config.json").write_text(json.dumps({"settings": settings, "task": step.task}))
    if not (folder / "main.nf").exists():
        shutil.copy(HERE / "pipeline.nf", folder / "main.nf")
        (folder / "nextflow.config").write_text("workflow.failOnIgnore = true\n")
        for part in ("modules", "subworkflows"):
            shutil.copytree(Path(snakefile()).parent / "nextflow" / part, folder / part)
    for path in folder.glob("results/*/*"):  # each start must pass on all results
        path.unlink()
    return ["nextflow", "run", "main.nf", "-resume", "-params-file", "config.json"]
