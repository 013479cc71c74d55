"""ArrayExpress, whose studies name their runs at ENA in MAGE-TAB files at BioStudies."""

import csv
import io
import re
from collections.abc import Iterable

from adaptiseq_wf.archives.queries import address, site_of
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.net.faults import Fault
from adaptiseq_wf.net.lookup import Lookup, Reply, Service, unexpected
from adaptiseq_wf.net.rate import RateLimit

REQUESTS_A_SECOND = 5  # none is published
_CUT = 4096  # files have been served cut to this length, with status 200
_COLUMNS = {
    "comment[ena_run]": Kind.RUN,
    "comment[ena_experiment]": Kind.EXPERIMENT,
    "comment[biosd_sample]": Kind.BIOSAMPLE,
}


class ArrayExpress:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        rate = RateLimit(REQUESTS_A_SECOND)
        self._idf, self._sdrf = (Service("ArrayExpress", rate, lookup.settings) for _ in range(2))
        self._site = site_of(lookup.settings.ena_api_url, "/ena/portal/api")

    async def members(self, study: str) -> list[str]:
        """What the table of samples (SDRF) names, or else the study at ENA that the IDF names."""
        failure = None
        try:
            idf = await self.idf(study)
        except RunError as error:
            idf, failure = None, error
        names = (idf or {}).get("sdrffile") or [f"{study}.sdrf.txt"]
        try:
            tables = [await self.sdrf(study, name) for name in names]
        except RunError as error:
            tables, failure = [None], error
        if None not in tables and (found := {one for table in tables for one in table or ()}):
            return sorted(found)
        secondary = (idf or {}).get("comment[secondaryaccession]", [])
        if found := {one for one in secondary if kind_of(one) in (Kind.STUDY, Kind.BIOPROJECT)}:
            return sorted(found)
        if failure:
            raise failure
        if idf is None and None in tables:
            message = "ArrayExpress has no such public study; it may be mistyped or private"
            raise RunError(Cause.NOT_FOUND, message)
        raise RunError(Cause.NO_FILES, "ArrayExpress links it to no reads; it may be of arrays")

    async def idf(self, study: str) -> dict[str, list[str]] | None:
        url = address(self._site, f"biostudies/files/{study}/{study}.idf.txt")
        return await self._lookup.ask(self._idf, url, _read_idf, also=(404,))

    async def sdrf(self, study: str, name: str) -> set[str] | None:
        url = address(self._site, f"biostudies/files/{study}/{name.rpartition('/')[2]}")
        return await self._lookup.ask(self._sdrf, url, _read_sdrf, also=(404,))


def _read_idf(reply: Reply) -> dict[str, list[str]] | None:
    if reply.status == 404:
        return None
    found: dict[str, list[str]] = {}
    for name, *cells in _rows(reply):
        found.setdefault(_key(name), []).extend(filter(None, cells))
    if not found.keys() & {"investigationtitle", "sdrffile", "mage-tabversion"}:
        raise unexpected(reply)
    return found


def _read_sdrf(reply: Reply) -> set[str] | None:
    """The narrowest accessions of each row. A column can occur several times."""
    if reply.status == 404:
        return None
    header, *rows = _rows(reply)
    names = list(map(_key, header))
    if not {"sourcename", *_COLUMNS} & set(names):
        raise unexpected(reply)
    if rows and len(rows[-1]) < len(rows[0]) and not reply.body.endswith(b"\n"):
        raise Fault("the file was cut short")
    return {one for row in rows for one in _narrowest(list(zip(names, row, strict=False)))}


def _narrowest(cells: list[tuple[str, str]]) -> Iterable[str]:
    for column, kind in _COLUMNS.items():
        words = re.findall(r"\w+", " ".join(cell for name, cell in cells if name == column))
        if found := [word for word in words if kind_of(word) is kind]:
            return found
    return ()


def _rows(reply: Reply) -> list[list[str]]:
    if len(reply.body) == _CUT:
        raise Fault("the file was cut short")
    # A stray quote must not swallow the rows after it.
    table = csv.reader(io.StringIO(reply.text, newline=""), delimiter="\t", quoting=csv.QUOTE_NONE)
    try:
        rows = [[cell.strip('" ') for cell in row] for row in table if row]
    except csv.Error:
        rows = []
    if not rows:
        raise unexpected(reply)
    return rows


def _key(name: str) -> str:
    return "".join(name.lower().split())
