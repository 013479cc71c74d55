"""Whether a list's text is a table, and its rows if it is."""

from adaptiseq_wf.inputs.lists.columns import NamedColumns
from adaptiseq_wf.inputs.lists.entries import leading, mentions, words
from adaptiseq_wf.inputs.lists.links import without_links
from adaptiseq_wf.inputs.tables import DELIMITERS, QuotingError, Row, split_rows

_SAMPLE = 100_000  # characters


def named_delimiter(text: str, named: NamedColumns) -> str | None:
    """The delimiter that makes the widest header with a column that the user has named."""
    widths = {}
    for delimiter in (*DELIMITERS, " ") if named.names else ():
        rows = rows_of(text[:_SAMPLE], delimiter)
        if (header := named.header(rows)) is not None:
            widths[delimiter] = len(rows[header][1])
        if delimiter == DELIMITERS[-1] and widths:
            break  # spaces are the last resort, since titles have them
    return max(widths, key=widths.__getitem__, default=None)


def find_delimiter(text: str) -> str | None:
    """The delimiter that sets the most accessions apart, if most lines are a table's rows."""
    sample = text[:_SAMPLE]
    scores = {}
    for delimiter in filter(sample.__contains__, DELIMITERS):
        rows = [without_links(c) for _, c in rows_of(sample, delimiter) if any(map(mentions, c))]
        found = [[c for c in cells if leading(c)] if len(cells) > 1 else [] for cells in rows]
        if 2 * sum(map(bool, found)) > len(rows):
            pure = [leading(c) for cells in found for c in cells if leading(c) == words(c)]
            scores[delimiter] = (sum(map(len, pure)), len(pure))
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and any(scores[best]) else None


def rows_of(text: str, delimiter: str, name: str = "") -> list[Row]:
    """Quotes are only characters where they do not pair up, or would swallow whole rows."""
    try:
        rows = list(split_rows(text.split("\n"), delimiter, name))
        continued = (cell.partition("\n")[2] for _, cells in rows for cell in cells if "\n" in cell)
        if not any(leading(part) for rest in continued for part in _parts(rest, delimiter)):
            return rows
    except QuotingError:
        pass
    return list(split_rows(text.split("\n"), delimiter, name, quoted=False))


def _parts(lines: str, delimiter: str) -> list[str]:
    """The cells that `lines` would give, if they were rows."""
    return [c for line in lines.split("\n") if delimiter in line for c in line.split(delimiter)]
