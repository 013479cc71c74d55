"""The shared cache: read-only files named by their content, each with an entry and a lock.

Every call blocks. But for `place`, the caller holds the lock of the key that it passes.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.model.codes import coded, decoded
from adaptiseq_wf.model.errors import StorageError, writing
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.store import disk, keys
from adaptiseq_wf.store.disk import FileStat, stat_of
from adaptiseq_wf.store.lock_dir import LockDir
from adaptiseq_wf.store.locks import Lock
from adaptiseq_wf.system.drafts import replacing, sweep

FORMAT = 1
LinkKind = Literal["hardlink", "symlink", "copy"]
FILES, NOTES, CONVERSIONS, PARTS, CHANGED = "files", "notes", "conversions", "parts", "changed"
_UNKNOWN_PLACE = ""
T = TypeVar("T")


class CacheEntry(msgspec.Struct, frozen=True, rename={"file_stat": "stamp"}):
    name: str  # at the archive
    md5: str  # what its bytes should hash to; `checks` says whether they were seen to
    checks: tuple[str, ...]
    file_stat: FileStat
    used: float = 0
    links: tuple[str, ...] = ()  # symbolic links to it, from the cache's root or absolute
    # Where it was linked or copied to. An earlier release kept no such list, or dropped it.
    places: tuple[str, ...] = (_UNKNOWN_PLACE,)


class Cache:
    """Making one touches nothing; the folder is set up when a lock is first needed."""

    def __init__(
        self,
        root: Path,
        notify: Callable[[str], None] = lambda text: None,
    ) -> None:
        self.root = Path(os.path.realpath(root))  # resolve() raises on a loop of links
        self.marker_path = self.root / "adaptiseq-wf-cache.json"
        self._notify = notify

    @cached_property
    def lock_dir(self) -> LockDir:
        with writing(self.root):
            self.root.mkdir(parents=True, exist_ok=True)
            lock_dir = LockDir(self.marker_path, FORMAT, is_cache=True)
            for name in (FILES, NOTES, CONVERSIONS, PARTS):
                disk.make_folder(self.root / name)
            sweep(self.root / PARTS)
        return lock_dir

    def open(self) -> LockDir:
        """Set the cache up, or refuse it, before any work depends on it."""
        return self.lock_dir

    def path(self, key: str) -> Path:
        return self.root.joinpath(FILES, key[:2], key)

    def part(self, key: str) -> Path:
        return self.root.joinpath(PARTS, f"{key}.part")

    def entry_path(self, key: str) -> Path:
        return self.root.joinpath(NOTES, key[:2], f"{key}.json")

    def lock(self, key: str) -> Lock:
        """One lock serves a file's checked and unchecked forms, which share their .part."""
        return self.lock_dir.lock(keys.plain(key))

    def has(self, key: str) -> bool:
        return os.path.lexists(self.path(key))

    def entry(self, key: str) -> CacheEntry | None:
        return _read(self.entry_path(key), CacheEntry)

    def conversion(self, output_key: str) -> Delivery | None:
        """The files that a conversion came to, if none of them has been removed."""
        made = _read(self.root / CONVERSIONS / f"{output_key}.json", Delivery)
        whole = made and all(
            self.has(keys.derived_file_key(output_key, file.name)) for file in made.files
        )
        return decoded(made) if made and whole else None

    def converted_runs(self) -> set[str]:
        """The runs that it may hold a conversion of, as their keys name them."""
        return {path.name.split("-")[1] for path in self.root.glob(f"{CONVERSIONS}/*-*-*.json")}

    def add_conversion(self, output_key: str, made: Delivery) -> None:
        self.lock_dir.write(
            self.root / CONVERSIONS / f"{output_key}.json", msgspec.json.encode(coded(made))
        )

    def prepare(self, key: str) -> Path:
        """Make room for a file, and give its .part."""
        disk.make_folder(self.path(key).parent)
        part = self.part(keys.plain(key))
        programs = part.with_name(f"{part.name}.d")
        if programs.exists() and not os.access(programs, os.W_OK):  # another user's wget or axel
            disk.move_aside(programs)
        return part

    def seal(self, key: str, name: str, md5: str, checks: tuple[str, ...]) -> CacheEntry:
        """Make the checked file that has just been moved to `path(key)` an entry."""
        path = self.path(key)
        disk.set_mode(path, self.lock_dir.mode & 0o444)
        earlier = self.entry(key)  # links to a file that was evicted lead to this one now
        links, places = (earlier.links, earlier.places) if earlier else ((), ())
        entry = CacheEntry(name, md5, checks, stat_of(path.stat()), 0, links, places)
        return self.save(key, entry)

    def check(self, key: str, *, thorough: bool = False) -> CacheEntry | None:
        """The entry, if its file is sound. A changed file is taken out of the cache."""
        path = self.path(key)
        try:
            file_stat = stat_of(path.stat())
        except FileNotFoundError:
            path.unlink(missing_ok=True)  # a link to nothing
            return None
        entry = self.entry(key)
        if entry and entry.file_stat == file_stat and not thorough:
            return entry
        skipped = entry and not thorough and (keys.plain(key) != key or not entry.md5)
        if entry and skipped and replace(entry.file_stat, changed=file_stat.changed) == file_stat:
            return entry  # never hashed, and only the ctime differs, as after any hard link
        md5 = keys.md5_in(key) or (entry.md5 if entry else "")
        if md5 and disk.md5_of(path) == md5:
            return self.seal(
                key, entry.name if entry else key, md5, entry.checks if entry else ("md5",)
            )
        disk.make_folder(self.root / CHANGED)
        kept = disk.move_aside(path, self.root / CHANGED)
        self._notify(
            f"the cache's {entry.name if entry else key} has changed; it is kept as {kept}"
        )
        return None

    def promote(self, key: str) -> CacheEntry | None:
        """Check a file that came in under -k, and enter it as verified if it is right."""
        source = keys.unchecked(key)
        entry = self.check(source, thorough=True)
        if entry is None:
            return None
        # A copy, since projects may link to the unchecked name; pruning takes that in time.
        with replacing(self.path(key)) as draft:
            disk.copy(self.path(source), draft)
        return self.seal(key, entry.name, entry.md5, ("md5",))

    def link(
        self,
        key: str,
        entry: CacheEntry,
        target: Path,
        kind: LinkKind | None,
        *,
        relative: bool,
        before_rename: Callable[[Path], None] | None = None,
    ) -> None:
        """Put a sound entry at `target`. With no `kind`: a hard link if safe, else a copy."""
        source = self.path(key)
        if kind is None and os.access(source, os.W_OK):  # as root, or where modes mean nothing
            kind = "copy"  # or writing to the output would change the file for every project
        place = target.parent.resolve() / target.name
        entry = replace(entry, places=tuple(dict.fromkeys((*entry.places, str(place)))))
        with writing(target), replacing(target) as draft:
            if kind == "symlink":
                draft.symlink_to(os.path.relpath(source, place.parent) if relative else source)
                entry = self._with_link(entry, place, relative)
            elif kind == "copy" or not _hard_link(source, draft, insist=kind == "hardlink"):
                disk.copy(source, draft)
            if before_rename:
                before_rename(draft)
        # Our own hard link has moved the ctime; any other difference must stay visible.
        self.save(
            key,
            replace(entry, file_stat=replace(entry.file_stat, changed=source.stat().st_ctime_ns)),
        )

    def _with_link(self, entry: CacheEntry, place: Path, relative: bool) -> CacheEntry:
        link = os.path.relpath(place, self.root) if relative else str(place)
        return replace(entry, links=tuple(dict.fromkeys((*entry.links, link))))

    @classmethod
    def register(cls, link: Path) -> None:
        """Tell the cache that `link` leads into, if any, where the link lies now."""
        source, place = link.resolve(), link.parent.resolve() / link.name
        cache = cls(source.parent.parent.parent)
        if source == cache.path(source.name) and cache.marker_path.exists():
            with suppress(OSError, StorageError), cache.lock(source.name).held():  # read-only
                if entry := cache.entry(source.name):
                    relative = not link.readlink().is_absolute()
                    cache.save(source.name, cache._with_link(entry, place, relative))

    def place(self, source: Path, target: Path, kind: LinkKind | None, *, relative: bool) -> bool:
        """Check the cache's file `source`, link it at `target` and register the link.

        False if the file is gone or has changed. A user's own `target` is moved aside.
        """
        key = source.name
        with writing(self.root), self.lock(key).held():
            entry = self.check(key)
            if entry is None:
                return False
            ours = target.is_symlink() and target.readlink().match(f"{FILES}/??/*")
            if os.path.lexists(target) and not ours:
                kept = disk.move_aside(target)
                self._notify(f"{target} was in the way; it is kept as {kept.name}")
            self.link(key, entry, target, kind, relative=relative)
            return True

    def save(self, key: str, entry: CacheEntry) -> CacheEntry:
        entry = replace(entry, used=time.time())
        path = self.entry_path(key)
        disk.make_folder(path.parent)
        self.lock_dir.write(path, msgspec.json.encode(entry))
        return entry


def _hard_link(source: Path, target: Path, *, insist: bool) -> bool:
    try:
        os.link(source, target)
    except OSError as error:  # another file system, or another user's file
        if insist:
            raise StorageError(
                f"cannot hard-link from the cache into {target.parent}: {error.strerror}; "
                "leave --link unset, or use symlink or copy"
            ) from error
        return False
    return True


def _read(path: Path, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError, UnicodeDecodeError):
        return None
