"""A folder in which sra-tools work on one run, and what their failures mean."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.fastq import sratools
from adaptiseq_wf.fastq.pack import Packed
from adaptiseq_wf.model.errors import Cause, RunError, writing
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.system import subprocesses
from adaptiseq_wf.system.drafts import draft_folder

READ_NAME = "@$ac.$si $sn/$ri"  # as ENA names them
_MISSING_REFERENCE = re.compile(r"can't open (\S+) as a RefSeq")


class ConversionError(RunError):
    def __init__(self, message: str) -> None:
        super().__init__(Cause.CONVERSION, message)


class MissingReferences(ConversionError):
    """An aligned run could not be read without the sequences that it was aligned to."""


class Dump(Struct, frozen=True):
    files: dict[str, Packed]  # by name
    spots: int
    technical_left_out: bool
    written: int  # how many of the spots the files hold, from the first


class Workspace:
    def __init__(self, folder: Path, accession: str, sra: Path, online: bool) -> None:
        self.folder, self.accession = folder, accession
        # Files and reads are named after the input, which in a cache is named by its checksum.
        self._link, settings = folder / f"{accession}.sra", folder / "settings.mkfg"
        self._environ = sratools.environment(folder, settings)
        self._environ |= sratools.proxies() if online else {}
        text = sratools.reference_settings() if online else sratools.OFFLINE.read_text()
        with writing(folder):
            self._link.symlink_to(sra.absolute())
            settings.write_text(text)

    async def run(self, *command: str | Path, stdout: Path | None = None) -> subprocesses.Finished:
        return await subprocesses.run(
            [*command, self._link], cwd=self.folder.parent, environ=self._environ, stdout=stdout
        )

    async def ask(self, *command: str) -> str:
        """What a tool prints about the run, or "" if it fails."""
        answer = self.folder / "answer"
        finished = await self.run(*command, stdout=answer)
        return "" if finished.status else answer.read_text(errors="replace")


@contextmanager
def workspace(parent: Path, accession: str, sra: Path, online: bool = False) -> Iterator[Workspace]:
    with draft_folder(parent) as folder, sratools.plainly(folder) as plain:
        yield Workspace(plain, accession, sra, online)


def require_success(program: str, finished: subprocesses.Finished) -> None:
    """sra-tools can log an error and still exit with 0."""
    if references := sorted(set(_MISSING_REFERENCE.findall(finished.output))):
        raise MissingReferences(
            f"this aligned run needs the references {first_few(references)}, which "
            "could not be fetched from NCBI; convert it on a machine with a network, "
            "or take ENA's FASTQ with -g"
        )
    if finished.status or " err: " in finished.output:
        raise ConversionError(f"{program}: {sratools.complaint(finished)}")
