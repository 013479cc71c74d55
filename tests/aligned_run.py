"""`python aligned_run.py` makes run.sra, a small aligned run, and its references, in this folder.

No program of sra-tools makes a reference, so their library does. It reads its settings only once,
and therefore gets a process of its own.
"""

import ctypes
import ctypes.util
import os
import random
import shutil
import subprocess
from pathlib import Path

REFERENCES = ("NC_999991.1", "NC_999992.1")
SCHEMA = "/usr/lib/ncbi-vdb/align/refseq.vschema"
_LENGTH, _READ = 2000, 50


def bases_of(reference):
    return "".join(random.Random(reference).choices("ACGT", k=_LENGTH))


def alignments():
    """The reference, the place and the bases of each read."""
    places = range(0, _LENGTH - _READ, 100)
    return [(name, at, bases_of(name)[at : at + _READ]) for name in REFERENCES for at in places]


def add(archive, accession, folder):
    """Serve the run that was made in `folder`."""
    run = archive.add_run(accession, "single", ena="absent", sra=(folder / "run.sra").read_bytes())
    run.assembly, run.spots = "made-up", len(alignments())
    return run


def write_settings(archive, path):
    """With this file as NCBI_SETTINGS, sra-tools know no other locator than the stand-in's."""
    locator = f"{archive.settings['sdl_url']}/retrieve"
    path.write_text(
        '/libs/cloud/provider = "none"\n'
        + "".join(
            f'/repository/remote/{kind}/{protocol}/resolver-cgi = "{locator}"\n'
            for kind in ("main", "protected")
            for protocol in ("CGI", "SDL.2")
        )
    )


def make_reference(name):
    library = ctypes.CDLL(ctypes.util.find_library("ncbi-wvdb"))

    def call(function, *arguments):
        if status := getattr(library, function)(*arguments):
            raise RuntimeError(f"{function} returned {status:#x}")

    manager, schema, table, cursor = (ctypes.c_void_p() for _ in range(4))
    call("VDBManagerMakeUpdate", ctypes.byref(manager), None)
    call("VDBManagerMakeSchema", manager, ctypes.byref(schema))
    call("VSchemaParseFile", schema, SCHEMA.encode())
    kind, create, insert = b"NCBI:refseq:tbl:reference", 1, 2
    call("VDBManagerCreateTable", manager, ctypes.byref(table), schema, kind, create, b"table")
    call("VTableCreateCursorWrite", table, ctypes.byref(cursor), insert)
    cells = {  # the bits of an element, and the elements
        "(INSDC:dna:text)READ": (8, bases_of(name).encode()),
        "SEQ_ID": (8, name.encode()),
        "DEF_LINE": (8, b"made up"),
        "CS_KEY": (8, b"T"),
        "CIRCULAR": (8, b"\1"),  # sra-tools 3.0.3 mostly crash on a linear one that is so short
        "MAX_SEQ_LEN": (32, bytes(ctypes.c_uint32(5000))),
        "SEQ_START": (32, bytes(ctypes.c_uint32(1))),
        "SEQ_LEN": (32, bytes(ctypes.c_uint32(_LENGTH))),
    }
    columns = {column: ctypes.c_uint32() for column in cells}
    for column, index in columns.items():
        call("VCursorAddColumn", cursor, ctypes.byref(index), column.encode())
    call("VCursorOpen", cursor)
    call("VCursorOpenRow", cursor)
    for column, (bits, data) in cells.items():
        sizes = ctypes.c_size_t(0), ctypes.c_size_t(8 * len(data) // bits)
        call("VCursorWrite", cursor, columns[column], ctypes.c_size_t(bits), data, *sizes)
    for function in ("VCursorCommitRow", "VCursorCloseRow", "VCursorCommit", "VCursorRelease"):
        call(function, cursor)
    call("VTableRelease", table)
    subprocess.run(["kar", "--create", f"refseq/{name}", "--directory", "table"], check=True)


def make_run():
    lines = ["@HD\tVN:1.0\tSO:coordinate", *(f"@SQ\tSN:{n}\tLN:{_LENGTH}" for n in REFERENCES)]
    lines += (
        f"r{number}\t0\t{name}\t{at + 1}\t60\t{_READ}M\t*\t0\t0\t{bases}\t{'FI' * (_READ // 2)}"
        for number, (name, at, bases) in enumerate(alignments())
    )
    Path("run.sam").write_text("\n".join(lines) + "\n")
    load = ["bam-load", "--tmpfs", ".", "--cache-size", "64", "--output", "run", "run.sam"]
    for _ in range(5):  # Now and then, bam-load ends before it has read a record.
        shutil.rmtree("run", ignore_errors=True)
        if subprocess.run(load, check=False).returncode == 0:
            break
    subprocess.run(["kar", "--create", "run.sra", "--directory", "run"], check=True)


if __name__ == "__main__":
    Path("refseq").mkdir()
    Path("settings.mkfg").write_text(
        '/libs/cloud/provider = "none"\n'
        '/repository/remote/disabled = "true"\n'
        '/repository/site/main/made/root = "$(HOME)"\n'
        '/repository/site/main/made/apps/refseq/volumes/refseq = "refseq"\n'
    )
    os.environ.update(HOME=str(Path.cwd()), NCBI_SETTINGS=str(Path.cwd() / "settings.mkfg"))
    for reference in REFERENCES:
        make_reference(reference)
    make_run()
