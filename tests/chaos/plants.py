"""Faults to plant in a copy of the package, to show that the campaign can fail."""

import shutil
from typing import NamedTuple


class Plant(NamedTuple):
    file: str
    sound: str
    faulty: str
    theme: str  # of the seeds that are tried
    signs: tuple[str, ...]  # the violations that count as catching it
    second_guard: tuple = ()  # a file, sound and faulty text, where a check would hide the fault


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
        "store/folder_writer.py",
        "disk.move_aside(path).name",
        "path.unlink()",
        "meddling",
        ("lost",),
    ),
    "partial-merge": Plant(
        "pipeline/make/merge.py",
        "merge.groups(job.resolution.runs +",
        "merge.groups(job.result.runs +",
        "requests",
        ("partial merge",),
        ("pipeline/folder/merges.py", "not (is_whole and ", "not ("),
    ),
    "limit-ignored": Plant(
        "pipeline/queue/budget.py",
        "return self._limit - self._kept - self._total + ",
        "return self._limit + ",
        "releases",
        ("over the limit",),
    ),
    "cache-file-taken": Plant(
        "store/prune.py", "(is_private or not others)", "True", "releases", ("lost",)
    ),
    "kept-reads-deleted": Plant(
        "store/holds.py",
        "self._end(self._of(ids), self._is_ours_to_end, evict=True)",
        "self._end(self._of(ids), self._is_ours_or_kept, evict=True)",
        "releases",
        ("deleted unused",),
    ),
    "stale-result": Plant(
        "store/uses.py",
        "use.succeeded and (use.step, use.reads) == (step, given.reads) and is_checked",
        "use.succeeded and use.step == step and is_checked",
        "releases",
        ("stale result",),
    ),
    "lock-overruled": Plant(
        "pipeline/make/alternatives.py",
        "        and not run.locked\n",
        "",
        "locks",
        ("not as locked",),
        ("pipeline/make/delivery.py", "if run.locked:", "if False:"),
    ),
    "lock-grows": Plant(
        "pipeline/resolve/locked_request.py",
        "set() if self._updates else set(self._same)",
        "set()",
        "locks",
        ("wrong runs",),
    ),
    "trial-writes-lock": Plant(
        "pipeline/folder/lock.py",
        "is_trial = settings.first_reads or settings.first_runs",
        "is_trial = False",
        "locks",
        ("lock changed",),
    ),
    "merge-leftover": Plant(
        "store/output_dir.py",
        "sweep(self.state_dir)",
        "pass",
        "requests",
        ("litter",),
        ("system/drafts.py", "sweep(parent)", "pass"),
    ),
}


def plant_in_copy(plant, source, target):
    package = shutil.copytree(source / "adaptiseq_wf", target / "adaptiseq_wf")
    for file, sound, faulty in filter(None, (plant[:3], plant.second_guard)):
        text = (package / file).read_text()
        if text.count(sound) != 1:
            raise SystemExit(f"{file} must hold {sound!r} once; bring plants.py up to date")
        (package / file).write_text(text.replace(sound, faulty))
