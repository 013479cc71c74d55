"""The least that a download in Python can cost: TLS, md5, write, fsync, dropping the page cache.

Run beside urls.txt, it fetches each file into out/ in one blocking request. It is the yardstick
for processor time, and imports nothing of ours.
"""

import hashlib
import os
from pathlib import Path
from urllib.request import urlopen

BLOCK = 1 << 20
SYNC_EVERY = 256 << 20


def fetch(url: str, target: Path) -> str:
    digest, buffer, unsynced = hashlib.md5(), memoryview(bytearray(BLOCK)), 0
    with urlopen(url) as reply, target.open("wb", buffering=0) as out:
        while count := reply.readinto(buffer):
            digest.update(buffer[:count])
            out.write(buffer[:count])
            unsynced += count
            if unsynced >= SYNC_EVERY or reply.isclosed():
                os.fsync(out.fileno())
                os.posix_fadvise(out.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                unsynced = 0
    return digest.hexdigest()


if __name__ == "__main__":
    Path("out").mkdir()
    for word in Path("urls.txt").read_text().split():
        if "://" in word:
            fetch(word, Path("out", word.rpartition("/")[2]))
