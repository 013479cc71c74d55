"""How long jobs may take. Rates are in MB/s of the archive's files, and are slow on purpose."""

import math
import re

from adaptiseq_wf.model.amounts import SECONDS, amount
from adaptiseq_wf.model.errors import InputError

START_MINUTES = 30
DOWNLOAD_RATE = 2
MERGE_RATE = 10
# On one thread, `python -m bench.convert` measures 30 for our stream. It measures 3 for
# fasterq-dump with pigz, which is the nearest figure for an aligned run.
CONVERSION_RATE, ALIGNED_CONVERSION_RATE = 5, 1


def minutes_for(seconds_of_work: float) -> int:
    return START_MINUTES + math.ceil(seconds_of_work / 60)


def seconds_of_work_in(minutes: int) -> float:
    """Under a very short limit, half of a job's time is left for its start."""
    return 60 * max(minutes - START_MINUTES, minutes / 2)


def parse_max_runtime(text: str) -> int:
    """In whole minutes."""
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):\d\d", text):  # as Slurm writes it
        days, hours, rest = (int(part or 0) for part in clock.groups())
        text = f"{(24 * days + hours) * 60 + rest}min"
    minutes = (amount(text, SECONDS) or amount(f"{text}min", SECONDS) or 0) // 60
    if not minutes:
        raise InputError(
            f"the config: max_runtime must be a minute or more, as in 90min, 8h or 2d, not {text!r}"
        )
    # YAML turns Slurm's form of a time into a plain number of seconds.
    if text.isdecimal() and minutes >= 3600 and minutes % 900 == 0:
        hours, rest = divmod(minutes // 60, 60)
        raise InputError(
            f"the config: max_runtime needs a unit here, since YAML reads {hours}:{rest:02}:00 "
            f"as {text}; write {minutes / 3600:g}h or {text}min"
        )
    return minutes
