"""GSA's recorded replies, through the real resolver."""

import csv
import re
import zipfile

from archives.recordings import COVERED, each, facts, left_out, reads


def test_no_recording_is_left_out(folder):
    assert not left_out(folder, "gsa")


def workbook_md5s(path):
    """In the workbook's list of strings, each file's name is followed by its md5."""
    with zipfile.ZipFile(path) as book:
        strings = re.sub(r"<[^>]*>", " ", book.read("xl/sharedStrings.xml").decode())
    found = re.findall(r"(\S+) \((\d+) bytes\)\s+([0-9a-f]{32})", strings)
    return {name: (int(size), md5) for name, size, md5 in found}


def table_files(body):
    return {
        name: (int(size), link.removeprefix("ftp://download.big.ac.cn"))
        for row in csv.DictReader(body.decode().splitlines())
        for name, size, link in zip(
            *(row[column].split("|") for column in ("FileName", "FileSize", "Download_path")),
            strict=True,
        )
    }


GSA_PROJECTS = {
    "PRJCA022947": (120, ["CRA014520", "CRA014555", "CRA014557"]),
    "PRJCA040882": (50, ["CRA026244"]),
    "PRJCA001063": (35, []),
}
COVERED.update(f"gsa/exportExcelFile-{d}.xlsx" for _, some in GSA_PROJECTS.values() for d in some)


@each(*(f"gsa/getRunInfo-{project}.csv" for project in GSA_PROJECTS))
def test_gsa_project(replies, recorded, folder):
    project = re.search(rb"PRJCA\d+", recorded)[0].decode()
    count, datasets = GSA_PROJECTS[project]
    books = {name: folder / f"gsa/exportExcelFile-{name}.xlsx" for name in datasets}
    replies.to["getRunInfo"] = recorded
    if books:
        replies.to["exportExcelFile"] = lambda form: books[form["dlAcession"]].read_bytes()
    result = replies.ask(project)
    assert (len(result.runs), result.failures) == (count, {})
    assert replies.forms("getRunInfo")[0]["raw"] == (
        f"searchTerm=%26quot%3B{project}%26quot%3BtotalDatas=9999%3BdownLoadCount=9999"
    )
    files = [file for run in result.runs.values() for file in run.files]
    base = f"{replies.url}/gsa_files_url"
    assert {f.name: (f.size, f.url.removeprefix(base)) for f in files} == table_files(recorded)
    assert all(file.role == "R" + re.search(r"_[fr](\d)\.", file.name)[1] for file in files)
    md5s = {name: facts for book in books.values() for name, facts in workbook_md5s(book).items()}
    assert {file.name: (file.size, file.md5) for file in files if file.md5} == md5s
    assert {bool(run.flags) for run in result.runs.values()} == {not books}  # no md5 is flagged


@reads("gsa/getRunInfoByCra-CRA004720-one-row.csv")
def test_gsa_single_end(replies, recorded):
    replies.to["getRunInfoByCra"] = recorded
    run = replies.ask("CRA004720").runs["CRR311377"]
    assert facts(run) == [("CRR311377.fq.gz", "single", 506541713, "")]
    assert (run.layout, run.sample, run.study) == ("SINGLE", "SAMC442744", "PRJCA005944")
    assert run.files[0].mirrors == (
        "ftp://127.0.0.1/gsa/gsa/CRA004720/CRR311377/CRR311377.fq.gz",
        "fasp://aspera01@127.0.0.1/gsa/CRA004720/CRR311377/CRR311377.fq.gz",
    )


GSA_HEADER = "Run,FileType,FileSize,Download_path,Submission\n"


@reads("gsa/exportExcelFile-CRA006587-2022.xlsx")
def test_gsa_dataset_that_only_the_older_workbook_has(replies, recorded, folder):
    replies.to |= {"getRunInfoByCra": GSA_HEADER, "exportExcelFile": recorded}
    result = replies.ask("CRA006587", metadata=True)
    runs = result.runs.values()
    assert (len(runs), len({run.experiment for run in runs})) == (38, 9)
    assert {file.name: (file.size, file.md5) for run in runs for file in run.files} == (
        workbook_md5s(folder / "gsa/exportExcelFile-CRA006587-2022.xlsx")
    )
    assert result.metadata["CRR456568"]["instrument_model"] == "Illumina MiSeq"
    assert result.attachments == {"CRA006587.metadata.xlsx": recorded}


@reads("gsa/md5sum-CRA002609.txt")
def test_gsa_checksum_list(replies, recorded):
    listed = [line.split("\t") for line in recorded.decode().splitlines()]
    paths = {}
    for _, path in listed:
        if not path.endswith(".sra"):
            paths.setdefault(path.split("/")[2], []).append(f"ftp://download.big.ac.cn/gsa3{path}")
    rows = [f"{run},fastq,,{'|'.join(links)},CRA002609\n" for run, links in paths.items()]
    replies.to |= {"getRunInfoByCra": GSA_HEADER + "".join(rows), "md5sum.txt": recorded}
    result = replies.ask("CRA002609")
    assert {file.name: file.md5 for run in result.runs.values() for file in run.files} == {
        path.rpartition("/")[2]: md5 for md5, path in listed if not path.endswith(".sra")
    }
    assert replies.forms("md5sum.txt")[0]["path"] == "/gsa_files_url/gsa3/CRA002609/md5sum.txt"
    assert not replies.forms("exportExcelFile")
