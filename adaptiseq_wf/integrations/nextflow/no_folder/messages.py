"""What the tasks tell each other."""

from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.integrations.nextflow.items import Item, Meta
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Result


class State(Struct):
    """The answers of the look-up, which the summary and the next -resume start from."""

    files: dict[str, str] = {}  # the text of an output folder's hidden files, by name
    attempts: dict[str, int] = {}  # by unit: how many of its tasks are to be repeated

    def restore(self, state_dir: Path) -> None:
        for name, text in self.files.items():
            (state_dir / Path(name).name).write_text(text, "utf-8")


class Order(Struct, frozen=True):
    """A task's input. Nextflow hashes it, so it holds only what shapes the unit's files."""

    id: str
    runs: tuple[Run, ...]
    by: str  # as for -e, if they are merged
    settings_key: str
    attempt: int  # A task that logs a failure still succeeds, so only this makes it run again.


class Made(Struct, frozen=True):
    copy: Run
    delivery: Delivery


class Memory(Struct):
    """What only the next plan needs. In the state, it would make the tables' task run again."""

    resolution: str = ""  # as JSON, with what the lock has decided
    orders: dict[str, Order] = {}  # by unit: the last that was given
    made: dict[str, dict[str, Made]] = {}  # by unit and run: what that order's task delivered


class Task(Struct, frozen=True):
    id: str
    order: str  # as JSON
    meta: Meta
    local: list[str] = []  # the user's own reads that are merged in


class Plan(Struct):
    tasks: list[Task]
    ready: list[Item]  # the user's own reads
    state: str  # as JSON
    memory: str  # as JSON
    locked_runs: str  # to append to the settings of each task
    warnings: list[str] = []


class Outcome(Struct):
    """What a unit's task came to. Its item has the names of the files."""

    id: str
    items: list[Item]
    result: Result
    ended: float  # in seconds since 1970
    is_final: bool  # False if the next -resume is to try again
    has_switched: bool = False  # A run came as another copy than was ordered.
    md5s: dict[str, str] = {}  # by name; under -k, the result has none
