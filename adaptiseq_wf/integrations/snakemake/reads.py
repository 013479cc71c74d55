"""What a pipeline's rules ask of the workflow: which runs there are, and their files."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.integrations.snakemake.arrivals import (
    FAILED,
    Arrivals,
    has_submitted_mates,
    has_unsure_files,
)
from adaptiseq_wf.integrations.snakemake.deliver import DeliverJobs
from adaptiseq_wf.integrations.snakemake.engine import Command
from adaptiseq_wf.integrations.snakemake.plan import Plan
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.file_names import is_fastq, lanes_of
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes
from adaptiseq_wf.report.nf_core import is_mostly_paired
from adaptiseq_wf.report.read_files import all_reads, are_out_of_step, expected_files
from adaptiseq_wf.system.threads import run_to_end

ROLES = ("R1", "R2", "R3", "R4", "single", "unpaired", "barcode", "index", "sra", "bam", "other")
_MATES = {"r1": ("R1",), "r2": ("R2",), "single": ("single", "unpaired")}
_AFTER_MATES = ("barcode", "index")
_CONVERSIONS = (
    "the files of a conversion, or of a run with an unusual layout, are known only afterwards; "
    "this dry run goes by the archive's labels"
)
_IN_STEP = "whether submitted mates pair up is known only afterwards; this dry run assumes so"
_FAILURES = "what will arrive cannot be known yet; this dry run assumes that everything does"
UNCLEAR = "unclear-mates"

Files = list[tuple[str, str]]  # roles and paths. A file with no role is among those of any.


class Reads:
    """Call these from input functions: they wait for whatever must be known first."""

    def __init__(self, plan: Plan, deliver: DeliverJobs) -> None:
        self._plan, self._deliver = plan, deliver

    def fastqs(self, accession: str, role: str | None = None) -> list[str]:
        """The files of a run, or of all runs of an experiment, sample, study, GSM or name.

        Mates come first. An ID that is one merge group gives the merged files. With `role`, only
        those that have it.
        """
        if role is not None and role not in ROLES:
            raise InputError(f"there is no role {role!r}; the roles are {', '.join(ROLES)}")
        return _paths(self._files(accession), (role,) if role else None)

    def mates(self, accession: str) -> dict[str, list[str]]:
        """The same files as `r1` and `r2`, which pair up, and `single`, which have no mates.

        scATAC also has `barcode`.
        """
        files = self._files(accession)
        placed = ("", "R1", "R2", "single", "unpaired", "barcode", "index")
        if any(role not in placed and is_fastq(path) for role, path in files):
            state = self._state_for(accession)
            runs = state.index.members(accession) if state else []
            # A dry run that has only the archive's numbers to go by cannot know.
            unread = (run for run in runs if state and run.accession in state.pending)
            if not (self._plan.engine.is_dry_run and any(r.roles_need_reads for r in unread)):
                files = [("", self._plan.work(UNCLEAR, accession))]
        elif self._has_mates_out_of_step(accession):
            files = [("", self._plan.work(UNCLEAR, accession))]
        barcode = {"barcode": paths} if (paths := _paths(files, ("barcode",))) else {}
        return {name: _paths(files, roles) for name, roles in _MATES.items()} | barcode

    def pair_or_single(self, accession: str) -> list[str]:
        """The two mates or the one single-end file of a run or merge group, and nothing else."""
        first, *others = self._lanes(accession)
        if others:
            raise InputError(
                f"{accession} has {len(others) + 1} runs or lanes, not one pair or one file; ask "
                "for each of its runs, set merge, or take them all from reads.mates()"
            )
        return first

    def is_paired(self, accession: str) -> bool:
        """Whether the reads are mates. The files decide, as the archive's label can be wrong."""
        return len(self._lanes(accession)[0]) == 2

    def _lanes(self, id: str) -> list[list[str]]:
        """Each pair, or else each single file. A failed ID has the one file that stands in."""
        mates, state = self.mates(id), self._state_for(id)
        r1, r2, single = (mates[name] for name in _MATES)
        if stand_ins := [path for path in r1 if path in single]:
            return [stand_ins[:1]]
        is_paired = bool(r2)
        if state and r2 and single:
            runs = state.index.members(id) + state.index.local_of(id)
            layouts = {layout for run in runs for layout in self._is_mostly_paired(state, run)}
            if len(layouts) > 1 and not state.index.group_of(id):
                raise InputError(
                    f"{id} has both paired and single-end runs; ask for each of its runs, or "
                    "take them all from reads.mates()"
                )
            is_paired = layouts != {False}
        if is_paired and len(r1) == len(r2):
            return [list(pair) for pair in zip(r1, r2, strict=True)]
        lone = [] if is_paired else single or r1
        return [[path] for path in lone or [self._plan.work(UNCLEAR, id)]]

    def _is_mostly_paired(self, state: Arrivals, run: Run) -> list[bool]:
        """No answer for a run of index reads. The archive's sizes keep the answer the same
        before and after the download, also of a trial."""
        is_listed = not run.convert and any(file.role == "unpaired" for file in run.files)
        made = None if is_listed else {run.accession: self._expected(state, run.accession)}
        return [is_mostly_paired(reads) for reads in all_reads([run], made) if reads.lanes]

    def _has_mates_out_of_step(self, id: str) -> bool:
        """This waits for submitted mates. A merge refuses such runs by itself."""
        state = self._state_for(id)
        if not state or state.index.group_of(id):
            return False
        runs = state.index.members(id)
        for run in runs:
            is_pending = run.accession in state.pending and not self._plan.has_ended(run.accession)
            if is_pending and has_submitted_mates(run):
                self._plan.wait_for_files(run, _IN_STEP)
        arrived = filter(None, (state.get(run.accession) for run in runs))
        return any(are_out_of_step(one.files, one.flags) for one in arrived)

    def refuse_mates(self, wildcards: Any) -> Command:
        """The job that stands in for unclear mates. It fails, and blocks only what needs them."""
        self._plan.engine.keep_going()
        return Command.refusal(
            f"which reads of {wildcards.id} are the mates cannot be told, or they do not pair up; "
            "take its files from reads.fastqs()"
        )

    def names(self) -> list[str]:
        """The samples of the samplesheet: the user's names in their order, then any others."""
        index = self._plan.whole.index
        others = {index.name_of(run) for run in index.runs.values() if not run.name}
        covered = {id for name in index.samples for id in index.lacking(name)}
        names = list(index.samples)
        if self._plan.settings.allow_failures:
            names = self.delivered(names)
        return names + self._listed(others.union(index.failures.keys() - covered) - {*names})

    def metadata(self, accession: str | None = None) -> list[dict[str, str]]:
        """The rows of metadata.tsv, with the sample attributes; or those of one ID's runs."""
        if accession is None:
            return [dict(row) for row in self._rows.values()]
        state = self._state_for(accession)
        if not state:
            return []
        state.index.lacking(accession)  # which refuses an ID that is unknown
        return [dict(self._rows[run.accession]) for run in state.index.members(accession)]

    @cached_property
    def _rows(self) -> dict[str, dict[str, str]]:
        plan, settings = self._plan, self._plan.settings
        rows, attributes = plan.whole.index.resolution.metadata, KnownAttributes(plan.reader)
        if plan.engine.is_main and plan.engine.builds_dag and attributes.lacking(rows):
            is_sure = True
            if settings.resolves_in_job:
                is_sure = plan.wait_for("describe", "the sample attributes are not known yet")
                attributes = KnownAttributes(plan.reader)
            else:
                run_to_end(attributes.ask(rows, settings, plan.lookups.say))
                attributes.save()
            if is_sure and (lacking := [row["run"] for row in attributes.lacking(rows)]):
                raise InputError(
                    f"reads.metadata() needs the sample attributes of {first_few(lacking)}, "
                    "which could not be asked for; try again later"
                )
        return {row["run"]: row for row in attributes.added_to(rows)}

    def runs(self, accession: str | None = None) -> list[str]:
        """All runs, or those of one accession."""
        if accession is None:
            return self._ids(lambda run: [run.accession])
        if not (state := self._state_for(accession)):
            return []
        members = (run.accession for run in state.index.members(accession))
        return self._listed([*members, *state.index.lacking(accession)])

    def experiments(self) -> list[str]:
        return self._ids(lambda run: [run.experiment])

    def samples(self) -> list[str]:
        return self._ids(lambda run: [run.sample])

    def geo_samples(self) -> list[str]:
        return self._ids(lambda run: run.geo_samples)

    def delivered(self, accessions: str | Iterable[str]) -> list[str]:
        """The `accessions` that arrived whole, in their order. This waits for the downloads."""
        ids = [accessions] if isinstance(accessions, str) else accessions
        states = [(id, self._state_for(id)) for id in ids]
        states = [(id, state) for id, state in states if not (state and state.index.lacking(id))]
        parts = {id: self._parts(state, id) for id, state in states if state}
        pending = [p for id, state in states if state for p in parts[id] if p in state.pending]
        if not (pending and self._plan.wait_for_all(pending, _FAILURES)):
            return [id for id, _ in states]
        return [id for id, state in states if not state or all(map(state.get, parts[id]))]

    def _ids(self, of: Callable[[Run], Iterable[str]]) -> list[str]:
        index = self._plan.whole.index
        # Left out, a mistyped accession would let the pipeline succeed without it.
        return self._listed(
            [*(id for r in index.runs.values() for id in of(r) if id), *index.failures]
        )

    def _listed(self, ids: Iterable[str]) -> list[str]:
        ordered = sorted(set(ids))
        return self.delivered(ordered) if self._plan.settings.allow_failures else ordered

    def _state_for(self, id: str) -> Arrivals | None:
        """None in a dry run that cannot look `id` up. What no look-up can change need not wait."""
        plan, known = self._plan, self._plan.known_about(id)
        if not plan.lookups.left:
            return known
        is_answered = id in known.index.runs or id in known.index.resolution.accessions
        is_fixed = is_answered and id not in plan.lookups.left and not known.index.groups
        if is_fixed and known.pending.isdisjoint(self._parts(known, id)):
            return known
        state = plan.whole
        if id in state.index.samples:
            is_known = plan.lookups.left.isdisjoint(state.index.samples[id].accessions)
        else:
            is_known = bool(state.index.members(id))
        return None if plan.is_guessing and not is_known else state

    def _parts(self, state: Arrivals, id: str) -> list[str]:
        group = state.index.group_of(id)
        return [group] if group else [run.accession for run in state.index.members(id)]

    def _files(self, id: str) -> Files:
        self._plan.check_use(id)
        if not (state := self._state_for(id)):
            return [("", self._plan.manifest)]
        parts = [self._expected(state, part) for part in self._parts(state, id)]
        parts += map(_stand_in, state.index.lacking(id))
        found: Files = []
        for part in parts:
            lanes = lanes_of({file.name: file.role for file in part.files}) or []
            lane = {name: number for number, names in enumerate(lanes) for name in names.values()}
            files = sorted(
                part.files,
                key=lambda f: (
                    lane.get(f.name, len(lanes)),
                    f.role in _AFTER_MATES,
                    f.role,
                    f.name,
                ),
            )
            paths = self._deliver.paths(part.id, (file.name for file in files))
            found += zip((file.role for file in files), paths, strict=True)
        if not state.index.group_of(id):
            local = (file for run in state.index.local_of(id) for file in run.files)
            found += ((file.role, self._plan.engine.local(file.name)) for file in local)
        return found

    def _expected(self, state: Arrivals, id: str) -> Delivery:
        """The files that a run or merge group has, or will have."""
        plan, run = self._plan, state.index.runs.get(id)
        if id in state.index.local:
            return state.index.local[id]
        is_known = id not in state.pending or plan.has_ended(id)
        if is_known and (delivery := state.get(id)):
            return delivery
        if run is None:
            members = state.index.groups[id]
            parts = {one.accession: self._expected(state, one.accession) for one in members}
            merges, _ = merge.plan(members, plan.settings.merge or "", parts)
            targets = merges[0].targets if merges else ()
            return _delivery(id, {t.name: t.role for t in targets}) if targets else _stand_in(id)
        # Only the conversion shows how many files there are; the archive's label can be wrong.
        waited = has_unsure_files(run, plan.settings) and plan.wait_for_files(run, _CONVERSIONS)
        return (state.get(id) if waited else None) or _delivery(
            id, {f.name: f.role for f in expected_files(run)}
        )


def _paths(files: Files, roles: tuple[str, ...] | None) -> list[str]:
    return [path for role, path in files if not roles or role in ("", *roles)]


def _delivery(id: str, roles: dict[str, str]) -> Delivery:
    return Delivery(id, tuple(DeliveredFile(name, role, 0) for name, role in roles.items()), "")


def _stand_in(id: str) -> Delivery:
    """A file whose rule fails with the reason, and so blocks the jobs that need this ID."""
    return _delivery(id, {id + FAILED: ""})
