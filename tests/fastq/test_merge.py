import gzip
import hashlib
import random

import pytest

from adaptiseq_wf.fastq.concatenate import concatenate, count_part
from adaptiseq_wf.fastq.merge import plan
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.file_names import roles_by_name
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery

SINGLE, PAIRED = [".fastq.gz"], ["_2.fastq.gz", "_1.fastq.gz"]
THREE = SINGLE + PAIRED


def planned(endings, flags=(), by="ex", experiment="SRX1", platforms=("", "")):
    """Plan runs SRR1, SRR2 and so on, from each one's file endings, or None if it did not come."""
    runs, deliveries = [], {}
    for number, ends in enumerate(endings, 1):
        id = f"SRR{number}"
        groups = {"experiment": experiment, "sample": f"SAMN{number}"}
        runs.append(Run(accession=id, files=(), platform=platforms[number % 2], **groups))
        if ends:
            roles = roles_by_name((id + end for end in ends), all_fastq=True)
            files = tuple(DeliveredFile(name, role, 1) for name, role in roles.items())
            deliveries[id] = Delivery(id, files, "md5", flags if number == 1 else ())
    random.Random(0).shuffle(runs)
    return plan(runs, by, deliveries)


def test_mates_are_merged_in_one_order_and_unpaired_reads_apart():
    [merge], failures = planned([PAIRED, THREE, PAIRED[::-1], THREE], flags=(Flag.LITE,))
    assert (merge.id, merge.flags, failures) == ("SRX1", (Flag.LITE,), [])
    assert merge.runs == ("SRR1", "SRR2", "SRR3", "SRR4")
    assert {target.name: [part.name for part in target.parts] for target in merge.targets} == {
        "SRX1_1.fastq.gz": [f"SRR{n}_1.fastq.gz" for n in (1, 2, 3, 4)],
        "SRX1_2.fastq.gz": [f"SRR{n}_2.fastq.gz" for n in (1, 2, 3, 4)],
        "SRX1.fastq.gz": ["SRR2.fastq.gz", "SRR4.fastq.gz"],
    }


@pytest.mark.parametrize(
    ("endings", "options", "why"),
    [
        ([PAIRED, None, PAIRED], {}, "not complete without SRR2"),
        ([THREE, SINGLE], {}, "never blended (R1+R2: SRR1; single: SRR2)"),
        ([PAIRED, [*PAIRED, "_3.fastq.gz"]], {}, "never blended"),
        ([SINGLE, [".bam"]], {}, "SRR2 has no FASTQ"),
        ([SINGLE, [".fq.bz2"]], {}, "compressed in the same way"),
        ([PAIRED, PAIRED], {"flags": (Flag.OUT_OF_STEP,)}, "mates of SRR1 do not pair up"),
        (
            [SINGLE, SINGLE],
            {"platforms": ("ILLUMINA", "PACBIO_SMRT")},
            "different platforms are never blended (PACBIO_SMRT: SRR1; ILLUMINA: SRR2)",
        ),
        ([SINGLE], {"experiment": ""}, "gives no experiment for SRR1"),
        ([SINGLE], {"experiment": "../x"}, "cannot be used"),
        ([SINGLE], {"experiment": "SRR1"}, "cannot be used"),
    ],
)
def test_a_group_that_would_be_wrong_is_refused(endings, options, why):
    merges, [failure] = planned(endings, **options)
    assert (merges, failure.cause) == ([], Cause.MERGE)
    assert why in failure.message


def test_one_bad_group_costs_only_itself():
    merges, failures = planned([[".fastq"], None], by="sa")
    assert [target.name for merge in merges for target in merge.targets] == ["SAMN1.fastq"]
    assert [failure.id for failure in failures] == ["SAMN2"]


def test_joined_gzip_reads_as_one_file(tmp_path):
    parts, target = [tmp_path / "a.gz", tmp_path / "b.gz"], tmp_path / "merged"
    for part in parts:
        part.write_bytes(gzip.compress(f"@{part.stem}\n".encode()))
    size, md5 = concatenate(parts, target)
    data = target.read_bytes()
    assert gzip.decompress(data) == b"@a\n@b\n"
    assert (size, md5) == (len(data), hashlib.md5(data).hexdigest())
    with pytest.raises(RunError, match=r"cannot read .*gone"):
        concatenate([tmp_path / "gone"], target)


def test_a_submitted_file_with_no_last_line_break_is_not_run_into_the_next(tmp_path):
    parts = [tmp_path / "CRR1.fq.gz", tmp_path / "CRR2.fq.gz"]
    for part in parts:
        part.write_bytes(gzip.compress(b"@r\nA\n+\nI"))
    with pytest.raises(RunError, match=r"CRR1\.fq\.gz does not end with a line break"):
        count_part(parts[0], None, is_last=False)
    assert count_part(parts[1], None, is_last=True) == 1


def test_an_ending_in_capitals_is_fastq_all_the_same(tmp_path):
    [merge], _ = planned([["_R1.FASTQ.GZ", "_R2.FASTQ.GZ"], PAIRED])
    assert [target.name for target in merge.targets] == ["SRX1_1.fastq.gz", "SRX1_2.fastq.gz"]

    parts = [tmp_path / "a.FQ.GZ", tmp_path / "b.FQ.GZ"]
    for part in parts:
        part.write_bytes(gzip.compress(b"@r\nA\n+\nI\n"))
    concatenate(parts, tmp_path / "merged")
    assert gzip.decompress((tmp_path / "merged").read_bytes()).count(b"@r") == 2


def test_mates_are_known_by_role_and_a_platform_by_any_spelling():
    [merge], _ = planned([["_f1.gz", "_r2.gz"], PAIRED], platforms=("ILLUMINA", "Illumina"))
    assert {target.name: target.parts[0].name for target in merge.targets} == {
        "SRX1_1.fastq.gz": "SRR1_f1.gz",
        "SRX1_2.fastq.gz": "SRR1_r2.gz",
    }


def test_lanes_are_merged_in_one_order_for_both_mates():
    # Sorted by name, the lanes of the second mate would change places.
    [merge], _ = planned([["_1.fq", "_2.fq", "_1_1.fq", "_1_2.fq"]])
    assert [[part.name for part in target.parts] for target in merge.targets] == [
        ["SRR1_1.fq", "SRR1_1_1.fq"],
        ["SRR1_2.fq", "SRR1_1_2.fq"],
    ]


@pytest.mark.parametrize(
    ("name", "data"),
    [("a.gz", gzip.compress(b">a\nACGT\n")), ("a.fq", gzip.compress(b"@r\n")), ("a.gz", b"@r\n")],
    ids=["fasta", "packed", "not packed"],
)
def test_a_file_that_is_not_what_its_name_says_is_not_merged(name, data, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(RunError, match=name):
        count_part(tmp_path / name, None, is_last=True)
