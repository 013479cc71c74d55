"""What a file's name says: whether it can be used, and which reads it holds."""

import re
from collections.abc import Iterable, Mapping, Sequence

from adaptiseq_wf.model.manifest import File, Role
from adaptiseq_wf.model.results import DeliveredFile
from adaptiseq_wf.model.text import one_line

_OUR_NAMES = re.compile(
    r"(manifest|metadata)\.tsv|(success|fail)\.log|samplesheet\.csv|report\.html"
    r"|checksums\.md5|.*\.part(\.meta|\.d)?",
    re.IGNORECASE,
)
_MAX_NAME = 220  # bytes; leaves room for our suffixes under the usual 255
_FASTQ = re.compile(r"\.(fastq|fq)(\.gz|\.bz2)?$", re.IGNORECASE)
_PACKED = re.compile(r"(?<!\.tar)\.(gz|bz2)$", re.IGNORECASE)
_INDEX_READ = re.compile(r"[._-]I[12](_\d{3})?$", re.IGNORECASE)
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"  # of a word within a name
# Marks that say "read", as in R1, pair1 and fwd. GSA's f1 and r2 are told apart by the digit.
_NAMED_READ = re.compile(
    rf"{_START}(?:(?:[rf]|(?:read|pair|mate|end|pe)[._-]?)(?P<number>[1-4])|(?P<kept>[12])P"
    rf"|(?P<forward>forward|fwd|for|f)|reverse|rev|r){_END}",
    re.IGNORECASE,
)
_LAST_NUMBER = re.compile(
    rf"{_START}(?P<number>[1-4])"
    r"(?=(?:[._-](?:\d{3}|sequence|clean|raw|trim(?:med)?|filt(?:ered)?|paired))*$)",
    re.IGNORECASE,
)
_ARCHIVE_NUMBER = re.compile(r"[EDS]RR\d+_([1-9]\d?)|CRR\d+_[fr]([1-9])")
_LANE = re.compile(
    rf"{_START}(?:(?:L|lane|part|chunk|split)[._-]?\d+|0\d\d+(?=$)){_END}", re.IGNORECASE
)
_UNPAIRED = re.compile(rf"{_START}(?:unpaired|single(?:ton)?s?|orphans?|[12]U){_END}", re.I)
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


def made_names(id: str, ending: str) -> list[str]:
    """The names that ENA, a conversion or a merge may give to the FASTQ of a run or group."""
    return [f"{id}{mark}.{ending}" for mark in ("", *(f"_{n}" for n in range(1, 7)))]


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
    if len(set(stems)) < len(stems):  # one file under two endings
        return ["other"] * len(stems)
    if len(stems) < 2 or _are_chunks(stems):
        return ["single"] * len(stems)
    strays = {stem for stem in stems if _UNPAIRED.search(stem)}
    if lanes := _lanes([stem for stem in stems if stem not in strays] or stems):
        mates = {stem: role for lane in lanes for role, stem in lane.items()}
        unmarked = set(stems) - strays - mates.keys()
        if len(unmarked) <= len(lanes):
            return [mates.get(stem, "unpaired") for stem in stems]
    roles = [_own_role(stem) for stem in stems]
    if len(set(roles)) == len(roles):
        return roles
    if sorted(stem.rpartition("_")[2] for stem in stems) == ["consensus", "subreads"]:
        return ["single" if stem.endswith("subreads") else "other" for stem in stems]
    return ["other"] * len(stems)  # names that say nothing, or two things: guess no mates


def _are_chunks(stems: list[str]) -> bool:
    """Whether the names differ only in a lane or chunk, or in a count that starts at 0."""
    if len({_LANE.sub("", stem) for stem in stems}) == 1:
        return True
    counted = {re.sub(r"\d+$", "", stem) for stem in stems}
    return len(stems) > 3 and len(counted) == 1 and f"{min(counted)}0" in stems


def _own_role(stem: str) -> Role:
    if match := _ARCHIVE_NUMBER.fullmatch(stem):
        return f"R{match[1] or match[2]}"
    numbered = [mark for mark in _NAMED_READ.finditer(stem) if mark["number"]]
    last = numbered[-1] if numbered else _LAST_NUMBER.search(stem)
    return _role_of(last) if last else "unpaired"


def _role_of(mark: re.Match[str]) -> Role:
    found = mark.groupdict()
    return f"R{found['number'] or found.get('kept') or (1 if found['forward'] else 2)}"


def _lanes(stems: list[str]) -> list[dict[Role, str]] | None:
    """Sets of names that differ only in the mark of the read, if there is one way to form them."""
    named = {stem: list(_NAMED_READ.finditer(stem))[::-1] for stem in stems}
    last = {stem: mark for stem in stems if (mark := _LAST_NUMBER.search(stem))}
    by_number = _complete(last)
    # From the end: in wt_R1_R2, the first is a replicate.
    for place in range(max(map(len, named.values()))):
        marks = {stem: found[place] for stem, found in named.items() if place < len(found)}
        if by_name := _complete(marks):
            # wt_R1_1 to wt_R2_2 may be replicates of mates, or mates in chunks.
            return by_name if by_number in (None, by_name) else None
    return by_number


def _complete(marks: Mapping[str, re.Match[str]]) -> list[dict[Role, str]] | None:
    lanes: dict[tuple[str, str], dict[Role, str]] = {}
    for stem, mark in marks.items():
        lanes.setdefault((stem[: mark.start()], stem[mark.end() :]), {})[_role_of(mark)] = stem
    shapes = {frozenset(lane) for lane in lanes.values()}
    whole = sum(map(len, lanes.values())) == len(marks)
    if not whole or len(shapes) != 1 or not shapes.pop() >= {"R1", "R2"}:
        return None
    return [lanes[key] for key in sorted(lanes)]


def lanes_of(roles: Mapping[str, Role]) -> list[dict[Role, str]] | None:
    """One run's R1, R2 and further reads in the sets that pair up, each as names by role.

    None if a role has several files, and their names do not tell which go together.
    """
    numbered = {name: role for name, role in roles.items() if re.fullmatch(r"R\d+", role)}
    if len(set(numbered.values())) == len(numbered):
        return [{role: name for name, role in numbered.items()}] if numbered else []
    names = {_PACKED.sub("", _FASTQ.sub("", name)): name for name in numbered}
    lanes = [
        {role: names[stem] for role, stem in lane.items()} for lane in _lanes(list(names)) or ()
    ]
    found = {name: role for lane in lanes for role, name in lane.items()}
    return lanes if found == numbered else None


def is_index_run(files: Sequence[File | DeliveredFile]) -> bool:
    """Whether these are the files of a run that holds sample indexes and nothing else."""
    return bool(files) and all(map(is_index_read, files))


def is_index_read(file: File | DeliveredFile) -> bool:
    """The index of a BAM or CRAM file has the same role."""
    return file.role == "index" and file.name.rpartition(".")[2].lower() not in OTHER_ROLES


def holds_reads(role: Role) -> bool:
    """Whether a file of this role is FASTQ."""
    return role in ("single", "unpaired", "barcode") or re.fullmatch(r"R\d+", role) is not None
