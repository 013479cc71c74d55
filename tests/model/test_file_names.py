import pytest

from adaptiseq_wf.model.file_names import is_safe_name, roles_by_name


@pytest.mark.parametrize(
    "name",
    [
        *("", ".", "..", "../a", "/a", "a/b", "a\\b", ".cache", "a\0", "a\nb", "a\tb", " a"),
        *("-rf", "=a", "x" * 300, "\udc80", "manifest.tsv", "Success.LOG", "report.html"),
        *("a.part", "a.part.meta", "a.part.d", "checksums.md5"),
    ],
    ids=ascii,
)
def test_names_that_could_do_harm_are_unsafe(name):
    assert not is_safe_name(name)


@pytest.mark.parametrize("name", ["SRR1000001_1.fastq.gz", "1234_5#6.cram", "肝 (1).part1.bam"])
def test_the_archives_odd_names_are_safe(name):
    assert is_safe_name(name)


@pytest.mark.parametrize(
    "roles",
    [
        {"ERR1.fastq.gz": "unpaired", "ERR1_2.fastq.gz": "R2", "ERR1_1.fastq.gz": "R1"},
        {"SRR1_1.fastq.gz": "single"},
        {"CRR1_r2.fq.gz": "R2", "CRR1_f1.fq.gz": "R1"},
        {"a_R1_001.fastq.gz": "R1", "a_R2_001.fastq.gz": "R2", "a_I1_001.fastq.gz": "index"},
        {"a_L1_R1.fq.gz": "single", "a_L2_R1.fq.gz": "single"},
        {"a_R1_001.fq": "single", "a_R1_002.fq": "single"},
        {"lane_1.fq": "single", "lane_2.fq": "single"},
        {f"pass_{n}.fq": "single" for n in range(12)},
        *(
            {f"{first}.fq.gz": "R1", f"{second}.fq.gz": "R2"}
            for first, second in (
                ("wt_R1_1", "wt_R1_2"),
                ("wt_R2_R1", "wt_R2_R2"),
                ("wt_R1_1", "wt_R2_1"),
                ("R1_wt", "R2_wt"),
                ("a.pair1.truncated", "a.pair2.truncated"),
                ("a_forward", "a_reverse"),
                ("a_F", "a_R"),
                ("a_1_trimmed", "a_2_trimmed"),
                ("a_R1_val_1", "a_R2_val_2"),
                ("single_cell_R1", "single_cell_R2"),
                ("a_L1_1", "a_L1_2"),
            )
        ),
        {f"x_L00{n}_R{m}_00{c}.fq": f"R{m}" for n in "12" for m in "12" for c in "12"},
        {f"s_{lane}_{m}_sequence.fq": f"R{m}" for lane in "12" for m in "12"},
        {f"x_{lane}_R{m}.fq": f"R{m}" for lane in "12" for m in "12"},
        {"a_1P.fq": "R1", "a_2P.fq": "R2", "a_1U.fq": "unpaired", "a_2U.fq": "unpaired"},
        {f"a_R{m}_paired.fq": f"R{m}" for m in "12"}
        | {f"a_R{m}_unpaired.fq": "unpaired" for m in "12"},
        {f"wt_R{n}_{m}.fq": "other" for n in "12" for m in "12"},
        {"a_L1_R1.fq": "other", "a_L1_R2.fq": "other", "a_L2_R1.fq": "other"},
        {"liver.fq": "other", "brain.fq": "other"},
        {"a.bam": "bam", "a.bam.bai": "index", "SRR1.sra": "sra"},
    ],
)
def test_roles_come_from_names(roles):
    assert roles_by_name(roles) == roles
