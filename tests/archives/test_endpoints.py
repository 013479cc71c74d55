"""No single endpoint's failure costs an accession, and no single record costs its batch."""

import pytest

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.testing.lookups import targets_of

INSDC = [
    *("SRR0000001", "SRR0000002", "SRX000001", "SRX000002", "SRS000001", "SAMN000001"),
    *("SRP000001", "PRJNA1", "SRA000001", "PRJNA9", "GSE1", "GSM1", "GSM2", "GSM3", "E-MTAB-1"),
]
GSA = ["CRR000001", "CRX000001", "SAMC000001", "CRA000001", "PRJCA000001"]
AT_GSA = ["getRunInfoByCra", "getRunInfo", "search", "specific", "exportExcelFile", "md5sum.txt"]
RUNS = [f"SRR{n:07}" for n in range(1, 9)]


@pytest.fixture
def _study(archive):
    shared = {"size": 100, "sra": b"x", "project": "PRJNA1", "study": "SRP000001"}
    first = {"experiment": "SRX000001", "sample": "SRS000001", **shared}
    runs = [
        archive.add_run("SRR0000001", **first),
        archive.add_run("SRR0000003", ena="absent", **first),
        archive.add_run("SRR0000002", experiment="SRX000002", ena="absent", **shared),
    ]
    archive.add_series(
        "GSE1",
        {"GSM1": runs[:2], "GSM2": runs[2:]},
        stale_links={"GSM2": "SRX999999"},
        reanalyses={"GSM3": "GSM1"},
    )
    archive.add_umbrella("PRJNA9", ["PRJNA1", "PRJNA8"])
    archive.add_array_express("E-MTAB-1", runs)


@pytest.mark.usefixtures("_study")
@pytest.mark.parametrize("format", ["fastq.gz", "sra"])
@pytest.mark.parametrize("asked", INSDC)
def test_each_endpoint_down_in_turn(archive, ask, asked, format):
    healthy = ask(asked, format=format)
    assert healthy.runs
    assert not healthy.failures
    outcomes = {}
    endpoints = {target for request in archive.lookups for target in targets_of(request)}
    # Only ENA has its own FASTQ, only BioStudies knows ArrayExpress, and only GEO a reanalysis.
    for endpoint in sorted(endpoints - {"biostudies", "geo", "ena" if format != "sra" else ""}):
        archive.plan(endpoint, 503, always=True)
        result = ask(asked, format=format, retry_wait=1e-6)
        outcomes[endpoint] = result.failures or result.files == healthy.files
        archive.lift()
    assert outcomes == dict.fromkeys(outcomes, True)


@pytest.mark.parametrize("asked", GSA)
def test_each_gsa_endpoint_down_in_turn(archive, ask, asked):
    for name in ("CRR000001", "CRR000002"):
        archive.add_run(name, size=100, experiment="CRX000001", sample="SAMC000001", links="none")
    healthy = ask(asked)
    assert healthy.runs
    for endpoint in AT_GSA:
        archive.plan(f"gsa/{endpoint}", 503, always=True)
        result = ask(asked, retry_wait=1e-6)
        archive.lift()
        if (asked, endpoint) == ("CRR000001", "search"):  # no second way is known to work
            assert result.causes == {asked: Cause.LOOKUP}
        else:
            assert (result.files, result.failures) == (healthy.files, {}), endpoint


@pytest.fixture
def _runs(archive):
    for name in RUNS:
        archive.add_run(name, size=100, sra=b"x")


@pytest.mark.usefixtures("_runs")
def test_the_default_format_needs_nothing_from_ena(archive, ask):
    archive.plan("ena", 500, always=True)
    result = ask(*RUNS, format=None)
    assert {name: run.flags for name, run in result.runs.items()} == dict.fromkeys(RUNS, ())


@pytest.mark.usefixtures("_runs")
def test_the_locator_alone_will_do(archive, ask):
    healthy = ask("SRP000001", database="sra")
    for service in ("eutils", "trace"):
        archive.plan(service, 503, always=True)
    assert (
        ask("SRP000001", database="sra").files == ask(*RUNS, database="sra").files == healthy.files
    )


@pytest.mark.usefixtures("_runs")
@pytest.mark.parametrize("fault", ["timeout", "odd-record"])
@pytest.mark.parametrize("asked", [RUNS, ["SRP000001"]])
def test_a_passing_complaint_needs_no_second_route(archive, ask, asked, fault):
    for utility in ("esearch", "efetch"):
        archive.plan(f"eutils/{utility}", fault, fault)
    assert sorted(ask(*asked, database="sra").runs) == RUNS
    assert "runinfo" not in {one.name for one in archive.requests}


def package(run, title=""):
    return (
        f'<EXPERIMENT_PACKAGE><EXPERIMENT accession="SRX{run[3:]}"><TITLE>{title}</TITLE>'
        f'</EXPERIMENT><RUN_SET><RUN accession="{run}"><SRAFiles>'
        f'<SRAFile semantic_name="SRA Normalized" url="https://127.0.0.1/{run}"/>'
        "</SRAFiles></RUN></RUN_SET></EXPERIMENT_PACKAGE>"
    )


@pytest.mark.parametrize(
    "odd",
    [
        "<ERROR>Cannot read</ERROR>",
        "<Error><Message>Cannot read</Message></Error>",
        package(RUNS[2], title="a\x01b"),
        None,  # the whole batch is rejected
    ],
)
def test_an_odd_record_costs_only_itself(replies, odd):
    def efetch(form):
        ids = form["id"].split(",")
        if odd is None and RUNS[2] in ids:
            return 400, "Bad Request"
        body = "".join(odd if one == RUNS[2] else package(one) for one in ids)
        return f"<EXPERIMENT_PACKAGE_SET>{body}</EXPERIMENT_PACKAGE_SET>"

    replies.to |= {"efetch.fcgi": efetch, "retrieve": (500, "")}
    result = replies.ask(*RUNS, database="sra")
    assert (len(result.runs), result.causes) == (7, {RUNS[2]: Cause.LOOKUP})


def located(run):
    file = {"type": "sra", "name": run, "locations": [{"link": f"https://127.0.0.1/{run}"}]}
    return {"bundle": run, "status": 200, "files": [file]}


def test_the_locator_is_asked_in_halves_and_an_odd_result_costs_only_itself(replies):
    def retrieve(form):
        runs = form["acc"].split(",")
        results = [{"bundle": run} if run == RUNS[2] else located(run) for run in runs]
        return (414, "Too long") if len(runs) > 3 else {"result": results}

    replies.to["retrieve"] = retrieve
    result = replies.ask(*RUNS, database="sra")
    assert (len(result.runs), result.causes) == (7, {RUNS[2]: Cause.LOOKUP})


def test_the_locator_may_give_an_experiment_as_one_result_a_run(replies):
    replies.to |= {"efetch.fcgi": (503, ""), "retrieve": {"result": list(map(located, RUNS[:2]))}}
    assert sorted(replies.ask("SRX000001", database="sra").runs) == RUNS[:2]


def test_a_run_browser_that_takes_no_lists_is_asked_one_by_one(replies):
    def runinfo(form):
        row = [form["acc"], "", "", "7", *[""] * 43]
        return "" if "," in form["acc"] else ",".join(row) + "\n"

    replies.to |= {"efetch.fcgi": (503, ""), "runinfo": runinfo}
    replies.to["retrieve"] = {"result": list(map(located, RUNS))}
    assert [run.spots for run in replies.ask(*RUNS, database="sra").runs.values()] == [7] * 8


def test_a_rejected_key_is_not_tried_again(replies):
    replies.to["efetch.fcgi"] = (400, '{"error":"API key invalid","api-key":"x"}')
    assert "NCBI_API_KEY" in replies.ask(*RUNS, database="sra").failures[RUNS[0]].message
    assert len(replies.forms("efetch.fcgi")) == 1


def test_a_row_of_ena_that_names_no_run_costs_only_itself(replies, ena_table, ena_row):
    replies.to["search"] = ena_table(ena_row(RUNS[0]), ena_row("null"))
    result = replies.ask(RUNS[0])
    assert (list(result.runs), result.failures) == (RUNS[:1], {})


def test_10000_runs_that_all_need_ncbi_cost_under_50_requests(replies, ena_table, ena_row):
    def search(form):
        runs = form["includeAccessions"].split(",")
        return ena_table(*(ena_row(run, library_layout="PAIRED") for run in runs))

    replies.to["search"] = search
    replies.to["efetch.fcgi"] = lambda form: (
        f"<EXPERIMENT_PACKAGE_SET>{''.join(map(package, form['id'].split(',')))}"
        "</EXPERIMENT_PACKAGE_SET>"
    )
    result = replies.ask(*(f"SRR{n:07}" for n in range(10_000)))
    assert (len(result.runs), len(replies.seen)) == (10_000, 40)
    assert not any(Flag.READS_UNCHECKED in run.flags for run in result.runs.values())
