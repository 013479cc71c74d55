import pytest

from adaptiseq_wf.model.file_names import is_safe_name, roles_by_name


@pytest.mark.parametrize(
    "name",
    [
        *("", ".", "..", "../a", "/a", "a/b", "a\\b", ".cache", "a\0", "a\nb", "a\tb", " a"),
        *("-rf", "=a", "x" * 300, "\udc80", "manifest.tsv", "Success.LOG", "report.html"),
        *("a.part", "a.part.meta", "a.part.d"),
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
        {"a_L1_R1.fq.gz": "other", "a_L2_R1.fq.gz": "other"},
        {"a.bam": "bam", "a.bam.bai": "index", "SRR1.sra": "sra"},
    ],
)
def test_roles_come_from_names(roles):
    assert roles_by_name(roles) == roles
