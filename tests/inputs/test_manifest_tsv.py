import io
import random

import pandas as pd
import pytest
from msgspec.structs import replace

from adaptiseq_wf.inputs.manifest_tsv import manifest_text, read_manifest
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.manifest import File, Run

MD5 = "ab" * 16
URL = "https://example.org/a"
HEADER = "run\tfile\turl\tbytes\tmd5\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "manifest.tsv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_manifest(path)

    return read


def random_runs(chance):
    def title():
        return "".join(chance.choices("ab \"'=+-@#,;|\\é肝1", k=chance.randint(0, 8))).strip()

    runs = []
    for number in sorted(chance.sample(range(10**6, 10**7), chance.randint(1, 4))):
        id, convert = f"SRR{number}", chance.choice(["", "", "fastq", "fastq.gz"])
        kinds = [(".fastq.gz", "unpaired"), ("_1.fastq.gz", "R1"), ("_2 #é.fastq.gz", "R2")]
        files = [
            File(
                id + ending,
                role,
                f"{URL}/{id}%23{role}?a=b;c",
                chance.choice([0, chance.randrange(10**12)]),
                chance.choice(["", chance.randbytes(16).hex()]),
                ("ftp://example.org/a", "fasp://me@example.org/a")[: chance.randint(0, 2)],
            )
            for ending, role in ([(".sra", "sra")] if convert else kinds[chance.randint(0, 2) :])
        ]
        run = Run(
            accession=id,
            files=tuple(files),
            asked=("GSE1", "PRJNA1", id)[chance.randint(0, 3) :],
            source=chance.choice(["", "ena", "ncbi"]),
            convert=convert,
            batch=chance.choice(["", "0001"]),
            experiment=f"SRX{number}",
            geo_samples=("GSM1", "GSM2")[: chance.randint(0, 2)],
            layout=chance.choice(["", "PAIRED"]),
            spots=chance.randrange(3) ** 20,
            aligned=chance.random() < 0.5,
            organism=title(),
            sample_title=title(),
            flags=("from NCBI; ENA has none", "-d sra, maybe")[chance.randint(0, 2) :],
        )
        runs.append(run)
    return runs


def test_runs_come_back_as_they_were_and_their_order_leaves_no_trace(read):
    for seed in range(300):
        runs = random_runs(random.Random(seed))
        text = manifest_text(runs)
        assert read(text) == runs, seed
        backwards = [replace(r, files=r.files[::-1], asked=r.asked[::-1]) for r in runs[::-1]]
        assert manifest_text(backwards) == text


def test_pandas_and_a_plain_split_read_it_as_it_is():
    runs = [run for seed in range(50) for run in random_runs(random.Random(seed))]
    text = manifest_text(runs)
    frame = pd.read_csv(io.StringIO(text), sep="\t")
    sizes = {file.name: file.size for run in runs for file in run.files}
    assert dict(zip(frame.file, frame.bytes, strict=True)) == sizes
    assert {line.count("\t") for line in text.splitlines()} == {len(frame.columns) - 1}


@pytest.mark.parametrize(
    "options",
    [{"sep": ","}, {"sep": ";", "encoding": "utf-8-sig"}, {"sep": "\t", "encoding": "utf-16"}],
)
def test_it_survives_a_spreadsheet(options, tmp_path):
    runs = [replace(run, batch="b1") for run in random_runs(random.Random(5))]
    frame = pd.read_csv(io.StringIO(manifest_text(runs)), sep="\t").iloc[::-1, ::-1]
    frame.to_csv(tmp_path / "saved.csv", lineterminator="\r\n", na_rep="", **options)
    frame.to_excel(tmp_path / "saved.xlsx")
    assert read_manifest(tmp_path / "saved.csv") == read_manifest(tmp_path / "saved.xlsx") == runs


def test_a_hand_made_manifest_needs_three_columns(read):
    rows = [f"srr1000001, SRR1000001{end}.fq.gz, {URL}{end}" for end in ("_2", "", "_1", "_2")]
    [run] = read("\n".join(["My reads", "Run, File, URL", "# note", *rows, ",,"]))
    assert run.accession == "SRR1000001"
    assert [(file.role, file.url) for file in run.files] == [
        ("unpaired", URL),
        ("R1", f"{URL}_1"),
        ("R2", f"{URL}_2"),
    ]


@pytest.mark.parametrize("cell", ["1234567", "1,234,567", "1.234.567", "1234567.0", "1.234567E+06"])
def test_sizes_are_read_as_spreadsheets_write_them(read, cell):
    assert read(f"{HEADER}r\ta\t{URL}\t{cell}\t{MD5.upper()}")[0].files == (
        File("a", "other", URL, 1234567, MD5),
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (f"r\tb\t{URL}\t1.23457E+11", "rounded by a spreadsheet"),
        (f"r\tb\t{URL}\t-5", "bytes '-5' is not a whole number"),
        (f"r\tb\t{URL}\t1.5", "not a whole number"),
        (f"r\tb\t{URL}\t1\tabc", "md5 'abc' is not 32"),
        ("r\tb\tftp.sra.ebi.ac.uk/b", "does not start with https://"),
        ("r\tb\tfile:///etc/passwd", "does not start with https://"),
        ("r\tb\thttp://example.org:x/", "Port"),
        (f"\tb\t{URL}", "the run cell is empty"),
        (f"../r\tb\t{URL}", "plain name"),
        (f"r\t../b\t{URL}", "plain name"),
        (f"r\tFail.log\t{URL}", "not one of our own"),
        (f"s\ta\t{URL}/other", "line 2 gives the name a to another file"),
        (f"s\tA\t{URL}\t1\t{'cd' * 16}", "line 2 gives the name a to another file"),
        (f"r\tb\t{URL}\t1\t\textra", "more cells"),
        (f'r\t"b\t{URL}\nr\tc\t{URL}', "quote"),
    ],
)
def test_a_bad_cell_is_named_with_its_line(read, row, message):
    with pytest.raises(InputError, match=f"manifest.tsv, line 3: .*{message}"):
        read(f"{HEADER}r\ta\t{URL}\t1\t{MD5}\n{row}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run,file\nr,a", "no header row with the column url"),
        (f"sample_title,run,file,url\n#1,r,a,{URL}", "line 2: '#1' may be a name"),
        ("run,file,url,File\n", "two columns are called file"),
        (f"run,file,url,batch\nr,a,{URL},1\nr,b,{URL},2", "line 3: batch differs"),
        (f"run,file,url,convert\nr,a.txt,{URL},fastq", "needs exactly one .sra"),
        (f"run,file,url,convert\nr,r.sra,{URL},fastq\ns,r_1.fastq,{URL}", "line 3: converting r"),
        (f"run,file,url\nr,é,{URL}".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_manifest_that_cannot_be_carried_out_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_an_unsafe_name_is_never_written():
    with pytest.raises(InputError, match="cannot be used as a file name"):
        manifest_text([Run(accession="r", files=(File("../a", "other", URL),))])
