"""ENA's recorded replies, through the real resolver."""

import re

import pytest
from archives.recordings import each, facts, left_out, reads

from adaptiseq_wf.archives.ena_report import FIELD_OF_COLUMN
from adaptiseq_wf.model.errors import Cause


def test_no_recording_is_left_out(folder):
    assert not left_out(folder, "ena")


ENA_FILES = {
    "ERR12477684": [
        ("_1", "R1", 102067, "02a4a06a9c0e449b4ec1a3a62f98e127"),
        ("_2", "R2", 123411, "06e65620b3ab8992821b8ca985deb125"),
    ],
    "ERR5060520": [
        ("_1", "R1", 179620, "a1838e1e2131672cdc59cbd563608ea2"),
        ("_2", "R2", 200969, "ac3444e11fd3fa6ebd812aee53428686"),
    ],
    "ERR2534072": [("", "single", 1342496804, "060aa7646a7caa6b7db9e9b5126efd99")],
    "SRR1603661": [
        ("", "unpaired", 852745978, "bbd8e04db475a6b28fed8c74eeb9d701"),
        ("_1", "R1", 6751980628, "502a9a482bfa5aa75865ccc0105ad13c"),
        ("_2", "R2", 6949912932, "fffd24457418d255991f54ec82a39d57"),
    ],
    "SRR7706354": [
        ("_1", "R1", 129917564, "371165d54adfd1300c7b02e79d8d4245"),
        ("_2", "R2", 131945147, "5517e629b8e8ad00dbd6ef9a5f8d073d"),
    ],
    "DRR002116": [("", "single", 2969261051, "a79d7a79451b28c967892995cf268697")],
}


@each(
    "ena/filereport_ERR12477684_read_count_is_sum.tsv",
    "ena/filereport_ERR5060520_single_two_files.tsv",
    "ena/filereport_ERR2534072_one_file_submitted.tsv",
    "ena/filereport_SRR1603661_three_files.tsv",
    "ena/filereport_SRR7706354_51_fields.tsv",
    "ena/search_DRR002116_fields_all.json",
)
@pytest.mark.parametrize("endpoint", ["search", "filereport"])
def test_ena_fastq(replies, recorded, endpoint):
    name = re.search(rb"[EDS]RR\d+", recorded)[0].decode()
    replies.to[endpoint] = recorded
    run = replies.ask(name).runs[name]
    assert facts(run) == [(f"{name}{end}.fastq.gz", *rest) for end, *rest in ENA_FILES[name]]
    for file in run.files:
        path = file.url.removeprefix(f"{replies.url}/ena_files_url")
        assert f"ftp.sra.ebi.ac.uk{path}".encode() in recorded
        assert file.mirrors[0] == f"ftp://127.0.0.1/ena{path}"
    assert run.spots == 0  # read_count may be a sum over the files
    assert bool(run.flags) == (name == "ERR5060520")


@reads("ena/filereport_SRR7706354_51_fields.tsv")
@pytest.mark.parametrize(
    "asked", ["SRX4563689", "SRS3680043", "SAMN09847839", "SRP158268", "PRJNA480016"]
)
def test_ena_description_and_every_kind(replies, recorded, asked):
    replies.to |= {"search": recorded, "count": "count\n1\n"}
    result = replies.ask(asked)
    run, row = result.runs["SRR7706354"], result.metadata["SRR7706354"]
    assert (run.asked, run.experiment) == ((asked,), "SRX4563689")
    assert (run.sample, run.study, run.layout) == ("SAMN09847839", "PRJNA480016", "PAIRED")
    assert (row["instrument_model"], row["base_count"]) == ("Illumina MiSeq", "322122209")
    assert run.files[0].mirrors[1] == (
        "fasp://era-fasp@fasp.sra.ebi.ac.uk/vol1/fastq/SRR770/004/SRR7706354/SRR7706354_1.fastq.gz"
    )


@reads("ena/search_DRR002116_fields_all.json")
def test_every_field_that_we_ask_for_is_one_that_ena_has(replies, recorded):
    replies.to["search"] = recorded
    replies.ask("DRR002116")
    asked = set(replies.forms("search")[0]["fields"].split(","))
    assert set(FIELD_OF_COLUMN.values()) < asked <= set(re.findall(r'"(\w+)":', recorded.decode()))


@reads("ena/filereport_ERR2534072_one_file_submitted.tsv")
def test_ena_submitted_and_sra_files(replies, recorded):
    replies.to["search"] = recorded
    assert facts(replies.ask("ERR2534072", format="submitted").runs["ERR2534072"]) == [
        ("G144_KO8_RNAseq_DMSO1.fastq.gz", "single", 1397343408, "6f75b7add12efbe0413473419ed2f51b")
    ]
    assert facts(replies.ask("ERR2534072", format="sra").runs["ERR2534072"]) == [
        ("ERR2534072.sra", "sra", 895216008, "2ecc0c89596bcf20c7c1f8e77ab3d9f5")
    ]


@reads("ena/filereport_PRJNA475187_45_runs.tsv")
def test_ena_project(replies, recorded):
    replies.to |= {"search": recorded, "count": "count\n45\n"}
    result = replies.ask("PRJNA475187")
    assert len(result.runs) == 45
    names = {file.name for run in result.runs.values() for file in run.files}
    assert names == set(re.findall(r"SRR\d+(?:_\d)?\.fastq\.gz", recorded.decode()))
    assert sorted(result.roles("SRR7282526").values()) == ["R1", "R2", "unpaired"]


@reads("ena/filereport_SRR6835844_no_fastq.tsv", "ena/filereport_SRR6835844_submitted_bam.tsv")
def test_ena_run_with_only_a_bam(replies, recorded):
    replies.to["search"] = recorded[0]
    assert replies.ask("SRR6835844").causes == {"SRR6835844": Cause.NO_FILES}
    replies.to["search"] = recorded[1]
    assert "--format submitted" in replies.ask("SRR6835844").failures["SRR6835844"].message
    assert facts(replies.ask("SRR6835844", format="submitted").runs["SRR6835844"]) == [
        ("10X_P4_0.bam", "bam", 17093057664, "5355fe6a07155026085ce46631268ab1"),
        ("10X_P4_0.bam.bai", "index", 7163216, "c9396c2596254831470a9138ae86ded7"),
    ]


@reads("ena/filereport_unknown_ERR0000001.tsv")
def test_ena_unknown(replies, recorded):
    replies.to |= {"search": recorded, "filereport": recorded}
    assert replies.ask("ERR0000001").causes == {"ERR0000001": Cause.NOT_FOUND}


@reads("ena/search_study_DRP000595.json")
def test_a_study_record_is_taken_neither_for_runs_nor_for_their_absence(replies, recorded):
    replies.to["search"] = recorded
    assert replies.ask("DRP000595").causes == {"DRP000595": Cause.LOOKUP}
