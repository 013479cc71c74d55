"""Marks that hand a test its recordings, and keep count of which are read.

Expected values are copied from the recordings, or cut from them by plain text patterns. Replies
that are not named as recordings are made up.
"""

import pytest

COVERED = set()


def reads(*names):
    """Run the test with these recordings' bytes in `recorded`."""
    COVERED.update(names)
    return pytest.mark.parametrize("recorded", [names], indirect=True, ids=[names[0]])


def each(*names):
    """Run the test once for each recording."""
    COVERED.update(names)
    return pytest.mark.parametrize("recorded", [(n,) for n in names], indirect=True, ids=names)


def left_out(folder, archive):
    return {f"{archive}/{path.name}" for path in (folder / archive).iterdir()} - COVERED


def facts(run):
    return [(file.name, file.role, file.size, file.md5) for file in run.files]
