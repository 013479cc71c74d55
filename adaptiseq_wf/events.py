"""The events that the API's `progress` is called with."""

from adaptiseq_wf.model.events import Event, Listener, Notice, Planned, Resolving
from adaptiseq_wf.model.results import Delivery, Failure, FileProgress, HostLoad, Measured, Traffic

__all__ = [
    "Delivery",
    "Event",
    "Failure",
    "FileProgress",
    "HostLoad",
    "Listener",
    "Measured",
    "Notice",
    "Planned",
    "Resolving",
    "Traffic",
]
