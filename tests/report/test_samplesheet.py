import csv
import io
from pathlib import Path

import pytest

from adaptiseq_wf.inputs.tables import table_pieces
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery
from adaptiseq_wf.report.samplesheet import PIPELINES, Sheet, all_reads
from adaptiseq_wf.report.target import target_for

SUFFIXES = {"R1": "_1", "R2": "_2", "R3": "_3", "index": "_I1", "single": "", "unpaired": ""}


def run(accession, *roles, ending=".fastq.gz", experiment="SRX1", unpaired=1, **fields):
    """Each file has 100 bytes, but for the `unpaired` one."""
    sizes = dict.fromkeys(roles, 100) | {"unpaired": unpaired}
    files = tuple(File(f"{accession}{SUFFIXES[r]}{ending}", r, "", sizes[r]) for r in roles)
    fields.setdefault("platform", "ILLUMINA")
    return Run(accession=accession, files=files, experiment=experiment, **fields)


def delivered(*runs, parts=()):
    return {
        run.accession: Delivery(
            run.accession,
            tuple(DeliveredFile(file.name, file.role, file.size) for file in run.files),
            "md5",
            parts=parts,
        )
        for run in runs
    }


def samplesheet_text(runs, deliveries, folder, pipeline):
    return b"".join(
        table_pieces(
            *Sheet(all_reads(runs, deliveries), folder, pipeline and target_for(pipeline)).table(),
            ",",
        )
    ).decode()


def left_out(runs, deliveries, pipeline=None, folder=Path("/")):
    return Sheet(all_reads(runs, deliveries), folder, pipeline and target_for(pipeline)).left_out(
        runs
    )


def sheet(runs, deliveries=None, pipeline=None):
    text = samplesheet_text(runs, deliveries, Path("/out"), pipeline)
    return list(csv.DictReader(io.StringIO(text)))


def test_unpaired_reads_stay_out_of_both_mates():
    (row,) = sheet([run("SRR1", "unpaired", "R2", "R1")])
    assert row["fastq_1"] == "/out/SRR1_1.fastq.gz"
    assert row["fastq_2"] == "/out/SRR1_2.fastq.gz"
    assert row["fastq_unpaired"] == "/out/SRR1.fastq.gz"


def test_a_failed_run_has_no_row():
    runs = [run("SRR1", "single"), run("SRR12", "single")]
    assert [row["run_accession"] for row in sheet(runs, delivered(runs[1]))] == ["SRR12"]
    assert left_out(runs, delivered(runs[1])) == {"SRR1": "not delivered"}
    assert sheet(runs, {}) == []


def test_what_conversion_yielded_wins_over_the_label():
    sra = File("SRR1.sra", "sra", "")
    labelled = Run(accession="SRR1", files=(sra,), convert="fastq.gz", layout="PAIRED")
    assert sheet([labelled])[0]["fastq_2"] == "/out/SRR1_2.fastq.gz"
    (row,) = sheet([labelled], delivered(run("SRR1", "single")))
    assert (row["fastq_1"], row["fastq_2"]) == ("/out/SRR1.fastq.gz", "")
    assert left_out([labelled], delivered(labelled)) == {"SRR1": "no FASTQ files"}


def test_titles_stay_in_their_cell():
    rows = sheet(
        [
            run("SRR1", "single", sample_title='liver, "day 3"\nrep\t2'),
            run("SRR2", "single", sample_title="=1+1"),
        ]
    )
    assert [row["sample_title"] for row in rows] == ['liver, "day 3" rep 2', "'=1+1"]


def test_each_read_is_listed_once_however_it_was_merged():
    runs = [run(f"SRR{n}", "R1", "R2", experiment=f"SRX{n // 2}") for n in (2, 3, 4, 6)]
    deliveries = (
        delivered(*runs)
        | delivered(run("SRX1", "R1", "R2"), parts=("SRR2", "SRR3"))
        | delivered(run("SRS1", "R1", "R2"), parts=("SRR2", "SRR3", "SRR4"))
        | delivered(run("SRP1", "R1", "R2"), parts=("SRR2", "SRR3", "SRR4", "SRR99"))
    )
    rows = sheet(runs, deliveries)
    assert [(row["sample"], row["run_accession"], row["fastq_1"]) for row in rows] == [
        ("SRS1", "SRR2;SRR3;SRR4", "/out/SRS1_1.fastq.gz"),
        ("SRX3", "SRR6", "/out/SRR6_1.fastq.gz"),
    ]
    assert sheet(runs, deliveries, "taxprofiler")[0]["run_accession"] == "SRS1"


def test_index_reads_are_listed_and_do_not_hide_the_mates():
    runs = [run("SRR1", "R1", "R2", "index")]
    assert sheet(runs)[0]["fastq_other"] == "/out/SRR1_I1.fastq.gz"
    assert sheet(runs, None, "rnaseq")[0]["fastq_2"] == "/out/SRR1_2.fastq.gz"


def test_each_lane_has_a_row():
    files = [File(f"L{lane}_R{mate}.fq.gz", f"R{mate}", "") for mate in (2, 1) for lane in (1, 2)]
    runs = [Run(accession="ERR1", files=tuple(files))]
    lanes = [(f"/out/L{n}_R1.fq.gz", f"/out/L{n}_R2.fq.gz") for n in (1, 2)]
    for pipeline in (None, "sarek"):
        assert [(row["fastq_1"], row["fastq_2"]) for row in sheet(runs, None, pipeline)] == lanes
    assert [row["lane"] for row in sheet(runs, None, "sarek")] == ["ERR1_1", "ERR1_2"]


def test_no_mates_are_guessed_where_names_do_not_pair_up():
    files = [File(f"{name}.gz", f"R{n % 2 + 1}", "") for n, name in enumerate("abcd")]
    (row,) = sheet([Run(accession="ERR1", files=tuple(files))])
    assert (row["fastq_1"], row["fastq_2"]) == ("", "")
    assert row["fastq_other"].split(";") == [f"/out/{file.name}" for file in files]


@pytest.mark.parametrize("size", [9000, 50, 0])
def test_an_unpaired_file_that_is_more_than_strays_has_a_row(size):
    rows = sheet([run("SRR1", "R1", "R2", "unpaired", unpaired=size)], None, "taxprofiler")
    assert [(row["sample"], row["run_accession"], row["fastq_1"]) for row in rows] == [
        ("SRX1", "SRR1", "/out/SRR1_1.fastq.gz"),
        ("SRX1_single", "SRR1_unpaired", "/out/SRR1.fastq.gz"),
    ]


def test_mag_gets_one_layout_and_each_run_goes_by_most_of_its_reads():
    ancient = run("SRR3", "R1", "R2", "unpaired", unpaired=9000, platform="Illumina")
    runs = [run("SRR1", "R1", "R2"), run("SRR2", "single"), ancient]
    rows = sheet(runs, None, "mag")
    assert [(r["short_reads_1"], r["short_reads_2"], r["short_reads_platform"]) for r in rows] == [
        (f"/out/SRR{n}.fastq.gz", "", "ILLUMINA") for n in (2, 3)
    ]
    [(id, reason)] = left_out(runs, None, "mag").items()
    assert (id, "one layout" in reason) == ("SRR1", True)


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_space_in_the_folder_is_refused_where_the_pipeline_would(pipeline):
    runs, folder = [run("SRR1", "R1", "R2")], Path("/my reads")
    taken = pipeline in ("rnaseq", "sarek", "ampliseq", "cellranger")
    assert ("/my reads/" in samplesheet_text(runs, None, folder, pipeline)) == taken
    assert bool(left_out(runs, None, pipeline, folder)) != taken


EXPECTED = {
    "ampliseq": "sampleID,forwardReads,reverseReads\nSRX1,{}\n",
    **dict.fromkeys(("cellranger", "scrnaseq"), "sample,fastq_1,fastq_2\nSRX1,{}\n"),
    "atacseq": "sample,fastq_1,fastq_2,replicate\nSRX1,{},1\n",
    "bacass": "ID,R1,R2,LongFastQ,Fast5,GenomeSize\nSRX1,{},NA,NA,NA\n",
    "chipseq": "sample,fastq_1,fastq_2,replicate,antibody,control,control_replicate\n"
    "SRX1,{},1,,,\n",
    "mag": "sample,run,group,short_reads_1,short_reads_2,short_reads_platform,long_reads\n"
    "SRX1,SRR1,SRX1,{},ILLUMINA,\n",
    "methylseq": "sample,fastq_1,fastq_2,genome\nSRX1,{},\n",
    "rnaseq": "sample,fastq_1,fastq_2,strandedness\nSRX1,{},auto\n",
    "sarek": "patient,sample,lane,fastq_1,fastq_2\nSRX1,SRX1,SRR1,{}\n",
    "taxprofiler": "sample,run_accession,instrument_platform,fastq_1,fastq_2,fasta\n"
    "SRX1,SRR1,ILLUMINA,{},\n",
    "viralrecon": "sample,fastq_1,fastq_2\nSRX1,{}\n",
}


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_pipeline_gets_its_columns(pipeline):
    runs = [run("SRR1", "R1", "R2", "unpaired", platform="ILLUMINA")]
    mates = "/out/SRR1_1.fastq.gz,/out/SRR1_2.fastq.gz"
    assert samplesheet_text(runs, None, Path("/out"), pipeline) == EXPECTED[pipeline].format(mates)


def test_a_sample_never_mixes_layouts():
    rows = sheet([run("SRR1", "R1", "R2"), run("SRR2", "single")], None, "rnaseq")
    assert [row["sample"] for row in rows] == ["SRX1", "SRX1_single"]


@pytest.mark.parametrize(
    ("unfit", "pipeline", "reason"),
    [
        (run("SRR1", "R1", "R2", "R3"), "rnaseq", "further read files"),
        (run("SRR1", "single", ending=".fastq"), "rnaseq", "only .fastq.gz"),
        (run("SRR1", "single"), "sarek", "only paired"),
        (run("SRR1", "single", platform="OXFORD_NANOPORE"), "viralrecon", "long reads"),
        (run("SRR1", "R1", "R2", "unpaired", unpaired=101), "sarek", "most of these are unpaired"),
        (run("SRR1", "R1", "R2", ending=".gz"), "rnaseq", "merge -e ex"),
        (run("SRR1", "single", ending=" a.fq.gz"), "rnaseq", "no space"),
        (run("SRR1", "R1", "R2", flags=(Flag.OUT_OF_STEP,)), "rnaseq", "do not pair up"),
        (run("SRR1", "single", platform=""), "mag", "needs the platform"),
        (run("SRR1", "single", platform=""), "taxprofiler", "needs the platform"),
        (run("SRR1", "single", platform="ABI_SOLID"), "mag", "platform ABI_SOLID"),
        (run("SRR1", "single", platform="ULTIMA"), "taxprofiler", "platform ULTIMA"),
    ],
)
def test_reads_that_a_pipeline_would_misread_are_left_out(unfit, pipeline, reason):
    assert sheet([unfit], None, pipeline) == []
    assert reason in left_out([unfit], None, pipeline)["SRR1"]
    assert len(sheet([unfit])) == 1


def test_the_command_writes_no_sheet_that_the_pipeline_would_reject(command, archive, tmp_path):
    archive.add_run("SRR0000001", size=2000)
    command("-i", "SRR0000001", "-g", "-o", "my reads")
    before = (tmp_path / "my reads/samplesheet.csv").read_text()
    done = command("samplesheet", "-o", "my reads", "--for", "mag", "--allow-failures")
    assert (done.returncode, "no space in a path" in done.stderr) == (1, True)
    assert (tmp_path / "my reads/samplesheet.csv").read_text() == before
