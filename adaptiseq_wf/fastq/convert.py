"""From .sra to FASTQ, by fasterq-dump, whose exit status is never taken as proof."""

import re
import shutil
from functools import partial
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.fastq import sratools
from adaptiseq_wf.fastq.integrity import require_sra
from adaptiseq_wf.fastq.pack import pack
from adaptiseq_wf.model.errors import Cause, DiskFullError, RunError, writing
from adaptiseq_wf.model.file_names import roles_by_name
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.system import subprocesses
from adaptiseq_wf.system.drafts import draft_folder
from adaptiseq_wf.system.threads import in_thread

_ENA_HEADERS = ("--seq-defline", "@$ac.$si $sn/$ri", "--qual-defline", "+")
_COUNT = re.compile(r"^([a-z][a-z0-9. -]*?) *: ([\d,]+)$", re.MULTILINE)
_MISSING_REFERENCE = re.compile(r"can't open (\S+) as a RefSeq")
_NO_SPACE = re.compile(r"disk-limit ex|storage exhausted|rcStorage,rcExhausted|No space left")


class Converted(Struct, frozen=True):
    files: tuple[DeliveredFile, ...]
    check: str
    flags: tuple[str, ...] = ()


class _Dump(Struct, frozen=True):
    files: tuple[DeliveredFile, ...]
    reads: dict[str, int]  # by role, as we counted them
    spots: int
    technical: int  # reads left out

    @property
    def in_step(self) -> bool:
        return len(set(self.reads.values())) == 1


def missing_tools() -> str | None:
    """What to install before a run can be converted, or None. The first call blocks."""
    return sratools.missing("fasterq-dump") or sratools.unusable("fasterq-dump")


async def convert(run: Run, sra: Path, folder: Path, settings: Settings) -> Converted:
    """Write the run's FASTQ into the empty `folder`, which the caller publishes or discards."""
    if advice := await in_thread(missing_tools):
        raise RunError(Cause.MISSING_PROGRAM, advice)
    require_sra(sra)
    dump = await _dump(run, sra, folder, settings, settings.include_technical)
    flags = [Flag.TECHNICAL_LEFT_OUT] if dump.technical else []
    if settings.include_technical and not dump.in_step:
        # Technical reads come only in a file for each position, which mixes unpaired reads with
        # mates. That is a price to pay only if the run has any.
        with draft_folder(folder) as aside:
            plain = await _dump(run, sra, aside, settings, technical=False)
            if plain.technical:
                flags.append(Flag.OUT_OF_STEP)
            else:
                with writing(folder):
                    for file in dump.files:
                        (folder / file.name).unlink()
                    for file in plain.files:
                        (aside / file.name).rename(folder / file.name)
                dump = plain
    if settings.include_technical and len(dump.files) > 2 and "unpaired" not in dump.reads:
        flags.append(Flag.BY_POSITION)
    against = "as the archive says" if run.spots else "with no count from the archive to compare"
    return Converted(dump.files, f"converted; spots: {dump.spots:,}, {against}", tuple(flags))


async def _dump(run: Run, sra: Path, folder: Path, settings: Settings, technical: bool) -> _Dump:
    with draft_folder(Path(settings.scratch) if settings.scratch else folder) as work:
        with sratools.plainly(work) as plain:
            counts = await _fasterq_dump(run, sra, plain, settings.cpus, technical)
        spots = counts.get("spots read", 0)
        raw = sorted((work / "reads").glob("*.fastq"))
        if not spots or not raw:
            raise _failed("fasterq-dump wrote no reads; the .sra file may be damaged")
        if run.spots and spots != run.spots:
            raise _failed(f"fasterq-dump read {spots:,} spots, but the archive has {run.spots:,}")

        suffix = "" if run.convert == "fastq" else ".gz"
        names = [p.name + suffix for p in raw] if raw[1:] else [f"{run.accession}.fastq{suffix}"]
        roles = roles_by_name(names)
        files, reads = [], {}
        for source, name in zip(raw, names, strict=True):
            packed = await in_thread(partial(pack, source, folder / name, settings.cpus))
            if packed.lines % 4 or not packed.lines:
                raise _failed(f"{name} ends in the middle of a read")
            files.append(DeliveredFile(name, roles[name], packed.size, packed.md5))
            reads[roles[name]] = packed.lines // 4
    _check_reads(reads, counts, technical)
    return _Dump(tuple(files), reads, spots, counts.get("technical reads", 0))


async def _fasterq_dump(
    run: Run, sra: Path, work: Path, threads: int, technical: bool
) -> dict[str, int]:
    """Fill work/reads, and return the counts that fasterq-dump reports."""
    # Files and reads are named after the input, which in a cache is named by its checksum.
    link, config = work / f"{run.accession}.sra", work / "settings.mkfg"
    split = ("--split-files", "--include-technical") if technical else ("--split-3",)
    command = ["fasterq-dump", *split, *_ENA_HEADERS, "-e", str(threads)]
    command += ["-O", str(work / "reads"), "-t", str(work / "temp"), str(link)]
    with writing(work):
        link.symlink_to(sra.absolute())
    # Not every source says that a run is aligned, so a missing reference says it too.
    for online in (True,) if run.aligned else (False, True):
        with writing(work):
            shutil.rmtree(work / "reads", ignore_errors=True)
            config.write_text(
                sratools.reference_settings() if online else sratools.OFFLINE.read_text()
            )
        environ = sratools.environment(work, config) | (sratools.proxies() if online else {})
        finished = await subprocesses.run(command, cwd=work.parent, environ=environ)
        references = sorted(set(_MISSING_REFERENCE.findall(finished.output)))
        if not references:
            break
    if references:
        raise _failed(
            f"this aligned run needs the references {first_few(references)}, which "
            "could not be fetched from NCBI; convert it on a machine with a network, "
            "or take ENA's FASTQ with -g"
        )
    if _NO_SPACE.search(finished.output):
        raise DiskFullError(
            f"the disk or quota at {work.resolve().parent} is too full to convert "
            f"{run.accession}, which can take ten times its .sra; "
            "free some space, or name another folder with --scratch"
        )
    if finished.status or " err: " in finished.output:
        raise _failed(f"fasterq-dump: {sratools.complaint(finished)}")
    return {name: int(number.replace(",", "")) for name, number in _COUNT.findall(finished.output)}


def _check_reads(reads: dict[str, int], counts: dict[str, int], technical: bool) -> None:
    skipped = counts.get("reads 0-length", 0) + counts.get("technical reads", 0)
    expected = max(counts.get("reads written", 0), counts.get("reads read", 0) - skipped)
    if sum(reads.values()) != expected:
        raise _failed(f"the files hold {sum(reads.values()):,} reads, of {expected:,} in the run")
    if not technical and reads.get("R1") != reads.get("R2"):
        raise _failed(f"the mates differ: {reads.get('R1', 0):,} and {reads.get('R2', 0):,} reads")


def _failed(message: str) -> RunError:
    return RunError(Cause.CONVERSION, message)
