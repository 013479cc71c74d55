"""NCBI's recorded replies, through the real resolver."""

import csv
import re

from archives.recordings import each, facts, left_out, reads

from adaptiseq_wf.model.errors import Cause


def test_no_recording_is_left_out(folder):
    assert not left_out(folder, "ncbi")


MISS, NO_PACKAGES = {"status": 404}, "<EXPERIMENT_PACKAGE_SET/>"


@reads("ncbi/efetch_SRX26261721.xml")
def test_ncbi_full_quality_file_and_no_sibling(replies, recorded):
    replies.to["efetch.fcgi"] = recorded
    result = replies.ask("SRR30863712", database="sra")
    (run,) = result.runs.values()
    assert facts(run) == [
        ("SRR30863712.sra", "sra", 7931737288, "d4192f043cbb309009294fa970ee11d2")
    ]
    assert (
        run.files[0].url == "https://sra-pub-run-odp.s3.amazonaws.com/sra/SRR30863712/SRR30863712"
    )
    assert (run.spots, run.convert, run.layout) == (182659799, "fastq.gz", "PAIRED")
    assert (run.sample, run.study, run.aligned) == ("SAMN44025212", "PRJNA1168106", False)
    assert result.metadata["SRR30863712"]["instrument_model"] == "Illumina NovaSeq 6000"
    assert list(replies.ask("SRX26261721", database="sra").runs) == ["SRR30863712", "SRR30863713"]
    originals = replies.ask("SRR30863712", database="sra", format="submitted")
    assert originals.causes == {"SRR30863712": Cause.NO_FILES}  # they need a cloud account


@reads("ncbi/efetch_SRX1772599_lite_only.xml")
def test_ncbi_lite_only(replies, recorded):
    replies.to["efetch.fcgi"] = recorded
    assert replies.ask("SRX1772599").causes == {"SRR3541298": Cause.LITE_ONLY}
    run = replies.ask("SRX1772599", allow_lite=True).runs["SRR3541298"]
    assert facts(run) == [("SRR3541298.sra", "sra", 660509597, "73498583e2709ed15cb4784418ec4c24")]
    assert run.files[0].mirrors == ()
    assert any("Lite" in flag for flag in run.flags)


@reads("ncbi/efetch_SRX835000_not_public.xml")
def test_ncbi_not_public(replies, recorded):
    replies.to["efetch.fcgi"] = recorded
    detail = replies.ask("SRX835000").failures["SRX835000"].detail
    assert detail == "not found: NCBI says that it is not public"


@each(
    "ncbi/runinfo_SRX26261721.csv",
    "ncbi/runinfo_SRX12752257_no_header.csv",
    "ncbi/runinfo_PRJNA1419777.csv",
    "ncbi/runinfo_2020_unloaded_runs_blank_line.csv",
)
def test_ncbi_runinfo_stands_in_for_dropped_packages(replies, recorded):
    rows = {row[0]: row for row in csv.reader(recorded.decode().splitlines()) if row}
    rows.pop("Run", None)
    loaded = {name for name, row in rows.items() if row[9]}

    def located(run):
        file = {"type": "sra", "name": run, "size": 7, "locations": [{"link": f"{replies.url}/x"}]}
        return {"bundle": run} | ({"status": 200, "files": [file]} if run in loaded else MISS)

    replies.to |= {
        "efetch.fcgi": lambda f: recorded if f["rettype"] == "runinfo" else NO_PACKAGES,
        "retrieve": lambda form: {"result": [located(run) for run in form["acc"].split(",")]},
    }
    result = replies.ask(*{row[10] for row in rows.values()}, database="sra")
    assert set(result.runs) == loaded
    assert result.causes == dict.fromkeys(rows.keys() - loaded, Cause.NO_FILES)
    for name, run in result.runs.items():
        line = ",".join(rows[name])
        assert run.spots == int(rows[name][3])
        assert (run.study, run.sample) == tuple(re.findall(r",(PRJ\w+),.*?,(SAM\w+),", line)[0])
        assert f",{run.layout},0,0,{run.platform}," in line
        assert facts(run) == [(f"{name}.sra", "sra", 7, "")]  # neither the Lite link nor RunHash


@reads("ncbi/sdl_SRR000001.json", "ncbi/sdl_SRR850901_aligned.json")
def test_ncbi_locator(replies, recorded):
    replies.to["retrieve"] = recorded[0]
    assert facts(replies.ask("SRR000001").runs["SRR000001"]) == [
        ("SRR000001.sra", "sra", 312527083, "9bde35fefa9d955f457e22d9be52bcd9")
    ]
    replies.to["retrieve"] = recorded[1]
    run = replies.ask("SRR850901").runs["SRR850901"]
    assert facts(run) == [("SRR850901.sra", "sra", 323741972, "5e213b2319bd1af17c47120ee8b16dbc")]
    assert run.files[0].url.endswith("/sos/sra-pub-run-2/SRR850901/SRR850901.2")


@each("ncbi/esearch_sra_none_found.json", "ncbi/esearch_none_found.xml")
def test_ncbi_search_without_hits(replies, recorded):
    replies.to["esearch.fcgi"] = recorded
    assert replies.ask("PRJNA1").causes == {"PRJNA1": Cause.NOT_FOUND}


@reads("ncbi/esearch_sra_some_found.json")
def test_ncbi_search_that_counts_hits_but_lists_none(replies, recorded):
    replies.to["esearch.fcgi"] = recorded
    detail = replies.ask("PRJNA1").failures["PRJNA1"].detail
    assert detail == "could not ask: NCBI counts 8 hits but lists 0"


@reads("ncbi/epost_error.xml")
def test_ncbi_error_envelope_with_status_200(replies, recorded):
    replies.to["efetch.fcgi"] = recorded
    failure = replies.ask("SRR000001").failures["SRR000001"]
    assert failure.cause is Cause.LOOKUP
    assert "Nothing to store" in failure.message
