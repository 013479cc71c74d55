"""checksums.md5, which `md5sum -c` reads in the output folder. All calls block."""

from collections.abc import Mapping

from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.store.checksums import known_md5s
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader

CHECKSUMS = "checksums.md5"


def checksum_lines(md5s: Mapping[str, str]) -> list[bytes]:
    """`md5s` are by path. No safe name has a backslash or a line break, which need escapes."""
    return [f"{md5}  {path}\n".encode() for path, md5 in sorted(md5s.items())]


def _lines_of(reader: OutputDirReader) -> list[bytes]:
    md5s = known_md5s(reader)
    if reader.layout == "workflow":
        md5s = {f"fastq/{name}": md5 for name, md5 in md5s.items() if reader.is_linked(name)}
    return checksum_lines(md5s)


def are_checksums_current(reader: OutputDirReader) -> bool:
    path, lines = reader.root / CHECKSUMS, _lines_of(reader)
    if reader.is_ours(CHECKSUMS):
        return path.read_bytes() == b"".join(lines)
    return not lines


def write_checksums(folder: OutputDir) -> None:
    """One job of many only withdraws the list, which the workflow's last job writes again."""
    with folder.locked():
        if folder.layout == "flat" and CHECKSUMS in folder.files:
            return  # An earlier release let an archive's file have the name.
        if not folder.is_scoped and (lines := _lines_of(folder)):
            folder.write(CHECKSUMS, lines)
        else:  # md5sum fails on a list with no line.
            remove_checksums(folder)


def remove_checksums(folder: OutputDir) -> None:
    with folder.locked(), writing(folder.root / CHECKSUMS):
        if folder.is_ours(CHECKSUMS):
            (folder.root / CHECKSUMS).unlink()
