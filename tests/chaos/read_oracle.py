"""Which reads lie in an output folder.

It knows the stand-in's reads, what the user did, and the manual. It uses no code of the product.
"""

import gzip
import re
from collections import defaultdict
from typing import NamedTuple

from model import LOCAL, LOCAL_READS
from oracle import demand, read, unpacked

NAME = re.compile(
    r"(?:partial_)?(?P<id>[\w.-]+?)(?P<mate>_[12]|)(?P<ending>\.fastq\.gz|\.fastq|\.sra|\.bam)"
)
PACKINGS = (".fastq.gz", ".fastq")


class Piece(NamedTuple):
    """The start, or the whole, of one of a run's files."""

    run: str
    mate: str
    edition: int | str  # a number for ENA's, "flat" for made-up qualities, or ".sra" or ".bam"
    count: int
    whole: bool


LOCAL_PIECE = Piece(LOCAL, "", 0, 1, True)


def records(text):
    lines = text.splitlines(keepends=True)
    return [b"".join(lines[at : at + 4]) for at in range(0, len(lines), 4)]


def id_of(name):
    return NAME.fullmatch(name)["id"]


class Reads:
    def __init__(self, runs, served, folder):
        self.runs, self.served, self.folder = runs, served, folder
        self.named = defaultdict(set)  # the runs that have had each of the user's names
        self.meddled = {}  # what the user left under a name; None for nothing
        self.ever_meddled = set()
        self.trials = set()  # the values that --first-reads has had
        self.brought = set()  # runs whose right files the user has put in the folder
        self._places, self._parsed = {LOCAL_READS: LOCAL_PIECE}, {}

    def learn(self, id, files, edition):
        for file in files:
            found, mate = records(gzip.decompress(file.data)), NAME.fullmatch(file.name)["mate"]
            for number, record in enumerate(found, 1):
                self._places[record] = Piece(id, mate, edition, number, number == len(found))

    def pieces(self, path):
        """What a file is made of; None if it is absent, or holds anything but whole reads."""
        data, match = read(path), NAME.fullmatch(path.name.partition(".kept-")[0])
        if data is None or not match:
            return None
        if (key := (data, match["id"], match["ending"])) not in self._parsed:
            self._parsed[key] = self._parse(data, match["id"], match["ending"])
        return self._parsed[key]

    def _parse(self, data, id, ending):
        if ending not in PACKINGS:
            run = self.served.get(id)
            true = run and data == (run.sra if ending == ".sra" else run.submitted[0]).data
            return [Piece(id, "", ending, 0, True)] if true else None
        text, pieces = unpacked(data) if ending == ".fastq.gz" else data, []
        for record in records(b"?" if text is None else text):
            place = self._places.get(record)
            if place and place.count == 1:
                pieces.append(place)
            elif place and pieces and pieces[-1][:4] == (*place[:3], place.count - 1):
                pieces[-1] = place
            else:
                return None
        return pieces

    def members(self, id):
        return {i for i, run in self.runs.items() if id in run.accessions} | self.named[id]

    def names(self, id, ending, parts):
        mates = {mate for part in parts for mate in self.runs[part].mates}
        return sorted(f"{id}{mate}{ending}" for mate in (mates if ending in PACKINGS else {""}))

    def folder_names(self, id):
        """The names that the files of `id` have, or had until the user deleted them."""
        names = {*self.meddled, *(path.name for path in self.folder.glob(f"*{id}*"))}
        return [name for name in names if NAME.fullmatch(name) and id_of(name) == id]

    def may_be_flat(self, step, id):
        """The user's own copy is flagged, but not replaced."""
        return step.may_be_flat(id) or (id in self.brought and not step.needs_ncbi(id))

    def is_meddled(self, name):
        return name in self.meddled and self.meddled[name] == read(self.folder / name)

    def fits(self, pieces, mate, parts, first, loose=()):
        """Whether these are just this mate of these runs, in order: whole, or the `first` reads.

        A `loose` run may also be as an earlier request left it, whole or cut.
        """

        def is_right(piece, size):
            # A trial shares its reads among the pairs and the unpaired reads as it likes.
            if size and self.runs[piece.run].layout == "three":
                return piece.count <= size
            return piece.count == size if size else piece.whole

        there = {piece.run for piece in pieces}
        wanted = [
            (part, mate)
            for part in parts
            if mate in self.runs[part].mates
            and (part in there or not (self.is_unpaired(part, mate) and (first or part in loose)))
        ]
        return [piece[:2] for piece in pieces] == wanted and all(
            any(is_right(p, size) for size in ((None, *self.trials) if p.run in loose else [first]))
            for p in pieces
        )

    def is_unpaired(self, id, mate):
        return not mate and self.runs[id].layout == "three"

    def holds(self, name, parts, first=None, loose=(), folder=None):
        match, path = NAME.fullmatch(name), (folder or self.folder) / name
        pieces = self.pieces(path)
        if match["ending"] not in PACKINGS:
            return bool(pieces)
        if (first or loose) and not path.exists():
            pieces = []
        return pieces is not None and self.fits(pieces, match["mate"], parts, first, loose)

    def delivery(self, id, ending, parts, first=None, loose=(), true=None, is_cut=False):
        """The names of the files that hold these reads, if all are there or pass as `true`.

        A merge `is_cut` if --first-runs has taken runs from it.
        """
        found, names = [], self.names(id, ending, parts)
        # A trial beside whole files may have no unpaired reads. The whole file is then not its own.
        is_beside = first and any((self.folder / f"partial_{name}").exists() for name in names)
        for name in names:
            choice = [f"partial_{name}", name] if first or loose or is_cut else [name]
            choice.sort(key=lambda one: not (is_beside or (self.folder / one).exists()))
            sound = [n for n in choice if self.holds(n, parts, first, loose) or (true and true(n))]
            if not sound:
                return None
            found.append(sound[0])
        return found

    def pieces_of(self, id, ending, parts, first, loose=()):
        """The reads of a delivery; None if it is not in the folder."""
        names = self.delivery(id, ending, parts, first, loose)
        return names and {piece for n in names for piece in self.pieces(self.folder / n) or ()}

    def pieces_under(self, id):
        return {p for name in self.folder_names(id) for p in self.pieces(self.folder / name) or ()}

    def check_files(self):
        """At any moment, a final name holds whole runs, or as much as a trial has asked for."""
        for path in self.folder.glob("*"):
            name = path.name
            if (match := NAME.fullmatch(name)) and path.exists() and not self.is_meddled(name):
                pieces = self.pieces(path)
                if (match["id"], pieces) == (LOCAL, [LOCAL_PIECE]):
                    continue
                parts = sorted({piece.run for piece in pieces or ()})
                whole = pieces is not None and set(parts) <= self.members(match["id"])
                whole = whole and self.holds(name, parts, loose=parts)
                demand(whole and (parts or self.trials), "wrong reads", f"{name} holds {pieces}")
                self.meddled.pop(name, None)
