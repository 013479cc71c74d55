"""Links, versions, ranges, the exports of searches, and columns chosen by name."""

import io

import pytest

from adaptiseq_wf.inputs.lists import read_request
from adaptiseq_wf.model.errors import InputError

A, B, C, P = "SRR1000001", "SRR1000002", "SRR1000003", "PRJNA12345"
NCBI, ENA = "https://www.ncbi.nlm.nih.gov", "https://www.ebi.ac.uk"


def read(text, *columns):
    return read_request(["-"], io.BytesIO(text.encode()), columns=columns)


def meant(request):
    assert request.malformed == ()
    return " ".join(request.accessions)


@pytest.mark.parametrize(
    ("entry", "accessions"),
    [
        (f"{NCBI}/sra/{A}", A),
        (f"{NCBI}/sra/SRX1000001[accn]", "SRX1000001"),
        (f"{NCBI}/sra/?term={A}%5Baccn%5D+OR+{B}", f"{A} {B}"),
        (f"{NCBI}/geo/query/acc.cgi?acc=GSE1234", "GSE1234"),
        (f"{NCBI}/Traces/study/?acc={P}&o=acc_s%3Aa", P),
        (f"{NCBI}/Traces/study/?acc={P}&s={A},{B}", f"{A} {B}"),
        (f"https://trace.ncbi.nlm.nih.gov/Traces/?view=run_browser&acc={A}&display=metadata", A),
        (f"{ENA}/ena/browser/view/{P}?show=reads", P),
        (f"{ENA}/biostudies/arrayexpress/studies/E-MTAB-5061", "E-MTAB-5061"),
        (f"ftp.sra.ebi.ac.uk/vol1/fastq/SRR100/001/{A}/{A}_1.fastq.gz", A),
        (f"era-fasp@fasp.sra.ebi.ac.uk:/vol1/run/SRR100/{A}/{B}.bam", A),
        (f"s3://sra-pub-run-odp/sra/{A}/{A}", A),
        ("https://ftp.ncbi.nlm.nih.gov/geo/series/GSE1nnn/GSE1234/", "GSE1234"),
        ("https://download.cncb.ac.cn/gsa/CRA000001/CRR000002/CRR000002_f1.fq.gz", "CRR000002"),
        (f"{A}.1", A),
        *((f"{A}{dash}{C}", f"{A} {B} {C}") for dash in ("-", " - ", "\u2013", "..", " to ")),
        (f"{A}-3", f"{A} {B} {C}"),
        ("drr000099-100", "DRR000099 DRR000100"),
        ("SRR999999-SRR1000000", "SRR999999 SRR1000000"),
        ("GSM8-GSM10", "GSM8 GSM9 GSM10"),
        ("e-mtab-5061", "E-MTAB-5061"),
        ("ERA123456", "ERA123456"),
    ],
)
def test_an_entry_means_the_same_typed_in_a_list_and_in_a_table(entry, accessions):
    assert meant(read_request([entry])) == accessions
    assert meant(read(f"{entry}\n")) == accessions
    assert meant(read(f"name\taccession\nliver\t{entry}\n")) == accessions
    assert meant(read(f"name\twhere\nliver\t{entry}\n", "where")) == accessions


@pytest.mark.parametrize(
    "entry",
    [
        f"{NCBI}/sra/?term={P}+AND+liver",
        f"{NCBI}/Traces/study/?acc={P}&f=tissue_ss%3An%3Aliver",
        f"{NCBI}/bioproject/12345",
        f"https://ncbi.nlm.nih.gov.example.org/{P}",
        f"{B} - 100",
        f"{B}-ERR1000009",
        "PRJNA1-PRJNA9",
        f"{B}.12345",
    ],
)
def test_an_entry_that_may_mean_less_than_it_names_fails(entry):
    request = read(f"{A}\n{entry}\n")
    assert (request.accessions, len(request.malformed)) == ((A,), 1)


@pytest.mark.parametrize(
    ("text", "accessions"),
    [
        (f"Run,Submission\n{A},SRA123456\n{B},SRA123456\n", f"{A} {B}"),
        (f"{A},SRA123456\n{B},SRA123456\n", f"{A} {B}"),
        (f"Submission,BioProject\nSRA123456,{P}\n", P),
        (f"mouse,{P},SRA123456\nhuman,PRJNA2,SRA123457\n", f"{P} PRJNA2"),
        (f"SRA1,{A}\nERA5,{B}\n", f"{A} {B}"),
        (f"{A} {NCBI}/bioproject/{P}\n{B}\n", f"{A} {B}"),
        (f"GSE,page\nGSE1,{NCBI}/bioproject/{P}\n", "GSE1"),
        (f"{NCBI}/sra/{A},{B}\n", f"{A} {B}"),
        (f"Source: {NCBI}/bioproject/{P}\n{A}\n", A),
    ],
)
def test_submissions_and_links_beside_an_entry_do_not_widen_it(text, accessions):
    assert meant(read(text)) == accessions


def test_ranges_count_towards_the_limit():
    with pytest.raises(InputError, match="500,000 entries"):
        read("".join(f"SRR{n}0000-SRR{n}9999\n" for n in range(100, 999)))


GEO = f"""
1. Liver, as in GSE7
(Submitter supplied) We reuse {A}. more...
Platform: GPL1 4 Samples
SRA Run Selector: {NCBI}/Traces/study/?acc={P}
Series\t\tAccession: GSE1\tID: 200000001

2. Heart 1
Platform: GPL1 Series: GSE8 GSE9
Sample\t\tAccession: GSM2\tID: 300000002
"""
BIOSAMPLE = """1: liver
Identifiers: BioSample: SAMN00000001; SRA: SRS000001; GEO: GSM1
Attributes:
    /derived from="SAMN00000009"
Accession: SAMN00000001\tID: 1
"""


def test_an_export_gives_its_records_and_not_what_they_mention():
    assert meant(read(GEO)) == "GSE1 GSM2"
    assert meant(read(f"{BIOSAMPLE}\n{B}\n")) == f"SAMN00000001 {B}"
    request = read(f"{GEO}\n3. A machine\nPlatform\tAccession: GPL1\tID: 1\n\n4. Cut sh")
    assert request.accessions == ("GSE1", "GSM2")
    assert [failure.id for failure in request.malformed] == ["GPL1", "standard input, line 15"]


@pytest.mark.parametrize("delimiter", ",;\t ")
def test_columns_are_chosen_by_name(delimiter):
    table = f"pair,Tumour,normal,study\n1,{A},{B},{P}\n2,{C},NA,{P}\n".replace(",", delimiter)
    assert meant(read(table, "tumour")) == f"{A} {C}"
    assert meant(read(table, "tumour", "NORMAL")) == f"{A} {B} {C}"
    assert meant(read(table, "study")) == P
    [failure] = read(table, "normal").malformed
    assert failure.id == "standard input, line 3"
    assert failure.message.endswith("' has no accession under 'normal'")


def test_a_column_that_no_list_has_is_refused():
    with pytest.raises(InputError, match="no list has a column called 'Rum'; there are Run, x"):
        read(f"Run,x\n{A},1\n", "Rum")
    assert meant(read(f"Run\n{A}\n", "run")) == A


def test_the_command_takes_columns(command, archive, tmp_path):
    for run in (A, B):
        archive.add_run(run, size=2000)
    (tmp_path / "pairs.csv").write_text(f"tumour,normal\n{A},{B}\n")
    assert "--column" in command("-i", "pairs.csv", "-g", "-o", "out").stderr
    assert command("-i", "pairs.csv", "--column", "normal", "-g", "-o", "out").returncode == 0
    assert {path.name[:10] for path in tmp_path.glob("out/*.gz")} == {B}
