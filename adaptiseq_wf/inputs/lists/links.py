"""Links to an archive's pages and files, read as the accessions that they lead to."""

import re
from urllib.parse import parse_qsl, unquote

from adaptiseq_wf.inputs.lists.entries import Level, is_accession, leading, level_of, rank_of, words

_HOSTS = (
    r"(?:[\w-]+[.@])*(?:nih\.gov|ebi\.ac\.uk|nig\.ac\.jp|cncb\.ac\.cn|big\.ac\.cn|identifiers\.org)"
    r"|(?:sra-pub-|cncb-gsa)[\w.-]+"
)
_LINK = re.compile(
    rf"""(?<![^\s"'(<\[,;|])(?:[a-z3]+://)?(?:{_HOSTS}):?/[^\s"'<>;|),]*"""
    r"""(?:,[A-Z]{3,5}\d[^\s"'<>;|),]*)*""",  # as in ?acc=SRR1000001,SRR1000002
    re.IGNORECASE,
)
_NAME = re.compile(r"E-[A-Z]{4}-\d+|[A-Z0-9]+", re.IGNORECASE)


def is_link(text: str) -> bool:
    return "://" in text or bool(_LINK.match(text))


def without_links(cells: list[str]) -> list[str]:
    """Replace each link by its accessions. A link to the project of the row's run stays."""
    if not any("/" in cell and _LINK.search(cell) for cell in cells):
        return cells
    rest = [word for cell in cells for word in words(_LINK.sub(" ", cell))]
    plain = [word for word in rest if leading(word) and is_accession(word)]
    narrowest = min(map(_level, plain), default=len(Level))
    ranks = set(map(rank_of, plain))

    def replace(link: re.Match[str]) -> str:
        found = _accessions(link[0])
        if found and (_level(found[0]) < narrowest or rank_of(found[0]) in ranks):
            return " ".join(found)
        return link[0]

    return [_LINK.sub(replace, cell) if "/" in cell else cell for cell in cells]


def _accessions(link: str) -> list[str]:
    """The link's narrowest accessions; none if its page is a selection that we cannot repeat."""
    path, _, query = link.partition("?")
    asked: list[str] = []
    for key, value in parse_qsl(query):
        names = _NAME.findall(re.sub(r"(?i)\[[\w ]*\]|\bor\b", " ", value))
        if key == "f" or (key in ("term", "query", "q") and not all(map(is_accession, names))):
            return []
        asked += filter(is_accession, names)
    # A folder comes before its files, whose names are the submitter's.
    in_path = list(filter(is_accession, _NAME.findall(unquote(path))))
    found = asked + sorted(in_path, key=lambda name: rank_of(name) or 0)[:1]
    return [name for name in found if _level(name) == min(map(_level, found))]


def _level(word: str) -> int:
    return level_of(word) or Level.RUN
