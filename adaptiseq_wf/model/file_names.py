"""What a file's name says: whether it can be used, and which reads it holds."""

import re
from collections.abc import Iterable

from adaptiseq_wf.model.manifest import Role
from adaptiseq_wf.model.text import one_line

_OUR_NAMES = re.compile(
    r"(manifest|metadata)\.tsv|(success|fail)\.log|samplesheet\.csv|report\.html"
    r"|.*\.part(\.meta|\.d)?",
    re.IGNORECASE,
)
_MAX_NAME = 220  # bytes; leaves room for our suffixes under the usual 255
_FASTQ = re.compile(r"\.(fastq|fq)(\.gz|\.bz2)?$", re.IGNORECASE)
_PACKED = re.compile(r"(?<!\.tar)\.(gz|bz2)$", re.IGNORECASE)
_INDEX_READ = re.compile(r"[._-]I[12](_001)?$", re.IGNORECASE)
_READ_NUMBERS = (
    re.compile(r"^[EDS]RR\d+_([1-9]\d?)$"),
    re.compile(r"^CRR\d+_[fr]([1-9])$"),  # the digit is the mate, not the letter
    re.compile(r".*[._-](?:R|read)([1-4])(?:[._-]|$)", re.IGNORECASE),
    re.compile(r".*[._-]f?([1-4])(?:[._](?:001|sequence|clean|raw))?$", re.IGNORECASE),
)
OTHER_ROLES = {
    **dict.fromkeys(("sra", "sralite"), "sra"),
    **dict.fromkeys(("bam", "cram"), "bam"),
    **dict.fromkeys(("bai", "crai", "csi", "pbi"), "index"),
}


def is_safe_name(name: str) -> bool:
    """Whether `name` stays in its folder, is not one of ours, and is no option or formula."""
    return (
        re.fullmatch(r"""[^-.=+@'"~/\\][^/\\]*""", name) is not None
        and name == one_line(name)
        and len(name.encode()) <= _MAX_NAME
        and not _OUR_NAMES.fullmatch(name)
    )


def is_fastq(name: str) -> bool:
    return _FASTQ.search(name) is not None


def compression_of(name: str) -> str:
    """The ending .gz or .bz2 in lower case, or "" if a file has neither."""
    return next((end for end in (".gz", ".bz2") if name.lower().endswith(end)), "")


def roles_by_name(names: Iterable[str], all_fastq: bool = False) -> dict[str, Role]:
    """The role of each of one run's files, from their names and never their order.

    `all_fastq` is the archive's word that a bare .gz holds FASTQ.
    """
    roles: dict[str, Role] = {}
    stems: dict[str, str] = {}
    for name in names:
        suffix = _FASTQ.search(name) or (_PACKED.search(name) if all_fastq else None)
        if not suffix:
            roles[name] = OTHER_ROLES.get(name.rpartition(".")[2].lower(), "other")
        elif _INDEX_READ.search(stem := name[: suffix.start()]):
            roles[name] = "index"
        else:
            stems[name] = stem
    return roles | dict(zip(stems, _read_roles(list(stems.values())), strict=True))


def _read_roles(stems: list[str]) -> list[Role]:
    if len(stems) == 1:
        return ["single"]
    roles = [_read_role(stem) for stem in stems]
    if len(set(roles)) == len(roles):
        return roles
    if sorted(stem.rpartition("_")[2] for stem in stems) == ["consensus", "subreads"]:
        return ["single" if stem.endswith("subreads") else "other" for stem in stems]
    return ["other"] * len(stems)  # several lanes, or names that say nothing: guess no mates


def _read_role(stem: str) -> Role:
    for pattern in _READ_NUMBERS:
        if match := pattern.match(stem):
            return f"R{match[1]}"
    return "unpaired"


def holds_reads(role: Role) -> bool:
    """Whether a file of this role is FASTQ."""
    return role in ("single", "unpaired") or re.fullmatch(r"R\d+", role) is not None
