"""Settings from flags, ASEQ_ variables and a YAML file, which win in that order."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, inspect

from adaptiseq_wf.inputs.files import decode, expand_home, read_bytes
from adaptiseq_wf.model.amounts import BYTES, amount
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.settings import Settings

S = TypeVar("S", bound=Settings)

MAX_CONFIG_BYTES = 2_000_000
_FILE, _VARIABLE, _FLAG = range(3)
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")  # A Path has only one slash left.
_TRUTH = {
    **dict.fromkeys(("true", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0"), False),
}
_TYPES: dict[type, type] = {
    inspect.BoolType: bool,
    inspect.IntType: int,
    inspect.FloatType: float,
    inspect.VarTupleType: tuple,
}


class Setting(Struct, frozen=True, kw_only=True):
    name: str
    flag: str
    short: str  # "" when there is none
    variables: tuple[str, ...]
    group: str
    description: str
    type: type  # bool, int, float, str, or tuple for a list of strings
    choices: tuple[str, ...]
    default: Any
    metavar: str
    negatable: bool
    content: bool
    expects: str  # the values that it takes, in words
    annotation: Any


class _Given(Struct, frozen=True):
    value: Any
    source: str
    rank: int


def describe(kind: type[Settings] = Settings) -> list[Setting]:
    return list(_settings(kind).values())


def load_settings(
    flags: Mapping[str, Any],
    file: str | Path | Mapping[str, Any] | None = None,
    environ: Mapping[str, str] = os.environ,
    kind: type[S] = Settings,  # type: ignore[assignment]
) -> S:
    """`flags` holds only what was given. `file` may be a config that Snakemake has parsed."""
    known = _settings(kind)
    given: dict[str, _Given] = {}
    for name, entry in (
        *_from_config(file, known),
        *_from_variables(environ, known),
        *_from_flags(flags, known),
    ):
        if entry.value is not None:
            given[name] = _Given(_convert(known[name], entry), entry.source, entry.rank)
    _settle_contradictions(given)
    return kind(**{name: entry.value for name, entry in given.items()})


@cache
def _settings(kind: type[Settings]) -> dict[str, Setting]:
    defaults = kind()
    return {
        field.name: _setting(field.name, field.type, getattr(defaults, field.name))
        for field in msgspec.structs.fields(kind)
    }


def _setting(name: str, annotation: Any, default: Any) -> Setting:
    info: Any = inspect.type_info(annotation)
    extra = getattr(info, "extra", None) or {}
    description = (getattr(info, "extra_json_schema", None) or {}).get("description", "")
    while isinstance(info, inspect.Metadata | inspect.UnionType):
        info = info.type if isinstance(info, inspect.Metadata) else info.types[0]
    type_ = _TYPES.get(type(info), str)
    choices = tuple(getattr(info, "values", ()))
    return Setting(
        name=name,
        flag="--" + name.replace("_", "-"),
        short=extra.get("short", ""),
        variables=(f"ASEQ_{name.upper()}", *extra.get("variables", ())),
        group=extra.get("group", ""),
        description=description,
        type=type_,
        choices=choices,
        default=default,
        metavar=extra.get("metavar", ""),
        negatable=extra.get("negatable", False),
        content=extra.get("content", False),
        expects=f"one of {', '.join(choices)}" if choices else _expects(name, type_, info),
        annotation=annotation,
    )


def _expects(name: str, type_: type, info: Any) -> str:
    if type_ in (int, float):
        words = {"gt": "above", "ge": "at least", "le": "at most"}
        bounds = [f"{w} {n:,.0f}" for b, w in words.items() if (n := getattr(info, b)) is not None]
        return ", ".join(["a whole number" if type_ is int else "a number", *bounds])
    if name == "max_disk":
        return "a number and a unit, as in 200GB or 1.5TB"
    if name.endswith("_url"):
        return f"an address that starts with {'ftp' if 'ftp' in info.pattern else 'https'}://"
    return {bool: "true or false", tuple: "text, or a list of text"}.get(type_, "a line of text")


def _from_flags(flags: Mapping[str, Any], known: dict[str, Setting]) -> list[tuple[str, _Given]]:
    for name in flags:
        if name not in known:
            raise InputError(f"there is no setting {name!r}{_suggestion(name, known)}")
    return [(name, _Given(value, known[name].flag, _FLAG)) for name, value in flags.items()]


def _from_variables(
    environ: Mapping[str, str], known: dict[str, Setting]
) -> Iterator[tuple[str, _Given]]:
    # Reversed, so that a setting's own variable comes last and beats its other names.
    names = {variable: s.name for s in known.values() for variable in reversed(s.variables)}
    for variable in environ:
        # Only near misses: adaptiSeq shares the prefix, and has variables that we do not.
        if variable.startswith("ASEQ_") and variable not in names:
            meant = _closest(variable[5:], (name[5:] for name in names), 0.85)
            if meant:
                raise InputError(f"{variable} is not a setting; did you mean ASEQ_{meant}?")
    for variable, name in names.items():
        if value := environ.get(variable, "").strip():
            yield name, _Given(value, variable, _VARIABLE)


def _from_config(
    file: str | Path | Mapping[str, Any] | None, known: dict[str, Setting]
) -> Iterator[tuple[str, _Given]]:
    if isinstance(file, str | Path):
        entries = list(_yaml_entries(Path(expand_home(file))))
    else:
        entries = [(str(key), value, "the config") for key, value in (file or {}).items()]
    seen: dict[str, str] = {}
    for key, value, place in entries:
        name = key.strip().replace("-", "_")
        if name not in known:
            raise InputError(f"{place}: there is no setting {key!r}{_suggestion(name, known)}")
        if name in seen:
            raise InputError(f"{place}: {name} is set twice, first in {seen[name]}; keep one")
        seen[name] = place
        yield name, _Given(value, f"{name} ({place})", _FILE)


def read_config_text(path: Path) -> str:
    return decode(read_bytes(path, MAX_CONFIG_BYTES), str(path))


def _yaml_entries(path: Path) -> Iterator[tuple[str, Any, str]]:
    """Keys, values and their places. Values stay text, so that `010` and `no` keep their form."""
    import yaml

    def text_of(node: yaml.Node) -> Any:
        if not isinstance(node, yaml.ScalarNode):
            return {}  # fits no setting
        return None if node.tag.endswith(":null") else node.value

    # YAML takes only plain spaces as layout; editors and web pages supply others.
    text = read_config_text(path).expandtabs(2)
    text = re.sub(r"(?m)(?:^|(?<=[:-]))[ \xa0]+", lambda gap: " " * len(gap[0]), text)
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "scanning" in (error.context or "") else error.problem_mark
        line = mark.line + 1 if mark else 1
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML") from error
    if root is None or text_of(root) is None:
        return
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path} must hold lines of the form `key: value`, with the space")
    for key, node in root.value:
        if isinstance(node, yaml.SequenceNode):
            value = [text_of(item) for item in node.value]
        else:
            value = text_of(node)
        yield str(text_of(key)), value, f"{path}, line {key.start_mark.line + 1}"


def _convert(setting: Setting, given: _Given) -> Any:
    if "\ufffd" in str(given.value):
        raise InputError(f"{given.source} is not UTF-8; save the file as UTF-8")
    if setting.metavar == "DIR" and str(given.value).strip() == "-":
        raise InputError(f"{given.source} must be a folder, not standard output (-)")
    if setting.metavar == "DIR" and _URI.match(str(given.value).strip()):
        raise InputError(
            f"{given.source} must be a folder on a disk, not the address {given.value}. Only our "
            "Nextflow pipeline writes to a bucket; with the command, --exec can upload each sample"
        )
    try:
        value = msgspec.convert(_tidy(setting, given.value), setting.annotation, strict=False)
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(value)
    except ValueError as error:
        shown = "a nested block" if isinstance(given.value, Mapping) else f"{given.value!r:.80}"
        raise InputError(f"{given.source} must be {setting.expects}, not {shown}") from error
    return value


def _tidy(setting: Setting, value: Any) -> Any:
    if setting.type is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return [_text(item) for item in items if item not in (None, "")]
    if setting.type is not str and not isinstance(value, str):
        return value
    text = _text(value)
    if setting.type is bool:
        return _TRUTH.get(text.lower(), text)
    if setting.type is not str:
        is_grouped = setting.type is int and re.fullmatch(r"\d{1,3}(,\d{3})+", text)
        return float(text.replace(",", "") if is_grouped else text)
    if setting.choices:
        return text.lower()
    if setting.metavar == "SIZE" and not amount(text, BYTES):
        raise ValueError(text)
    if setting.metavar in ("DIR", "FILE"):
        return expand_home(text)
    return text.rstrip("/") if setting.name.endswith("_url") else text


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | os.PathLike):
        raise ValueError(value)
    if not (text := str(value).strip()) or "\0" in text:
        raise ValueError(value)
    return text


def _settle_contradictions(given: dict[str, _Given]) -> None:
    def value(name: str) -> Any:
        return given[name].value if name in given else None

    def refuse(one: str, other: str, why: str) -> InputError:
        return InputError(f"{given[one].source} contradicts {given[other].source}: {why}")

    def overrule(one: str, other: str, why: str) -> None:
        """Two settings say one thing, so the stronger source wins as it would for one key."""
        if given[one].rank == given[other].rank:
            raise refuse(one, other, why)
        del given[min(one, other, key=lambda name: given[name].rank)]

    for short, meaning in (("gzip", "fastq.gz"), ("fastq", "fastq")):
        agreed = "fastq.gz" if value("gzip") else meaning
        if value(short) and value("format") not in (None, agreed):
            overrule("format", short, f"it asks for {value('format')}, not {agreed}; give one")
    if value("parallel") and value("engine") != "classic":
        if "engine" not in given or given["engine"].rank <= given["parallel"].rank:
            raise InputError(
                f"{given['parallel'].source} needs --engine classic; "
                "the default engine takes --max-segments"
            )
        del given["parallel"]
    if value("parallel") and value("skip_md5"):
        raise refuse("parallel", "skip_md5", "axel can write wrong bytes that only the md5 finds")
    if value("lock") and value("skip_md5"):
        raise refuse("lock", "skip_md5", "only the md5 shows that a file is the locked one")
    if value("merge") and value("format") in ("sra", "submitted"):
        raise refuse("merge", "format", f"only FASTQ can be merged, not {value('format')} files")
    if value("first_reads") and value("format") == "sra":
        raise refuse("first_reads", "format", "an .sra file cannot be cut; ask for FASTQ")
    if value("database") in ("sra", "any") and value("no_sra_fallback"):
        raise refuse(
            "database",
            "no_sra_fallback",
            "the first uses NCBI, and the second forbids that",
        )
    if value("database") == "sra" and value("format") == "submitted":
        raise refuse("database", "format", "submitted files come from ENA and GSA, not NCBI")


def _suggestion(name: str, known: dict[str, Setting]) -> str:
    # What the workflow's config and the command call the same thing.
    other = {"outdir": "output", "accessions": "input", "no_adaptive": "adaptive"}.get(name)
    meant = other or _closest(re.sub(r"\W+", "_", name.lower()).strip("_"), known, 0.6)
    return f"; did you mean {meant}?" if meant else ""


def _closest(name: str, names: Iterable[str], cutoff: float) -> str:
    import difflib

    return "".join(difflib.get_close_matches(name, list(names), 1, cutoff))
