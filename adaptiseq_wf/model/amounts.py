"""Sizes and times as people type them."""

import re
from collections.abc import Mapping

SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
BYTES = {"b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}


def amount(text: str, units: Mapping[str, int]) -> int | None:
    """A number must come with its unit, since a wrong guess deletes files or fills a disk."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?)\s?([a-z]+)", text.lower())
    return round(float(match[1]) * units[match[2]]) if match and match[2] in units else None
