"""What a pipeline's rules ask of the workflow: which runs there are, and their files."""

from collections.abc import Callable, Iterable

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.integrations.snakemake.plan import Plan
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery

_MATES = {"r1": ("R1",), "r2": ("R2",), "single": ("single", "unpaired")}
_FAILED = "failed"  # the role of the file that stands in for those of a failed accession


class Reads:
    """Call these from input functions: they wait for whatever must be known first."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def fastqs(self, accession: str, role: str | None = None) -> list[str]:
        """The files of a run, or of all runs of an experiment, sample, study or GSM, mates first.

        A merge group gives its merged files. With `role`, only the files that have it.
        """
        return self._paths(self._files(accession), (role,) if role else None)

    def mates(self, accession: str) -> dict[str, list[str]]:
        """The same files as `r1` and `r2`, which pair up, and `single`, which have no mates."""
        files = self._files(accession)
        return {name: self._paths(files, roles) for name, roles in _MATES.items()}

    def runs(self, accession: str | None = None) -> list[str]:
        """All runs, or those of one accession."""
        if accession is None:
            return self._ids(lambda run: [run.accession])
        usable = self._usable(self._plan.stock.members(accession))
        return sorted({*(run.accession for run in usable), *self._lacking(accession)})

    def experiments(self) -> list[str]:
        return self._ids(lambda run: [run.experiment])

    def samples(self) -> list[str]:
        return self._ids(lambda run: [run.sample])

    def geo_samples(self) -> list[str]:
        return self._ids(lambda run: run.geo_samples)

    def _ids(self, of: Callable[[Run], Iterable[str]]) -> list[str]:
        plan = self._plan
        ids = {id for run in self._usable(plan.stock.runs.values()) for id in of(run) if id}
        if plan.settings.allow_failures:
            return sorted(id for id in ids if id not in plan.stock.groups or self._arrived(id))
        # Left out, a mistyped accession would let the pipeline succeed without it.
        return sorted(ids.union(plan.stock.failures))

    def _usable(self, runs: Iterable[Run]) -> list[Run]:
        tolerant = self._plan.settings.allow_failures
        return [run for run in runs if not tolerant or self._arrived(run.accession)]

    def _lacking(self, id: str) -> list[str]:
        """Left out, these would let a part of an accession pass for all of it."""
        lacking = self._plan.stock.lacking(id)  # which also refuses an unknown ID
        return [] if self._plan.settings.allow_failures else lacking

    def _arrived(self, id: str) -> bool:
        plan = self._plan
        if not plan.stock.is_ready(id):
            plan.engine.wait_for("finished", attempt=plan.attempt)
        return isinstance(plan.fate(id), Delivery)

    def _paths(self, files: list[DeliveredFile], roles: tuple[str, ...] | None) -> list[str]:
        wanted = (file for file in files if not roles or file.role in (*roles, _FAILED))
        return [self._plan.path("fastq", file.name) for file in wanted]

    def _files(self, id: str) -> list[DeliveredFile]:
        plan = self._plan
        if id in plan.known.runs and id in plan.known.held:
            return _in_order(plan.known.held[id])
        stock = plan.stock
        if id in stock.runs:
            return _in_order(self._delivery(stock.runs[id]))
        members = stock.members(id)
        if id in stock.groups:
            return _in_order(stock.held.get(id) or self._merged(id, members))
        files = [file for run in self._usable(members) for file in _in_order(self._delivery(run))]
        files += (file for part in self._lacking(id) for file in _stand_in(part).files)
        return files or _in_order(_stand_in(id))

    def _delivery(self, run: Run) -> Delivery:
        """The files that a run has, or will have."""
        plan, id = self._plan, run.accession
        if id in plan.stock.held:
            return plan.stock.held[id]
        if not run.convert:
            return Delivery(id, tuple(DeliveredFile(f.name, f.role, f.size) for f in run.files), "")
        # Only the conversion shows how many files there are; the archive's label can be wrong.
        plan.engine.wait_for("converted", attempt=plan.attempt, batch=run.batch)
        fate = plan.fate(id)
        return fate if isinstance(fate, Delivery) else _stand_in(id)

    def _merged(self, group: str, members: list[Run]) -> Delivery:
        parts = {run.accession: self._delivery(run) for run in members}
        merges, _ = merge.plan(members, self._plan.settings.merge or "", parts)
        if not merges:
            return _stand_in(group)
        return Delivery(
            group, tuple(DeliveredFile(t.name, t.role, 0) for t in merges[0].targets), ""
        )


def _stand_in(id: str) -> Delivery:
    """A file whose rule fails with the reason, and so blocks the jobs that need this ID."""
    return Delivery(id, (DeliveredFile(f"{id}.{_FAILED}", _FAILED, 0),), "")


def _in_order(delivery: Delivery) -> list[DeliveredFile]:
    return sorted(delivery.files, key=lambda f: (not f.role.startswith("R"), f.role, f.name))
