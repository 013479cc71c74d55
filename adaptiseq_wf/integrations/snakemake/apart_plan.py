"""The jobs of a start in which those that download may not convert or merge.

Both kinds of further job are known only while Snakemake runs, so each has a checkpoint.
- A run that switches to NCBI gets a `convert` job, which its batch's job `copies` waits for.
- Deleted reads that a rule needs come back through the usual jobs, in place of `restore`.
"""

import os
from functools import cached_property
from typing import Any

from adaptiseq_wf.integrations.snakemake.arrivals import ENDED, awaits_conversion
from adaptiseq_wf.integrations.snakemake.placement import only_transfers
from adaptiseq_wf.integrations.snakemake.plan import Plan
from adaptiseq_wf.pipeline.make.alternatives import may_switch
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.state import PRESENT

_DOWNLOAD = "download-"  # opens the stage of waiting for one batch


class ApartPlan(Plan):
    def copies_marker(self, id: str) -> str:
        batch = self._download_batches.get(id)
        if batch is None or not may_switch(self.whole.index.runs[id], self.settings):
            return ""
        return self.in_attempt("copies", batch, ENDED)

    def copies_input(self, wildcards: Any) -> list[str]:
        found = [self.in_attempt("download", wildcards.id, ENDED)]
        if self.engine.is_main and not self.engine.is_dry_run:
            self.wait_for(_DOWNLOAD + wildcards.id, "")
            for run in self.jobs["download"][wildcards.id]:
                if not run.convert and awaits_conversion(self.reader, run):
                    self.jobs["convert"][run.accession] = [self.reader.as_delivered(run)]
                    found.append(self.in_attempt("convert", run.accession, ENDED))
        return found

    def outcome_input(self, wildcards: Any) -> list[str]:
        if not wildcards.stage.startswith(_DOWNLOAD):
            return super().outcome_input(wildcards)
        return [self.in_attempt("download", wildcards.stage.removeprefix(_DOWNLOAD), ENDED)]

    @property
    def restores_by_jobs(self) -> bool:
        return only_transfers(self.settings)

    @cached_property
    def _deleted(self) -> set[str]:
        """As the start found them."""
        arrived = self.known.names.keys() - self.known.pending if self.restores_by_jobs else ()
        return {id for id in arrived if self.reader.delivered_state(id) not in PRESENT}

    @cached_property
    def _folder(self) -> OutputDir:
        return OutputDir(self.reader.root, self.engine.say, "workflow", tidy=False)

    def marker_of_arrived(self, id: str) -> list[str]:
        if id not in self._deleted:
            return super().marker_of_arrived(id)
        self.engine.wait_for("need_reads", attempt=self.attempt, id=id)
        self._add_jobs(id)
        (marker,) = self.marker_of(id)
        if self.reader.arrival(id).marker != (path := os.path.relpath(marker, self.reader.root)):
            self._folder.record_arrivals([id], path)
            self.reader.catch_up()
        return [marker]

    def _add_jobs(self, id: str) -> None:
        index = self.whole.index
        if id in index.groups:
            self.jobs["merge"][id] = index.groups[id]
        for run in index.groups.get(id) or [index.runs[id]]:
            accession = run.accession
            if accession in self._deleted and accession not in self._download_batches:
                self._download_batches[accession] = accession
                self.jobs["download"][accession] = [run]
                if run.convert:
                    self.jobs["convert"][accession] = [run]
