"""All that we know of the output folders that earlier releases wrote: formats 1 and 2.

A reader converts their journal in memory, and the first writer stores the result. No data file is
touched. A file whose purpose is unclear gets a `keep` hold.
"""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from adaptiseq_wf.inputs.manifest_tsv import read_manifest
from adaptiseq_wf.inputs.tables import read_table
from adaptiseq_wf.model.codes import decoded
from adaptiseq_wf.model.file_names import roles_by_name
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNRESOLVED, DeliveredFile, Delivery
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.store import entries as new
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.entries import Arrived, Dropped, Failed, Forgotten, Switched, Written
from adaptiseq_wf.store.lock_dir import Layout, Marker
from adaptiseq_wf.store.outputs import Files, Output, VerifiedFile, output_of
from adaptiseq_wf.store.record import Line, Record

if TYPE_CHECKING:
    from adaptiseq_wf.store.output_reader import OutputDirReader

R = TypeVar("R", bound=Struct)
_NEXTFLOW_LINKS = "nextflow/reads"


class _Known(VerifiedFile, frozen=True, tag="known", rename={"file_stat": "stamp"}):
    temporary: bool = False


class _Made(Struct, tag="made"):
    recipe: str
    delivery: Delivery


class _Done(Struct, tag="done"):
    time: str
    outcome: Delivery
    recipe: str = ""
    question: str = ""
    released: bool = False


class _Waiting(Struct, tag="waiting"):
    id: str
    size: int = 0
    files: tuple[tuple[str, str, str], ...] = ()  # name, key, and the .part if it is in a cache
    removable: bool = False


class _Used(Struct, tag="used"):
    id: str
    key: str


_DECODER = msgspec.json.Decoder(
    _Known | _Made | _Done | _Waiting | _Used
    | Dropped | Written | Failed | Forgotten | Arrived | Switched
)  # fmt: skip


class _OldRecord(Struct):
    record: Record = field(default_factory=Record)
    states: dict[str, _Done | _Waiting | Failed] = {}
    deliveries: dict[tuple[str, str], Delivery] = {}  # by ID and key, the latest last
    downloads: dict[str, _Waiting] = {}  # the last that was begun, of each run
    removable: set[str] = set()  # These came for a step, or were the user's own and given to one.
    temporary: set[str] = set()
    derived: set[str] = set()  # the keys of files that were not downloaded
    used: dict[str, str] = {}

    def read(self, entry: Any) -> None:
        match entry:
            case _Known():
                fields = (getattr(entry, name) for name in VerifiedFile.__struct_fields__)
                self.record.apply(VerifiedFile(*fields))
                (self.temporary.add if entry.temporary else self.temporary.discard)(entry.name)
            case _Made():
                self._add(entry.recipe, entry.delivery)
                names = (file.name for file in entry.delivery.files)
                self.derived.update(keys.derived_file_key(entry.recipe, name) for name in names)
            case _Used():
                self.used[entry.id] = entry.key
            case _Done():
                self._set_state(entry.outcome.id, entry)
                self._add(entry.recipe, entry.outcome)
                self.downloads.pop(entry.outcome.id, None)
                self.removable.difference_update([entry.outcome.id] * entry.released)
                self.record.past.append(Line(entry.time, decoded(entry.outcome), entry.released))
            case Failed():
                self._set_state(entry.outcome.id, entry)
                self.record.past.append(Line(entry.time, entry.outcome))
            case _Waiting():
                self._set_state(entry.id, entry)
                self.downloads |= {entry.id: entry} if entry.files else {}
                (self.removable.add if entry.removable else self.removable.discard)(entry.id)
            case Forgotten():
                for table in (self.states, self.used, self.downloads):
                    table.pop(entry.id, None)
                self.removable.discard(entry.id)
                self.record.apply(entry)
            case Switched():
                self.record.apply(replace(entry, run=decoded(entry.run)))
            case _:
                self.record.apply(entry)

    def _set_state(self, id: str, state: _Done | _Waiting | Failed) -> None:
        self.states.pop(id, None)  # The logs have the latest line last.
        self.states[id] = state

    def _add(self, recipe: str, delivery: Delivery) -> None:
        self.deliveries.pop((delivery.id, recipe), None)
        self.deliveries[delivery.id, recipe] = decoded(delivery)


def layout_of(work: Path) -> Layout:
    """Format 1 did not record it."""
    return "workflow" if (work / "files").is_dir() else "flat"


def record_of(lines: Iterable[bytes], marker: Marker | None, layout: Layout | None) -> Record:
    old = _OldRecord()
    for line in lines:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):  # A crash tore the line.
            old.read(_DECODER.decode(line))
    record, is_workflow = old.record, layout == "workflow"
    plain = {(id, recipe): _plain(recipe, one) for (id, recipe), one in old.deliveries.items()}
    past = list(record.past)
    for entry in (*_outputs(old, is_workflow), *_unfinished(old, is_workflow), *_outcomes(old)):
        record.apply(entry)
    for id, arrived in record.arrived.items():
        record.arrived[id] = replace(arrived, key=plain.get((id, arrived.key), arrived.key))
    for id in record.outcomes if is_workflow and marker and marker.format == 1 else ():
        if stored := record.delivered(id):
            record.apply(Arrived(id, stored.key, ""))
    record.past = past
    return record


def _plain(recipe: str, delivery: Delivery) -> str:
    """A conversion's key said whether its md5 was skipped."""
    return recipe if delivery.parts else keys.plain(recipe)


def _outputs(old: _OldRecord, is_workflow: bool) -> Iterator[new.Entry]:
    for (id, recipe), delivery in old.deliveries.items():
        key, state = _plain(recipe, delivery), old.states.get(id)
        files = tuple((file.name, _file_key(old, recipe, file)) for file in delivery.files)
        known = ((old.record.files.get(name), key) for name, key in files)
        there = [file for file, key in known if file and file.key in keys.accepted(key, False)]
        is_checked = key == recipe and all(file.key == dict(files)[file.name] for file in there)
        yield new.Made(key, replace(delivery, origin="present"), files, is_checked)
        if not there:
            continue
        if isinstance(state, _Done) and state.recipe == recipe and state.released:
            yield new.Hold(id, key, "use")  # A kill came in the middle of its release.
            yield new.Ended(id, key, "use", released=True, evict=True)
        elif is_workflow and old.removable.issuperset(delivery.parts or [id]):
            yield new.Hold(id, key, "use")
        elif there[0].name.endswith(".sra") and there[0].name in old.temporary:
            yield new.Hold(id, key, "input")
        else:
            yield new.Hold(id, key, "keep")


def _file_key(old: _OldRecord, recipe: str, file: DeliveredFile) -> str:
    if not keys.is_download(recipe):
        return keys.derived_file_key(recipe, file.name)
    known = old.record.files.get(file.name)
    is_same = known and file.md5 in ("", known.md5) and known.file_stat.size in (file.size, -1)
    if known and is_same and known.key not in old.derived:
        return keys.plain(known.key)
    return file.md5.lower() + keys.ending(file.name) if file.md5 else ""


def _unfinished(old: _OldRecord, is_workflow: bool) -> Iterator[new.Entry]:
    """Downloads that were under way, and .sra files that waited for their conversion."""
    downloads = {id: [file[:2] for file in one.files] for id, one in old.downloads.items()}
    for known in filter(None, map(old.record.files.get, old.temporary)):
        if known.name.endswith(".sra"):
            files: Files = ((known.name, keys.plain(known.key)),)
            yield new.Hold(known.owner, _download_key(files), "input", "", files)
    for id, named in downloads.items():
        files, part = tuple(named), old.downloads[id].files[0][2]
        there = [name for name, _ in files if name in old.record.files]
        purpose: new.Purpose = (
            "use" if id in old.removable and (is_workflow or not there) else "keep"
        )
        if not (there and old.temporary.issuperset(there) and there[0].endswith(".sra")):
            cache = str(Path(part).parents[1]) if part else ""
            yield new.Hold(id, _download_key(files), purpose, "", files, cache)


def _download_key(files: Files) -> str:
    """The journal did not keep the roles of unfinished files, but their names tell them."""
    roles = roles_by_name(name for name, _ in files)
    return keys.digest(sorted((name, roles[name], key) for name, key in files))


def _outcomes(old: _OldRecord) -> Iterator[new.Entry]:
    for id, state in old.states.items():
        if isinstance(state, _Done):
            key, flags = _plain(state.recipe, state.outcome), decoded(state.outcome).flags
            yield new.Delivered(state.time, id, key, flags, state.released, state.question)
        elif isinstance(state, _Waiting):
            files = tuple(file[:2] for file in state.files)
            yield new.Waiting(id, state.size, _download_key(files) if files else "")
        else:
            yield state
    yield from (new.FormerUse(id, digest) for id, digest in old.used.items() if digest)


def was_used(
    record: Record,
    step: str,
    name: str,
    outputs: Sequence[Output],
    groups: Sequence[str],
    local: Sequence[str],
) -> bool:
    """Whether format 2 had `step` as finished with a unit. It went by the runs as resolved."""
    runs = [output for output in outputs if output.run]
    ids = [*(output.id for output in runs), *groups] or [name]
    if ids[0] not in record.former_uses:
        return False
    resolved = ((one.kind != "download" and one.alternative) or one for one in runs)
    contents = sorted(
        other.key if other.run and other.run.source == "ena" else one.key
        for one, other in zip(runs, resolved, strict=True)
    )
    digest = keys.digest(step, name, list(groups), contents, sorted(local))
    return all(record.former_uses.get(id) == digest for id in ids)


class _Answers(Struct):
    identity: str
    question: str


def resolution_of_format_1(
    reader: "OutputDirReader", read: Callable[[Path], R | None], empty: R
) -> R:
    """A workflow kept its answers in a file of its own, and the command had only its tables."""
    found: Any = None
    for path in (reader.root / ".work/answers.json", reader.state_dir / "answers.json"):
        found = read(path)
        if found:
            answers = msgspec.json.decode(path.read_bytes(), type=_Answers)
            asked = dict.fromkeys((run.accession for run in found.runs), answers.question)
            found = replace(found, request_key=answers.identity, resolve_keys=asked)
            break
    else:
        manifest, metadata = reader.root / "manifest.tsv", reader.root / "metadata.tsv"
        lines = (one for one in reader.record.outcomes.values() if isinstance(one, new.Delivered))
        found = replace(
            empty,
            failures=[failure for failure in reader.failures() if failure.cause in UNRESOLVED],
            runs=read_manifest(manifest) if reader.is_ours(manifest.name) else [],
            metadata=read_table(metadata) if reader.is_ours(metadata.name) else [],
            resolve_keys={line.id: line.resolve_key for line in lines},
        )
    runs = [with_delivered_options(run, reader) for run in found.runs]
    upgraded: R = replace(found, runs=runs, accessions=sorted(found.accessions))
    return upgraded


def with_delivered_options(run: Run, reader: "OutputDirReader") -> Run:
    """A manifest of format 1 does not say that technical reads were kept; the record does."""
    if not run.convert:
        return run
    technical = keys.with_options(run, Settings(include_technical=True))
    return technical if reader.is_delivered(output_of(technical)) else run


def nextflow_link(state_dir: Path, name: str) -> Path | None:
    """Format 2 gave reads to Nextflow through links, and its cache knows them by that path."""
    link = state_dir / _NEXTFLOW_LINKS / Path(name).name
    return link if link.name == name and link.is_symlink() else None


def remove_placeholders(state_dir: Path) -> None:
    """Format 2 put files of holes in place of released reads, and a kill left them behind."""
    for path in (state_dir / _NEXTFLOW_LINKS).glob("*"):
        if not path.is_symlink():
            path.unlink()
    for name in ("uses", "fingerprints"):
        shutil.rmtree(state_dir / "nextflow" / name, ignore_errors=True)
    (state_dir / "nextflow/run.json").unlink(missing_ok=True)
