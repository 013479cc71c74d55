"""GEO's recorded replies, through the real resolver."""

import gzip
import re

import pytest
from archives.recordings import each, left_out, reads

from adaptiseq_wf.model.errors import Cause


def test_no_recording_is_left_out(folder):
    assert not left_out(folder, "geo")


@pytest.fixture
def a_run_for_each_experiment(replies, ena_table, ena_row):
    def search(form):
        asked = form["includeAccessions"].split(",")
        return ena_table(*(ena_row(f"SRR{x[3:]}", experiment_accession=x) for x in asked))

    replies.to["search"] = search


def serve_family(replies, body):
    series = re.search(rb"\^SERIES = (\w+)", body)[1].decode()
    replies.to[f"{series}_family.soft.gz"] = gzip.compress(body)
    return series


@each(
    "geo/GSE142485_family.soft",
    "geo/GSE235534_family_no_series_sra_link.soft",
    "geo/GSE29006_family_subseries.soft",
)
def test_geo_series(replies, recorded, a_run_for_each_experiment):
    series = serve_family(replies, recorded)
    pairs = re.findall(r"\^SAMPLE = (GSM\d+).*?term=(SRX\d+)", recorded.decode(), re.DOTALL)
    assert len(pairs) == {"GSE142485": 12, "GSE235534": 41, "GSE29006": 8}[series]
    result = replies.ask(series)
    assert not result.failures
    assert {(*run.geo_samples, run.experiment) for run in result.runs.values()} == set(pairs)
    assert {run.asked for run in result.runs.values()} == {(series,)}
    folder = {"GSE142485": "GSE142nnn", "GSE235534": "GSE235nnn", "GSE29006": "GSE29nnn"}[series]
    assert replies.seen[0][1]["path"].startswith(f"/geo_url/series/{folder}/{series}/soft/")


@reads("geo/GSE12135_array_only.soft")
def test_geo_arrays(replies, recorded):
    result = replies.ask(serve_family(replies, recorded))
    assert result.causes == {"GSE12135": Cause.NO_FILES}
    named = re.findall(r"GSM\d+", result.failures["GSE12135"].message)
    assert named == sorted(re.findall(r"\^SAMPLE = (\w+)", recorded.decode()))


@reads("geo/GSE14618_superseries_trimmed.soft")
def test_geo_samples_missing_from_the_family_file_are_looked_up(replies, recorded):
    result = replies.ask(serve_family(replies, recorded))
    listed = set(re.findall(r"!Series_sample_id = GSM(\d+)", recorded.decode()))
    listed -= set(re.findall(r"\^SAMPLE = GSM(\d+)", recorded.decode()))
    assert len(listed) == 90
    asked = replies.forms("esummary.fcgi")[0]["id"].split(",")
    assert set(asked) == {f"3{number:0>8}" for number in listed}
    assert result.causes == dict.fromkeys(
        ["GSE14618", *(f"GSM{n}" for n in listed)], Cause.NO_FILES
    )


@reads("geo/esearch_gds_GSE93374.json", "geo/esummary_gds_GSE93374.json")
def test_geo_series_without_a_family_file(replies, recorded, a_run_for_each_experiment):
    def summary(form):
        if form["id"] == "200093374":
            return recorded[1]
        records = {
            uid: {"accession": f"GSM{uid[2:]}", "extrelations": [{"targetobject": f"SRX{uid}"}]}
            for uid in form["id"].split(",")
        }
        return {"result": records}

    replies.to |= {"esearch.fcgi": recorded[0], "esummary.fcgi": summary}
    runs = replies.ask("GSE93374").runs.values()
    assert sorted(run.geo_samples for run in runs) == [(f"GSM24521{n}",) for n in range(22, 33)]
    assert replies.ask("GSE9337").causes == {"GSE9337": Cause.NOT_FOUND}  # a related hit


@reads("geo/GSM5230452_no_sra_link.xml")
def test_geo_sample_whose_page_links_no_reads(replies, recorded):
    replies.to["acc.cgi"] = recorded
    assert replies.ask("GSM5230452", "GSM523045").causes == {
        "GSM5230452": Cause.NO_FILES,
        "GSM523045": Cause.NOT_FOUND,
    }
