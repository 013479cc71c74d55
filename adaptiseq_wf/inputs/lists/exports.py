"""The text that a search of GEO or BioSample saves: gds_result.txt and biosample_result.txt."""

import re

from adaptiseq_wf.inputs.comments import is_comment
from adaptiseq_wf.inputs.lists.entries import Entries, is_accession, mentions, words

# A record starts with its number and ends with its accession. Other accessions in it are not read.
_FIRST_LINE = re.compile(r"\W*\d+[.:]\s")
_LAST_LINE = re.compile(
    r'(?m)^[ \t"\ufeff]*(?:(?:Series|Sample|Platform|DataSet)[ \t]+)?'
    r"Accession: *(\w+)[ \t]+ID: *\d+"
)


def is_export(text: str) -> bool:
    return bool(_LAST_LINE.search(text, 0, 100_000))


def read_export(text: str, reading: Entries) -> None:
    start = None
    for number, line in enumerate(text.split("\n"), 1):
        if is_comment(line):
            if _LAST_LINE.match(line.lstrip("# ")):
                start = None
        elif last := _LAST_LINE.match(line):
            start = None
            reading.take(last[1], number, "only GEO's series and samples have reads")
        elif start is None and _FIRST_LINE.match(line):
            start = (number, line)
        elif start is None and mentions(line):
            found = words(line)
            if all(map(is_accession, found)):
                for word in found:
                    reading.take(word, number)
            else:
                reading.reject(number, line, "belongs to no record of the search")
    if start:
        reading.reject(*start, "starts a record that has no accession; the file may be cut short")
