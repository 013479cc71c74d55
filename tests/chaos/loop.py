"""A user's loop over iter_reads. The settings are in config.json."""

import json
import subprocess
from pathlib import Path

from adaptiseq_wf import AdaptiseqError, iter_reads


def main(arguments):
    task, settings = arguments[0], json.loads(Path("config.json").read_text())
    try:
        for sample in iter_reads(settings.pop("input"), task=task, **settings):
            subprocess.run(["bash", "use.sh", task, sample.id, *sample.files], check=True)
    except (AdaptiseqError, subprocess.CalledProcessError) as error:
        print(f"{type(error).__name__}: {error}")
        return 1
    return 0
