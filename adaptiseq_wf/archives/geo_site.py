"""What GEO itself says of samples: in a series' family file, and on a sample's own page."""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from adaptiseq_wf.archives.eutils import REQUESTS_A_SECOND
from adaptiseq_wf.archives.metadata import PUBMED_ID
from adaptiseq_wf.archives.parsing import read_xml
from adaptiseq_wf.archives.queries import address
from adaptiseq_wf.model.settings import MB
from adaptiseq_wf.net.faults import Fault
from adaptiseq_wf.net.lookup import Lookup, Reply, Service, unexpected
from adaptiseq_wf.net.rate import RateLimit

EXPERIMENT = re.compile(r"\b[EDS]RX\d{6,}\b", re.ASCII)
SAMPLE = re.compile(r"\bGSM\d{1,12}\b", re.ASCII)
_USEFUL = re.compile(
    rb"\n(\^S(?:ERIES|AMPLE) |!Series_(?:sample_id|relation|pubmed_id) |"
    rb"!Sample_(?:type|relation|characteristics_ch1|source_name_ch1) "
    rb"|!\w+_table_(?:begin|end))[^\n]*"
)
_LONGEST_LINE = 16 * MB
_ABSENT = re.compile(
    "Could not find a public or private accession|is currently private|was deleted by the GEO staff"
)


class GeoSample(Struct):
    experiments: set[str] = set()
    type: str = ""  # "SRA" for sequencing; empty when the file has no block for the sample
    runs: set[str] = set()  # where no experiment is known
    originals: set[str] = set()  # the samples that this sample reanalyses
    series: str = ""  # a series that has this sample, according to NCBI's index
    attributes: list[tuple[str, str]] = []

    @property
    def has_reads(self) -> bool:
        return bool(self.experiments or self.runs)


class Family(Struct):
    samples: dict[str, GeoSample] = {}
    subseries: list[str] = []
    pubmed_ids: set[str] = set()


class FamilySieve:
    """Inflates the file as it arrives, and keeps the lines that `read_family` needs."""

    def __init__(self) -> None:
        self._gzip = zlib.decompressobj(wbits=31)
        self._rest = b"\n"
        self._in_table = False

    def feed(self, chunk: bytes) -> bytes:
        kept = []
        while chunk:
            if self._gzip.eof:
                self._gzip = zlib.decompressobj(wbits=31)
            try:
                text = self._rest + self._gzip.decompress(chunk, 4 * MB)
            except zlib.error:
                raise Fault("the family file is not gzip data") from None
            chunk = self._gzip.unused_data if self._gzip.eof else self._gzip.unconsumed_tail
            end = text.rfind(b"\n")
            self._rest = text[end:]
            if len(self._rest) > _LONGEST_LINE:
                raise Fault("the family file is not made of lines")
            kept.append(self._sift(text[:end]))
        return b"".join(kept)

    def finish(self) -> bytes:
        if not self._gzip.eof:
            raise Fault("the family file was cut short")
        return self._sift(self._rest)

    def _sift(self, text: bytes) -> bytes:
        kept = []
        for line in _USEFUL.finditer(text):
            if b"_table_" in line[1]:
                self._in_table = line[1].endswith(b"begin")
            elif not self._in_table:
                kept.append(line[0])
        return b"".join(kept)


class FamilyFiles:
    """A family file can hold gigabytes of array tables around a few links."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._service = Service("GEO", RateLimit(REQUESTS_A_SECOND), lookup.settings)
        self.pubmed_ids: dict[str, set[str]] = {}  # of each series whose file was read

    async def samples_of(
        self, series: str, seen: Collection[str] = ()
    ) -> dict[str, GeoSample] | None:
        """None when GEO has no file for the series, or for a part that it leaves to others."""
        path = f"series/GSE{series[3:-3]}nnn/{series}/soft/{series}_family.soft.gz"
        family = await self._lookup.ask(
            self._service,
            address(self._lookup.settings.geo_url, path),
            lambda reply: read_family(reply, series),
            also=(404,),
            sieve=FamilySieve,
        )
        if family is None:
            return None
        self.pubmed_ids[series] = family.pubmed_ids
        if not family.samples:  # a SuperSeries' file normally holds the samples of all its parts
            for part in sorted(set(family.subseries) - {series, *seen}):
                if (samples := await self.samples_of(part, {series, *seen})) is None:
                    return None
                family.samples |= samples
        return family.samples


def read_family(reply: Reply, series: str) -> Family | None:
    """None when GEO has no file, as for a private or deleted series."""
    if reply.status == 404:
        return None
    family, sample, named = Family(), GeoSample(), False
    for line in reply.text.split("\n"):
        key, _, value = (part.strip() for part in line.partition("="))
        if key == "^SERIES":
            named |= value == series
        elif key in ("^SAMPLE", "!Series_sample_id") and re.fullmatch(r"GSM[0-9]{1,12}", value):
            sample = family.samples.setdefault(value, GeoSample())
        elif key == "!Series_relation" and value.startswith("SuperSeries of"):
            family.subseries += re.findall(r"GSE[0-9]+", value)
        elif key == "!Series_pubmed_id" and PUBMED_ID.fullmatch(value):
            family.pubmed_ids.add(value)
        elif key == "!Sample_type":
            sample.type = value
        elif key == "!Sample_relation" and value.startswith("SRA:"):
            sample.experiments.update(EXPERIMENT.findall(value))
        elif key == "!Sample_relation" and value.startswith("Reanalysis of"):
            sample.originals.update(SAMPLE.findall(value))
        elif key == "!Sample_source_name_ch1":
            sample.attributes.append(("source_name", value))
        elif key == "!Sample_characteristics_ch1":
            name, colon, text = value.partition(":")
            sample.attributes.append((name, text) if colon else ("characteristics", value))
    if not named:
        raise unexpected(reply)
    return family


class GeoPage:
    """The last resort, since scripts often get a browser check there."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._service = Service("GEO's sample page", RateLimit(REQUESTS_A_SECOND), lookup.settings)
        # NCBI keeps the page on its main host. A mirror would have it beside the files.
        site = lookup.settings.geo_url.replace("//ftp.ncbi.", "//www.ncbi.")
        self._url = address(site, "query/acc.cgi")

    async def read(self, sample: str) -> GeoSample | None:
        """None if GEO has no such public sample."""
        query = {"acc": sample, "targ": "self", "form": "xml", "view": "brief"}
        return await self._lookup.ask(
            self._service, self._url, lambda reply: _read_page(reply, sample), query=query, tries=2
        )


def _read_page(reply: Reply, sample: str) -> GeoSample | None:
    if "<MINiML" not in reply.text and _ABSENT.search(reply.text):
        return None
    for element in read_xml(reply, "MINiML").iterfind("{*}Sample"):
        if element.findtext("{*}Accession", "").strip() == sample:
            targets: defaultdict[str | None, str] = defaultdict(str)
            for link in element.iterfind("{*}Relation"):
                targets[link.get("type")] += f" {link.get('target')}"
            return GeoSample(
                experiments=set(EXPERIMENT.findall(targets["SRA"])),
                type=element.findtext("{*}Type", "").strip(),
                originals=set(SAMPLE.findall(targets["Reanalysis of"])),
            )
    return None
