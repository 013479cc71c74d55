"""Names for content. Two things with one key are the same bytes, wherever they came from."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.inputs.config import describe
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.interning import interned
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.samples import is_local
from adaptiseq_wf.model.settings import Settings

_ENDING = re.compile(r"(\.[A-Za-z0-9]{1,8})?(\.(gz|bz2))?$")
_UNCHECKED = "-unchecked"
# A run's files, or a group's parts, show what these came to. Any other setting that is marked
# `content` enters the keys by itself, but only if it is set, so that stored keys stay valid.
_CHOOSE_FILES = ("format", "gzip", "fastq", "database", "no_sra_fallback", "allow_lite", "merge")
_TECHNICAL = "include_technical=true"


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
        return interned(file.md5.lower() + ending(file.name))
    # An archive's file is the same at every mirror; any other has only its address to go by.
    address = "" if run.source and file.size else file.url
    shaped = digest(run.accession, run.source, file.name, file.size, address)
    return f"{shaped}-{_label(run.accession, run.source)}{ending(file.name)}"


def unchecked(key: str) -> str:
    """The key under which the same thing is kept when its md5 was skipped."""
    stem, dot, rest = key.partition(".")
    return stem + _UNCHECKED + dot + rest


def plain(key: str) -> str:
    """The reverse of `unchecked`, for the cache. A merge's key, which holds a name, has none."""
    stem, dot, rest = key.partition(".")
    return stem.removesuffix(_UNCHECKED) + dot + rest


def md5_in(key: str) -> str:
    """The checksum that a key vouches for, if it does."""
    stem = key.partition(".")[0]
    return stem if re.fullmatch(r"[0-9a-f]{32}", stem) else ""


def accepted(key: str, needs_md5: bool) -> tuple[str, ...]:
    """The keys that will do, best first."""
    return (key,) if needs_md5 else (key, unchecked(key))


def download_key(run: Run) -> str:
    files = sorted((file.name, file.role, file_key(run, file)) for file in run.files)
    return digest(files, *(option for option in run.options if option != _TECHNICAL))


def is_download(output_key: str) -> bool:
    """The key of any other output ends with a label."""
    return "-" not in output_key


def conversion_key(run: Run) -> str:
    """Names the files that we make of a run: by conversion, or of its first reads."""
    shaped = digest(run.accession, download_key(run), run.convert, _TECHNICAL in run.options)
    return f"{shaped}-{_label(run.accession, run.source)}"


def derived_file_key(output_key: str, name: str) -> str:
    """The key of one file that a conversion or a merge made."""
    return f"{digest(output_key, name)}-{output_key.partition('-')[2]}{ending(name)}"


def merge_key(group: str, parts: Iterable[Delivery]) -> str:
    """The ID of local reads says all about them."""
    contents = [(part.id, () if is_local(part.id) else part.files) for part in parts]
    return f"{digest(contents)}-{_label(group)}"


def options(settings: Settings) -> list[str]:
    """The settings marked `content` that are still to act once a run's files are chosen."""
    return [
        f"{name}={msgspec.json.encode(value).decode()}"
        for name, default in _content_defaults(type(settings)).items()
        if name not in _CHOOSE_FILES and (value := getattr(settings, name)) != default
    ]


@cache
def _content_defaults(kind: type[Settings]) -> dict[str, object]:
    return {setting.name: setting.default for setting in describe(kind) if setting.content}


def with_options(run: Run, settings: Settings) -> Run:
    """`run`, with the options of `settings` as well as its own."""
    more = [option for option in options(settings) if run.convert or option != _TECHNICAL]
    run = run.whole if settings.first_reads else run
    return replace(run, options=tuple(sorted({*run.options, *more}))) if more else run


def settings_for(run: Run, settings: Settings) -> Settings:
    """`settings`, with the options that the manifest carries for `run`."""
    pairs = [option.partition("=") for option in run.options]
    try:
        return replace(settings, **{name: msgspec.json.decode(value) for name, _, value in pairs})
    except (TypeError, ValueError) as error:
        raise RunError(Cause.CONVERSION, f"unknown options: {' '.join(run.options)}") from error


def resolve_key(settings: Settings) -> str:
    """The settings that decide which files an accession resolves to."""
    return digest(
        settings.wanted,
        settings.always_convert,
        settings.database,
        settings.no_sra_fallback,
        settings.allow_lite,
        *options(replace(settings, include_technical=False, first_reads=None)),
    )


def request_key(request: Request, settings: Settings) -> str:
    """All that shapes the results, and no tuning. The samplesheet holds the folder's path."""
    return digest(
        sorted(request.accessions),
        sorted(failure.id for failure in request.malformed),
        resolve_key(settings),
        settings.include_technical,
        settings.merge,
        str(Path(settings.output).absolute()),
        *([sorted(request.where), request.samples] if request.where or request.samples else []),
        *([settings.first_reads] if settings.first_reads else []),
        *([settings.first_runs, request.accessions] if settings.first_runs else []),
    )


def hosts(settings: Settings) -> str:
    return digest([getattr(settings, n) for n in Settings.__struct_fields__ if n.endswith("_url")])
