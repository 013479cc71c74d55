"""What Nextflow may hash of a pipeline, in parts: one for each process, and one for the rest.

It errs towards a change, which costs a download. See `placeholders` for a change that it misses.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.store import keys

REST = ""
_INCLUDE = re.compile(r"""(?:\}\s*from|includeConfig)\s*\(?\s*['"]([^'"\n]+)['"]""")
_BLOCK = re.compile(r"""\b(?:process\s+|withName\s*:\s*['"]?(?:[\w.*]*:)*)(\w+)['"]?\s*\{""")
_SECTION = re.compile(r"^\s*(?:input|output|script|shell|exec)\s*:|\"\"\"|'''|\Z", re.M)
_COMMENT = re.compile(r"^\s*//.*", re.M)
_NOT_HASHED = re.compile(
    r"^\s*(?:process\.)?(?:cpus|memory|time|disk|queue|executor|clusterOptions|resourceLimits"
    r"|errorStrategy|max(?:Forks|Retries|Errors)|publishDir|tag|debug)\b.*"
    r"|^\s*(?:executor|trace|report|timeline|dag)(?:\.\w+\s*=.*|\s*\{(?:[^{}]|\{[^{}]*\})*\})",
    re.M,
)
_EMPTY = re.compile(r"(?:\bwith(?:Name|Label)\s*:[^{\n]*|\bprocess\s*)\{\s*\}")
_ALWAYS_READS = re.compile(r"""\bcache\s*=?\s*(?:false|['"]deep['"])|\.(?:split|count)Fastq\b""")
# In a script, these differ in each run: a folder is hashed with what it holds.
_NEW_EACH_RUN = re.compile(
    r"""(?<!\\)\$\{?(?:workflow\.)?(?:launchDir|workDir)\b|\bworkflow\.(?:runName|start)\b"""
)
_SCRIPT = re.compile(r"^\s*(?:script|shell)\s*:|\"\"\"|\Z", re.M)
_VARIABLE = re.compile(r"""\b(?:get)?env\(\s*['"](\w+)['"]\s*\)""")
_ACCESSION = r"[A-Z][A-Z-]+\d+"
_ACCESSIONS = re.compile(rf"""['"]{_ACCESSION}(?:['"]?[\s,]+['"]?{_ACCESSION})*['"],?""")


class Pipeline(Struct, frozen=True, kw_only=True):
    """The running pipeline, as the subworkflow describes it."""

    session: str  # the same after -resume
    run_name: str
    script: str
    configs: list[str]
    launch_dir: str
    work_dir: str
    params: dict[str, Any]
    accessions: list[str]
    lists: list[str]
    settings: dict[str, Any]  # as the subworkflow was given them
    runtime: list[str]  # the profile, containers and the like


class Fingerprint(Struct, frozen=True):
    parts: dict[str, str]
    aliases: dict[str, str]  # the process that each name of `include { A as B }` stands for

    def changes(self, earlier: "Fingerprint") -> set[str]:
        names = self.parts.keys() | earlier.parts.keys()
        return {self.declared(n) for n in names if self.parts.get(n) != earlier.parts.get(n)}

    def declared(self, process: str) -> str:
        return self.aliases.get(process, process)


def fingerprint(pipeline: Pipeline) -> Fingerprint:
    """The request is left out: its accessions, its lists and our settings."""
    project = Path(pipeline.script).parent
    sources = dict(_sources([pipeline.script, *pipeline.configs], project))
    texts, beside = defaultdict[str, str](str), [*project.glob("bin/*")]
    for path, source in sources.items():
        beside += [*path.parent.glob("templates/*"), *path.parent.glob("resources/usr/bin/*")]
        beside += [*path.parent.glob("environment.y*ml")]
        for name, text in _parts(source):
            if text.strip() and not name.startswith("ADAPTISEQ_"):
                is_new = name and _NEW_EACH_RUN.search(_SCRIPT.split(text, maxsplit=1)[1])
                texts[name] += text + (pipeline.run_name if is_new else "")
    files = {path: _contents(path) for path in sorted({*beside}) if path.is_file()}
    library = [_contents(path) for path in sorted(project.glob("lib/**/*")) if path.is_file()]
    params = _without_request(pipeline.params, pipeline)
    texts[REST] = _without_settings(texts[REST])
    # A parameter may be reached in ways that do not name it.
    named = set(re.findall(r"\bparams\.(\w+)", "".join(sources.values())))

    def digest(name: str, text: str) -> str:
        used = set(re.findall(r"\bparams\.(\w+)", text))
        used |= params.keys() - named if name == REST else set()
        values = json.dumps({key: params[key] for key in used & params.keys()}, sort_keys=True)
        return keys.digest(
            _without_accessions(f"{text} {values}", pipeline.accessions),
            [contents for path, contents in files.items() if path.name in text],
            [os.environ.get(variable) for variable in _VARIABLE.findall(text)],
            pipeline.run_name if _ALWAYS_READS.search(text) else "",
            [pipeline.session, pipeline.runtime, library] if name == REST else [],
        )

    includes = " ".join(re.findall(r"\binclude\s*\{([^}]*)", "".join(sources.values())))
    return Fingerprint(
        {name: digest(name, text) for name, text in texts.items()},
        {alias: name for name, alias in re.findall(r"(\w+)\s+as\s+(\w+)", includes)},
    )


def _contents(path: Path) -> str:
    return keys.digest(path.read_bytes())


def _sources(given: list[str], project: Path) -> Iterator[tuple[Path, str]]:
    """The scripts and configs, with all that they include."""
    waiting, seen = [Path(name) for name in reversed(given)], set()
    while waiting:
        named = waiting.pop()
        forms = (named, Path(f"{named}.nf"), named / "main.nf")
        path = next((form.resolve() for form in forms if form.is_file()), None)
        if path and path not in seen:
            seen.add(path)
            text = path.read_text(errors="replace")
            yield path, text
            for name in _INCLUDE.findall(text):
                rooted = re.sub(r"^\$\{?(?:project|base)Dir\}?/", "", name)
                waiting.append((path.parent if rooted == name else project) / rooted)


def _parts(source: str) -> Iterator[tuple[str, str]]:
    """Each process and each `withName` block, then the rest; but not resources and the like."""
    rest, position = "", 0
    while block := _BLOCK.search(source, position):
        end = _closing(source, block.end())
        rest += source[position : block.start() if end else block.end()]
        position = end or block.end()
        if end:
            body = source[block.end() : end - 1]
            directives = _SECTION.split(body, maxsplit=1)[0]
            yield block[1], _hashed(directives) + body[len(directives) :].strip()
    yield REST, _hashed(rest + source[position:])


def _closing(source: str, start: int) -> int | None:
    depth = 1
    for brace in re.compile("[{}]").finditer(source, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return None


def _hashed(text: str) -> str:
    text = _EMPTY.sub("", _EMPTY.sub("", _NOT_HASHED.sub("", _COMMENT.sub("", text))))
    return "".join(f"{' '.join(line.split())}\n" for line in text.splitlines() if line.strip())


def _without_request(params: dict[str, Any], pipeline: Pipeline) -> dict[str, Any]:
    lists = set(map(os.path.normpath, pipeline.lists))

    def is_ours(key: str, value: Any) -> bool:
        if isinstance(value, list) and value != pipeline.settings.get(key):
            return all(is_ours(key, one) for one in value)
        return value in (pipeline.settings.get(key), pipeline.settings.get("max_disk")) or (
            isinstance(value, str) and os.path.normpath(Path(pipeline.launch_dir, value)) in lists
        )

    return {
        key: _without_request(value, pipeline) if isinstance(value, dict) else value
        for key, value in params.items()
        if not is_ours(key, value)
    }


def _without_settings(text: str) -> str:
    """The defaults of parameters go too, since their values count where they are used."""
    ours = "|".join(Settings.__struct_fields__)
    literal = r"""(?:'[^'\n]*'|"[^"\n]*"|[\w.]+)"""
    text = re.sub(rf"""(?:,\s*)?\b(?:{ours})\s*:\s*(?!params\b){literal}(?=\s*[,\]])""", "", text)
    text = re.sub(r"^params ?\{(?:[^{}]|\{[^{}]*\})*\}\n", "", text, flags=re.M)
    return re.sub(rf"^params\.\w+ ?= ?{literal}\n", "", text, flags=re.M)


def _without_accessions(text: str, typed: Collection[str]) -> str:
    """Only the whole list, since an accession in a filter does decide which tasks run."""
    whole = {id for entry in typed for id in re.findall(_ACCESSION, entry)}
    return _ACCESSIONS.sub(
        lambda found: "" if set(re.findall(_ACCESSION, found[0])) == whole else found[0], text
    )
