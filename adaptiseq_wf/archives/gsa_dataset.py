"""One GSA dataset: its checksums, its workbook, and where its files lie."""

import re
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from adaptiseq_wf.archives.gsa_report import Checksums, placed
from adaptiseq_wf.archives.gsa_site import GsaSite
from adaptiseq_wf.archives.records import Offer, RunRecord
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.file_names import holds_reads, is_fastq
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.net.lookup import TRIES, Lookup

VOLUMES = ("gsa5", "gsa4", "gsa3", "gsa2", "gsa6", "gsa1", "gsa")  # the likeliest first


class Dataset:
    def __init__(self, name: str, lookup: Lookup, site: GsaSite, listener: Listener) -> None:
        self.name = name
        self.runs: dict[str, RunRecord] = {}
        self.listed = False
        self.unchecked = False  # neither the md5 list nor the workbook could be asked
        self.export = b""  # under -m, until it is handed on
        self._lookup, self._settings = lookup, lookup.settings
        self._site, self._listener = site, listener
        self._volume = ""
        self._searched = False  # for the volume, by every way
        # None until a look-up has succeeded.
        self._checksums: Checksums | None = None
        self._workbook: dict[str, RunRecord] | None = None
        self._in_cloud: bool | None = None
        self._export_failure: RunError | None = None  # spares each of its runs the same tries

    async def dropped(self) -> list[str]:
        """The runs that the tables leave out, going by the md5 list or else the workbook."""
        await self._read_checksums()
        named = self._checksums.md5s.keys() - {""} if self._checksums else set()
        self.unchecked = False
        if self.runs and not named:
            try:
                named = set(await self.workbook())
            except RunError:
                self.unchecked = self._checksums is None
        return sorted(named - self.runs.keys())

    async def workbook(self, tries: int = TRIES) -> dict[str, RunRecord]:
        if self._workbook is None:
            if self._export_failure:
                raise self._export_failure.with_traceback(None)
            try:
                data, records = await self._site.workbook(self.name, tries)
            except RunError as error:
                self._export_failure = error
                raise
            self._workbook = {record.run: record for record in records}
            if self._settings.metadata and records:
                self.export = data
        return self._workbook

    async def offer(self, record: RunRecord) -> Offer:
        exported = None
        if not record.submitted and not record.lookup_error:
            exported = await self._in_workbook(record)
            record = replace(record, submitted=exported.submitted) if exported else record
        if record.lookup_error or not record.submitted:
            problem = record.lookup_error or RunError(Cause.NO_FILES, "GSA lists no files for it")
            return Offer(record=record, problem=problem)
        if not all(file.url for file in record.submitted):
            await self._find_volume(record)
        md5s = self._checksums.md5s if self._checksums else {}
        own = md5s.get(record.run, {})
        files = [
            replace(f, md5=own.get(f.name) or md5s.get("", {}).get(f.name, f.md5))
            for f in record.submitted
        ]
        # Whether the tables list index reads is not known. The checksum list shows them.
        names = {file.name for file in files}
        unlisted = sorted(one for one in own.keys() - names if is_fastq(one))
        if self._settings.metadata or unlisted or not all(file.md5 for file in files):
            exported = await self._in_workbook(record)
        if exported:
            others = {file.name: file for file in exported.submitted}
            files = [_completed(file, others.get(file.name, file)) for file in files]
            files += [f for f in exported.submitted if f.role == "index" and f.name not in names]
            unlisted = sorted(set(unlisted) - {file.name for file in files})
            model = {"instrument_model": exported.about["instrument_model"]}
            record = replace(record, about=record.about | model)
        files = [self._placed(record.run, file) for file in files]
        if not all(file.url for file in files):
            message = f"GSA gives no link, and its file host does not show {self.name}"
            return Offer(
                record=record, problem=RunError(Cause.LOOKUP, f"{message}; try again later")
            )
        if self._in_cloud is None:
            self._in_cloud = await self._site.is_in_cloud(self.name, files[0])
        if self._in_cloud:
            files = [
                replace(f, url=self._site.cloud_url(self.name, f), mirrors=(f.url, *f.mirrors))
                for f in files
            ]
        if unlisted:
            self._listener(Notice(f"{record.run}: {Flag.GSA_UNLISTED}: {', '.join(unlisted)}"))
        flags = (Flag.GSA_UNLISTED,) if unlisted else ()
        return offer_of(record, files, self._settings.wanted, flags)

    async def _in_workbook(self, record: RunRecord) -> RunRecord | None:
        with suppress(RunError):
            return (await self.workbook()).get(record.run)
        return None

    def _placed(self, run: str, file: File) -> File:
        if file.url or not self._volume:
            return file
        # Some datasets have a further folder, which only the checksum list shows.
        paths = self._checksums.paths if self._checksums else {}
        path = paths.get((run, file.name), f"{run}/{file.name}")
        return placed(file, f"{self._volume}/{self.name}/{path}", self._settings)

    async def _read_checksums(self) -> None:
        """The list lies beside the files, so finding the list also finds their volume."""
        if self._checksums is not None or not self.runs:
            return
        self._volume = self._volume or _volume_of(self.runs)
        blank = any(not file.url for one in self.runs.values() for file in one.submitted)
        others = VOLUMES if blank and not self._searched else ()
        with suppress(RunError):  # the workbook has checksums and links too
            for volume in filter(None, dict.fromkeys((self._volume, *others))):
                if (found := await self._site.checksums(f"{volume}/{self.name}")) is not None:
                    self._checksums, self._volume = found, volume
                    return
            if self._volume:
                self._checksums = Checksums()

    async def _find_volume(self, record: RunRecord) -> None:
        """The file host can give 404 for most of a minute, for files that it has."""
        for attempt in range(TRIES):
            if self._volume or self._searched:
                break
            if attempt:
                await self._lookup.back_off(attempt + 1)
                await self._read_checksums()
            with suppress(RunError):
                self._volume = self._volume or _volume_of(await self.workbook())
            path = f"{self.name}/{record.run}/{record.submitted[0].name}"
            for volume in VOLUMES:
                if not self._volume and await self._site.has_file(f"{volume}/{path}"):
                    self._volume = volume
            if self._volume:
                await self._read_checksums()
        self._searched = True


def offer_of(
    record: RunRecord, files: Sequence[File], wanted: str, flags: tuple[str, ...] = ()
) -> Offer:
    if not all(file.md5 for file in files):
        flags += (Flag.GSA_NO_MD5,)
    if wanted in ("fastq", "fastq.gz") and not any(holds_reads(file.role) for file in files):
        flags += (Flag.GSA_NO_FASTQ,)
    return Offer(record=record, files=tuple(files), source="gsa", flags=flags)


def _completed(file: File, exported: File) -> File:
    linked = file if file.url else exported
    return replace(file, md5=file.md5 or exported.md5, url=linked.url, mirrors=linked.mirrors)


def _volume_of(runs: dict[str, RunRecord]) -> str:
    urls = (file.url for record in runs.values() for file in record.submitted)
    found = (re.search(r"/(gsa\d*)/CRA\d+/", url) for url in urls)
    return next((match[1] for match in found if match), "")
