"""Names for content. Two things with one key are the same bytes, wherever they came from."""

import hashlib
import re
from collections.abc import Iterable

import msgspec

from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.settings import Settings

_ENDING = re.compile(r"(\.[A-Za-z0-9]{1,8})?(\.(gz|bz2))?$")
_UNCHECKED = "-unchecked"


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:16]


def ending(name: str) -> str:
    """`.fastq.gz` and the like, kept in the cache for programs that follow a link."""
    match = _ENDING.search(name)
    return match[0] if match else ""


def _label(*words: str) -> str:
    return re.sub(r"[^A-Za-z0-9-]", "_", "-".join(words))[:60]


def file_key(run: Run, file: File) -> str:
    if file.md5:
        return file.md5.lower() + ending(file.name)
    # An archive's file is the same at every mirror; any other has only its address to go by.
    address = "" if run.source and file.size else file.url
    shaped = digest(run.accession, run.source, file.name, file.size, address)
    return f"{shaped}-{_label(run.accession, run.source)}{ending(file.name)}"


def unchecked(key: str) -> str:
    """The key under which the same thing is kept when its md5 was skipped."""
    stem, dot, rest = key.partition(".")
    return stem + _UNCHECKED + dot + rest


def plain(key: str) -> str:
    return key.replace(_UNCHECKED, "")


def md5_in(key: str) -> str:
    """The checksum that a key vouches for, if it does."""
    stem = key.partition(".")[0]
    return stem if re.fullmatch(r"[0-9a-f]{32}", stem) else ""


def accepted(key: str, settings: Settings) -> tuple[str, ...]:
    """The keys that will do, best first."""
    return (key, unchecked(key)) if settings.skip_md5 else (key,)


def download_key(run: Run) -> str:
    return digest(sorted((file.name, file.role, file_key(run, file)) for file in run.files))


def conversion_key(run: Run, settings: Settings) -> str:
    shaped = digest(run.accession, download_key(run), run.convert, settings.include_technical)
    return f"{shaped}-{_label(run.accession, run.source)}"


def derived_file_key(output_key: str, name: str) -> str:
    """The key of one file that a conversion or a merge made."""
    return f"{digest(output_key, name)}-{output_key.partition('-')[2]}{ending(name)}"


def merge_key(group: str, parts: Iterable[Delivery]) -> str:
    return f"{digest([(part.id, part.files) for part in parts])}-{_label(group)}"


def resolve_key(settings: Settings) -> str:
    """The settings that decide which files an accession resolves to."""
    return digest(
        settings.wanted,
        settings.always_convert,
        settings.database,
        settings.no_sra_fallback,
        settings.allow_lite,
    )
