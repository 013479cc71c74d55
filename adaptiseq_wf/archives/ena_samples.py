"""A sample's attributes at EBI: from ENA's browser, or else from BioSamples."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from adaptiseq_wf.archives.ena_portal import REQUESTS_A_SECOND
from adaptiseq_wf.archives.ncbi_report import sample_attributes
from adaptiseq_wf.archives.parsing import read_json, read_xml
from adaptiseq_wf.archives.queries import address, chunks, site_of
from adaptiseq_wf.model.errors import RunError
from adaptiseq_wf.net.lookup import FAILURES_IN_AN_OUTAGE, TRIES, Lookup, Reply, Service
from adaptiseq_wf.net.rate import RateLimit

Pairs = Sequence[tuple[str, str]]
MOST_SAMPLES = 100


class _Value(Struct):
    text: str = ""
    unit: str = ""


class _BioSample(Struct):
    characteristics: dict[str, list[_Value]]


class EnaSamples:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        rate = RateLimit(REQUESTS_A_SECOND)
        self._lists, self._browser, self._biosamples = (
            Service(name, rate, lookup.settings) for name in ("ENA", "ENA", "BioSamples")
        )
        self._site = site_of(lookup.settings.ena_api_url, "/ena/portal/api")

    async def find(self, samples: Sequence[str]) -> tuple[dict[str, Pairs], dict[str, RunError]]:
        """The browser is only known to take one sample, but a list is tried.

        Where neither service has any of a spread of samples, the rest are not asked one by one.
        """
        found: dict[str, Pairs] = {}
        problems: dict[str, RunError] = {}

        async def ask_browser(chunk: Sequence[str]) -> None:
            with suppress(RunError):
                found.update(await self.from_browser(chunk))

        async def ask_both(sample: str) -> None:
            await ask_browser([sample])
            try:
                if sample not in found:
                    found[sample] = await self.from_biosamples(sample)
            except RunError as error:
                problems[sample] = error

        if len(samples) > 1:
            await asyncio.gather(*map(ask_browser, chunks(samples, MOST_SAMPLES)))
        missing = [one for one in samples if one not in found]
        spread = missing[:: -(-len(missing) // FAILURES_IN_AN_OUTAGE) or 1]
        await asyncio.gather(*map(ask_both, spread))
        if spread and not found:
            return found, dict.fromkeys(missing, problems[spread[0]]) | problems
        for chunk in chunks([one for one in missing if one not in spread], MOST_SAMPLES):
            await asyncio.gather(*map(ask_both, chunk))
        return found, problems

    async def from_browser(self, samples: Sequence[str]) -> dict[str, Pairs]:
        url = f"{address(self._site, 'ena/browser/api/xml')}/{','.join(samples)}"
        service, tries = (self._lists, 2) if len(samples) > 1 else (self._browser, TRIES)
        return await self._lookup.ask_about_one(service, url, _read_xml, also=(404,), tries=tries)

    async def from_biosamples(self, sample: str) -> Pairs:
        url = address(self._site, f"biosamples/samples/{sample}")
        record = await self._lookup.ask_about_one(
            self._biosamples, url, lambda reply: read_json(reply, _BioSample)
        )
        return [
            (name, f"{value.text} {value.unit}")
            for name, values in record.characteristics.items()
            for value in values
        ]


def _read_xml(reply: Reply) -> dict[str, Pairs]:
    """Under each of a sample's accessions."""
    if reply.status == 404:
        return {}
    return {
        name or "": sample_attributes(sample)
        for sample in read_xml(reply, "SAMPLE_SET").iterfind("SAMPLE")
        for name in (sample.get("accession"), *(e.text for e in sample.iterfind("IDENTIFIERS/*")))
    }
