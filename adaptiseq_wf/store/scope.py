"""The part of a folder's state that concerns one job of a workflow.

A request of 10,000 runs has thousands of jobs. Searching the bytes for a job's own lines takes a
fiftieth of the time that decoding every line does.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, product

import msgspec

Span = tuple[int, int]

# An ID also finds the files that are named after it, as in SRR1_2.fastq.gz.
_END = rb"(?![A-Za-z0-9])"
_BREAKS = re.compile(r"[^A-Za-z0-9]|\Z")


class Scope:
    """IDs and file names. It grows by whatever the lines that name them are tied to."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = set[str]()
        self._patterns: list[re.Pattern[bytes]] = []
        self.add(words)

    def add(self, words: Iterable[str]) -> list[re.Pattern[bytes]]:
        """Gives the searches for those that are new. An ID spares the search for its files."""
        new = []
        for word in sorted(set(words), key=len):
            if not self.covers(word):
                self.words.add(word)
                new.append(word)
        patterns = [*_searches(new)]
        self._patterns += patterns
        return patterns

    def covers(self, word: str) -> bool:
        if not word or word in self.words:
            return True
        return any(word[: end.start()] in self.words for end in _BREAKS.finditer(word))

    def lines_in(
        self, data: bytes, ties: Callable[[bytes], Iterable[str]], spans: Sequence[Span] = ()
    ) -> list[bytes]:
        """The whole lines that are in scope, in their order. `ties` gives a line's words.

        With `spans`, only those are searched. Cutting them out would cost more than the search.
        """
        found: dict[int, bytes] = {}
        patterns = [*self._patterns]
        while patterns:
            matches = _matching(patterns, data, spans or [(0, len(data))])
            lines = {start: line for start, line in matches if start not in found}
            found |= lines
            patterns = self.add(word for line in lines.values() for word in ties(line))
        return [found[start] for start in sorted(found)]


def _searches(words: Iterable[str]) -> Iterator[re.Pattern[bytes]]:
    """Words that start alike share a search, since a fixed start is what makes it quick."""
    texts = sorted(msgspec.json.encode(word)[:-1] for word in words)
    for _, alike in groupby(texts, lambda text: text[:3]):
        yield re.compile(b"(?:%s)%s" % (b"|".join(map(re.escape, alike)), _END))


def _matching(
    patterns: Iterable[re.Pattern[bytes]], data: bytes, spans: Iterable[Span]
) -> Iterator[tuple[int, bytes]]:
    for pattern, (position, end) in product(patterns, spans):
        while match := pattern.search(data, position, end):
            if not (position := data.find(b"\n", match.end(), end) + 1):
                break
            start = data.rfind(b"\n", 0, match.start()) + 1
            yield start, data[start:position]
