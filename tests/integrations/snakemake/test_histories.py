"""Whatever happened to a workflow's folder before, it ends as a fresh one does.

HISTORIES=20 plays more of them.
"""

import os
import random

import pytest
from histories import History

SETTINGS = [{}, {"merge": "ex"}, {"format": "submitted"}]


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORIES", 1))))
def test_any_history_ends_as_a_fresh_request(projects, archive, seed):
    history, used = History(archive, random.Random(seed), SETTINGS), projects("used")

    def config():
        return {"accessions": history.accessions, "merge": None, "format": None, **history.settings}

    for _ in range(5):
        history.step(used.path("fastq"))
        used.run(status=None, **config())
    history.step(used.path("fastq"))
    archive.lift()

    def outcome(project):
        project.run(**config())
        sheet = project.path("samplesheet.csv").read_text().replace(str(project.folder), "")
        return project.fastqs, project.log("success.log"), project.log("fail.log"), sheet

    assert outcome(used) == outcome(projects("fresh"))
