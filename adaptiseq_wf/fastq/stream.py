"""Conversion with no text on disk: fastq-dump writes ranges of spots into named pipes."""

import asyncio
import fcntl
import os
import re
import selectors
import shutil
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from adaptiseq_wf.fastq.contents import Contents
from adaptiseq_wf.fastq.pack import Block, FastqWriter, Packed, encode
from adaptiseq_wf.fastq.sizes import require_within
from adaptiseq_wf.fastq.workspace import READ_NAME, ConversionError, Workspace, require_success
from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.system.tasks import cancel_and_wait
from adaptiseq_wf.system.threads import BLOCK, in_thread, pause

# Bases in a range: enough to repay the start of fastq-dump, and few enough to wait in memory.
FEWEST_BASES, MOST_BASES = 32_000_000, 64_000_000
_MOST_UNPACKED = 16_000_000
_RANGES = 8  # if the bounds above allow, so that a small run gains from several cores too
_SPOTS_READ = re.compile(r"^Read (\d+) spots", re.MULTILINE)

Blocks = dict[str, list[Block]]  # by the name that fastq-dump gives the file


def ranges(contents: Contents, gzip: bool) -> list[range]:
    """The ranges depend on the run alone, so the bytes are the same for any number of threads."""
    most = MOST_BASES if gzip else _MOST_UNPACKED
    bases = min(max(contents.bases / _RANGES, FEWEST_BASES), most)
    step, end = int(contents.spots * bases / contents.bases) + 1, contents.spots + 1
    return [range(first, min(first + step, end)) for first in range(1, end, step)]


async def dump(
    work: Workspace,
    contents: Contents,
    options: Sequence[str],
    folder: Path,
    gzip: bool,
    cpus: int,
    room: int | None,
) -> dict[str, Packed]:
    """Write the files into `folder`. Their names are fastq-dump's, and .gz if asked."""
    places = 0 if contents.pacbio else max(2, len(contents.reads))
    ends = ["", *(f"_{place + 1}" for place in range(places))]
    names = [f"{work.accession}{end}.fastq" for end in ends]
    writers: dict[str, FastqWriter] = {}
    cores = asyncio.Semaphore(cpus)
    ahead: deque[asyncio.Task[Blocks]] = deque()

    async def convert(spots: range) -> Blocks:
        async with cores:
            return await _dump_range(work, spots, options, names, gzip, threads)

    def write(converted: Blocks) -> None:
        coming = sum(len(block.data) for blocks in converted.values() for block in blocks)
        require_within(coming + sum(writer.size for writer in writers.values()), room)
        for name, blocks in converted.items():
            if name not in writers:
                writers[name] = FastqWriter(folder / (name + ".gz" * gzip))
            writers[name].write(blocks)

    with ThreadPoolExecutor(cpus + 1) as threads:
        try:
            for spots in ranges(contents, gzip):
                ahead.append(asyncio.create_task(convert(spots)))
                if len(ahead) > cpus:
                    await in_thread(partial(write, await ahead.popleft()), threads)
            while ahead:
                await in_thread(partial(write, await ahead.popleft()), threads)
        finally:
            await cancel_and_wait(*ahead)
        return {w.path.name: await in_thread(w.finish, threads) for w in writers.values()}


async def _dump_range(
    work: Workspace,
    spots: range,
    options: Sequence[str],
    names: Sequence[str],
    gzip: bool,
    threads: Executor,
) -> Blocks:
    folder = work.folder / str(spots.start)
    command = ["fastq-dump", *options, "--defline-seq", READ_NAME, "--defline-qual", "+"]
    command += ["-N", str(spots[0]), "-X", str(spots[-1]), "-O", str(folder)]
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        held = stack.enter_context(ExitStack())
        with writing(folder):
            folder.mkdir()
        pipes = {name: _pipe(folder / name, stack, held) for name in names}
        reading = asyncio.create_task(in_thread(partial(_read, pipes, gzip), threads))
        running = asyncio.create_task(work.run(*command, stdout=folder / "counts"))
        try:
            await asyncio.wait([reading, running], return_when=asyncio.FIRST_COMPLETED)
            held.close()
            blocks = await reading
            require_success("fastq-dump", await running)
        finally:
            await cancel_and_wait(running, reading)
        read = _SPOTS_READ.search((folder / "counts").read_text(errors="replace"))
    if not read or int(read[1]) != len(spots):
        raise ConversionError(f"fastq-dump did not read all of spots {spots[0]:,} to {spots[-1]:,}")
    return blocks


def _pipe(path: Path, stack: ExitStack, held: ExitStack) -> int:
    """Until `held` is closed, the pipe does not end, although fastq-dump may never open it."""
    try:
        os.mkfifo(path)
        pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        stack.callback(os.close, pipe)
        held.callback(os.close, os.open(path, os.O_WRONLY))
    except OSError as error:
        raise ConversionError(f"cannot make the pipe {path}: {error.strerror}") from error
    with suppress(OSError, AttributeError):  # only Linux can, and only within a quota
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, BLOCK)
    return pipe


def _read(pipes: Mapping[str, int], gzip: bool) -> Blocks:
    """Blocks are cut at fixed lengths, and not as they happen to arrive."""
    blocks: Blocks = {}
    with selectors.DefaultSelector() as selector:
        for name, pipe in pipes.items():
            selector.register(pipe, selectors.EVENT_READ, (name, bytearray()))
        while selector.get_map():
            pause()
            for key, _ in selector.select(timeout=0.1):
                name, text = key.data
                arrived = os.read(key.fd, BLOCK - len(text))
                text += arrived
                if text and (len(text) == BLOCK or not arrived):
                    blocks.setdefault(name, []).append(encode(bytes(text), gzip))
                    text.clear()
                if not arrived:
                    selector.unregister(key.fd)
    return blocks
