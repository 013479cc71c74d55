"""What happens during a request, for whoever shows or records it."""

from collections.abc import Callable

from msgspec import Struct

from adaptiseq_wf.model.results import Delivery, Failure, Measured, Traffic


class Resolving(Struct, frozen=True):
    """Accessions answered so far."""

    done: int
    total: int


class Planned(Struct, frozen=True):
    """Totals of the work known so far. They grow while resolving runs."""

    runs: int
    files: int
    size: int


class Notice(Struct, frozen=True):
    """Something that the user should know, such as a switch of source or a file moved aside."""

    text: str


Event = Resolving | Planned | Traffic | Measured | Notice | Delivery | Failure
Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener of a caller that has none."""
