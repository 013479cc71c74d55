"""A list with no named columns: each line is read by what it holds, beside its neighbours."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise, takewhile

from msgspec import Struct

from adaptiseq_wf.inputs.comments import is_numbered
from adaptiseq_wf.inputs.lists.columns import (
    check_titles,
    is_total,
    repeated_project,
    title_or_project,
)
from adaptiseq_wf.inputs.lists.entries import (
    Entries,
    Level,
    is_accession,
    is_header,
    is_lookalike,
    is_phrase,
    is_run_header,
    is_title,
    leading,
    level_of,
    mentions,
    shown,
    uncommented,
    words,
)
from adaptiseq_wf.inputs.lists.links import without_links
from adaptiseq_wf.inputs.tables import Row
from adaptiseq_wf.model.accessions import Kind, kind_of


class _Line(Struct, gc=False):
    number: int
    cells: list[str]  # a table's cells, or else words
    text: str
    found: tuple[tuple[int, str], ...] = ()  # accessions, mistyped ones too, with their columns
    levels: tuple[Level, ...] = ()  # of those accessions, narrowest first
    label: str = ""  # what stands before the first of them
    bare: bool = True  # the line holds only accessions

    @property
    def is_project(self) -> bool:
        return self.levels == (Level.PROJECT,)

    @property
    def whole_label(self) -> str:
        return " ".join(self.cells[: self.found[0][0]])

    @property
    def is_header(self) -> bool:
        named = is_header(self.text) or any(map(is_run_header, self.cells[:1]))
        return named and not mentions(self.text)


class _Pattern(Struct, frozen=True):
    """What the lines of runs, experiments and samples have in common."""

    count: int
    bare: int
    labelled: bool  # most have a label first
    keyed: bool  # most labels only say what kind of accession follows
    nested: bool  # most also name what they belong to
    width: int  # accessions on the first


def read_rows(rows: Iterable[Row], reading: Entries) -> None:
    kept = (
        (number, _before_comment(number, without_links(cells), reading)) for number, cells in rows
    )
    lines = [_Line(number, cells, " ".join(filter(None, cells))) for number, cells in kept]
    _read(lines, reading, delimited=True)


def _before_comment(number: int, cells: list[str], reading: Entries) -> list[str]:
    """A comment after an accession runs to the end of the line, commas and all."""
    for index, cell in enumerate(cells):
        if "#" not in cell or is_numbered(cell) or len(uncommented(cell)) == len(cell):
            continue
        if re.search(r"#\d", cell) or not any(map(leading, cells[: index + 1])):
            continue
        if cell.startswith("#") and leading(cell[1:]) and any(map(leading, cells[index + 1 :])):
            raise reading.ambiguous(
                number,
                f"the # of {shown(cell)} may switch off that accession, or the rest of the line; "
                "put one accession on a line",
            )
        return cells[: index + 1]
    return cells


def read_text(texts: Iterable[tuple[int, str]], reading: Entries) -> None:
    plain = ((number, without_links([text])[0]) for number, text in texts)
    _read([_Line(number, words(text), text) for number, text in plain], reading, delimited=False)


def _read(lines: list[_Line], reading: Entries, delimited: bool) -> None:
    label_columns = _label_columns(lines)
    for line in lines:
        _find(line, label_columns)
    pattern = _pattern([line for line in lines if line.levels and not line.is_project])
    any_unlabelled = any(line.levels and not line.label for line in lines)
    projects: dict[str, list[str]] = {}
    above = takewhile(lambda line: not line.levels or (line.is_project and line.label), lines)
    header = max((line.number for line in above if line.is_header), default=0)
    titles: list[Row] = []
    started = False
    for line, following in pairwise([*lines, _Line(0, [], "")]):
        if not line.levels:
            _read_other_line(line, reading, started or 0 < header < line.number)
        elif (
            line.is_project
            and line.label
            and not started
            and _may_be_title(line, pattern, delimited)
        ):
            if not pattern.count and not any_unlabelled:
                reading.reject(line.number, line.text, "is not read as a whole project to fetch")
            elif _is_like_an_entry(line, pattern, delimited, above_header=line.number < header):
                raise reading.ambiguous(line.number, title_or_project(line.found[0][1]))
            else:
                titles.append((line.number, line.cells))
        else:
            started = True
            if why := _why_rejected(line, pattern, delimited):
                reading.reject(line.number, line.text, why)
                continue
            if line.is_project:
                _check_project(line, following, pattern, projects, reading)
            _take(line, pattern, delimited, reading)
    check_titles(titles, reading)


def _label_columns(lines: list[_Line]) -> set[int]:
    """Columns that several lines fill, and none with an accession."""
    filled: Counter[int] = Counter()
    used: set[int] = set()
    for line in lines:
        if len(line.cells) > 1:
            filled.update(index for index, cell in enumerate(line.cells) if cell)
        used.update(i for i, cell in enumerate(line.cells) if any(map(is_accession, leading(cell))))
    return {index for index, count in filled.items() if count > 1} - used


def _find(line: _Line, label_columns: set[int]) -> None:
    found = [(index, word) for index, cell in enumerate(line.cells) for word in leading(cell)]
    sure = [w for _, w in found if is_accession(w) and level_of(w) is not Level.PROJECT]
    if sure and len(found) > len(sure):
        # Beside a real accession, SRP54_ko names a sample and SRR1_1.fastq a file: no typos.
        derived = (f"{sure[0]}_", f"{sure[0]}.")
        found = [(i, w) for i, w in found if i not in label_columns and not w.startswith(derived)]
    wanted = [(i, w) for i, w in found if kind_of(w.upper()) is not Kind.SUBMISSION]
    if wanted and not sure and len(found) < sum(map(bool, line.cells)):
        found = wanted  # in a row about a project, a submission only says where it came in
    if found:
        line.found = tuple(found)
        line.levels = tuple(sorted({level_of(word) or Level.RUN for _, word in found}))
        line.label = next(filter(None, line.cells[: found[0][0]]), "")
        line.bare = len(found) == sum(len(words(cell)) for cell in line.cells)


def _pattern(narrow: list[_Line]) -> _Pattern:
    return _Pattern(
        count=len(narrow),
        bare=sum(line.bare for line in narrow),
        labelled=2 * sum(bool(line.label) for line in narrow) > len(narrow),
        keyed=2 * sum(is_header(line.whole_label) for line in narrow if line.label) > len(narrow),
        nested=2 * sum(len(line.levels) > 1 for line in narrow) > len(narrow),
        width=len(narrow[0].found) if narrow else 0,
    )


def _may_be_title(line: _Line, pattern: _Pattern, delimited: bool) -> bool:
    """Whether a first line, as in "Runs of PRJNA1", may only say where the list is from."""
    if not pattern.count:
        return not delimited and not line.label.isdigit()
    return not pattern.labelled or is_header(line.label) or (not delimited and len(line.cells) > 2)


def _is_like_an_entry(title: _Line, pattern: _Pattern, delimited: bool, above_header: bool) -> bool:
    """Whether nothing sets a title apart from the lines below it."""
    if is_phrase(title.whole_label):
        return False
    if not above_header and (not pattern.count or pattern.keyed):
        return True
    if not above_header and pattern.labelled:
        return not any(map(is_header, words(title.whole_label)))
    return not is_title("\t".join(title.cells) if delimited else title.text, title.found[0][1])


def _why_rejected(line: _Line, pattern: _Pattern, delimited: bool) -> str | None:
    if line.is_project and pattern.nested:
        return "has a project, but no run or sample like the other lines"
    if line.label and not delimited and not line.label.isdigit():
        if line.is_project:
            return "is not read as a whole project to fetch"
        if not pattern.labelled:
            return "does not start with its accession"
    return None


def _read_other_line(line: _Line, reading: Entries, started: bool) -> None:
    """Report a line with no accession, unless it is a title or header."""
    found = words(line.text)
    if not found or line.is_header or is_total(line.cells):
        return
    typos = [word for word in found if is_lookalike(word) or mentions(word)]
    if len(found) == 1 and (started or typos):
        reading.take(found[0], line.number)
    elif started or (typos and is_lookalike(found[0])) or _mentions_part(found):
        reading.reject(line.number, line.text, "was not understood")
    elif is_accession(found[-1]) and not is_title(line.text, found[-1]):
        raise reading.ambiguous(line.number, title_or_project(found[-1]))


def _mentions_part(found: list[str]) -> bool:
    return any(is_accession(word) and level_of(word) is not Level.PROJECT for word in found)


def _check_project(
    line: _Line, following: _Line, pattern: _Pattern, seen: dict[str, list[str]], reading: Entries
) -> None:
    """Stop where a project is as likely a heading, or a fact about a row, as a request."""
    project = line.found[0][1].upper()
    heads_lines = (
        line.text.rstrip().endswith(":")
        or following.is_header
        or _indent(following) > _indent(line) + 1
    )
    heads_columns = len(line.found) == pattern.width > 1
    unlike = pattern.bare == (0 if line.bare else pattern.count)
    if pattern.count and (heads_lines or heads_columns or unlike or is_header(line.label)):
        raise reading.ambiguous(line.number, title_or_project(project))
    if not line.bare and seen.setdefault(project, line.cells) != line.cells:
        raise reading.ambiguous(line.number, repeated_project(project))


def _indent(line: _Line) -> int:
    return len(re.split(r"\w", line.text.expandtabs(), maxsplit=1)[0])


def _take(line: _Line, pattern: _Pattern, delimited: bool, reading: Entries) -> None:
    """Take a line's narrowest accessions: any wider one says only where they belong."""
    if len(line.levels) > 1 and line.bare and (pattern.count < 2 or not pattern.nested):
        raise reading.ambiguous(
            line.number,
            f"{shown(line.text)!r} may be a list, or a table's row in which only the "
            "narrowest accession counts; put one accession on a line, or add a header row",
        )
    chosen = [(index, word) for index, word in line.found if level_of(word) is line.levels[0]]
    several = len({word.upper() for _, word in chosen}) > 1
    columns = {index for index, _ in line.found}
    others = {
        index: cell
        for index, cell in enumerate(line.cells)
        if index > chosen[0][0] and index not in columns and cell and not is_numbered(cell)
    }
    between = [cell for index, cell in others.items() if index < chosen[-1][0]]
    if several and not delimited and not all(map(is_lookalike, between)):
        reading.reject(line.number, line.text, "has words between its accessions")
        return
    for _, word in chosen:
        reading.take(word, line.number)
    # Where no other line has labels, this line's other cells were meant as entries.
    if not line.is_project and pattern.bare >= pattern.count - 1:
        for cell in others.values():
            if (several and not line.label) or is_lookalike(cell):
                reading.take(cell, line.number)
