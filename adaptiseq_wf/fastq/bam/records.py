"""Turns BAM records into reads. It works on one field of many records at a time, for speed."""

from collections.abc import Sequence
from typing import Any

from pysam import AlignedSegment

from adaptiseq_wf.fastq.bam.messages import BadBam
from adaptiseq_wf.fastq.bam.recipe import OPTIONAL, OWN, Recipe

Row = tuple[str, ...]  # a spot's library and name, then the bases and qualities of each read
_COMPLEMENT = str.maketrans("ACGTMRWSYKVHDBN", "TGCAKYWSRMBDHVN")
_NOT_PRIMARY = 0x900  # secondary or supplementary
_REVERSE, _SECOND_MATE = 0x10, 0x80


class Records:
    """The primary records of a part of the file."""

    def __init__(self, records: Sequence[AlignedSegment], recipe: Recipe) -> None:
        self._recipe = recipe
        self._records = [record for record in records if not record.flag & _NOT_PRIMARY]
        self.lacking = 0  # records without a tag that the recipe needs
        self.gem_groups: set[str] = set()  # of the records that name no library

    def rows(self, mate: int) -> list[Row]:
        """The reads that the records of the first mates hold, or those of the second mates."""
        records = [one for one in self._records if bool(one.flag & _SECOND_MATE) == mate]
        if not self._recipe.is_paired and len(records) < len(self._records):
            raise BadBam("it has records of second mates, for which its header has no recipe")
        names: list[str] = [record.query_name or "" for record in records]
        columns, lacking = [self._libraries(records), names], 0
        for rule in self._recipe.rules:
            if rule.mate != mate:
                continue
            bases, qualities = [], []
            for tag, quality_tag in rule.parts:
                if tag == OWN:
                    letters, scores = _own_reads(records)
                else:
                    letters, scores = _tags(records, tag), _tags(records, quality_tag)
                if list(map(len, letters)) != list(map(len, scores)):
                    raise BadBam(f"a record's {tag} and {quality_tag} differ in length")
                lacking = max(lacking, 0 if tag in OPTIONAL else letters.count(""))
                bases.append(letters)
                qualities.append(scores)
            columns += [_joined(bases), _joined(qualities)]
        self.lacking += lacking
        return list(zip(*columns, strict=True))

    def _libraries(self, records: list[AlignedSegment]) -> list[str]:
        groups = _tags(records, "RG")
        of_group = {group: self._recipe.library_of(group) for group in set(groups)}
        libraries = [of_group[group] for group in groups]
        if "" in of_group.values():
            cells = zip(_tags(records, "CB"), libraries, strict=True)
            self.gem_groups |= {cell.partition("-")[2] for cell, named in cells if not named} - {""}
        return libraries


def _own_reads(records: list[AlignedSegment]) -> tuple[list[str], list[str]]:
    """The bases and qualities as they were sequenced."""
    if "H" in "".join([record.cigarstring or "" for record in records]):
        raise BadBam("bases were cut from its reads (hard clips)")
    bases = [record.query_sequence or "" for record in records]
    qualities = [record.query_qualities_str or "" for record in records]
    if "" in qualities:
        raise BadBam("a record has no bases, or no qualities")
    for place, record in enumerate(records):
        if record.flag & _REVERSE:
            bases[place] = bases[place].translate(_COMPLEMENT)[::-1]
            qualities[place] = qualities[place][::-1]
    return bases, qualities


def _tags(records: list[AlignedSegment], tag: str) -> list[str]:
    """An absent tag is empty."""
    values: list[Any]
    try:
        values = [record.get_tag(tag) for record in records]
    except KeyError:
        values = [r.get_tag(tag) if r.has_tag(tag) else "" for r in records]
    if set(map(type, values)) - {str}:
        raise BadBam(f"a record's tag {tag} is not text")
    return values


def _joined(parts: list[list[str]]) -> list[str]:
    parts = [part for part in parts if any(part)] or parts[:1]
    return parts[0] if len(parts) == 1 else list(map("".join, zip(*parts, strict=True)))
