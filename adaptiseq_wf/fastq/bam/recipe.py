"""What a 10x BAM file's header says: how to rebuild each read, and which libraries there are."""

import re

from msgspec import Struct

from adaptiseq_wf.fastq.bam.messages import BadBam
from adaptiseq_wf.model.text import one_line

OWN = "SEQ"  # stands for the record's own bases, in place of a tag
OPTIONAL = ("TR", "BC")  # trimmed bases and the sample index
_READS = ("R1", "R2", "I1", "I2")  # in the order in which 10x_bam_to_fastq_seqnames renames them
_PART = r"(?:SEQ:QUAL|[A-Za-z]\w:[A-Za-z]\w)"
_RULE = re.compile(rf"({'|'.join(_READS)})\(({_PART}(?:,{_PART})*)\)")


class Rule(Struct, frozen=True):
    """How one read is put together."""

    mark: str  # the sequencer's name for the read, such as R1
    parts: tuple[tuple[str, str], ...]  # the tags of bases, each with the tag of their qualities
    mate: int  # 1 if the parts are in the record of the second mate, else 0

    @property
    def is_index(self) -> bool:
        return all(bases == "BC" for bases, _ in self.parts)


class Recipe(Struct, frozen=True):
    rules: tuple[Rule, ...]  # R1, R2 and so on, then the indexes
    libraries: dict[str, str]  # by read group

    @property
    def is_paired(self) -> bool:
        """Whether a spot has two records."""
        return any(rule.mate for rule in self.rules)

    def library_of(self, group: str) -> str:
        """A record that does not name its library is taken to be of the header's only one."""
        if named := self.libraries.get(group) or _library_in(group):
            return named
        listed = set(self.libraries.values())
        return listed.pop() if len(listed) == 1 else ""


def recipe_of(header: str) -> Recipe:
    lines = header.splitlines()
    parts: dict[str, tuple[tuple[str, str], ...]] = {}
    for text in _comments(lines, "10x_bam_to_fastq:"):
        if not (rule := _RULE.fullmatch(text)):
            raise BadBam(f"its header has a recipe that is not understood, {one_line(text)[:80]}")
        if rule[1] in parts:
            raise BadBam(f"its header has different recipes for {rule[1]}")
        parts[rule[1]] = tuple(re.findall(r"(\w+):(\w+)", rule[2]))
    aligned = sorted(read for read in parts if (OWN, "QUAL") in parts[read])
    if not aligned:
        raise BadBam("its header has no recipe for them (@CO 10x_bam_to_fastq)")
    if len(aligned) > 2:
        raise BadBam("its header has a recipe with more than two mates")
    renamings = _comments(lines, "10x_bam_to_fastq_seqnames:") or [",".join(_READS)]
    marks = dict(zip(_READS, renamings[0].split(","), strict=False))
    if len(renamings) > 1:
        raise BadBam("its header names the reads in different ways")
    rules = [Rule(marks.get(read, read), parts[read], int(read in aligned[1:])) for read in parts]
    rules.sort(key=lambda rule: (not rule.mark.startswith("R"), rule.mark))
    return Recipe(tuple(rules), _libraries(lines))


def _comments(lines: list[str], start: str) -> list[str]:
    """Each text is given once, though a merged file repeats its comments."""
    start = f"@CO\t{start}"
    return sorted({line.removeprefix(start).strip() for line in lines if line.startswith(start)})


def _libraries(lines: list[str]) -> dict[str, str]:
    libraries = {}
    for line in lines:
        if line.startswith("@RG\t"):
            fields = {field[:2]: field[3:] for field in line.split("\t")[1:]}
            group = fields.get("ID", "")
            labels = ":".join(fields[key] for key in ("SM", "LB") if key in fields)
            libraries[group] = _library_in(group) or one_line(labels)
    return libraries


def _library_in(group: str) -> str:
    """10x names a read group SAMPLE:LIBRARY:GEM_GROUP:FLOWCELL:LANE."""
    return one_line(group.rsplit(":", 2)[0]) if group.count(":") >= 4 else ""
