import gzip
import itertools

import pytest

from adaptiseq_wf.fastq.roles import roles_by_length, with_roles
from adaptiseq_wf.model.results import DeliveredFile


@pytest.mark.parametrize("lengths", [(10, 10, 28, 90), (8, 26, 98), (28, 50)])
def test_a_10x_run_is_read_alike_in_any_order(lengths):
    expected = {**dict.fromkeys(lengths, "index"), lengths[-2]: "R1", lengths[-1]: "R2"}
    for spot in itertools.permutations(lengths):
        roles = roles_by_length(dict(enumerate(spot)))
        assert [roles[place] for place in range(len(spot))] == [expected[n] for n in spot]


@pytest.mark.parametrize(
    ("lengths", "technical", "roles"),
    [
        ((150, 8, 150), [], "R1 index R2"),
        ((36, 8, 35), [], "R1 index R2"),
        ((8, 50, 16, 49), [], "index other other other"),
        ((8, 50, 16, 49), [0, 2], "index R1 index R2"),
        ((98, 14, 8, 10), [], "other other index index"),
        ((20, 230), [0], "other other"),
        ((8, 75), [0], "index single"),
        ((8, 8, 10), [], "other other other"),
        ((0, 28, 91), [], "other other other"),
    ],
)
def test_other_designs_are_not_taken_for_it(lengths, technical, roles):
    assert " ".join(roles_by_length(dict(enumerate(lengths)), technical).values()) == roles


def test_files_get_the_roles_of_their_reads(tmp_path):
    files = []
    for role, length in {"R3": 28, "R1": 8, "R2": 91, "unpaired": 8}.items():
        read = b"@r\n%b\n+\n%b\n" % (b"A" * length, b"F" * length)
        (tmp_path / role).write_bytes(gzip.compress(read * 5))
        files.append(DeliveredFile(role, role, 0))
    assert [file.role for file in with_roles(files, tmp_path)] == ["R1", "index", "R2", "unpaired"]
