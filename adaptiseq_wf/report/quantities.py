"""Numbers as people read them."""

from adaptiseq_wf.model.text import counted as counted
from adaptiseq_wf.model.text import size_text as size_text


def rate_text(rate: float) -> str:
    return f"{size_text(rate)}/s"


def duration_text(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def count_text(number: float) -> str:
    """Three digits at most, as in 24.1 M."""
    rounded = float(f"{number:.3g}")
    for unit, name in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if rounded >= unit:
            return f"{rounded / unit:g} {name}"
    return f"{number:.0f}"
