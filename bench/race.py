"""Times one client on one scenario, against a fresh stand-in archive."""

import hashlib
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from adaptiseq_wf.testing import Archive
from bench.scenarios import Scenario

OURS = "adaptiseq-wf -i list.txt -g -Q -o out"


@dataclass(frozen=True)
class Timing:
    seconds: float
    delivered: bool
    of_limit: float  # 0 unless every file is right
    waste: float
    refusals: int
    cpu_per_gb: float
    receiver_cpu_per_gb: float  # of the main thread, which runs our event loop
    megabytes: float  # of memory at the peak, and never less than this process had at the start


def race(scenario: Scenario, command: list[str], timeout: float) -> Timing:
    """Run `command` beside list.txt and urls.txt. It must deliver the files in out/."""
    with Archive(scenario.link, tls=True) as archive, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = {
            (name := f"SRR{number:07}"): archive.add_run(name, "single", size).files[0]
            for number, size in enumerate(scenario.sizes, 1)
        }
        (folder / "list.txt").write_text("\n".join(files))
        (folder / "urls.txt").write_text(
            "".join(f"{file.url}\n checksum=md5={file.md5}\n" for file in files.values())
        )
        words = [word.replace("{ca}", str(archive.ca_file)) for word in command]
        environ = os.environ | archive.environ | {"no_proxy": "127.0.0.1"}
        environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        began = time.monotonic()
        child = subprocess.Popen(words, cwd=folder, env=environ)
        timers = [threading.Timer(timeout, child.kill)] + [
            threading.Timer(second, setattr, (archive, "link", link))
            for second, link in scenario.changes
        ]
        for timer in timers:
            timer.daemon = True
            timer.start()
        main_thread = _wait_for_main_thread(child.pid)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - began
        for timer in timers:
            timer.cancel()
        size = sum(file.size for file in files.values())
        right = all(_md5(folder / "out" / file.name) == file.md5 for file in files.values())
        return Timing(
            seconds,
            right,
            scenario.limit(size) / seconds if right else 0,
            max(0, archive.sent.total() / size - 1),
            archive.refusals,
            (usage.ru_utime + usage.ru_stime) / size * 1e9,
            main_thread / size * 1e9,
            usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
        )


def _wait_for_main_thread(pid: int) -> float:
    """Its CPU seconds, which Linux shows until the ended process is reaped."""
    if sys.platform != "linux":
        return math.nan
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    fields = Path(f"/proc/{pid}/task/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _md5(path: Path) -> str | None:
    if not path.exists():
        return None
    with path.open("rb") as data:
        return hashlib.file_digest(data, "md5").hexdigest()
