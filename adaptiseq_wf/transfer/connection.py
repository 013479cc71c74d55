"""One of the pool's connections: a source for each protocol that it has been asked to speak."""

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.transfer.http import HttpSource
from adaptiseq_wf.transfer.source import Source


class Connection:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sources: dict[bool, Source] = {}

    def source(self, url: str) -> Source:
        ftp = url.startswith("ftp:")
        if ftp not in self._sources:
            self._sources[ftp] = _ftp(self._settings) if ftp else HttpSource(self._settings)
        return self._sources[ftp]

    async def close(self) -> None:
        while self._sources:
            await self._sources.popitem()[1].close()


def _ftp(settings: Settings) -> Source:
    from adaptiseq_wf.transfer.ftp import FtpSource  # most runs never need aioftp

    return FtpSource(settings)
