"""A short run of the campaign, and the proof that it can fail."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.inspect import LiteralType, type_info

from adaptiseq_wf.model.settings import WHAT, Settings

# These lie in other groups, but decide which files are checked, shared and deleted.
HANDLING = {"skip_md5", "cache", "link", "max_disk", "exec"}


@pytest.fixture
def campaign(needs, tmp_path):
    needs("wget", "fastq-dump", "latf-load")

    def run(arguments):
        done = subprocess.run(
            [sys.executable, Path(__file__).with_name("campaign.py"), *arguments.split()],
            env={**os.environ, "TMPDIR": str(tmp_path)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(
    ("seeds", "counts"),
    [
        ("0 10 20 30 40", ["file faults: .*", "hit: .*SIG[A-Z]+", "damage: .*"]),
        ("1 2 3 4 36 106 112", ["converted", "merged", "stops .* merge", "by a stop", "outage"]),
        ("15", ["merged", "steps", "released", "stops of snakemake: .*"]),
        ("8 217", ["released", "partial", "failing", "second", "stops of command: .*"]),
        ("1000002", ["followed", "unavailable", "updates", "replaced", "second"]),
    ],
    ids=["downloads", "requests", "snakemake", "releases", "locks"],
)
def test_a_short_campaign_meets_trouble_and_finds_no_violation(campaign, seeds, counts):
    said = campaign(f"--workers 1 --replay {seeds}")
    assert f"{len(seeds.split())} trials, 0 violations" in said
    for count in counts:
        assert re.search(f"{count} [1-9]", said), said


def test_the_campaign_draws_every_setting_that_changes_content_or_selection(campaign):
    drawn = json.loads(campaign("--trials 1000 --drawn"))
    owed = {}
    for field in type_info(Settings).fields:
        about = field.type.extra
        if about["group"] == WHAT or about.get("content") or field.name in HANDLING:
            types = getattr(field.type.type, "types", [field.type.type])
            owed[field.name] = {v for t in types if isinstance(t, LiteralType) for v in t.values}
    assert owed.keys() >= HANDLING | {"where", "first_reads", "lock", "update_lock"}
    assert owed.keys() - drawn.keys() == set(), "add these to DRAWS, and their meaning to model.py"
    for name, choices in owed.items():
        assert choices <= set(drawn[name]), name


# Each begins at a seed that is known to catch it, to save time.
@pytest.mark.parametrize(
    ("fault", "seed"),
    [
        ("md5-ignored", 10),
        ("record-trusted", 2490),
        ("partial-merge", 94),
        ("merge-leftover", 106),
        ("kept-reads-deleted", 99),
        ("stale-result", 289),
        ("lock-grows", 1000027),
    ],
)
def test_a_planted_fault_is_caught(campaign, fault, seed):
    assert f"{fault}: caught" in campaign(f"--plant {fault} --seed {seed} --trials 30")
