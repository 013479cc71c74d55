"""The little that the plan needs of a running Snakemake, and all that touches its internals.

Each method has a test with the real engine, since a new release could change what it relies on.
"""

import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any


class Engine:
    def __init__(self, workflow: Any, checkpoints: Any) -> None:
        self._workflow = workflow
        self._checkpoints = checkpoints
        self._passed: set[tuple[str, ...]] = set()
        self._drops_late = False
        if shlex.quote(sys.executable) != sys.executable:
            self._rename_python()
        if workflow.modifier.is_module and workflow.default_target is None:
            self._yield_default_target()

    def _rename_python(self) -> None:
        """Snakemake starts scripts and wrappers without quoting the path of its own Python."""
        self._links = tempfile.TemporaryDirectory()  # removed when Snakemake ends
        prefix = Path(self._links.name, "python")
        prefix.symlink_to(sys.prefix)
        sys.executable = str(prefix / "bin" / Path(sys.executable).name)

    def _yield_default_target(self) -> None:
        """Imported above a pipeline's `rule all`, our first rule would be the default target, and
        Snakemake would report success without having run any rule of the pipeline's own."""
        workflow, check = self._workflow, self._workflow.check

        def check_when_parsed() -> None:
            first = next((rule.name for rule in workflow.rules), None)
            if workflow.is_rule("all") and workflow.default_target == first:
                workflow.default_target = "all"
            check()

        workflow.check = check_when_parsed

    @property
    def is_main(self) -> bool:
        """False inside a cluster job, which parses the workflow again to run one rule."""
        return bool(self._workflow.is_main_process)

    @property
    def runs_jobs_here(self) -> bool:
        """Whether jobs find the same programs as Snakemake itself does."""
        deployed = self._workflow.deployment_settings.deployment_method
        return self.is_main and bool(self._workflow.local_exec) and not deployed

    @property
    def tracks_inputs(self) -> bool:
        """False under --rerun-triggers mtime, which lets users delete what has been processed."""
        return any(trigger.name == "INPUT" for trigger in self._workflow.rerun_triggers)

    def is_target(self, path: str) -> bool:
        return path in self._workflow.dag_settings.targets

    def limit(self, resource: str, total: int) -> None:
        """Set a resource's total, which an importer's profile would otherwise have to do."""
        if resource not in self._workflow.global_resources:
            self._workflow.register_resource(resource, total)

    def force(self, path: str) -> None:
        """Run the job that makes `path`, even if everything below it looks up to date."""
        self._workflow.dag.forcefiles.add(path)

    def drop_job(self, absent: str) -> list[str]:
        """An input that no rule makes. Snakemake drops the job and takes its output as given.

        It would fail instead if the job had waited for a checkpoint, so that case is added here.
        """
        if not self._drops_late:
            self._drops_late = True
            replace_job = self._workflow.dag.replace_job

            async def replace_or_drop(job: Any, new: Any, **options: Any) -> None:
                try:
                    await replace_job(job, new, **options)
                except Exception:
                    given = (
                        Path(path).exists() and not self.is_target(path) for path in new.output
                    )
                    if absent not in new.input or not all(given):
                        raise

            self._workflow.dag.replace_job = replace_or_drop
        return [absent]

    def keep_going(self) -> None:
        """From now on, act as under --keep-going: one bad accession must cost only itself."""
        if self._workflow.scheduler:
            self._workflow.scheduler.keepgoing = True

    def wait_for(self, checkpoint: str, **wildcards: str) -> None:
        """Return once the checkpoint has run. Until then Snakemake's own exception says so."""
        key = (checkpoint, *wildcards.values())
        if key in self._passed or not self.is_main:
            return
        try:
            getattr(self._checkpoints, checkpoint).get(**wildcards)
        except Exception as waiting:
            if hasattr(waiting, "targetfile"):
                self.force(str(waiting.targetfile))
            raise
        self._passed.add(key)
        self._forget_presumed_reruns()

    def _forget_presumed_reruns(self) -> None:
        """Snakemake marks all that lies below a waiting job for a rerun, and keeps the mark even
        if that job turns out to be up to date. Where the mark is right, it is set again."""
        dag = self._workflow.dag
        for job in dag.jobs:
            for source, files in dag.dependencies[job].items():
                if not dag.finished(source):
                    dag.reason(job).updated_input_run.difference_update(files)
