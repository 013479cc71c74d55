"""The stand-in itself, through a plain client and against the recorded replies."""

import csv
import ftplib
import gzip
import hashlib
import http.client
import io
import json
import subprocess
import sys
import tracemalloc
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlencode, urlsplit
from xml.etree import ElementTree

import openpyxl
import pytest

from adaptiseq_wf.testing import Archive, Link
from adaptiseq_wf.testing.link import Peer, Wire


def begin(url, form=None, **headers):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc, timeout=10)
    headers = {"User-Agent": "Mozilla/5.0", "Connection": "close", **headers}
    target = f"{address.path}?{address.query}".rstrip("?")
    connection.request("POST" if form else "GET", target, form and urlencode(form), headers)
    reply = connection.getresponse()
    reply.connection = connection
    return reply


def ask(url, form=None, **headers):
    reply = begin(url, form, **headers)
    with closing(reply.connection):
        return reply.status, reply.read()


@pytest.fixture
def file(archive):
    return archive.add_run("SRR0000001", "single").files[0]


@pytest.fixture
def portal(archive):
    def search(accessions, **form):
        form = {"result": "read_run", "includeAccessions": accessions, **form}
        status, body = ask(archive.settings["ena_api_url"] + "/search", form)
        return status, body.decode().splitlines()

    return search


def test_reads_are_valid_varied_and_the_same_every_time(archive):
    run = archive.add_run("SRR0000001", "three", 100_000)
    unpaired, first, second = (gzip.decompress(file.data).splitlines() for file in run.files)
    assert len(first) == len(second) == 4 * run.spots - len(unpaired)
    assert [name[:-1] for name in first[::4]] == [name[:-1] for name in second[::4]]
    assert set(b"".join(first[1::4])) == set(b"ACGT")
    assert len(set(first[3])) > 10
    assert run.files[1].size == pytest.approx(100_000, rel=0.05)
    with Archive() as other:
        assert other.add_run("SRR0000001", "three", 100_000).files[1].data == run.files[1].data


def test_a_huge_file_costs_little_memory(archive):
    tracemalloc.start()
    file = archive.add_run("SRR0000001", "single", 20_000_000_000).files[0]
    status, tail = ask(file.url, Range="bytes=-100")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (status, len(tail)) == (206, 100)
    assert file.size == pytest.approx(20e9, rel=0.05)
    assert peak < 20e6


def test_a_file_of_repeated_blocks_is_one_gzip_with_the_listed_md5(archive):
    run = archive.add_run("SRR0000001", "single", 3_000_000)
    _, data = ask(run.files[0].url)
    assert hashlib.md5(data).hexdigest() == run.files[0].md5
    assert gzip.decompress(data).count(b"\n") == 4 * run.spots
    assert ask(run.files[0].url, Range="bytes=5-2000000") == (206, data[5:2_000_001])


def test_the_sra_file_holds_the_runs_reads(archive, tmp_path, needs):
    needs("latf-load", "kar", "fasterq-dump")
    run = archive.add_run("SRR0000001", "three", 20_000)
    (tmp_path / "SRR0000001.sra").write_bytes(ask(run.sra.url)[1])
    subprocess.run(["fasterq-dump", "./SRR0000001.sra"], cwd=tmp_path, check=True)
    for file in run.files:
        dumped = (tmp_path / file.name.removesuffix(".gz")).read_bytes().splitlines()
        assert sorted(dumped[1::4]) == sorted(gzip.decompress(file.data).splitlines()[1::4])


def test_faults_come_in_turn_and_spare_probes(archive, file):
    archive.plan(file.name, 503, "corrupt", "html", "no-ranges", "cut", "drop")
    assert ask(file.url, Range="bytes=0-0") == (206, file.data[:1])
    assert ask(file.url)[0] == 503
    assert sum(a != b for a, b in zip(ask(file.url)[1], file.data, strict=True)) == 1
    assert ask(file.url)[1].startswith(b"<!DOCTYPE html>")
    assert ask(file.url, Range="bytes=10-") == (200, file.data)
    with pytest.raises(http.client.IncompleteRead):
        ask(file.url)
    with pytest.raises(http.client.RemoteDisconnected):
        ask(file.url)
    assert ask(file.url) == (200, file.data)


def test_a_lasting_fault_holds_until_it_is_lifted(archive, file, until):
    archive.plan("*", 429, always=True)
    archive.ask_to_wait(7)
    assert [begin(file.url).headers["Retry-After"] for _ in range(3)] == ["7"] * 3
    archive.lift("*")
    assert ask(file.url)[0] == 200
    archive.plan("ena-files", 403, seconds=0.5)
    assert ask(file.url)[0] == 403
    until(lambda: ask(file.url)[0] == 200)


@pytest.mark.parametrize(
    ("target", "fault"), [("SRR0000001.fastq.gz", "corupt"), ("ena", "corrupt"), ("x.gz", "cut")]
)
def test_a_mistyped_plan_is_refused(archive, file, target, fault):
    with pytest.raises(ValueError, match=f"{target}"):
        archive.plan(target, fault)


def test_an_unannounced_change_leaves_the_listing_stale(file, portal):
    old, tag = file.md5, begin(file.url, Range="bytes=0-0").headers["ETag"]
    file.change(announce=False)
    assert file.md5 != old
    assert old in portal("SRR0000001")[1][1]
    assert ask(file.url, Range="bytes=9-", **{"If-Range": tag}) == (200, file.data)


def test_the_portal_is_as_strict_and_as_unreliable_as_enas(archive, portal):
    names = [archive.add_run(f"ERR{number:07}", size=200).accession for number in range(1, 21)]
    everything = ",".join(names)
    rows = portal(everything, fields="status")[1][1:]
    assert rows != sorted(rows) == [f"{name}\tpublic" for name in names]
    assert portal(everything, fields="status,parent_study") == (
        400,
        ["Invalid fieldName(s) supplied: parent_study"],
    )
    assert portal(everything, offset=5)[0] == portal("ERR12")[0] == 400
    assert portal("ERR9999999", fields="status") == (200, ["run_accession\tstatus"])
    archive.plan("ena/search", "header-only", "error-line")
    assert portal(everything, fields="status") == (200, ["run_accession\tstatus"])
    status, lines = portal(everything)
    assert (status, len(lines), lines[-1][:15]) == (200, 12, "ERROR occurred.")


def test_ncbi_finds_experiments_and_truncates_silently(archive):
    for number in range(1, 31):
        archive.add_run(f"SRR{number:07}", size=200, experiment=f"SRX{max(number, 2):07}", sra=b"x")
    eutils = archive.settings["eutils_url"]
    _, body = ask(f"{eutils}/esearch.fcgi?db=sra&retmode=json&term=SRP000001[accn]")
    found = json.loads(body)["esearchresult"]
    assert (found["count"], len(found["idlist"])) == ("29", 20)
    _, body = ask(f"{eutils}/efetch.fcgi?db=sra&id=SRR0000001,SRR9999999")
    runs = [run.get("accession") for run in ElementTree.fromstring(body).iter("RUN")]
    assert runs == ["SRR0000001", "SRR0000002"]
    assert ask(f"{eutils}/efetch.fcgi?db=sra&id=SRR9999999")[0] == 400


def test_gsa_turns_other_agents_away(archive):
    assert ask(archive.settings["gsa_url"] + "/search", **{"User-Agent": "Wget/1.21"})[0] == 445


@pytest.mark.filterwarnings("ignore:Workbook contains no default style")
def test_replies_have_the_shapes_of_the_recordings(archive, portal, shared):
    recorded, urls = shared / "archives/recorded", archive.settings
    archive.add_run("SRR0000001", sra=b"x")
    archive.add_run("CRR000001")

    def header(path):
        return (recorded / path).read_text().splitlines()[0]

    assert portal("SRR0000001")[1][0] == header("ena/filereport_SRR1603661_three_files.tsv")
    fields = header("ena/filereport_SRR7706354_51_fields.tsv")
    assert portal("SRR0000001", fields=fields.replace("\t", ","))[1][0] == fields

    efetch = urls["eutils_url"] + "/efetch.fcgi?db=sra&id=SRR0000001"
    runinfo = ask(efetch + "&rettype=runinfo")[1].decode()
    assert runinfo.splitlines()[0] == header("ncbi/runinfo_SRX26261721.csv")

    def paths(element, above=""):
        here = f"{above}/{element.tag}"
        return {here}.union(*(paths(child, here) for child in element))

    real = ElementTree.parse(recorded / "ncbi/efetch_SRX26261721.xml").getroot()
    assert paths(ElementTree.fromstring(ask(efetch)[1])) <= paths(real)

    real = json.loads((recorded / "ncbi/sdl_SRR000001.json").read_text())
    ours = json.loads(ask(urls["sdl_url"] + "/retrieve?acc=SRR0000001")[1])
    assert ours["result"][0]["files"][0].keys() == real["result"][0]["files"][0].keys()

    table = ask(urls["gsa_url"] + "/search/getRunInfoByCra", {"searchTerm": "CRA000001"})[1]
    rows = list(csv.reader(table.decode().splitlines()))
    assert ",".join(rows[0]) == header("gsa/getRunInfo-PRJCA040882.csv")
    assert len(rows) == 2

    export = ask(urls["gsa_url"] + "/file/exportExcelFile", {"dlAcession": "CRA000001"})[1]
    real = openpyxl.load_workbook(recorded / "gsa/exportExcelFile-CRA026244.xlsx")
    for sheet in openpyxl.load_workbook(io.BytesIO(export)):
        assert set(next(sheet.values)) <= set(next(real[sheet.title].values))


def test_the_link_refuses_above_its_limit_and_can_change_in_mid_run(archive, file, until):
    archive.link = Link(connection_rate=5_000, refuse_above=2)
    with ExitStack() as stack, ThreadPoolExecutor() as threads:
        replies = [stack.enter_context(begin(file.url)) for _ in range(3)]
        assert [reply.status for reply in replies] == [200, 200, 503]
        assert archive.sent[file.name] < file.size
        archive.link = Link()
        assert list(threads.map(lambda reply: reply.read(), replies[:2])) == [file.data] * 2
    until(lambda: archive.transfers == 0)
    assert (archive.peak, archive.refusals, archive.sent[file.name]) == (2, 1, 2 * file.size)


def test_the_total_collapses_above_the_knee():
    wire = Wire(Link(connection_rate=10, total_rate=100, knee=4, collapse=2, slow_share=0.5))
    lucky, unlucky = Peer(0, luck=0.9), Peer(0, luck=0.1)
    wire.active["host"] = 4
    assert (wire.rates("host", lucky), wire.rates("host", unlucky)) == ((10, 100), (1, 100))
    wire.active["host"] = 8
    assert wire.rates("host", lucky) == (10, 25)
    assert wire.rates("another", lucky) == (10, 100)


def test_ftp_serves_the_same_files_and_faults():
    with Archive(ftp=True) as archive, ftplib.FTP(timeout=10) as client:
        file = archive.add_run("SRR0000001").files[0]
        client.connect("127.0.0.1", urlsplit(archive.settings["ena_ftp_url"]).port)
        client.login()
        archive.plan(file.name, "cut")
        data = bytearray()
        client.retrbinary(f"RETR {file.path}", data.extend)
        assert 0 < len(data) < client.size(file.path) == file.size
        client.retrbinary(f"RETR {file.path}", data.extend, rest=len(data))
        assert data == file.data


def test_it_needs_no_test_library_and_nothing_else_of_the_package():
    script = (
        "import sys; from adaptiseq_wf.testing import Archive\n"
        "with Archive() as archive: archive.add_run('SRR0000001').files[0].md5\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"trustme", "pyftpdlib", "pytest", "aiohttp", "adaptiseq_wf.archives"} & set(loaded)


def test_a_host_can_have_a_link_of_its_own(archive):
    run = archive.add_run("SRR0000001", size=1000, sra=b"NCBI.sra")
    archive.set_link("ena-files", Link(refuse_above=0))
    with urllib.request.urlopen(run.sra.url) as reply:
        assert reply.read() == b"NCBI.sra"
    with pytest.raises(urllib.error.HTTPError, match="503") as refusal:
        urllib.request.urlopen(run.files[0].url)
    refusal.value.close()
    with pytest.raises(ValueError, match="no host"):
        archive.set_link("ena-file", Link())
