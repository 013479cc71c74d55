import pytest
from report.browser import chromium

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery, Failure, HostLoad, Result, Traffic
from adaptiseq_wf.report.findings import NEXT_STEP
from adaptiseq_wf.report.page import report_pieces

ROWS = "[...document.querySelectorAll('#runs tr')].map(r => [...r.cells].map(c => c.textContent))"
MARKUP = '</script><img src="x.png" onerror="document.title=1"><!-- {{ 7*7 }} & "é"'


def report_html(result):
    return b"".join(report_pieces(result))


def run(number, title="", size=1000):
    name = f"SRR{number:07}"
    files = (File(f"{name}.fastq.gz", "single", "", size),)
    return Run(accession=name, files=files, source="ena", organism="Zea mays", sample_title=title)


def delivery(run, flags=()):
    files = tuple(DeliveredFile(file.name, file.role, file.size) for file in run.files)
    return Delivery(run.accession, files, "md5", flags)


def timeline(host="files.example"):
    loads = [(16, 0), (16, 3), (8, 3), (8, 5)]
    return [
        Traffic(n, n * 10**6, 0, (), (HostLoad(host, level, level, refusals),))
        for n, (level, refusals) in enumerate(loads, 1)
    ]


@pytest.fixture(scope="module")
def browser(needs, tmp_path_factory):
    needs("chromium")
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Open a result's report. It must load nothing else, and raise no error."""
    path = tmp_path / "report.html"

    def show(result):
        path.write_bytes(report_html(result))
        browser.open(path)
        return browser

    yield show
    asked = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    assert asked == [path.as_uri()]
    assert browser.seen("Runtime.exceptionThrown") == browser.seen("Log.entryAdded") == []


def test_it_shows_totals_plots_failures_and_flags(show):
    runs = [run(1, "leaf"), run(2, "root"), run(3)]
    page = show(
        Result(
            output="out",
            runs=runs,
            delivered=[delivery(runs[0]), delivery(runs[1], ("flat qualities",))],
            failed=[Failure("SRR0000003", Cause.DAMAGED, "wrong md5")],
            timeline=timeline(),
        )
    )
    text = page.value("document.body.innerText")
    assert "Partly delivered: 2 runs in place, 1 failed" in text
    assert NEXT_STEP[Cause.DAMAGED] in text
    assert "flat qualities (1)" in text
    assert page.value(ROWS) == [
        [
            "SRR0000003",
            "failed",
            "Zea mays",
            "",
            "ENA",
            "single",
            "1.0 kB",
            "arrived damaged: wrong md5",
        ],
        [
            "SRR0000002",
            "flagged",
            "Zea mays",
            "root",
            "ENA",
            "single",
            "1.0 kB",
            "md5; flat qualities",
        ],
        ["SRR0000001", "delivered", "Zea mays", "leaf", "ENA", "single", "1.0 kB", "md5"],
    ]
    assert page.value(
        "[...document.querySelectorAll('polyline')].map(l => l.points.length > 3)"
    ) == [
        True,
        True,
    ]
    marks = page.value("[...document.querySelectorAll('.refusal')].map(m => m.textContent)")
    assert marks == ["3 refused", "2 refused"] * 2


def test_an_sra_that_is_still_to_be_converted_is_not_shown_as_delivered(show):
    sra = Run(accession="SRR0000002", files=(File("b.sra", "sra", "", 9),), convert="fastq.gz")
    page = show(Result(output="out", runs=[run(1), sra], delivered=[*map(delivery, (run(1), sra))]))
    text = " ".join(page.value("document.body.innerText").split())
    assert "All downloaded: 2 runs (1 still to be converted)" in text
    assert "Runs delivered 1 Still to be converted 1" in text
    assert [row[1] for row in page.value(ROWS)] == ["unconverted", "delivered"]


def test_ten_thousand_runs_can_be_searched_sorted_and_paged(show):
    runs = [run(n, f"plant {n % 50} leaf", size=n * 997) for n in range(1, 10_001)]
    page = show(Result(output="out", runs=runs, delivered=[delivery(run) for run in runs]))
    count = "document.getElementById('count').textContent"
    assert page.value(count) == "1\u2013100 of 10,000"
    assert page.value("document.querySelectorAll('*').length") < 2000

    page.value("document.getElementById('next').click()")
    assert page.value(ROWS)[0][0] == "SRR0000101"

    for _ in range(2):
        page.value("document.querySelectorAll('th button')[6].click()")
    assert [row[0] for row in page.value(ROWS)[:2]] == ["SRR0010000", "SRR0009999"]

    page.value("document.getElementById('search').focus()")
    page.call("Input.insertText", text="LEAF srr0007654.fastq")
    assert [row[0] for row in page.value(ROWS)] == ["SRR0007654"]
    page.call("Input.insertText", text="?")
    assert page.value(count) == "No match"


def test_archive_text_stays_text(show):
    first = run(1, MARKUP)
    page = show(
        Result(
            output=MARKUP,
            runs=[first],
            delivered=[delivery(first, (MARKUP,))],
            failed=[Failure(MARKUP, Cause.MALFORMED, MARKUP)],
            notices=[MARKUP],
            timeline=timeline(MARKUP),
        )
    )
    assert page.value("document.querySelectorAll('img').length") == 0
    failed, flagged = page.value(ROWS)
    assert failed[0] == flagged[3] == MARKUP
    assert page.value("document.body.innerText").count(MARKUP) == 10


def test_secrets_stay_out(monkeypatch):
    monkeypatch.setenv("NCBI_API_KEY", "k3y-0123")
    message = "http://me:hunter2@proxy.example refused api_key=k3y-0123"
    failure = Failure("SRR0000001", Cause.LOOKUP, message)
    html = report_html(Result(output="out", failed=[failure], notices=[message])).decode()
    assert "proxy.example" in html
    assert "hunter2" not in html
    assert "k3y-0123" not in html


@pytest.mark.parametrize(
    "readings",
    [[], [Traffic(0, 0, 0, (), ())], [Traffic(0.01, 0, 0, (), (HostLoad("h", 0, 0, 0),))]],
)
def test_a_request_without_traffic_has_a_report(readings):
    assert b"Nothing to do" in report_html(Result(output="out", timeline=readings))


def test_every_cause_has_a_next_step():
    assert set(NEXT_STEP) == set(Cause)
