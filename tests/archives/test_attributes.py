"""Sample attributes, from recorded replies and from the stand-in."""

import asyncio
import gzip
import html
import io
import re

import openpyxl
import pytest
from archives.recordings import each

from adaptiseq_wf import archives
from adaptiseq_wf.archives.metadata import METADATA_COLUMNS
from adaptiseq_wf.archives.sample_attributes import columns
from adaptiseq_wf.model.settings import Settings


def attributes(rows, addresses, **given):
    settings = Settings(**addresses, retry_wait=0.001, **given)
    return asyncio.run(archives.attributes(rows, settings))


def recorded_attributes(replies, rows):
    names = ("eutils_url", "sdl_url", "ena_api_url", "geo_url", "gsa_url")
    return attributes(rows, dict.fromkeys(names, replies.url)).values


def assert_has(found, pairs):
    assert pairs
    for name, value in pairs:
        (column,) = columns([(name, value)], {})
        assert " ".join(value.split()) in found[column]


@each("ncbi/efetch_SRX26261721.xml", "ncbi/efetch_SRX1772599_lite_only.xml")
def test_every_attribute_of_ncbi(replies, recorded):
    text = recorded.decode()
    runs = re.findall(r'<RUN [^>]*accession="(\w+)"', text)
    pattern = r"<SAMPLE_ATTRIBUTE>\s*<TAG>(.*?)</TAG>\s*<VALUE>(.*?)</VALUE>"
    replies.to["efetch.fcgi"] = recorded
    found = recorded_attributes(replies, [{"run": run} for run in runs])
    assert sorted(found) == sorted(runs)
    for run in runs:
        assert_has(found[run], re.findall(pattern, html.unescape(text)))


def test_the_pubmed_ids_of_a_study_and_a_series(replies, shared):
    folder = shared / "archives/recorded"
    replies.to["efetch.fcgi"] = (folder / "ncbi/efetch_SRX26261721.xml").read_bytes()
    family = (folder / "geo/GSE14618_superseries_trimmed.soft").read_bytes()
    replies.to["GSE14618_family.soft.gz"] = gzip.compress(family)
    row = {"run": "SRR30863712", "study": "PRJNA1168106", "accession": "GSE14618"}

    found = attributes([row], dict.fromkeys(("eutils_url", "geo_url"), replies.url))

    assert found.pubmed_ids == {"PRJNA1168106": {"40204713"}, "GSE14618": {"17495134", "20007543"}}


@each(
    "geo/GSE142485_family.soft",
    "geo/GSE235534_family_no_series_sra_link.soft",
    "geo/GSE29006_family_subseries.soft",
    "geo/GSE12135_array_only.soft",
    "geo/GSE14618_superseries_trimmed.soft",
)
def test_every_attribute_of_geo(replies, recorded):
    head, *blocks = recorded.decode().split("^SAMPLE = ")
    series = re.search(r"\^SERIES = (\w+)", head)[1]
    replies.to[f"{series}_family.soft.gz"] = gzip.compress(recorded)
    names = [block.split()[0] for block in blocks]
    rows = [{"run": f"SRR{n[3:]}", "accession": series, "geo_samples": n} for n in names]
    found = recorded_attributes(replies, rows)
    for row, block in zip(rows, blocks, strict=True):
        pairs = re.findall(r"!Sample_(source_name)_ch1 = (.*)", block)
        for line in re.findall(r"!Sample_characteristics_ch1 = (.*)", block):
            pairs.append(line.split(":", 1) if ":" in line else ("characteristics", line))
        assert_has(found[row["run"]], pairs)


@each(
    *(
        f"gsa/exportExcelFile-CRA{n}.xlsx"
        for n in ("006587-2022", "014520", "014555", "014557", "026244")
    )
)
@pytest.mark.filterwarnings("ignore:Workbook contains no default style")
def test_every_attribute_of_gsa(replies, recorded):
    def sheet(name):
        header, *rows = book[name].values
        return {row["Accession"]: row for row in (dict(zip(header, r, strict=True)) for r in rows)}

    book = openpyxl.load_workbook(io.BytesIO(recorded))
    runs, experiments, samples = map(sheet, ("Run", "Experiment", "Sample"))
    replies.to["exportExcelFile"] = recorded
    found = recorded_attributes(replies, [{"run": run, "submission": "CRA1"} for run in runs])
    fixed = ("ID", "Accession", "Project accession", "Sample name")
    for run, row in runs.items():
        sample = samples[experiments[row["Experiment accession"]]["BioSample accession"]]
        assert_has(found[run], [(k, str(v)) for k, v in sample.items() if v and k not in fixed])


def test_spellings_are_united_and_fixed_columns_are_safe():
    pairs = [("Cell Type", "T"), ("cell_type", "T"), ("cell-type", "B"), ("Gender", " f\t")]
    pairs += [("genotype/variation", "wt"), ("CD4+", "1"), ("CD4", "2"), ("age", "")]
    assert columns([*pairs, ("Organism", "mouse")], {"organism": "mouse"}) == {
        "cell_type": "T; B",
        "sex": "f",
        "genotype": "wt",
        "cd4_plus": "1",
        "cd4": "2",
    }
    found = columns([(name.upper(), "x") for name in METADATA_COLUMNS], {})
    assert (len(found), found.keys() & set(METADATA_COLUMNS)) == (len(METADATA_COLUMNS), set())


@pytest.fixture
def rows(archive, ask):
    usual = {"size": 100, "sra": b"x", "attributes": {"Tissue": "liver"}}
    archive.add_series("GSE1", {"GSM1": [archive.add_run("SRR0000001", **usual)]})
    archive.add_run("SRR0000002", **usual)
    archive.add_run("ERR0000003", ncbi="absent", **usual)
    archive.add_run("CRR000004", **usual)
    result = ask("GSE1", "SRR0000002", "ERR0000003", "CRR000004")
    assert {run: int(row["bytes"]) for run, row in result.metadata.items()} == {
        name: run.size for name, run in result.runs.items()
    }
    return list(result.metadata.values())


@pytest.mark.parametrize("down", ["trace", "eutils", "ena/xml", "biosamples", "geo"])
def test_all_four_archives_with_any_one_service_down(archive, rows, down):
    archive.plan(down, 503, always=True)
    found = attributes(rows, archive.settings)
    assert {run: one["tissue"] for run, one in found.values.items()} == {
        row["run"]: "liver" for row in rows
    }
    assert not found.unanswered


def test_runs_that_could_not_be_asked_about_are_named(archive, rows):
    for service in ("eutils", "ena", "biosamples", "gsa"):
        archive.plan(service, 503, always=True)
    found = attributes(rows, archive.settings)
    assert list(found.values) == ["SRR0000001"]
    assert list(found.unanswered) == ["CRR000004", "ERR0000003", "SRR0000002"]


@pytest.mark.parametrize("no_sra_fallback", [False, True])
def test_they_are_asked_for_in_bulk(archive, no_sra_fallback):
    runs = [archive.add_run(f"SRR{n:07}", size=100, sra=b"x") for n in range(50)]
    rows = [{"run": run.accession, "sample": run.biosample} for run in runs]
    assert len(attributes(rows, archive.settings, no_sra_fallback=no_sra_fallback).values) == 50
    assert [one.host for one in archive.requests] == ["ena" if no_sra_fallback else "eutils"]


def test_samples_that_no_service_has_are_not_asked_for_one_by_one(archive):
    rows = [{"run": f"SRR{n:07}", "sample": f"SAMN{n:08}"} for n in range(200)]
    found = attributes(rows, archive.settings, no_sra_fallback=True)
    assert (found.values, len(found.unanswered)) == ({}, 200)
    assert len(archive.requests) <= 2 + 3 + 3  # two lists, and three samples at each service
