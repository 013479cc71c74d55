"""What accessions resolved to. A folder keeps one, and its manifest and metadata are exports of it.

The command, the API, Snakemake and Nextflow all start from it, and look up only what it lacks.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from sys import intern
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.archives.all_reads import may_lack_a_read
from adaptiseq_wf.archives.batches import assign_batches
from adaptiseq_wf.archives.renaming import settle
from adaptiseq_wf.inputs.request import as_on_disk
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.codes import coded, decoded
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.file_names import is_fastq
from adaptiseq_wf.model.interning import compact_row
from adaptiseq_wf.model.lock import Choice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Change, Failure
from adaptiseq_wf.model.samples import NAME_COLUMN, NamedSample, local_runs
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.store import keys, migrate
from adaptiseq_wf.store.compactor import Compactor
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import STATE, OutputDirReader
from adaptiseq_wf.store.outputs import VerifiedFile

MANIFEST, METADATA, RESOLUTION = "manifest.tsv", "metadata.tsv", "resolution.json"

Row = dict[str, str]

# What a reader last saw of the file: its digest, and its content.
_LAST: "WeakKeyDictionary[OutputDirReader, tuple[str | None, Resolution]]" = WeakKeyDictionary()


class Excluded(Struct, frozen=True):
    """What --where, --first-runs, a lock or a withdrawal leave out. A change needs no look-up."""

    runs: list[Run] = []
    metadata: list[Row] = []
    failures: list[Failure] = []


class Resolution(Struct, frozen=True, kw_only=True):
    request_key: str = ""  # of the last request
    hosts_key: str = ""  # of the archives' addresses at the last look-up
    accessions: list[str] = []  # that the last request asked about
    runs: list[Run] = []
    resolve_keys: dict[str, str] = {}  # by run: of the settings that chose its files
    metadata: list[Row] = []  # also of runs that have no files
    failures: list[Failure] = []
    failed_samples: dict[str, list[str]] = {}  # by GEO series
    unchecked: list[str] = []  # may have more runs, so they are asked about again
    answered_before: list[str] = []  # met an outage this time, and kept their earlier runs

    superseded: list[Run] = []  # delivered in another format than `runs` now asks for
    lists: dict[str, list[str]] = {}  # what each file of accessions held, by its path
    samples: list[NamedSample] = []  # the newest sheet's come last
    excluded: Excluded = Excluded()
    describes_reads: bool = False  # Earlier releases missed the barcodes of some runs.
    changes: list[Change] = []  # that any look-up for this folder has found, the latest last
    choices: dict[str, Choice] = {}  # by accession, if the request has a lock
    locked: list[str] = []  # the accessions that the lock answered, with no look-up

    @property
    def local(self) -> list[Run]:
        return local_runs(self.samples)

    def unfiltered(self) -> "Resolution":
        if not self.excluded.metadata:
            return self
        runs, rows = self.runs + self.excluded.runs, self.metadata + self.excluded.metadata
        return replace(self, runs=runs, metadata=rows)

    def encoded(self) -> bytes:
        return b"".join(self.lines())

    def lines(self) -> Iterator[bytes]:
        """JSON, with a line for each run and row, so that the text need never be held whole."""
        gap: Any = msgspec.Raw(b"[\n]")
        names = ("superseded", "failures")
        lists = {name: list(map(coded, getattr(self, name))) for name in names}
        excluded = Excluded(gap, gap, [*map(coded, self.excluded.failures)])
        frame = msgspec.json.encode(
            replace(self, runs=gap, metadata=gap, **lists, excluded=excluded)
        )
        for piece, items in zip(frame.split(b"\n"), (*_long_lists(self), []), strict=True):
            yield piece + b"\n"
            for count, item in enumerate(items, 1):
                yield msgspec.json.encode(coded(item)) + b"," * (count < len(items)) + b"\n"


def _long_lists(resolution: Resolution) -> list[list[Any]]:
    """In the order of the fields."""
    out = resolution.excluded
    return [resolution.runs, resolution.metadata, out.runs, out.metadata]


def read_resolution(path: Path, files: Mapping[str, VerifiedFile] = {}) -> Resolution | None:
    """Earlier releases wrote it all on one line. Strings are shared with a record's `files`."""
    frame: list[bytes] = []
    items: list[list[Any]] = [[], [], [], []]
    compact = Compactor(files)
    try:
        with path.open("rb") as stream:
            for line in stream:
                if 0 < len(frame) <= len(items) and line.startswith(b"{"):
                    kind: Any = Run if len(frame) % 2 else Row
                    item = msgspec.json.decode(line.rstrip(b",\n"), type=kind)
                    items[len(frame) - 1].append(compact(item))
                else:
                    frame.append(line)
        found = msgspec.json.decode(b"".join(frame), type=Resolution)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return None  # the archives can be asked again
    for listed, more in zip(_long_lists(found), items, strict=True):
        listed[:] = [*map(compact, listed), *more]
    return replace(
        found,
        accessions=[*map(intern, found.accessions)],
        resolve_keys={intern(id): intern(key) for id, key in found.resolve_keys.items()},
        superseded=[*map(decoded, found.superseded)],
        lists={name: [*map(intern, ids)] for name, ids in found.lists.items()},
    )


def store_resolution(folder: OutputDir, resolution: Resolution) -> None:
    """The folder's lock is held."""
    folder.write_state(RESOLUTION, resolution.lines())
    _LAST[folder] = folder.digest(f"{STATE}/{RESOLUTION}"), resolution


def stored_resolution(reader: OutputDirReader) -> Resolution:
    """It is read anew only if its file has changed, as another process may share the folder."""
    digest = reader.digest(f"{STATE}/{RESOLUTION}")
    last, found = _LAST.pop(reader, (None, None))
    if not (found and digest == last):
        found = None  # or both would be in memory
        found = read_resolution(reader.state_dir / RESOLUTION, reader.files)
    if found:
        _LAST[reader] = digest, found
    found = found or migrate.resolution_of_format_1(reader, read_resolution, Resolution())
    if reader.layout == "flat":  # a workflow reads the user's sheet at every start
        samples = [replace(one, local=tuple(map(as_on_disk, one.local))) for one in found.samples]
        found = replace(found, samples=samples)
    if not (over := reader.given_up):
        return found
    return replace(without(found, over), superseded=found.superseded)


def known_accessions(earlier: Resolution, reader: OutputDirReader, settings: Settings) -> set[str]:
    """The accessions of the last request whose answers nothing has put in doubt."""
    earlier = earlier.unfiltered()
    resolve_key, same_hosts = keys.resolve_key(settings), earlier.hosts_key == keys.hosts(settings)
    doubts = {failure.id for failure in earlier.failures if failure.cause is not Cause.MALFORMED}
    for id in (run.accession for run in earlier.runs):
        # After a failure the file may have moved, or the user may have named a mirror.
        may_have_moved = reader.failure(id) or not (same_hosts or reader.delivery(id))
        if may_have_moved or earlier.resolve_keys.get(id) != resolve_key:
            doubts.add(id)
    doubts |= never_described(earlier)
    parents = {row["run"]: row.get("accession", "").split(";") for row in earlier.metadata}
    parents |= {id: [series] for series, ids in earlier.failed_samples.items() for id in ids}
    known = set(earlier.accessions)
    if doubts - known - parents.keys():  # part of a project or a series, and nothing says of which
        known = {id for id in known if kind_of(id) in (Kind.RUN, Kind.GSA_RUN)}
    return known.difference(doubts, earlier.unchecked, *(parents.get(id, ()) for id in doubts))


def never_described(resolution: Resolution) -> set[str]:
    """The runs of an earlier release that may lack a read, and so are looked up once more."""
    if resolution.describes_reads:
        return set()
    rows = {row["run"]: row for row in resolution.metadata}
    return {
        run.accession
        for run in resolution.runs
        if run.source != "gsa" and (row := rows.get(run.accession))
        if may_lack_a_read(row, () if run.convert else run.files)
        if run.convert or any(is_fastq(file.name) for file in run.files)
    }


def without(resolution: Resolution, ids: Collection[str]) -> Resolution:
    return replace(
        resolution,
        runs=[run for run in resolution.runs if run.accession not in ids],
        superseded=[run for run in resolution.superseded if run.accession not in ids],
        metadata=[row for row in resolution.metadata if row["run"] not in ids],
        failures=[failure for failure in resolution.failures if failure.id not in ids],
    )


def with_runs(
    resolution: Resolution,
    runs: Iterable[Run],
    earlier: Resolution,
    delivered: Collection[str],
    settings: Settings,
) -> Resolution:
    """Give `runs` names that do not clash, their batches and their rows. `delivered` are names."""
    named = {id: (n, one.name) for n, one in enumerate(resolution.samples) for id in one.accessions}

    def name_of(asked: Iterable[str]) -> str:
        return max((named[id] for id in asked if id in named), default=(0, ""))[1]

    runs = [r if r.name == (name := name_of(r.asked)) else replace(r, name=name) for r in runs]
    batches = {run.accession: run.batch for run in earlier.runs}
    listed = assign_batches(settle(list(runs), delivered), settings, batches)
    rows = {row["run"]: row for row in resolution.metadata}
    for run in listed:
        cells = {
            "run": run.accession,
            "accession": ";".join(run.asked),
            "geo_samples": ";".join(run.geo_samples),
            "remarks": "; ".join(run.flags),
        }
        row = rows.get(run.accession, {})
        if not cells.items() <= row.items():
            rows[run.accession] = row | cells
    for id, row in rows.items():
        if (name := name_of(row.get("accession", "").split(";"))) != row.get(NAME_COLUMN, ""):
            rows[id] = compact_row(row | {NAME_COLUMN: name})
    return replace(resolution, runs=listed, metadata=[rows[id] for id in sorted(rows)])


def also_asked(run: Run, earlier: Run | None) -> Run:
    """`run`, also as the answer to what was asked before."""
    if earlier is None:
        return run
    both = replace(
        run,
        asked=tuple(sorted({*run.asked, *earlier.asked})),
        geo_samples=tuple(sorted({*run.geo_samples, *earlier.geo_samples})),
    )
    return earlier if both == earlier else both  # which saves a copy
