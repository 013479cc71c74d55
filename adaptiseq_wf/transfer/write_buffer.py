"""Bytes on their way from the event loop to a file, gathered into blocks that a thread writes.

One thread receives for all connections, so its processor time limits the fastest links.
"""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from adaptiseq_wf.system.threads import BLOCK, OUR_THREADS
from adaptiseq_wf.transfer.partfile import PartFile

QUEUED_BLOCKS = 8
LARGE_READ = 128 << 10  # so much gathers in a socket only if the loop is slow to come back
MOST_PIECES = 256  # one system call takes at most 1,024


@dataclass(slots=True)
class _Block:
    start: int
    end: int
    pieces: list[memoryview] = field(default_factory=list)
    written: int = 0
    error: OSError | None = None

    def write(self, descriptor: int) -> None:
        try:
            self.written = os.pwritev(descriptor, self.pieces, self.start)
            # After a short write, the next write tells the reason.
            while (position := self.start + self.written) < self.end:
                rest = b"".join(self.pieces)[self.written :]
                self.written += os.pwrite(descriptor, rest, position)
        except OSError as error:
            self.error = error
        self.pieces.clear()


class BlockWriter:
    """The thread that writes for all files."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, OUR_THREADS)
        self._latest: deque[Future[None]] = deque()

    def submit(self, block: _Block, descriptor: int) -> Future[None]:
        """A full queue stops the whole loop. Bytes then wait in the sockets, not in our memory."""
        if len(self._latest) == QUEUED_BLOCKS:
            self._latest.popleft().result()
        self._latest.append(self._thread.submit(block.write, descriptor))
        return self._latest[-1]

    def shutdown(self) -> None:
        self._thread.shutdown(wait=False)


class WriteBuffer:
    """Belongs to the loop's thread. Bytes join the file's `held` only once they are written."""

    def __init__(self, file: PartFile, writer: BlockWriter) -> None:
        self._file, self._writer = file, writer
        self._unfinished: dict[int, _Block] = {}  # by the offset that continues each
        self._queued: deque[tuple[_Block, Future[None]]] = deque()
        self.size = 0  # bytes that are not yet in `held`
        self.error: OSError | None = None  # of the first write that failed

    def wants(self, offset: int, length: int) -> bool:
        """A loop that keeps up with the link had better write at once, and see a full disk."""
        return length >= LARGE_READ or offset in self._unfinished

    def add(self, offset: int, data: bytes) -> None:
        """Blocks end at multiples of BLOCK, which makes them cheaper to sync."""
        self.size += len(data)
        rest = memoryview(data)
        while rest:
            block = self._unfinished.pop(offset, None) or _Block(offset, offset)
            room = BLOCK - offset % BLOCK
            piece, rest = rest[:room], rest[room:]
            block.pieces.append(piece)
            block.end = offset = offset + len(piece)
            if len(piece) < room and len(block.pieces) < MOST_PIECES:
                self._unfinished[offset] = block
            else:
                self._queued.append((block, self._writer.submit(block, self._file.descriptor)))
        self._collect(wait=False)

    def flush(self, end: int | None = None) -> None:
        """Wait for the queued blocks. Write the unfinished one with the byte before `end`, or all.

        The request for the next range may have continued that block already.
        """
        for block in list(self._unfinished.values()):
            if end is None or block.start < end <= block.end:
                del self._unfinished[block.end]
                block.write(self._file.descriptor)  # quicker than waiting for the thread
                self._record(block)
        self._collect(wait=True)

    def _collect(self, wait: bool) -> None:
        while self._queued and (wait or self._queued[0][1].done()):
            block, writing = self._queued.popleft()
            writing.result()
            self._record(block)

    def _record(self, block: _Block) -> None:
        self.size -= block.end - block.start
        self.error = self.error or block.error
        self._file.held.add(block.start, block.start + block.written)
