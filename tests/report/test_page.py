import pytest
from msgspec.structs import replace
from report.browser import chromium

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import Change, DeliveredFile, Delivery, Failure, Result
from adaptiseq_wf.model.samples import NamedSample
from adaptiseq_wf.report.findings import NEXT_STEP
from adaptiseq_wf.report.page import report_pieces

ROWS, SAMPLES = (
    f"[...document.querySelectorAll('#{id} tbody tr')]"
    ".map(r => [...r.cells].map(c => c.textContent))"
    for id in ("runs", "samples")
)
MARKUP = '</script><img src="x.png" onerror="document.title=1"><!-- {{ 7*7 }} & "é"'


def report_html(result, **more):
    return b"".join(report_pieces(result, **more))


def run(number, title="", size=1000):
    name = f"SRR{number:07}"
    files = (File(f"{name}.fastq.gz", "single", "", size),)
    return Run(accession=name, files=files, source="ena", organism="Zea mays", sample_title=title)


def delivery(run, flags=()):
    files = tuple(DeliveredFile(file.name, file.role, file.size) for file in run.files)
    return Delivery(run.accession, files, "md5", flags)


def study(counts, **more):
    """A delivered sample for each count, named s1, s2 and so on."""
    runs = [replace(run(n), name=f"s{n}", spots=count) for n, count in enumerate(counts, 1)]
    return Result(output="out", runs=runs, delivered=[*map(delivery, runs)], **more)


def text_of(page, selector="body"):
    return " ".join(page.value(f"document.querySelector('{selector}').innerText").split())


def remarks(page):
    return {row[0]: row[3] for row in page.value(SAMPLES) if row[3]}


@pytest.fixture(scope="module")
def browser(needs, tmp_path_factory):
    needs("chromium")
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Open a result's report. It must load nothing else, and raise no error."""
    path = tmp_path / "report.html"

    def show(result, **more):
        path.write_bytes(report_html(result, **more))
        browser.open(path)
        return browser

    yield show
    asked = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    assert asked == [path.as_uri()]
    assert browser.seen("Runtime.exceptionThrown") == browser.seen("Log.entryAdded") == []


def test_it_shows_totals_failures_changes_and_flags_and_then_speed(show):
    runs = [run(1, "leaf"), run(2, "root"), run(3)]
    gone = Change("SRR0000001", "withdrawn", "SRR0000001 is no longer listed", "2026-03-04")
    page = show(
        Result(
            output="out",
            runs=runs,
            delivered=[delivery(runs[0]), delivery(runs[1], ("flat qualities",))],
            failed=[Failure("SRR0000003", Cause.DAMAGED, "wrong md5")],
            changes=[gone],
        ),
        # Two jobs work at once, and a third one three days later.
        transfers=[
            (1e9, 1e9 + 60, 10**8),
            (1e9, 1e9 + 60, 10**8),
            (1e9 + 3e5, 1e9 + 300_040, 10**8),
        ],
    )
    text = text_of(page)
    assert "Partly delivered: 2 runs in place, 1 failed" in text
    assert NEXT_STEP[Cause.DAMAGED] in text
    assert "flat qualities (1)" in text
    assert f"2026-03-04 · {gone.text}" in text
    assert [row[:2] + row[3:] for row in page.value(ROWS)] == [
        ["SRR0000003", "failed", "ENA", "single", "1.0 kB", "arrived damaged: wrong md5"],
        ["SRR0000002", "flagged", "ENA", "single", "1.0 kB", "md5; flat qualities"],
        ["SRR0000001", "delivered", "ENA", "single", "1.0 kB", "md5"],
    ]
    last = text_of(page, "body > section:last-of-type")
    assert "300 MB downloaded from" in last and "in 1 min 40 s of transfer, at 3.0 MB/s" in last
    assert page.value("document.querySelectorAll('#transfer polyline').length") == 1


@pytest.mark.parametrize("usual", [3, 5000])
def test_outliers_are_drawn_and_named(show, usual):
    page = show(study([10**5, 10**9, *(20_000_000 + 1000 * n for n in range(usual))]))
    assert remarks(page) == {"s1": "outlier: few reads", "s2": "outlier: many reads"}
    plot = text_of(page, "#reads")
    assert "s1 100 k few reads" in plot and "s2 1 G many reads" in plot
    assert page.value("document.querySelectorAll('#reads :is(i, circle).outlier').length") == 2
    page.screenshot(360, 600)
    assert page.value("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(
    "counts", [[100, 100, 100, 200], [1, 10**6, 10**6], [10**n for n in range(2, 9)]]
)
def test_a_factor_of_two_too_few_samples_or_a_wide_spread_make_no_outlier(show, counts):
    page = show(study(counts))
    assert (len(page.value(SAMPLES)), remarks(page)) == (len(counts), {})


def test_only_libraries_of_one_kind_are_compared(show):
    result = study([10**7] * 4 + [10**9, 10**4])
    result.runs[5] = replace(result.runs[5], platform="OXFORD_NANOPORE")
    result.runs[0] = replace(result.runs[0], platform="ILLUMINA")
    result.runs[1] = replace(result.runs[1], platform="Illumina")
    kinds = ["RNA-Seq"] * 4 + ["WGS", "RNA-Seq"]
    result.metadata = [
        {"run": one.accession, "library_strategy": kind}
        for one, kind in zip(result.runs, kinds, strict=True)
    ]
    page = show(result)
    assert remarks(page) == {}
    assert "RNA-Seq, long reads · 1 sample" in text_of(page, "#reads")
    differences = text_of(page, "#differences")
    assert "ILLUMINA 2 ■ OXFORD_NANOPORE 1 s6" in differences and "WGS 1 s5" in differences


def test_a_sample_is_plotted_only_if_all_its_reads_are_counted(show):
    result = study([1000] * 4 + [5, 0, 5, 5, 5])
    result.runs[5] = replace(result.runs[5], name="s5")
    result.runs[6] = replace(result.runs[6], flags=(Flag.SAMPLE_CUT,))
    result.failed = [Failure("SRX9", Cause.LOOKUP, "no answer")]
    own = Run(accession="local:1:s8", files=(File("/own.fq.gz", "single", "", 9),), name="s8")
    named = [NamedSample(name="s8", local=(own,)), NamedSample(name="s9", accessions={"SRX9": 2})]
    page = show(result, samples=named)
    assert remarks(page) == {
        "s5": "the archive gives no count",
        "s7": "--first-runs left out runs",
        "s8": "local reads are not counted",
        "s9": "an accession failed",
    }
    assert "4 samples · median 1 k · no outliers" in text_of(page, "#reads")


def test_a_merged_sample_counts_once_and_a_trial_or_a_missing_run_is_marked(show):
    result = study([300, 400, 500, 600])
    result.runs = [replace(one, name=name) for one, name in zip(result.runs, "aabb", strict=True)]
    merged = replace(result.delivered[0], id="a", parts=("SRR0000001", "SRR0000002"))
    result.delivered = [*result.delivered[:2], merged, delivery(run(3), (Flag.FIRST_READS,))]
    page = show(result)
    assert [row[:3] for row in page.value(SAMPLES)] == [
        ["b", "waiting", "1.1 k"],
        ["a", "delivered", "700"],
    ]
    plot = text_of(page, "#reads")
    assert "b 1.1 k lacks 1 run" in plot and "those of the whole runs" in plot
    assert text_of(page, "h1").startswith("Partly delivered")
    assert text_of(page, "h1").endswith("1 run still to be fetched")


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
    count = "document.querySelector('#runs .count').textContent"
    assert page.value(count) == "1\u201320 of 10,000"
    assert page.value("document.querySelectorAll('*').length") < 2000

    page.value("document.querySelector('#runs .next').click()")
    assert page.value(ROWS)[0][0] == "SRR0000021"

    for _ in range(2):
        page.value("document.querySelectorAll('#runs th button')[5].click()")
    assert [row[0] for row in page.value(ROWS)[:2]] == ["SRR0010000", "SRR0009999"]

    page.value("document.querySelector('#runs input').focus()")
    page.call("Input.insertText", text="LEAF srr0007654.fastq")
    assert [row[0] for row in page.value(ROWS)] == ["SRR0007654"]
    page.call("Input.insertText", text="?")
    assert page.value(count) == "No match"


@pytest.mark.parametrize("samples", [5, 40])
def test_archive_text_stays_text(show, samples):
    result = study([1] + [1000] * (samples - 1), notices=[MARKUP])
    result.runs[0] = replace(result.runs[0], name=MARKUP, sample_title=MARKUP, organism=MARKUP)
    about = dict.fromkeys(("study_title", "library_strategy", "bytes"), MARKUP)
    result.metadata = [{"run": one.accession} | about for one in result.runs]
    result.metadata[0][MARKUP] = MARKUP
    result.output, result.failed = MARKUP, [Failure(MARKUP, Cause.MALFORMED, MARKUP)]
    result.changes = [Change(MARKUP, "added", MARKUP, MARKUP)]
    page = show(result)
    assert page.value("document.querySelectorAll('img').length") == 0
    assert page.value(ROWS)[0][0] == page.value(SAMPLES)[0][0] == text_of(page, "h1") == MARKUP
    assert all(MARKUP in text_of(page, part) for part in ("#reads", "#differences", ".findings"))


def test_secrets_stay_out(monkeypatch):
    monkeypatch.setenv("NCBI_API_KEY", "k3y-0123")
    message = "http://me:hunter2@proxy.example refused api_key=k3y-0123"
    failure = Failure("SRR0000001", Cause.LOOKUP, message)
    html = report_html(Result(output="out", failed=[failure], notices=[message])).decode()
    assert "proxy.example" in html
    assert "hunter2" not in html
    assert "k3y-0123" not in html


def test_speed_is_shown_only_if_there_is_something_to_show():
    empty = report_html(Result(output="out"))
    assert b"Nothing to do" in empty and b'id="transfer"' not in empty
    brief = report_html(Result(output="out"), transfers=[(1e9, 1e9, 5000)])
    assert b"5.0 kB downloaded on" in brief and b"<svg" not in brief


def test_every_cause_has_a_next_step():
    assert set(NEXT_STEP) == set(Cause)
