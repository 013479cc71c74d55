"""The targets that stand for the whole request, and the last jobs, which make them."""

from pathlib import Path
from typing import Any

from adaptiseq_wf.integrations.snakemake.closing import (
    update_checksums,
    update_lock,
    update_samplesheet,
)
from adaptiseq_wf.integrations.snakemake.deliver import DeliverJobs
from adaptiseq_wf.integrations.snakemake.engine import Command
from adaptiseq_wf.integrations.snakemake.plan import Plan
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.text import first_few, one_line
from adaptiseq_wf.pipeline.folder.documents import REPORT
from adaptiseq_wf.pipeline.folder.samplesheet import SAMPLESHEET
from adaptiseq_wf.pipeline.resolve.resolution import MANIFEST, METADATA
from adaptiseq_wf.store import logs

DOCUMENTS = (MANIFEST, METADATA, logs.SUCCESS, logs.FAIL, SAMPLESHEET, REPORT)
UNLISTED = "unlisted.txt"  # the IDs that the last samplesheet left out, as their files had gone


class Completion:
    def __init__(self, plan: Plan, deliver: DeliverJobs) -> None:
        self._plan, self._deliver = plan, deliver
        self._unlisted = Path(plan.work(UNLISTED))
        self._restoring: list[str] = []
        self._is_settled = not plan.engine.is_main or self._nothing_is_left()
        if plan.engine.is_main:
            plan.engine.after_jobs(lambda: update_checksums(plan.reader))
            plan.engine.after_jobs(self._update_samplesheet)
            plan.engine.after_jobs(self._update_lock)

    def _update_lock(self) -> None:
        """Until the job `resolve` has run, the folder has the answers to an earlier config."""
        if self._plan.lookups.is_applied or Path(self._plan.manifest).exists():
            update_lock(self._plan.reader, self._plan.settings)

    def _update_samplesheet(self) -> None:
        """`summary` does not run after a failure, nor wait for reads that a rule brings back."""
        reader = self._plan.reader
        reader.catch_up()
        is_summarised = Path(self._marker("complete")).exists() and not reader.failures()
        update_samplesheet(self._plan.settings, self._unlisted, withdraws=not is_summarised)

    def _nothing_is_left(self) -> bool:
        plan, known, unlisted = self._plan, self._plan.known, self._unlisted
        failed = (failure.id for failure in known.index.failures.values())
        return (
            plan.lookups.is_applied
            and not known.pending
            and (plan.settings.allow_failures or not known.index.failures)
            and Path(plan.work("attempts", str(plan.last_attempt), "finished")).exists()
            # A new attempt puts empty logs in place, without which Snakemake 9.13 crashes.
            and all(Path(plan.path(log)).exists() for log in (logs.SUCCESS, logs.FAIL))
            # A job that outlived its Snakemake may have logged a run of an earlier config.
            and plan.reader.ids == {*known.index.runs, *known.index.groups, *failed}
            and not (unlisted.exists() and any(map(known.is_linked, unlisted.read_text().split())))
        )

    def _marker(self, name: str) -> str:
        plan = self._plan
        return plan.work("attempts", str(plan.last_attempt + (not self._is_settled)), name)

    def complete(self, wildcards: Any = None) -> list[str]:
        """Targets that deliver the whole request, and fail if any accession failed."""
        plan = self._plan
        plan.check_use()
        plan.asked_for_all(self.complete)
        plan.register_links()
        markers = [plan.manifest, self._marker("finished"), self._marker("complete")]
        return [*map(plan.path, DOCUMENTS), *markers]

    def everything(self, wildcards: Any) -> list[str]:
        """Like `complete`, but reads that were deleted after use come back, if there is room."""
        known = self._plan.known
        for id, names in () if self._plan.settings.release_after else known.names.items():
            if known.get(id) and not known.is_linked(id):
                self._restoring += self._deliver.paths(id, names)
                self._is_settled = False
        return self.complete()

    def default(self, wildcards: Any) -> list[str]:
        """Imported above a pipeline's own rules, our first rule is its default target."""
        if not self._plan.engine.has_pipeline():
            return self.everything(wildcards)
        if (targets := self._plan.engine.targets_of_all(wildcards)) is not None:
            return targets
        raise InputError(
            "say which of the pipeline's rules to run: add `default_target: True` to it"
        )

    def finished_input(self, wildcards: Any) -> list[str]:
        plan = self._plan
        if not plan.engine.is_main:
            return []
        plan.begin_attempt()
        return [plan.manifest, *plan.last_markers(), *self._restoring]

    def summary_input(self, wildcards: Any) -> list[str]:
        return [self._plan.manifest, self._plan.path(METADATA), self._marker("finished")]

    def verdict_input(self, wildcards: Any) -> list[str]:
        plan = self._plan
        if self._is_settled and Path(self._marker("complete")).exists():
            return plan.no_job("nothing to do")
        return [plan.path(logs.FAIL), plan.path(SAMPLESHEET), self._marker("finished")]

    def verdict_command(self, wildcards: Any, input: Any) -> Command:
        plan = self._plan
        if plan.settings.allow_failures:
            return Command("true")
        if not all(Path(path).exists() for path in input):
            return plan.command("verdict", in_conda=False)
        plan.reader.catch_up()
        if not (failed := sorted(failure.id for failure in plan.reader.failures())):
            return Command("true")
        listed = one_line(first_few(failed, 10))
        return plan.engine.fail(f"not delivered: {listed}. See {plan.path(logs.FAIL)}.")
