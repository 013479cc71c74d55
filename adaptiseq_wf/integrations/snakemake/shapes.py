"""The forms that a run's file names take. A rule's outputs are fixed, so each form has a rule."""

import os
import re
from collections.abc import Iterable

from msgspec import Struct

from adaptiseq_wf.integrations.snakemake.arrivals import FAILED
from adaptiseq_wf.store import keys

_ID, _ANY = r"[A-Z]+\d+", "[^/]*"
_LAYOUTS = {"single": ("",), "paired": ("_1", "_2"), "three": ("", "_1", "_2")}


class Shape(Struct, frozen=True, order=True):
    stem: str  # a regular expression for what the names share
    endings: tuple[str, ...]

    @classmethod
    def of(cls, id: str, names: Iterable[str]) -> "Shape":
        ordered = sorted(names)
        if ordered == [id + FAILED]:
            return FAILURE
        stem = os.path.commonprefix(ordered)  # noqa: RUF071 (of letters, not of folders)
        by_id = stem.startswith(id) and re.fullmatch(_ID, id)
        start = len(id if by_id else stem)
        return cls(_ID if by_id else _ANY, tuple(name[start:] for name in ordered))

    @property
    def name(self) -> str:
        return _NAMES.get(self) or keys.digest(self)[:8]


def _layouts(format: str) -> dict[Shape, str]:
    return {Shape(_ID, tuple(f"{m}.{format}" for m in ms)): word for word, ms in _LAYOUTS.items()}


def usual_shapes(format: str) -> set[Shape]:
    """What a conversion or a merge comes to. Any other name gets a job of its own."""
    return {ONE_FILE, *_layouts("fastq" if format == "fastq" else "fastq.gz")}


ONE_FILE, FAILURE = Shape(_ANY, ("",)), Shape(_ANY, (FAILED,))
_NAMES = {ONE_FILE: "file", FAILURE: "failed", **_layouts("fastq.gz")}
