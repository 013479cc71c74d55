"""ENA: bulk look-ups, and absence told from an outage."""

import asyncio
import random
import re

import pytest

from adaptiseq_wf.archives import resolve
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.events import Resolving
from adaptiseq_wf.model.settings import Settings


def runs(count, first=1):
    return [f"SRR{n:07}" for n in range(first, first + count)]


@pytest.fixture
def knows_all(replies, ena_table, ena_row):
    replies.to["search"] = lambda f: ena_table(*map(ena_row, f["includeAccessions"].split(",")))
    return replies.to["search"]


def test_250_runs_cost_one_request(replies, knows_all):
    result = replies.ask(*runs(250))
    assert (len(result.runs), len(result.answers), len(replies.seen)) == (250, 1, 1)


def test_10000_runs_cost_20_requests(replies, knows_all):
    result = replies.ask(*runs(10_000))
    assert (len(result.runs), len(replies.seen)) == (10_000, 20)
    assert [e for e in result.events if isinstance(e, Resolving)][-1] == Resolving(10_000, 10_000)


def test_runs_come_while_another_archive_is_silent_and_leaving_ends_it(archive):
    archive.add_run("SRR0000001", size=100)
    archive.plan("gsa", "hang", always=True)

    async def first():
        answers = resolve(["CRA000001", "SRR0000001"], Settings(**archive.settings, gzip=True))
        answer = await anext(answers)
        await answers.aclose()
        return answer, asyncio.all_tasks()

    answer, tasks = asyncio.run(first())
    assert ([run.accession for run in answer.runs], len(tasks)) == (["SRR0000001"], 1)


def test_six_kinds_in_any_order_give_one_manifest(archive, ask):
    ours = [archive.add_run(name, size=100, study="SRP000007") for name in runs(6)]
    archive.add_run("SRR0000099", size=100, study="SRP000008")
    one = ours[0]
    asked = [one.accession, one.experiment, one.sample, one.biosample, one.study, one.project]
    manifests = set()
    for seed in range(4):
        result = ask(*random.Random(seed).sample(asked * 2, 12), meta_jobs=seed + 1)
        manifests.add(result.manifest)
    assert len(manifests) == 1
    assert sorted(result.runs) == runs(6)
    assert result.runs[one.accession].asked == tuple(sorted(asked))
    assert result.metadata[one.accession]["accession"] == ";".join(sorted(asked))


def test_rows_that_were_not_asked_for_are_dropped(replies, ena_table, ena_row):
    rows = [ena_row("SRR1234567"), ena_row("SRR123456"), ena_row("SRR123456")]
    replies.to["search"] = ena_table(*rows)
    assert list(replies.ask("SRR123456").runs) == ["SRR123456"]


def test_a_run_of_several_samples_answers_to_each(replies, ena_table, ena_row):
    replies.to["search"] = ena_table(ena_row("SRR000001", sample_accession="SAMN2;SAMN1"))
    assert replies.ask("SAMN2", "SAMN1").runs["SRR000001"].asked == ("SAMN1", "SAMN2")


@pytest.mark.parametrize(
    "fault", [500, 429, 403, "drop", "cut", "html", "empty", "error-line", "header-only", "omit"]
)
def test_a_passing_fault_changes_nothing(archive, ask, fault):
    for name in runs(4):
        archive.add_run(name, size=100)
    healthy = ask(*runs(4))
    archive.plan("ena", fault)
    assert ask(*runs(4)).manifest == healthy.manifest
    assert {request.host for request in archive.requests} == {"ena"}


@pytest.mark.parametrize("fault", [500, 404, "drop", "html", "error-line", "hang"])
def test_an_outage_fails_the_whole_list_soon_and_spares_ncbi(archive, ask, fault):
    archive.plan("ena", fault, always=True)
    result = ask(*runs(5000), lookup_timeout=0.03 if fault == "hang" else 90)
    assert result.causes == dict.fromkeys(runs(5000), Cause.LOOKUP)
    assert {request.host for request in archive.requests} == {"ena"}
    assert len(archive.requests) <= (100 if fault == 404 else 50)


def test_thousands_of_unknown_runs_are_asked_in_bulk(replies):
    assert replies.ask(*runs(3000)).causes == dict.fromkeys(runs(3000), Cause.NOT_FOUND)
    assert len(replies.seen) < 200


def test_a_search_that_the_file_report_contradicts_is_not_believed(replies, ena_table, ena_row):
    replies.to["filereport"] = lambda form: ena_table(ena_row(form["accession"]))
    assert [run.source for run in replies.ask(*runs(50)).runs.values()] == ["ena"] * 50


def test_a_broken_file_report_costs_only_the_runs_that_needed_it(replies, ena_table, ena_row):
    unknown = set(runs(5))
    replies.to["filereport"] = (500, "")
    replies.to["search"] = lambda form: ena_table(
        *(ena_row(run) for run in form["includeAccessions"].split(",") if run not in unknown)
    )
    result = replies.ask(*runs(1500), meta_jobs=1)
    assert (result.causes, len(result.runs)) == (dict.fromkeys(unknown, Cause.LOOKUP), 1495)


@pytest.mark.parametrize("named", ["SRR0000007 ", ""])
def test_an_accession_that_ena_rejects_costs_only_itself(replies, knows_all, named):
    refusal = (400, f"Accession(s) {named}not valid for search requests")
    replies.to["search"] = lambda f: refusal if "SRR0000007" in str(f) else knows_all(f)
    replies.to["filereport"] = refusal
    result = replies.ask(*runs(40))
    assert (len(result.runs), result.causes) == (39, {"SRR0000007": Cause.NOT_FOUND})


def test_a_refusal_in_other_words_costs_only_its_accession(replies, knows_all):
    replies.to["search"] = lambda f: (400, "No") if "SRR0000007" in str(f) else knows_all(f)
    result = replies.ask(*runs(40))
    assert (len(result.runs), result.causes) == (39, {"SRR0000007": Cause.LOOKUP})


def test_a_field_that_ena_has_dropped_is_done_without(replies, knows_all):
    def without(field):
        refusal = (400, f"Invalid fieldName(s) supplied: {field}")
        replies.to["search"] = lambda f: refusal if field in f["fields"] else knows_all(f)
        return replies.ask("SRR0000001")

    assert list(without("sra_aspera").runs) == ["SRR0000001"]
    assert "fastq_md5" in without("fastq_md5").failures["SRR0000001"].message


def test_a_query_with_too_many_clauses_is_split(replies, ena_table, ena_row):
    def search(form):
        samples = re.findall(r'secondary_sample_accession="SRS(\d+)"', form["query"])
        rows = [ena_row(f"SRR{n}", secondary_sample_accession=f"SRS{n}") for n in samples]
        return (400, "Too many clauses") if len(rows) > 10 else ena_table(*rows)

    replies.to["search"] = search
    assert len(replies.ask(*(f"SRS{n:06}" for n in range(100))).runs) == 100


@pytest.mark.parametrize("title", ["a\tb", "a\nb", '"open', "=1+1 ü"])
def test_any_title_survives(replies, ena_table, ena_row, title):
    row = ena_row("SRR000001", sample_title=title, study_title="last")
    replies.to["search"] = lambda form: [row] if form["format"] == "json" else ena_table(row)
    assert replies.ask("SRR000001").metadata["SRR000001"]["sample_title"] == title


def test_lists_that_do_not_line_up_cost_one_run(replies, ena_table, ena_row):
    bad = ena_row("SRR000001", "SRR000001_1.fastq.gz", "SRR000001_2.fastq.gz", fastq_bytes="5")
    replies.to["search"] = ena_table(bad, ena_row("SRR000002", fastq_md5=""))
    result = replies.ask("SRR000001", "SRR000002")
    assert result.causes == {"SRR000001": Cause.LOOKUP}
    assert result.runs["SRR000002"].files[0].md5 == ""


def test_a_run_that_its_project_finds_has_not_failed(replies, ena_table, ena_row):
    table = ena_table(ena_row("SRR000001", study_accession="PRJNA1"))
    replies.to["search"] = lambda f: table if f["includeAccessionType"] == "study" else (500, "")
    result = replies.ask("SRR000001", "PRJNA1")
    assert (result.runs["SRR000001"].asked, result.failures) == (("PRJNA1", "SRR000001"), {})
