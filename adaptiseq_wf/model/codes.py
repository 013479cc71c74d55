"""Causes and flags are stored as codes, so that the words for people can change."""

from typing import TypeVar

from msgspec.structs import replace

from adaptiseq_wf.model.flags import from_codes, to_codes
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Failure

T = TypeVar("T")
Flagged = TypeVar("Flagged", Delivery, Run)


def coded(value: T) -> T:
    match value:
        case Failure():
            return replace(value, cause=value.cause.code)
        case Delivery() | Run() if value.flags:
            return replace(value, flags=to_codes(value.flags))
    return value


def decoded(value: Flagged) -> Flagged:
    return replace(value, flags=from_codes(value.flags)) if value.flags else value
