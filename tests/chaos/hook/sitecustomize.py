"""Sends a signal from inside the command, or a job of Snakemake's, at a chosen change to the disk.

A merge of tiny files is over too soon to be hit from outside. Python loads this file in every job,
through PYTHONPATH, and its audit events tell what the process is about to do.
"""

import json
import os
import re
import sys
from contextlib import suppress

CHANGES = {"open", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.symlink", "os.link"}
CHANGES.add("subprocess.Popen")


def install():
    """The signal comes `later` changes after the first that matches `pattern`, and only once."""
    if "CHAOS_STOP" not in os.environ:
        return
    pattern, later, number, whole_group, proof = json.loads(os.environ["CHAOS_STOP"])
    leader, left = int(os.environ["CHAOS_LEADER"]), None

    def hook(event, arguments):
        nonlocal left
        if event not in CHANGES or (event == "open" and not arguments[2] & os.O_ACCMODE):
            return
        if left is None:
            left = later if re.search(pattern, str(arguments[:2])) else None
        else:
            left -= 1
        if left == 0:
            with suppress(FileExistsError):
                os.mkdir(proof)  # noqa: PTH102 (pathlib would slow every job's start)
                (os.killpg if whole_group else os.kill)(leader, number)

    sys.addaudithook(hook)


install()
