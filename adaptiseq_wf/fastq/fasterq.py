"""Conversion by fasterq-dump, which writes the text to disk twice, but is right for any run."""

import re
from functools import partial
from pathlib import Path

from adaptiseq_wf.fastq.pack import pack
from adaptiseq_wf.fastq.workspace import (
    READ_NAME,
    ConversionError,
    Dump,
    Workspace,
    require_success,
)
from adaptiseq_wf.model.errors import DiskFullError
from adaptiseq_wf.system.threads import in_thread

_COUNT = re.compile(r"^([a-z][a-z0-9. -]*?) *: ([\d,]+)$", re.MULTILINE)
_NO_SPACE = re.compile(r"disk-limit ex|storage exhausted|rcStorage,rcExhausted|No space left")


async def dump(
    work: Workspace, technical: bool, bases: int, folder: Path, gzip: bool, cpus: int
) -> Dump:
    """Write the files into `folder`. `bases` is what they are to hold, or 0 if unknown."""
    split = ("--split-files", "--include-technical") if technical else ("--split-3",)
    finished = await work.run(
        *("fasterq-dump", *split, "--seq-defline", READ_NAME, "--qual-defline", "+"),
        *("-e", str(cpus), "-O", work.folder / "reads", "-t", work.folder / "temp"),
    )
    if _NO_SPACE.search(finished.output):
        raise DiskFullError(
            f"the disk or quota at {work.folder.resolve().parent} is too full to convert "
            f"{work.accession}, which can take ten times its .sra; "
            "free some space, or name another folder with --scratch"
        )
    require_success("fasterq-dump", finished)
    counts = {name: int(count.replace(",", "")) for name, count in _COUNT.findall(finished.output)}
    texts = sorted((work.folder / "reads").glob("*.fastq"))
    if not counts.get("spots read") or not texts:
        raise ConversionError("fasterq-dump wrote no reads; the .sra file may be damaged")
    files = {}
    for text in texts:
        name = text.name + ".gz" * gzip
        files[name] = await in_thread(partial(pack, text, folder / name, cpus))
    skipped = counts.get("reads 0-length", 0) + counts.get("technical reads", 0)
    expected = counts.get("reads written", 0)
    # In an aligned run, a mate that is absent counts as read, and not as skipped.
    if sum(file.bases for file in files.values()) != bases:
        expected = max(expected, counts.get("reads read", 0) - skipped)
    if (reads := sum(file.lines // 4 for file in files.values())) != expected:
        raise ConversionError(f"the files hold {reads:,} reads, of {expected:,} in the run")
    spots = counts["spots read"]
    return Dump(files, spots, counts.get("technical reads", 0) > 0, spots)
