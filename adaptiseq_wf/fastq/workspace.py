"""A folder in which sra-tools work on one run, and what their failures mean."""

import re
from collections.abc import Iterator, Sequence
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
    def __init__(
        self, folder: Path, accession: str, sra: Path, online: bool, references: Sequence[Path]
    ) -> None:
        """sra-tools look in the folders of `references` before they ask NCBI."""
        self.folder, self.accession = folder, accession
        # Files and reads are named after the input, which in a cache is named by its checksum.
        self._link, self._settings = folder / f"{accession}.sra", folder / "settings.mkfg"
        self._environ = sratools.environment(folder, self._settings)
        self._environ |= sratools.proxies() if online else {}
        links = {f"references-{number}": path for number, path in enumerate(references)}
        text = sratools.reference_settings() if online or links else sratools.OFFLINE.read_text()
        text += sratools.local_references(list(links), online) if links else ""
        with writing(folder):
            for name, path in links.items():
                (folder / name).symlink_to(path.absolute())
            self._link.symlink_to(sra.absolute())
        self.add_settings(text)

    def add_settings(self, text: str) -> None:
        with writing(self.folder), self._settings.open("a") as stream:
            stream.write(text)

    async def run(
        self, *command: str | Path, stdout: Path | None = None, subject: str | Path = ""
    ) -> subprocesses.Finished:
        """Run a tool on the run, or on another `subject`."""
        words, cwd = [*command, subject or self._link], self.folder.parent
        return await subprocesses.run(words, cwd=cwd, environ=self._environ, stdout=stdout)

    async def ask(self, *command: str) -> str:
        """What a tool prints about the run, or "" if it fails."""
        answer = self.folder / "answer"
        finished = await self.run(*command, stdout=answer)
        return "" if finished.status else answer.read_text(errors="replace")


@contextmanager
def workspace(
    parent: Path, accession: str, sra: Path, online: bool = False, references: Sequence[Path] = ()
) -> Iterator[Workspace]:
    with draft_folder(parent) as folder, sratools.plainly(folder) as plain:
        yield Workspace(plain, accession, sra, online, references)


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
