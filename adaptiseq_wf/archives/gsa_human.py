"""GSA-Human: a separate archive, whose open studies lie on GSA's file host."""

import re
from contextlib import suppress
from typing import Any

from msgspec import Struct

from adaptiseq_wf.archives.gsa_dataset import offer_of
from adaptiseq_wf.archives.gsa_report import Checksums
from adaptiseq_wf.archives.gsa_site import GsaSite
from adaptiseq_wf.archives.metadata import description
from adaptiseq_wf.archives.parsing import read_json, with_roles_by_name
from adaptiseq_wf.archives.queries import address
from adaptiseq_wf.archives.records import Findings, Offer, RunMatch, RunRecord
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.net.lookup import TRIES, Lookup, Service

PAGE = 500
_COLUMNS = {
    "run": "runAcc",
    "experiment": "expName",
    "experiment_title": "expTitle",
    "sample": "sampleAcc",  # A run need not have a BioSample.
    "secondary_sample": "biosampleAcc",
    "library_strategy": "strategyName",
    "instrument_model": "platform",
}


class _Page(Struct, rename="camel"):
    total_count: int
    run_views: list[dict[str, Any]] | None = None


class GsaHuman:
    def __init__(self, lookup: Lookup, site: GsaSite) -> None:
        self._lookup, self._settings, self._site = lookup, lookup.settings, site
        self._service = Service("GSA-Human", site.rate, lookup.settings)

    async def find(self, study: str) -> Findings:
        try:
            if not study.startswith("HRA"):
                page = address(self._site.root, "gsa-human/browse/")
                message = f"GSA-Human is asked by study, so give its HRA accession; see {page}"
                raise RunError(Cause.NOT_FOUND, message)
            offers = await self._offers(study)
        except RunError as error:
            return Findings(problems={study: error})
        return Findings([RunMatch(study, offer) for offer in offers])

    async def page(self, study: str, number: int) -> _Page:
        return await self._lookup.ask(
            self._service,
            address(self._site.root, "gsa-human/ajaxb/runinstudy"),
            lambda reply: read_json(reply, _Page),
            query={"accession": study, "pageNo": str(number), "pageSize": str(PAGE)},
        )

    async def _offers(self, study: str) -> list[Offer]:
        records: dict[str, RunRecord] = {}
        names: dict[str, dict[str, None]] = {}
        for row in await self._rows(study):
            cells = {column: str(row.get(field) or "") for column, field in _COLUMNS.items()}
            if re.fullmatch(r"HRR[0-9]+", run := cells["run"]):
                # A row's own studyAcc can be null.
                cells |= {"archive": "GSA-Human", "study": study, "submission": study}
                about = description(cells)
                records.setdefault(run, RunRecord(about=about))
                # A row may name one file or several. The row's size is rounded, and so of no use.
                listed = re.findall(r"[^\s|,;/'\"\[\]]+", str(row.get("runFileName") or ""))
                names.setdefault(run, {}).update(dict.fromkeys(listed))
        paths = [f"{run}/{name}" for run in sorted(names) for name in names[run]]
        if not records:
            page = address(self._site.root, f"gsa-human/browse/{study}")
            raise RunError(Cause.NOT_FOUND, f"GSA-Human lists no run for it; see {page}")
        checksums = await self._checksums(study, paths[:1])
        offers = []
        for run, record in sorted(records.items()):
            md5s = checksums.md5s.get("", {}) | checksums.md5s.get(run, {})
            files = []
            for name in names[run]:
                path = f"gsa-human/{study}/{checksums.paths.get((run, name), f'{run}/{name}')}"
                url = address(self._settings.gsa_files_url, path)
                files.append(File(name, "other", url, md5=md5s.get(name, "")))
            if files:
                offers.append(offer_of(record, with_roles_by_name(files), self._settings.wanted))
            else:
                problem = RunError(Cause.NO_FILES, "GSA-Human lists no files for it")
                offers.append(Offer(record=record, problem=problem))
        return offers

    async def _rows(self, study: str) -> list[dict[str, Any]]:
        """The rows of every page. A page that brings nothing new is asked for once more."""
        rows: dict[str, dict[str, Any]] = {}
        number, fruitless = 1, 0
        while fruitless < 2:
            page, before = await self.page(study, number), len(rows)
            rows |= {repr(row): row for row in page.run_views or ()}
            if len(rows) >= page.total_count and (rows or fruitless):
                return list(rows.values())
            number, fruitless = (number + 1, 0) if len(rows) > before else (number, fruitless + 1)
        raise RunError(Cause.LOOKUP, f"GSA-Human counts {page.total_count} but lists {len(rows)}")

    async def _checksums(self, study: str, paths: list[str]) -> Checksums:
        """The catalogue also answers for controlled studies, which have no folder of files."""
        folder = f"gsa-human/{study}"
        for attempt in range(TRIES):  # the file host's 404 can pass
            if attempt:
                await self._lookup.back_off(attempt + 1)
            with suppress(RunError):
                if found := await self._site.checksums(folder):
                    return found
            shown = [await self._site.has_file(f"{folder}/{path}") for path in paths]
            if any(shown) or await self._site.has_folder(folder):
                return Checksums()
        page = address(self._site.root, f"gsa-human/request/{study}")
        raise RunError(Cause.CONTROLLED, f"its files need an approved request; see {page}")
