"""What the plan asks of a running Snakemake.

Checkpoints are public. The rest reads how Snakemake was started, its rules and which jobs did not
finish, or turns on keep-going and sets the budget's total.
"""

import atexit
import contextlib
import logging
import os
import shlex
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from msgspec import Struct

from adaptiseq_wf.system.threads import run_to_end

# These options only describe the workflow, so they need no archive.
_OFFLINE = {"--lint", "--list", "--list-rules", "-l", "--list-target-rules", "--lt", "--unlock"}
_FAIL = "exit 1 # adaptiseq-wf has given the reason"


class Command:
    """Shell text as a parameter. Snakemake reruns a job whose parameters have changed, but only
    those of built-in types. A command holds paths and tuning, which must rerun nothing."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text

    @classmethod
    def refusal(cls, why: str) -> "Command":
        """Prints the reason and fails."""
        return cls(f"echo {shlex.quote(f'adaptiseq-wf: {why}')} >&2; {_FAIL}")


class FailedJob(Struct, frozen=True):
    outputs: list[str]
    affected: set[str]  # the outputs, and all that the pipeline makes from them


class _ErrorHandler(logging.Handler):
    def __init__(self, take: Callable[[dict[str, Any]], None]) -> None:
        super().__init__(logging.ERROR)
        self._take = take

    def emit(self, record: logging.LogRecord) -> None:
        self._take(vars(record))


def _says_more_than_we_have(record: logging.LogRecord) -> bool:
    """A job that we fail on purpose would otherwise look like a crash."""
    text = str(record.msg)
    return not (_FAIL in text and "CalledProcessError" in text)


class Engine:
    def __init__(
        self, workflow: Any, checkpoints: Any, local: Callable[[str], str], logger: Any
    ) -> None:
        self._workflow, self._checkpoints, self._logger = workflow, checkpoints, logger
        self.local = local  # exempts a path from a default storage provider
        self.is_main = bool(workflow.is_main_process)  # a cluster job reads the Snakefile again
        self.builds_dag = _OFFLINE.isdisjoint(sys.argv)
        self._directory = Path.cwd()
        self._said: set[str] = set()
        self._rules_before, self._our_rules = set(self._rules()), set[str]()
        unwrapped = getattr(logger, "logger", logger)  # Snakemake 8 wraps its logger.
        unwrapped.addFilter(_says_more_than_we_have)

    @property
    def is_dry_run(self) -> bool:
        return bool(self._workflow.dryrun)

    @property
    def local_cores(self) -> int | None:
        """None if jobs go to a cluster."""
        is_local = self.is_main and self._workflow.local_exec
        return (self._workflow.resource_settings.cores or 1) if is_local else None

    @property
    def retries(self) -> int:
        """As --retries gives them. They are not known while the Snakefile is read."""
        settings = self._workflow.execution_settings
        return int(settings.retries) if settings else 0

    @property
    def forces_jobs(self) -> bool:
        given = self._workflow.dag_settings
        return bool(given.forceall or given.forcerun or given.forcetargets)

    @property
    def has_begun_jobs(self) -> bool:
        """False while the DAG is built, in a dry run, and in a cluster's job."""
        return self.is_main and self._workflow.scheduler is not None and not self.is_dry_run

    @property
    def has_run_out_of_jobs(self) -> bool:
        """False while jobs are left to run, and after a signal."""
        scheduler = self._workflow.scheduler
        was_stopped = getattr(scheduler, "_user_kill", True)
        return not (was_stopped or scheduler.running or self._workflow.dag.ready_jobs)

    @property
    def has_failed_rule(self) -> bool:
        """Whether a job of the pipeline's own has failed in this start."""
        return any(job.rule.name not in self._our_rules for job in self._all_failed())

    @property
    def uses_conda(self) -> bool:
        return any(m.name == "CONDA" for m in self._workflow.deployment_settings.deployment_method)

    @property
    def runs_jobs_here(self) -> bool:
        """Whether jobs find the same programs as Snakemake itself does."""
        deployed = self._workflow.deployment_settings.deployment_method
        return bool(self._workflow.local_exec) and not deployed

    @property
    def starts_wrappers(self) -> bool:
        """Snakemake does not quote the path of its Python when it starts a wrapper."""
        return shlex.quote(sys.executable) == sys.executable

    def unless_moved(self, path: str) -> str:
        """Our config's paths and our folder were read where Snakemake was at the import."""
        if Path.cwd() != self._directory:
            from snakemake.exceptions import WorkflowError

            raise WorkflowError("adaptiseq-wf: put `workdir:` above the module in your Snakefile")
        return self.local(path)

    def say(self, text: str, *, error: bool = False) -> None:
        if self.is_main and text not in self._said:
            self._said.add(text)
            (self._logger.error if error else self._logger.warning)(f"adaptiseq-wf: {text}")

    def limit(self, resource: str, total: int) -> None:
        """Set a resource's total, which an importer's profile would otherwise have to do."""
        if resource not in self._workflow.global_resources:
            self._workflow.register_resource(resource, total)

    def keep_going(self) -> None:
        """From now on, act as under --keep-going: one bad accession must cost only itself."""
        if self._workflow.scheduler:
            self._workflow.scheduler.keepgoing = True

    def fail(self, why: str) -> Command:
        """Say why a job cannot succeed, and give the command that fails only that job."""
        self.keep_going()
        self.say(why, error=True)
        return Command(_FAIL)

    def after_jobs(self, work: Callable[[], None]) -> None:
        """Call `work` at exit, if this start came as far as running jobs, even if it had none."""
        directory = Path.cwd()

        @atexit.register
        def at_exit() -> None:
            if self.has_begun_jobs:
                with contextlib.chdir(directory):
                    work()

    def wait_for(self, checkpoint: str, **wildcards: str) -> None:
        """Return once the checkpoint has run. Until then Snakemake's own exception says so."""
        from snakemake.exceptions import IncompleteCheckpointException
        from snakemake.io import checkpoint_target

        job = getattr(self._checkpoints, checkpoint).get(**wildcards)
        # Once jobs run, Snakemake 8 takes a checkpoint that is new to it for one that has run.
        if not Path(job.output[0]).exists():
            raise IncompleteCheckpointException(job.rule, checkpoint_target(job.output[0]))

    def on_failure(self, note: Callable[[FailedJob], None]) -> None:
        """Call `note` as soon as a job has failed, if its outputs are to be kept."""

        def take(message: dict[str, Any]) -> None:
            # Snakemake 8 has levels where Snakemake 9 has events.
            if str(message.get("event") or message.get("level")) in ("job_error", "group_error"):
                ids = {one.get("jobid") for one in message.get("job_error_info", [message])}
                dag = self._workflow.dag
                for job in self._failed(job for job in list(dag.jobs) if dag.jobid(job) in ids):
                    note(job)

        if isinstance(self._logger, logging.Logger):
            self._logger.addHandler(_ErrorHandler(take))
        else:
            self._logger.log_handler.append(take)

    def failed_jobs(self) -> list[FailedJob]:
        """The failed jobs of this start, also any that exited with 0 but lacked an output."""
        return self._failed(self._all_failed())

    def _all_failed(self) -> list[Any]:
        failed = self._workflow.scheduler.failed
        return [job for one in failed for job in (one if one.is_group() else [one])]

    def _failed(self, jobs: Iterable[Any]) -> list[FailedJob]:
        dag, found = self._workflow.dag, []
        for job in jobs if self._workflow.execution_settings.keep_incomplete else ():
            below = dag.bfs(dag.depending, job, stop=lambda one: one.rule.name in self._our_rules)
            if affected := {os.path.normpath(path) for one in below for path in one.output}:
                found.append(FailedJob(list(map(str, job.output)), affected))
        return found

    def incomplete(self, paths: Iterable[str]) -> list[str]:
        """The `paths` that exist, though Snakemake has not seen their job finish."""
        from snakemake.io import IOFile

        async def marked() -> list[str]:
            rule, ask = next(iter(self._rules().values())), self._workflow.persistence.incomplete
            there = filter(os.path.exists, paths)
            return [p for p in there if await ask(SimpleNamespace(output=[IOFile(p, rule)]))]

        return run_to_end(marked())

    def has_pipeline(self) -> bool:
        return bool(self._pipeline_rules())

    def targets_of_all(self, wildcards: Any) -> list[str] | None:
        """What the pipeline's rule `all` asks for, unless only running that rule can do it."""
        rule = self._pipeline_rules().get("all")
        if not (rule and (rule.output or rule.norun)):
            return None
        return _flat(one(wildcards) if callable(one) else one for one in rule.output or rule.input)

    def runs_pipeline_beside(self, target: Callable[[Any], list[str]]) -> bool:
        """Whether this start may run a job of the pipeline's own, which might wait for reads.

        An input function other than `target` could ask for anything.
        """
        dag, rules = self._workflow.dag, self._pipeline_rules().values()
        if all(rule.norun for rule in rules):
            return False
        if not all(rule.norun for rule in dag.targetrules):
            return True
        asked = [*dag.targetfiles, *(one for rule in dag.targetrules for one in rule.input)]
        return any(one != target if callable(one) else self.has_rule_for(one) for one in asked)

    def has_rule_for(self, path: str) -> bool:
        return any(rule.is_producer(path) for rule in self._pipeline_rules().values())

    def is_temporary(self, path: str) -> bool:
        outputs = (one for rule in self._pipeline_rules().values() for one in rule.output)
        return any(one.flags.get("temp") and one.match(path) for one in outputs)

    def has_own_checkpoints(self) -> bool:
        return any(rule.is_checkpoint for rule in self._pipeline_rules().values())

    def end_of_our_rules(self) -> None:
        self._our_rules = self._rules().keys() - self._rules_before

    def _pipeline_rules(self) -> dict[str, Any]:
        """The rules of the pipeline that imports ours."""
        return {name: rule for name, rule in self._rules().items() if name not in self._our_rules}

    def _rules(self) -> dict[str, Any]:
        return {rule.name: rule for rule in self._workflow.rules}


def _flat(paths: Any) -> list[str]:
    if isinstance(paths, str | Path):
        return [paths if isinstance(paths, str) else str(paths)]
    parts = paths.values() if isinstance(paths, dict) else paths
    return [path for one in parts for path in _flat(one)]
