"""What the entries of an output folder's journal add up to. Later entries replace earlier ones."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.model.flags import is_partial
from adaptiseq_wf.model.results import Delivery, Failure
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.entries import (
    Arrived,
    Collected,
    Delivered,
    Dropped,
    Ended,
    Entry,
    Failed,
    Forgotten,
    FormerUse,
    Hold,
    Made,
    Outcome,
    Purpose,
    Switched,
    Use,
    Written,
    logged_id,
)
from adaptiseq_wf.store.outputs import Files, VerifiedFile


class Claim(NamedTuple):
    """A hold that has not ended."""

    purpose: Purpose
    holder: str
    room: int = 0


class Line(NamedTuple):
    """What the logs say of an ID."""

    time: str
    outcome: Delivery | Failure
    released: bool = False


class StoredOutput(Struct, gc=False, eq=False):
    id: str
    key: str
    files: Files = ()
    delivery: Delivery | None = None  # once it has been made
    checked: bool = True
    claims: tuple[Claim, ...] = ()
    ended: Ended | None = None  # Its last hold has ended, and it is still to be collected.
    cache: str = ""
    was_cached: bool = False

    @property
    def is_kept(self) -> bool:
        return any(claim.purpose == "keep" for claim in self.claims)

    @property
    def is_partial(self) -> bool:
        return self.delivery is not None and is_partial(self.delivery)

    def has(self, file: VerifiedFile) -> bool:
        """Whether this recorded file is one of its own."""
        named = (key for name, key in self.files if name == file.name)
        return any(file.key in (key, keys.unchecked(key)) for key in named)


class Record:
    def __init__(self) -> None:
        self.applied = 0
        self.files: dict[str, VerifiedFile] = {}
        self.written: dict[str, Written] = {}
        self.outputs: dict[str, tuple[StoredOutput, ...]] = {}  # by ID, the latest delivery last
        self.unheld: dict[StoredOutput, None] = {}  # those that are to be collected
        self.outcomes: dict[str, Outcome] = {}
        self.given_up: set[str] = set()
        self.uses: dict[str, Use] = {}
        self.former_uses: dict[str, str] = {}
        # The IDs and keys that a step has succeeded on. The key is "" where it is not known.
        self.used: set[tuple[str, str]] = set()
        self.switched: dict[str, Switched] = {}
        self.arrived: dict[str, Arrived] = {}
        self.partial_merges: dict[str, set[str]] = defaultdict(set)  # the groups, by part
        self.past: list[Line] = []  # A log may still show these after a crash.
        self._by_name: dict[str, list[StoredOutput]] | None = None

    def output(self, id: str, key: str) -> StoredOutput | None:
        for stored in self.outputs.get(id, ()):
            if stored.key == key:
                return stored
        return None

    def all_outputs(self) -> list[StoredOutput]:
        return [stored for outputs in list(self.outputs.values()) for stored in outputs]

    def delivered(self, id: str) -> StoredOutput | None:
        """The output that `id` was last delivered as, unless it has failed or is waiting."""
        outcome = self.outcomes.get(id)
        stored = self.output(id, outcome.key) if isinstance(outcome, Delivered) else None
        return stored if stored and stored.delivery else None

    def was_used(self, stored: StoredOutput) -> bool:
        return not self.used.isdisjoint([(stored.id, stored.key), (stored.id, "")])

    def naming(self, name: str) -> list[StoredOutput]:
        """The outputs that have a file of this name. Runs can share a file."""
        if self._by_name is None:  # A job that deletes nothing saves this memory.
            self._by_name = defaultdict(list)
            for stored in self.all_outputs():
                self._index(stored)
        return [one for one in self._by_name.get(name, ()) if name in dict(one.files)]

    def owners(self, file: VerifiedFile) -> list[StoredOutput]:
        return [stored for stored in self.naming(file.name) if stored.has(file)]

    def line(self, id: str) -> Line | None:
        """A step's failure hides the delivery from the logs, but does not undo it."""
        use = self.uses.get(id)
        outcome = (use and use.failure) or self.outcomes.get(id)
        if isinstance(outcome, Failed):
            return Line(outcome.time, outcome.outcome)
        if isinstance(outcome, Delivered) and (delivery := self.delivery(id)):
            return Line(outcome.time, delivery, outcome.released)
        return None

    def delivery(self, id: str) -> Delivery | None:
        outcome, stored = self.outcomes.get(id), self.delivered(id)
        if not (isinstance(outcome, Delivered) and stored and (made := stored.delivery)):
            return None
        return made if made.flags == outcome.flags else replace(made, flags=outcome.flags)

    def lines(self) -> Iterator[Line]:
        failed = (name for name, use in self.uses.items() if use.failure)
        return filter(None, map(self.line, dict.fromkeys((*self.outcomes, *failed))))

    def apply(self, entry: Entry) -> None:
        self.applied += 1
        id = logged_id(entry)
        if id is not None and (line := self.line(id)):
            self.past.append(line)
        match entry:
            case VerifiedFile():
                self.files[entry.name] = entry
            case Hold() | Ended() | Collected():
                self._change_holds(entry)
            case Made():
                self._add_made(entry)
            case Dropped():
                self.files.pop(entry.name, None)
            case Written():
                self.written[entry.name] = entry
            case Arrived():
                self.arrived[entry.id] = entry
            case Switched():
                self.switched[entry.run.accession] = entry
            case FormerUse():
                self.former_uses[entry.id] = entry.digest
                self.used.add((entry.id, ""))
            case Use():
                self.uses[entry.name] = entry
                for pair in entry.reads:
                    if self.former_uses.pop(pair[0], None):
                        self.used.discard((pair[0], ""))
                    (self.used.add if entry.succeeded else self.used.discard)(pair)
            case _:
                self._change_outcome(id or "", entry)

    def _stored(self, id: str, key: str) -> StoredOutput:
        if not (stored := self.output(id, key)):
            stored = StoredOutput(intern(id), key)
            self.outputs[stored.id] = (stored, *self.outputs.get(id, ()))
        return stored

    def _index(self, stored: StoredOutput) -> None:
        if self._by_name is not None:
            for name, _ in stored.files:
                if stored not in self._by_name[name]:
                    self._by_name[name].append(stored)

    def _add_made(self, made: Made) -> None:
        stored = self._stored(made.delivery.id, made.key)
        stored.delivery, stored.files, stored.checked = made.delivery, made.files, made.checked
        self._index(stored)
        for part in made.delivery.parts if stored.is_partial else ():
            self.partial_merges[part].add(stored.id)

    def _change_holds(self, entry: Hold | Ended | Collected) -> None:
        stored = self._stored(entry.id, entry.key)
        if isinstance(entry, Collected):
            claims, stored.ended = stored.claims, None
        else:
            claims = tuple(c for c in stored.claims if c[:2] != (entry.purpose, entry.holder))
        if isinstance(entry, Hold):
            if not stored.ended and all(claim.purpose == "keep" for claim in stored.claims):
                stored.was_cached = entry.is_cached
            claims, stored.ended = (*claims, Claim(entry.purpose, entry.holder, entry.room)), None
            stored.files = entry.files or stored.files
            stored.cache = stored.cache if entry.cache is None else intern(entry.cache)
            self._index(stored)
        elif isinstance(entry, Ended) and stored.claims and not claims:
            stored.ended = entry
        stored.claims = _shared(claims)
        if stored.ended:
            self.unheld[stored] = None
        else:
            self.unheld.pop(stored, None)

    def _change_outcome(self, id: str, entry: Outcome | Forgotten) -> None:
        self.outcomes.pop(id, None)
        self.given_up.discard(id)
        if isinstance(entry, Forgotten):
            for known in (self.arrived, self.switched, self.former_uses):
                known.pop(id, None)
            self.given_up.update([id] * entry.given_up)
            return
        self.outcomes[id] = entry
        if isinstance(entry, Failed) and (use := self.uses.get(id)):
            self.uses[id] = replace(use, failure=None)
        if isinstance(entry, Delivered) and len(outputs := self.outputs.get(id, ())) > 1:
            self.outputs[id] = tuple(sorted(outputs, key=lambda one: one.key == entry.key))

    @property
    def size(self) -> int:
        """About as many as `entries` gives."""
        others = len(self.written) + len(self.uses) + len(self.arrived) + len(self.switched)
        return len(self.files) + 2 * len(self.outputs) + len(self.outcomes) + others

    def entries(self) -> Iterator[Entry]:
        """The fewest that add up to this record."""
        yield from self.written.values()
        yield from self.files.values()
        for outputs in self.outputs.values():
            for stored in reversed(outputs):
                yield from self._entries_of(stored)
        yield from self.outcomes.values()
        yield from (Forgotten(id, given_up=True) for id in self.given_up)
        yield from self.switched.values()
        yield from self.arrived.values()
        yield from self.uses.values()
        yield from (FormerUse(*pair) for pair in self.former_uses.items())

    def _entries_of(self, stored: StoredOutput) -> Iterator[Entry]:
        id, key, ended = stored.id, stored.key, stored.ended
        is_wanted = stored.claims or ended or self.was_used(stored) or self.delivered(id) is stored
        if stored.delivery and is_wanted:
            yield Made(key, stored.delivery, stored.files, stored.checked)
        files = () if stored.delivery else stored.files
        for claim in [Claim(ended.purpose, ended.holder)] if ended else stored.claims:
            yield Hold(id, key, *claim[:2], files, stored.cache, stored.was_cached, claim.room)
        if ended:
            yield ended


@lru_cache(maxsize=64)
def _shared(claims: tuple[Claim, ...]) -> tuple[Claim, ...]:
    """Nearly all outputs have the same holds, which then take no memory of their own."""
    return claims
