"""The words of a list: which are accessions, which were meant to be, and how much each covers."""

import re
import unicodedata
from enum import IntEnum
from itertools import takewhile

from msgspec import Struct

from adaptiseq_wf.inputs.comments import NOT_AN_ERROR, NUMBER
from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause, InputError
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.model.text import one_line

MAX_ENTRIES = 500_000
MAX_RANGE = 10_000  # a longer one is more likely a typo
_UNKNOWN_FORM = "no archive has accessions of this form"


class Level(IntEnum):
    RUN = 0
    EXPERIMENT = 1
    SAMPLE = 2
    PROJECT = 3


# In the order of preference, where a table names one thing in several ways.
PREFIXES = (
    (Level.RUN, "[EDSCH]RR"),
    (Level.EXPERIMENT, "[EDSCH]RX"),
    (Level.SAMPLE, "GSM"),
    (Level.SAMPLE, "[EDS]RS"),
    (Level.SAMPLE, "SAM[EDNC][A-Z]?"),
    (Level.PROJECT, "[EDS]RP|[CH]RA"),
    (Level.PROJECT, "PRJ[A-Z]{0,2}"),
    (Level.PROJECT, "GSE"),
    (Level.PROJECT, "E-[A-Z]{4}-"),
    (Level.PROJECT, r"[EDS]RA(?=\d{4})"),  # a submission; ERA5 and SRA1 are names
)
_PREFIX = "|".join(prefix for _, prefix in PREFIXES)
_ATTEMPT = re.compile(f"(?:{'|'.join(f'({p})' for _, p in PREFIXES)})[A-Z ._-]?\\d", re.IGNORECASE)
_MENTION = re.compile(rf"(?<![A-Z0-9])(?:{_PREFIX})[A-Z ._-]?\d", re.IGNORECASE)
_LOOKALIKE = re.compile(
    r"[^\s\d]{0,6}\d{5,}\S*|[A-Z]{3,6}\d{3,}|[A-Z]-[A-Z]{4}-\d+|[EDSC]R[RXSP][A-Z\d?]{5,}"
)
# Their numbers can be as short as a label's, as in batch123, so only the letters tell a typo.
_SHORT_NUMBERED = ("GSE", "GSM", "PRJNA", "PRJEB", "PRJDB", "PRJCA")
_RANGE = r"\s*(?:[-\u2013\u2014~\u2026]|\.{2,3}|\bto\b|\bthrough\b)\s*"
# A range, or an accession with a space in it, stays one word.
_WORD = re.compile(
    rf"(?:{_PREFIX})\d+{_RANGE}(?:(?:{_PREFIX})\d+|\d{{3,}}(?=\s*$))"
    rf"|(?:{_PREFIX}) \d[^\s,;|]*|[^\s,;|\u3001]+",
    re.IGNORECASE,
)
_VERSIONED = re.compile(r"([EDS]RR\d+)\.\d{1,2}", re.IGNORECASE)
_ENDS = re.compile(rf"([A-Z]+)(\d{{1,12}})({_RANGE})(\1)?(\d{{1,12}})", re.IGNORECASE)
_HASH = re.compile(rf"(?<![^\s\d,;])#{NOT_AN_ERROR}({NUMBER})?")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*[mK]|[\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff\x1a]")
_EDGES = "\"'`()[]{}<>.:*-\u2018\u2019\u201c\u201d\u2022\ufffd"
_RUN_HEADER = re.compile(r"((sra|ena|gsa)_?)?(runs?|[sec]rrs?)(_?(acc|accession|id|number|no)s?)?")
_HEADER = re.compile(
    r"((sra|ena|gsa|geo|secondary)_?)?"
    r"(acc|accession|id|run|[sec]rr|experiment|(bio)?sample|(bio)?project|study|series)s?"
    r"(_?(acc|accession|id|name|number|no)s?)?"
)
_SOURCES = ("source", "origin", "reference", "title")
_LINKING = frozenset(("of", "from", "for", "in", "like", "as", "under", "to", "by", "see"))


def words(text: str) -> list[str]:
    """The words of a line or cell, without quotes, bullets or a trailing comment."""
    if text.isascii() and text.isalnum():
        return [text]
    text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    if "#" in text:
        text = " ".join(map(uncommented, text.split("\n")))
    return [word for found in _WORD.findall(text) if (word := found.strip(_EDGES))]


def uncommented(line: str) -> str:
    """A line without its trailing comment. The # of "mouse #1 SRR1000001" starts none."""
    for mark in _HASH.finditer(line):
        if not (mark[1] and _MENTION.search(line, mark.end())):
            line = line[: mark.start()]
            break
    return _HASH.sub(r" \1", line)


def mentions(text: str) -> bool:
    """A quick test for anything in `text` that starts like an accession."""
    return bool(
        _MENTION.search(text if text.isascii() and "\x1b" not in text else " ".join(words(text)))
    )


def leading(cell: str) -> list[str]:
    """The accessions, mistyped ones too, that a cell starts with."""
    if cell.isascii() and cell[:1].isalnum() and not _ATTEMPT.match(cell):
        return []  # most cells of a large table end here
    return list(takewhile(_ATTEMPT.match, words(cell)))


def rank_of(word: str) -> int | None:
    """The place in PREFIXES of a word that is an accession, or a mistyped one."""
    match = _ATTEMPT.match(word)
    return match.lastindex - 1 if match and match.lastindex else None


def level_of(word: str) -> Level | None:
    rank = rank_of(word)
    return None if rank is None else PREFIXES[rank][0]


def is_accession(word: str) -> bool:
    """Whether a word is an accession, a run with its version, or a range."""
    return kind_of(_plain(word)) is not None or _range(word) is not None


def accessions_of(word: str) -> list[str]:
    """What a word stands for, which is nothing if it is mistyped."""
    if kind_of(plain := _plain(word)):
        return [plain]
    prefix, width, numbers = _range(word) or ("", 0, range(0))
    return [f"{prefix}{number:0{width}}" for number in numbers]


def _plain(word: str) -> str:
    versioned = "." in word and _VERSIONED.fullmatch(word)
    return (versioned[1] if versioned else word).upper() if word.isascii() else ""


def _range(word: str) -> tuple[str, int, range] | None:
    """The letters, the count of digits and the numbers of SRR1000005-SRR1000009 or SRR1000005-9."""
    match = _ENDS.fullmatch(word)
    if not match or not kind_of(_plain(match[1] + match[2])) or level_of(word) is Level.PROJECT:
        return None
    prefix, first, dash, repeated, last = match.groups()
    if not repeated and len(last) < len(first):
        if len(last) > 3 or dash != dash.strip():  # as likely a year or a count
            return None
        last = first[: -len(last)] + last
    numbers = range(int(first), int(last) + 1)
    return (prefix.upper(), len(first), numbers) if 1 < len(numbers) <= MAX_RANGE else None


def is_lookalike(word: str) -> bool:
    """Whether a word has an accession's shape all the same: SSR1234567, 1234567, SRRXXXXXX."""
    if short := re.fullmatch(r"([A-Za-z]{2,6})\d{3,4}", word):
        letters = short[1].upper()
        if any(_is_slip(letters, prefix) for prefix in _SHORT_NUMBERED):
            return True
    return bool(_LOOKALIKE.fullmatch(word))


def _is_slip(typed: str, meant: str) -> bool:
    """Whether the letters are out of order, or one is wrong, missing or too many."""
    if len(typed) == len(meant):
        return sorted(typed) == sorted(meant) or sum(map(str.__ne__, typed, meant)) == 1
    short, long = sorted((typed, meant), key=len)
    return any(long[:at] + long[at + 1 :] == short for at in range(len(long)))


def is_run_header(cell: str) -> bool:
    return len(cell) < 40 and bool(_RUN_HEADER.fullmatch(column_name(cell)))


def is_header(cell: str) -> bool:
    return len(cell) < 40 and bool(_HEADER.fullmatch(column_name(cell)))


def is_phrase(label: str) -> bool:
    """Whether the words before an accession speak of it, as "Runs of" does, or only name it."""
    *before, last = column_name(label).split("_")
    return last in _LINKING or (is_header(last) and not _LINKING.isdisjoint(before))


def is_title(text: str, project: str) -> bool:
    """Whether a line says where a list is from. "liver,PRJNA1" may as well ask for a project."""
    label = text[: max(text.upper().find(project.upper()), 0)]
    if is_phrase(label) or is_header(label) or label.rstrip().endswith(("(", "[")):
        return True
    last = column_name(label).rpartition("_")[2]
    set_apart = re.search(r"[,;|\t]\W*$", label)
    return last in _SOURCES or (is_header(last) and not set_apart)


def shown(text: str) -> str:
    text = one_line(text[:200])
    return text if len(text) <= 60 else f"{text[:57]}..."


class Entries(Struct):
    """What one source has yielded so far. Dicts keep the first-seen order and drop repeats."""

    name: str
    unit: str = "line"
    accessions: dict[str, None] = {}
    malformed: dict[str, Failure] = {}

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def take(self, word: str, line: int = 0, otherwise: str = _UNKNOWN_FORM) -> None:
        """A word that was typed has no `line`. `otherwise` is said if there is no better hint."""
        if found := accessions_of(word):
            self.accessions.update(dict.fromkeys(found))
            self._check_size()
        else:
            place = f" ({self.place(line)})" if line else ""
            self._fail(shown(word), f"{_hint(word) or otherwise}{place}")

    def reject(self, line: int, text: str, why: str) -> None:
        """Report a whole line. Its place is its ID, since its text may be a valid accession."""
        self._fail(self.place(line), f"{shown(text)!r} {why}")

    def add(self, other: "Entries") -> None:
        self.accessions |= other.accessions
        for failure in other.malformed.values():
            self.malformed.setdefault(failure.id, failure)
        self._check_size()

    def ambiguous(self, line: int, why: str) -> InputError:
        return InputError(f"{self.place(line)}: {why}")

    def _fail(self, id: str, message: str) -> None:
        self.malformed.setdefault(id, Failure(id, Cause.MALFORMED, message))
        self._check_size()

    def _check_size(self) -> None:
        if len(self.accessions) + len(self.malformed) > MAX_ENTRIES:
            raise InputError(f"{self.name} is past the limit of {MAX_ENTRIES:,} entries")


def _hint(word: str) -> str:
    word = word[:200].upper()
    if re.fullmatch(rf"(?:{_PREFIX})\d+{_RANGE}(?:{_PREFIX})?\d+", word, re.IGNORECASE):
        return (
            f"a range is written SRR1000005-SRR1000009, and has up to {MAX_RANGE:,} runs, "
            "experiments or samples"
        )
    if "://" in word:
        return "the link does not lead to an archive's page or file for one accession"
    kinds = "|".join(kind.value for kind in Kind)
    if inside := re.search(rf"(?<![A-Z])({kinds})(?![A-Z\d])", word.replace(" ", "")):
        return f"did you mean {inside[1]}?"
    if re.fullmatch(r"[EDS]R[RXSPA]\d{1,5}", word):
        return "it needs at least six digits"
    return ""
