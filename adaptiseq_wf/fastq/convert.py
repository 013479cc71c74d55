"""From .sra to FASTQ, by sra-tools, whose exit status is never taken as proof."""

import tempfile
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.fastq import fasterq, sratools, stream
from adaptiseq_wf.fastq.contents import Contents, contents
from adaptiseq_wf.fastq.integrity import require_sra
from adaptiseq_wf.fastq.pack import Packed
from adaptiseq_wf.fastq.references import missing
from adaptiseq_wf.fastq.roles import evidence_of, with_roles
from adaptiseq_wf.fastq.sizes import require_within, text_on_disk
from adaptiseq_wf.fastq.workspace import ConversionError, Dump, MissingReferences, workspace
from adaptiseq_wf.model.errors import Cause, RunError, writing
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.spot import UNKNOWN, describe
from adaptiseq_wf.system.threads import in_thread

PROGRAMS = ("fasterq-dump", "fastq-dump", "sra-stat", "vdb-dump")


class Converted(Struct, frozen=True):
    files: tuple[DeliveredFile, ...]
    check: str
    flags: tuple[str, ...] = ()


def missing_tools() -> str | None:
    """What to install before a run can be converted, or None. The first call blocks."""
    return sratools.missing(*PROGRAMS) or sratools.unusable("fasterq-dump")


async def convert(
    run: Run,
    sra: Path,
    folder: Path,
    settings: Settings,
    room: int | None = None,
    references: Sequence[Path] = (),
) -> Converted:
    """Write the run's FASTQ into the empty `folder`, which the caller publishes or discards.

    It fails before its files and scratch take more than `room`. Of a run that is to give only its
    first reads, it may leave out the others. The folders of `references` may hold an aligned run's.
    """
    if advice := await in_thread(missing_tools):
        raise RunError(Cause.MISSING_PROGRAM, advice)
    require_sra(sra)
    with workspace(_pipes_folder(settings), run.accession, sra) as work:
        found = await contents(work)
    online = run.aligned or found.aligned
    references = references if online else ()
    if references:
        with workspace(_pipes_folder(settings), run.accession, sra, False, references) as work:
            online = await missing(work) != []
    conversion = _Conversion(run, sra, folder, settings, found, room, references, online)
    try:
        return await conversion.convert()
    except BaseException:
        conversion.clear()
        raise


class _Conversion:
    def __init__(
        self,
        run: Run,
        sra: Path,
        folder: Path,
        settings: Settings,
        found: Contents,
        room: int | None,
        references: Sequence[Path],
        online: bool,
    ) -> None:
        self._room, self._references, self._online = room, references, online
        self._run, self._sra, self._folder, self._settings = run, sra, folder, settings
        self._found, self._gzip = found, run.convert != "fastq"
        self._aligned = run.aligned or found.aligned
        # Technical reads come only in a file for each place in the spot, which mixes unpaired
        # reads with mates. So they are asked for only if the run has any.
        self._spot = describe(replace(evidence_of(run, found.reads), platform=found.platform))
        lacks_one = Flag.NCBI_FOR_READ in run.flags
        wanted = settings.include_technical or lacks_one or self._spot.needs_technical
        self._technical = wanted and (found.has_technical or not found.reads) and not found.pacbio
        self._bases = found.bases if self._technical else found.biological_bases

    async def convert(self) -> Converted:
        """Stream the run where we can show that this gives what fasterq-dump would."""
        found = self._found
        odd = self._aligned or "CONSENSUS" in found.tables or found.platform == "ABSOLID"
        failure = None
        if found.spots and found.bases and found.reads and (found.pacbio or not odd):
            try:
                self._require_spots(found.spots)
                return await self._describe(await self._stream())
            except ConversionError as error:
                failure = error
                self.clear()
        try:
            return await self._describe(await self._fasterq(self._online))
        except ConversionError as error:
            if failure and found.pacbio:  # fasterq-dump before 3.0.5 only complains of PacBio
                raise failure from error
            raise

    def clear(self) -> None:
        with writing(self._folder):
            for path in self._folder.glob("*.fastq*"):
                path.unlink()

    async def _stream(self) -> Dump:
        found, settings = self._found, self._settings
        # fastq-dump's --split-3 drops a third biological read.
        many = sum(bool(read.length) and not read.technical for read in found.reads) > 2
        split = "spot" if found.pacbio else "files" if self._technical or many else "3"
        options = [f"--split-{split}", *["--skip-technical"] * (not self._technical)]
        parent = _pipes_folder(settings)
        spots = min(found.spots, self._run.first_reads or found.spots)
        part = replace(found, spots=spots, bases=max(1, found.bases * spots // found.spots))
        with workspace(
            parent, self._run.accession, self._sra, self._online, self._references
        ) as work:
            files = await stream.dump(
                work, part, options, self._folder, self._gzip, settings.cpus, self._room
            )
        bases = sum(file.bases for file in files.values())
        expected = self._bases
        if (bases != expected and spots == found.spots) or not files:
            raise ConversionError(f"the files hold {bases:,} bases, of {expected:,} in the run")
        if split == "files" and not self._technical:
            if any(file.lines != 4 * spots for file in files.values()):
                raise ConversionError("some spots lack a read, and these need a file of their own")
            # fasterq-dump numbers only the reads that it writes.
            for number, name in enumerate(sorted(files, key=self._number), 1):
                self._rename(files, name, f"_{number}")
        return Dump(files, found.spots, found.has_technical and not self._technical, spots)

    async def _fasterq(self, online: bool) -> Dump:
        settings, found = self._settings, self._found
        require_within(text_on_disk(found.bases, found.spots), self._room)
        parent = Path(settings.scratch) if settings.scratch else self._folder
        try:
            with workspace(
                parent, self._run.accession, self._sra, online, self._references
            ) as work:
                return await fasterq.dump(
                    work, self._technical, self._bases, self._folder, self._gzip, settings.cpus
                )
        except MissingReferences:
            if online:
                raise
        return await self._fasterq(online=True)

    async def _describe(self, dump: Dump) -> Converted:
        self._require_spots(dump.spots)
        files = self._checked(dump.files)
        flags = [Flag.TECHNICAL_LEFT_OUT] if dump.technical_left_out else []
        numbered = [file.name for file in files if self._number(file.name)]
        by_place = self._technical or len(numbered) > 2
        has_others = dump.technical_left_out and self._spot.may_have_barcodes
        if by_place or has_others or self._run.single_cell:
            technical = self._technical_names(numbered)
            files = await in_thread(partial(with_roles, self._run, files, self._folder, technical))
        lone = sum(file.lines for name, file in dump.files.items() if name not in numbered)
        short = [name for name in numbered if dump.files[name].lines + lone != 4 * dump.written]
        if by_place and short:
            flags.append(Flag.OUT_OF_STEP)
            mates = [file for file in files if file.role in ("R1", "R2")]
            if any(file.name in short for file in mates):
                files = tuple(replace(f, role=UNKNOWN) if f in mates else f for f in files)
        if any(file.role == UNKNOWN for file in files):
            flags.append(Flag.READS_NOT_TOLD_APART)
        listed = self._run.spots
        against = "as the archive says" if listed else "with no count from the archive to compare"
        return Converted(files, f"converted; spots: {dump.spots:,}, {against}", tuple(flags))

    def _checked(self, packed: dict[str, Packed]) -> tuple[DeliveredFile, ...]:
        """The files, with the roles that their numbers suggest."""
        if len(packed) == 1:
            self._rename(packed, next(iter(packed)), "")
        files, reads = [], {}
        for name in sorted(packed, key=self._number):
            file, number = packed[name], self._number(name)
            if file.lines % 4 or not file.lines:
                raise ConversionError(f"{name} ends in the middle of a read")
            role = f"R{number}" if number else "unpaired" if len(packed) > 1 else "single"
            files.append(DeliveredFile(name, role, file.size, file.md5))
            reads[role] = file.lines // 4
        first, second = reads.get("R1", 0), reads.get("R2", 0)
        if not self._technical and "R3" not in reads and first != second:
            raise ConversionError(f"the mates differ: {first:,} and {second:,} reads")
        return tuple(files)

    def _technical_names(self, names: Collection[str]) -> list[str]:
        places = [place for place, read in enumerate(self._found.reads, 1) if read.technical]
        return [name for name in names if self._technical and self._number(name) in places]

    def _require_spots(self, spots: int) -> None:
        if self._run.spots not in (0, spots):
            raise RunError(
                Cause.CONVERSION,
                f"sra-tools read {spots:,} spots, but the archive has {self._run.spots:,}",
            )

    def _number(self, name: str) -> int:
        """The N of RUN_N.fastq, or 0."""
        digits = name.removeprefix(f"{self._run.accession}_").partition(".")[0]
        return int(digits) if digits.isdecimal() else 0

    def _rename(self, files: dict[str, Packed], name: str, end: str) -> None:
        new = f"{self._run.accession}{end}.fastq{'.gz' * self._gzip}"
        with writing(self._folder):
            (self._folder / name).rename(self._folder / new)
        files[new] = files.pop(name)


def _pipes_folder(settings: Settings) -> Path:
    """Pipes take no space, but a network's file system may not have them."""
    return Path(settings.scratch or tempfile.gettempdir())
