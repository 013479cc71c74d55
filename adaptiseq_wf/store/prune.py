"""Taking stock of a cache, and removing what nobody uses. Both are safe while jobs run."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.model.errors import InputError, writing
from adaptiseq_wf.model.results import CacheInfo, Pruned
from adaptiseq_wf.store.cache import (
    CHANGED,
    CONVERSIONS,
    FILES,
    FORMAT,
    NOTES,
    PARTS,
    Cache,
)
from adaptiseq_wf.store.disk import occupied
from adaptiseq_wf.store.lock_dir import Marker, read_marker
from adaptiseq_wf.system import drafts

REFERENCES, NEEDED_BY = "references", "needed-by"
_LEFTOVER = re.compile(r"(\.part|\.kept-).*")
_KEY = "[0-9a-f]" * 16 + "*"  # the folder may have held someone's files before it became a cache


class _Item(Struct):
    key: str
    name: str
    path: Path
    size: int
    used: float
    whole: bool  # an entry, as against partial data or a file that was found changed
    linked: bool = False


def cache_info(root: Path) -> CacheInfo:
    cache, marker = _open(root)
    items = list(_items(cache))
    whole = [item for item in items if item.whole]
    linked = [item for item in whole if item.linked]
    partial = [item for item in items if not item.whole]
    return CacheInfo(
        path=str(cache.root),
        version=marker.format,
        locks=marker.locks,
        files=len(whole),
        size=sum(item.size for item in whole),
        linked_files=len(linked),
        linked_size=sum(item.size for item in linked),
        partial_files=len({item.key for item in partial}),
        partial_size=sum(item.size for item in partial),
        free=shutil.disk_usage(cache.root).free,
    )


def cache_prune(
    root: Path,
    *,
    older_than: float | None = None,
    max_size: int | None = None,
    linked: bool = False,
    dry_run: bool = False,
) -> Pruned:
    """Remove what was last used over `older_than` seconds ago, then the oldest down to `max_size`.

    With neither, everything is due. A file that a project links to stays unless `linked`.
    """
    cache, _ = _open(root)
    items = sorted(_items(cache), key=lambda item: item.used)
    size = left = sum(item.size for item in items)
    removed: list[str] = []
    kept_linked = kept_busy = 0
    now = time.time()
    for item in items:
        old = older_than is not None and now - item.used > older_than
        over = max_size is not None and left > max_size
        if not (old or over or (older_than is None and max_size is None)):
            continue
        if item.linked and not linked:
            kept_linked += 1
            continue
        with writing(cache.root):
            gone = dry_run or _remove(cache, item, linked=linked)
        if gone:
            removed.append(item.name)
            left -= item.size
        else:
            kept_busy += 1
    if not dry_run:
        with writing(cache.root):
            _sweep(cache)
    return Pruned(
        path=str(cache.root),
        dry_run=dry_run,
        removed=removed,
        freed=size - left,
        kept_linked=kept_linked,
        kept_busy=kept_busy,
        size=left,
    )


def let_go(cache: Cache, key: str, folder: Path, *, is_private: bool) -> None:
    """Note that `folder` has released a file, and remove it unless another project has had it.

    A link or copy that is no longer in its place may have been moved with its project.
    """
    if not (cache.has(key) or cache.entry_path(key).exists()):
        return
    with cache.lock(key).held(), suppress(FileNotFoundError):
        if not cache.has(key):  # A kill has come between the removal of the file and of its note.
            cache.entry_path(key).unlink()
            return
        entry = cache.entry(key)
        others = tuple(p for p in (entry.places if entry else ()) if Path(p).parent != folder)
        if (is_private or not others) and not _entry(cache, cache.path(key)).linked:
            cache.path(key).unlink()
            cache.entry_path(key).unlink(missing_ok=True)
        elif entry:
            cache.save(key, replace(entry, places=others))


def are_references_needed(folder: Path) -> bool:
    """Whether an .sra that waits to be converted with this folder's references is still there."""
    for note in folder.glob(f"{NEEDED_BY}/[0-9a-f]*"):
        try:
            (folder / os.fsdecode(note.read_bytes())).stat()
        except PermissionError:
            pass  # in another user's private folder, so it may well be there
        except OSError:
            continue
        return True
    return False


def _open(root: Path) -> tuple[Cache, Marker]:
    cache = Cache(root)
    marker = read_marker(cache.marker_path, FORMAT)
    if marker is None:
        raise InputError(f"{root} is not a cache of adaptiseq-wf")
    return cache, marker


def _items(cache: Cache) -> Iterator[_Item]:
    for path in cache.root.glob(f"{FILES}/??/{_KEY}"):
        with suppress(FileNotFoundError):  # a job or another prune came first
            yield _entry(cache, path)
    for path in (*cache.root.glob(f"{PARTS}/{_KEY}"), *cache.root.glob(f"{CHANGED}/{_KEY}")):
        with suppress(FileNotFoundError):
            size = occupied(path)
            used = max(inner.lstat().st_ctime for inner in (path, *path.rglob("*")))
            yield _Item(_LEFTOVER.sub("", path.name), path.name, path, size, used, whole=False)
    if (cache.root / REFERENCES / NEEDED_BY).is_dir():  # else the folder is not ours
        with suppress(FileNotFoundError):
            yield _references(cache.root / REFERENCES)


def _references(folder: Path) -> _Item:
    """They count as one item, since a run needs all of its own and many runs share them."""
    used, linked = (folder / NEEDED_BY).stat().st_mtime, are_references_needed(folder)
    return _Item(REFERENCES, REFERENCES, folder, occupied(folder), used, whole=True, linked=linked)


def _entry(cache: Cache, path: Path) -> _Item:
    info, entry = path.lstat(), cache.entry(path.name)
    links = (cache.root / link for link in (entry.links if entry else ()))
    linked = info.st_nlink > 1 or any(_leads_to(link, info) for link in links)
    name, used = (entry.name, entry.used) if entry else (path.name, info.st_ctime)
    return _Item(path.name, name, path, info.st_size, used, whole=True, linked=linked)


def _leads_to(link: Path, file: os.stat_result) -> bool:
    try:
        return os.path.samestat(link.stat(), file)
    except PermissionError:
        return True  # in another user's private folder, so it may well be there
    except OSError:
        return False


def _remove(cache: Cache, item: _Item, *, linked: bool) -> bool:
    lock = cache.lock(item.key)
    # Twice, since the first try only clears a lease whose holder is dead.
    if not (lock.take() or lock.take()):
        return False
    try:
        if item.whole:
            again = _references(item.path) if item.key == REFERENCES else _entry(cache, item.path)
            if again.used != item.used or (again.linked and not linked):
                return False
        if item.path.is_dir():
            shutil.rmtree(item.path, ignore_errors=True)  # another user's may resist
        else:
            item.path.unlink()
        if item.whole:
            cache.entry_path(item.key).unlink(missing_ok=True)
    except FileNotFoundError:
        pass
    finally:
        lock.release()
    return not item.path.exists()


def _sweep(cache: Cache) -> None:
    """Remove what killed jobs left under private names, and lists of files that are gone."""
    drafts.sweep(cache.root)
    for pattern in (PARTS, CONVERSIONS, FILES, NOTES, REFERENCES, f"{FILES}/??", f"{NOTES}/??"):
        for folder in cache.root.glob(pattern):
            drafts.sweep(folder)
    for path in cache.root.glob(f"{CONVERSIONS}/{_KEY}.json"):
        if cache.conversion(path.stem) is None:
            path.unlink(missing_ok=True)
