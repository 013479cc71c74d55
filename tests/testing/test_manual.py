"""The examples in docs/internals/testing.md run as they are written."""

import re
from pathlib import Path

from adaptiseq_wf.testing.faults import (
    FILE_FAULTS,
    FILE_HOSTS,
    LOOKUP_FAULTS,
    SERVICES,
    SIDE_SERVICES,
)

PAGE = (Path(__file__).parents[2] / "docs/internals/testing.md").read_text()


def test_the_examples_run(archive, tmp_path):
    names = {"archive": archive, "run": archive.add_run("SRR0000001")}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, names)
    names["test_a_damaged_download_is_mended"](tmp_path)
    assert (tmp_path / "SRR0000001_2.fastq.gz").exists()


def test_every_fault_and_target_is_described():
    for name in (*FILE_FAULTS, *LOOKUP_FAULTS, *FILE_HOSTS, *SERVICES, *SIDE_SERVICES):
        assert f"`{name}`" in PAGE
