"""An output folder's files and outcomes, as callers change them. Every call blocks."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Failure
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.store import disk, logs
from adaptiseq_wf.store.entries import (
    FOUND,
    Arrived,
    Delivered,
    Dropped,
    Entry,
    Failed,
    Forgotten,
    Hold,
    Made,
    Switched,
    Waiting,
)
from adaptiseq_wf.store.folder_writer import FolderWriter
from adaptiseq_wf.store.lock_dir import Layout
from adaptiseq_wf.store.outputs import Files, Output, VerifiedFile
from adaptiseq_wf.store.record import StoredOutput
from adaptiseq_wf.store.state import PRESENT, is_same, stamp_of
from adaptiseq_wf.system.drafts import sweep


class OutputDir(FolderWriter):
    def __init__(
        self,
        root: Path,
        notify: Callable[[str], None],
        layout: Layout = "flat",
        tidy: bool = True,
        about: Collection[str] | None = None,
    ) -> None:
        """One job of many need not `tidy`, which takes a look at every file."""
        super().__init__(root, notify, layout, about)
        with self.locked():
            deleted = self._deleted_failures()
            self._bring_up_to_date()
            self.give_up(deleted)
            sweep(self.state_dir)
            if tidy:
                for folder in {root, self.data}:
                    sweep(folder)
                self._withdraw_missing()
                self.write_logs()
                self._journal.tidy(self.lock_dir)

    def _deleted_failures(self) -> list[str]:
        """The lines that the user took out of fail.log. After a crash, the log is the older."""
        log = self.root / logs.FAIL
        if self.layout != "flat" or not log.is_file() or not (failures := self.failures()):
            return []
        if log.stat().st_mtime_ns <= self._journal.path.stat().st_mtime_ns:
            return []
        # The reasons are left out, since that of a group names the run that it lacks.
        lines = log.read_text(errors="replace").splitlines()
        words = {word for line in lines for word in line.split()[:3]}
        return [one.id for one in failures if logs.line("-", one).split()[1] not in words]

    def _withdraw_missing(self) -> None:
        entries: list[Entry] = []
        for id, outcome in self.record.outcomes.items():
            if isinstance(outcome, Delivered) and not outcome.released:
                state, delivery = self.delivered_state(id), self.delivery(id)
                if state == "released":
                    entries.append(replace(outcome, released=True))
                elif state == "missing":
                    entries.append(Waiting(id, delivery.size if delivery else 0))
        self.commit(entries)

    # Outcomes

    def record_made(
        self, output: Output, delivery: Delivery, files: Files, *, checked: bool = True
    ) -> None:
        self.commit([Made(output.key, replace(delivery, origin="present"), files, checked)])

    def log_download(self, output: Output, delivery: Delivery, *, checked: bool) -> None:
        """Record a download and log it, in one change since a request may have very many."""
        made = Made(output.key, replace(delivery, origin="present"), output.files, checked)
        with self.locked():
            self.commit([made, *self._line(output, delivery, released=False)])

    def log_delivered(self, outputs: Iterable[Output], *, released: bool = False) -> None:
        with self.locked():
            made = ((output, self.made(output)) for output in outputs)
            self.commit([e for one, it in made if it for e in self._line(one, it, released)])

    def _line(self, output: Output, made: Delivery, released: bool) -> list[Delivered]:
        """A line that would say the same keeps its time."""
        old = self.record.outcomes.get(output.id)
        said = (old.key, old.flags, old.released) if isinstance(old, Delivered) else ()
        new = Delivered(logs.now(), output.id, output.key, made.flags, released)
        return [] if said == (new.key, new.flags, new.released) else [new]

    def log_flags(self, flags: Mapping[str, tuple[str, ...]]) -> None:
        """Change the flags of delivered IDs."""
        with self.locked():
            lines = (self.record.outcomes.get(id) for id in flags)
            old = (
                one for one in lines if isinstance(one, Delivered) and one.flags != flags[one.id]
            )
            self.commit([replace(one, flags=flags[one.id]) for one in old])

    def log_waiting(self, outputs: Iterable[Output]) -> None:
        """Withdraw the lines of outputs that are about to be made."""
        entries = (
            Waiting(one.id, one.run.download_size if one.run else 0, (one.source or one).key)
            for one in outputs
        )
        with self.locked():
            self.commit([one for one in entries if one != self.record.outcomes.get(one.id)])

    def log_failures(self, failures: Iterable[Failure], *, overrule: bool = True) -> None:
        """A success line stays, unless the failures `overrule` it."""
        with self.locked():
            when = logs.now()
            self.commit([Failed(when, f) for f in failures if overrule or not self.delivery(f.id)])

    def forget(self, ids: Iterable[str]) -> None:
        """Take IDs out of the logs. Their files stay."""
        ids = list(ids)
        with self.locked():
            self.forget_failed_steps(ids)
            self.commit([Forgotten(id) for id in ids])

    def forget_failed_steps(self, names: Iterable[str]) -> None:
        with self.locked():
            uses = filter(None, map(self.record.uses.get, names))
            self.commit([replace(use, failure=None) for use in uses if use.failure])

    def give_up(self, ids: Sequence[str]) -> None:
        """Forget failures. A run that is here, in any format, stays a run of its group."""
        if not ids:
            return
        with self.locked():
            self.forget_failed_steps(ids)
            entries: list[Entry] = []
            for id in (id for id in ids if not self.delivery(id)):
                former = [(one.key, one.delivery) for one in self.superseded(id)]
                key, made = former[-1] if former else ("", None)
                line = made and Delivered(logs.now(), id, key, made.flags)
                entries.append(line or Forgotten(id, given_up=True))
            self.commit(entries)
        self.notify(f"no longer asked for, so taken off {logs.FAIL}: {first_few(ids)}")

    def record_copy(self, run: Run, copy: Run) -> None:
        """NCBI's `copy` may stand in for `run`."""
        self.commit([Switched(tuple(file.name for file in run.files), copy)])

    def record_arrivals(self, ids: Iterable[str], marker: str) -> None:
        """The Snakemake job that makes `marker` has delivered these."""
        with self.locked():
            self.commit([Arrived(id, key, marker) for id in ids if (key := self.delivered_key(id))])

    # Files

    def expect(self, file: VerifiedFile, draft: Path, *, linked: bool = False) -> None:
        """Call this before `draft` gets the file's name.

        After a kill just then, a file that is not in the record would pass for the user's own.
        """
        self.commit([self._stamped(file, draft, linked)])

    def record_file(self, file: VerifiedFile, *, linked: bool = False) -> VerifiedFile:
        """Record a file that has just been checked. If `linked`, we took it from a cache."""
        known = self._stamped(file, self.data / file.name, linked)
        self.commit([known])
        return known

    def _stamped(self, file: VerifiedFile, path: Path, linked: bool) -> VerifiedFile:
        with writing(path):
            if linked:
                link = str(path.readlink()) if path.is_symlink() else ""
                file = replace(file, link=link, copied=not link and self.layout == "workflow")
            # If it is no file, stat() raises the reason.
            file_stat = stamp_of(path) or disk.stat_of(path.stat())
            return replace(file, file_stat=file_stat, found_md5="")

    def adopt(self, file: VerifiedFile, size: int = 0) -> VerifiedFile | None:
        """Hash what lies under the file's name, and record it if it is the file described."""
        file_stat = self.file_stat(file.name)
        if file_stat is None or size not in (0, file_stat.size):
            return None
        try:
            is_right = disk.md5_of(self.data / file.name) == file.md5
        except (FileNotFoundError, PermissionError):
            return None
        return self.record_found(file) if is_right else None

    def record_found(self, file: VerifiedFile) -> VerifiedFile:
        """Record a right file. Unless we put it there, it is kept until a step succeeds on it."""
        with self.locked():
            known, now = self.files.get(file.name), self.file_stat(file.name)

            def is_ours(stored: StoredOutput) -> bool:
                is_known = known is not None and stored.has(known)
                return is_known and (
                    stored.is_kept or bool(known and is_same(known.file_stat, now))
                )

            owners = (one for one in self.record.outputs.get(file.owner, ()) if one.has(file))
            self.commit(
                [Hold(one.id, one.key, "keep", FOUND) for one in owners if not is_ours(one)]
            )
            is_copy = known is not None and known.copied and is_same(known.file_stat, now)
            linked = is_copy or (known is not None and self.is_our_link(known))
            return self.record_file(replace(file, link="", copied=False), linked=linked)

    def distrust(self, names: Iterable[str]) -> None:
        """Make the next request hash these files, since decay leaves a file's times alone."""
        with self.locked():
            known = filter(None, map(self.files.get, names))
            self.commit([replace(f, file_stat=replace(f.file_stat, modified=-1)) for f in known])

    def touched(self) -> list[VerifiedFile]:
        """The delivered files that no longer look as they did when they were checked."""
        with self.locked():
            found = [*self.deliveries().values()]
            found += (one for id in self.ids for one in self.other_formats(id))
            names = {file.name: None for one in found for file in one.files}
            known = list(filter(None, map(self.files.get, names)))
        return [file for file in known if file.file_stat != self.file_stat(file.name)]

    def recheck(self, known: VerifiedFile) -> None:
        """Hash a touched file, and withdraw its line if it has changed."""
        if known.md5 and self.adopt(known, known.file_stat.size):
            return
        with self.locked():
            if self.files.get(known.name) != known:
                return
            listed = self.record.delivered(known.owner)
            if not (listed and listed.has(known)):  # It is of an earlier format.
                self.commit([Dropped(known.name)])
            elif self.delivered_state(known.owner) in PRESENT:
                self.commit([Waiting(known.owner)])
                self.notify(f"{known.name} has changed, so {known.owner} is no longer delivered")
