"""Faults to plant in a copy of the package, to show that the campaign can fail."""

import shutil
from typing import NamedTuple


class Plant(NamedTuple):
    file: str
    sound: str
    faulty: str
    theme: str  # of the seeds that are tried
    signs: tuple[str, ...]  # the violations that count as catching it
    second_guard: str = ""  # a condition in the same file that would hide the fault


PLANTS = {
    "md5-ignored": Plant(
        "pipeline/make/downloader.py",
        "if expected and md5 != expected:",
        "if False:",
        "lies",
        ("wrong bytes",),
    ),
    "gzip-unchecked": Plant(
        "pipeline/make/content_checks.py",
        "await check_gzip(path)",
        "pass",
        "lies",
        ("wrong bytes",),
    ),
    "record-trusted": Plant(
        "transfer/part_meta.py",
        "value = zlib.crc32(os.pread(descriptor, length, offset), value)",
        "pass",
        "wreckage",
        ("wrong bytes", "false record"),
    ),
    "record-ahead": Plant(
        "transfer/partfile.py",
        "os.fsync(self.descriptor)\n        if self._is_ours(self.path):",
        "ranges = [(start, min(end + 4096, self.size)) for start, end in ranges]\n"
        "        if self._is_ours(self.path):",
        "resume",
        ("wrong bytes", "false record"),
    ),
    "record-ignored": Plant(
        "transfer/partfile.py", "if not self._resume():", "if True:", "resume", ("wasted",)
    ),
    "user-file-deleted": Plant(
        "store/output_dir.py",
        "disk.move_aside(path).name",
        "path.unlink()",
        "meddling",
        ("lost",),
    ),
    "partial-merge": Plant(
        "pipeline/make/merge.py",
        "runs = [run for run in resolution.runs if",
        "runs = [run for run in job.result.runs if",
        "requests",
        ("partial merge",),
        " or members[group.id] != listed.intersection(group.parts)",
    ),
    "limit-ignored": Plant(
        "pipeline/queue/unit_queue.py",
        "if not self._limit or self._is_in_place(unit):",
        "if True:",
        "releases",
        ("over the limit",),
    ),
    "cache-file-taken": Plant(
        "store/prune.py", "(is_private or not others)", "True", "releases", ("lost",)
    ),
    "merge-leftover": Plant(
        "store/output_dir.py", "sweep(self.state)", "pass", "requests", ("litter",)
    ),
}


def plant_in_copy(plant, source, target):
    package = shutil.copytree(source / "adaptiseq_wf", target / "adaptiseq_wf")
    path = package / plant.file
    text = path.read_text()
    for sound, faulty in ((plant.sound, plant.faulty), (plant.second_guard, "")):
        if sound and text.count(sound) != 1:
            raise SystemExit(f"{plant.file} must hold {sound!r} once; bring plants.py up to date")
        text = text.replace(sound, faulty)
    path.write_text(text)
