"""GEO: series and samples, through their experiments."""

import gzip

import pytest

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.net import lookup


@pytest.fixture
def series(archive):
    one, two, three, _ = (archive.add_run(f"SRR000000{n}", size=100, sra=b"x") for n in range(1, 5))
    archive.add_series("GSE1", {"GSM1": [one, two], "GSM2": [two]})
    archive.add_series("GSE1002", {"GSM3": [three], "GSM4": []})
    archive.add_series("GSE3", subseries=["GSE1", "GSE1002"])


def samples(result):
    return {name: run.geo_samples for name, run in result.runs.items()}


ALL = {"SRR0000001": ("GSM1",), "SRR0000002": ("GSM1", "GSM2"), "SRR0000003": ("GSM3",)}


def test_a_superseries_gives_all_its_samples_and_nothing_else_of_the_project(series, ask):
    result = ask("GSE3")
    assert (samples(result), result.failures) == (ALL, {})
    assert "GSM4" in result.notices


def test_lone_samples(series, ask):
    result = ask("GSM2", "GSM4", "GSM5", "GSE9", "SRR0000002")
    assert samples(result) == {"SRR0000002": ("GSM2",)}
    assert result.runs["SRR0000002"].asked == ("GSM2", "SRR0000002")
    assert result.causes == {
        "GSM4": Cause.NO_FILES,
        "GSM5": Cause.NOT_FOUND,
        "GSE9": Cause.NOT_FOUND,
    }


@pytest.mark.parametrize("fault", ["cut", "html", "empty", 503, "omit", "header-only"])
def test_a_passing_fault_changes_nothing(archive, series, ask, fault):
    archive.plan("geo", fault)
    assert samples(ask("GSE3")) == ALL


@pytest.mark.parametrize(
    ("fault", "cause"), [("browser-check", Cause.BROWSER_CHECK), (500, Cause.LOOKUP)]
)
def test_a_lasting_fault_is_not_absence(archive, series, ask, fault, cause):
    archive.plan("geo", fault, always=True)
    archive.plan("eutils", 500, always=True)
    assert ask("GSE1").causes == {"GSE1": cause}


def test_samples_fail_by_name_when_their_experiments_cannot_be_asked(archive, series, ask):
    archive.plan("ena", 500, always=True)
    assert ask("GSE1").causes == dict.fromkeys(["GSE1", "GSM1", "GSM2"], Cause.LOOKUP)


@pytest.fixture
def one_run(replies, ena_table, ena_row):
    replies.to["search"] = ena_table(ena_row("SRR000001", experiment_accession="SRX000001"))


LINKED = "^SAMPLE = GSM1\n!Sample_type = SRA\n!Sample_relation = SRA: sra?term=SRX000001\n"


def family(replies, name, text):
    replies.to[f"{name}_family.soft.gz"] = gzip.compress(f"^SERIES = {name}\n{text}".encode())


def test_a_superseries_file_without_samples_is_followed_to_its_parts(replies, one_run):
    family(replies, "GSE1", "!Series_relation = SuperSeries of: GSE2\n")
    family(replies, "GSE2", LINKED)
    assert samples(replies.ask("GSE1")) == {"SRR000001": ("GSM1",)}
    family(replies, "GSE2", "!Series_relation = SuperSeries of: GSE1\n")
    assert replies.ask("GSE1").causes == {"GSE1": Cause.NO_FILES}


def test_a_sequenced_sample_without_reads_is_named(replies, one_run):
    family(replies, "GSE1", LINKED + "^SAMPLE = GSM2\n!Sample_type = SRA\n")
    result = replies.ask("GSE1")
    assert (list(result.runs), result.causes) == (["SRR000001"], {"GSM2": Cause.NO_FILES})


def test_tables_are_skipped_and_do_not_count_against_the_limit(replies, one_run, monkeypatch):
    monkeypatch.setattr(lookup, "MAX_REPLY", 1000)
    table = "!platform_table_begin\n" + "1\t2.5\n" * 2_000_000 + "^SAMPLE = GSM9\n"
    family(replies, "GSE1", f"{table}!platform_table_end\n{LINKED}".replace("\n", "\r\n"))
    result = replies.ask("GSE1")
    assert (list(result.runs), result.failures) == (["SRR000001"], {})


def test_a_family_file_that_ends_early_is_not_believed(replies, one_run):
    family(replies, "GSE1", LINKED)
    replies.to["GSE1_family.soft.gz"] = replies.to["GSE1_family.soft.gz"][:-9]
    assert replies.ask("GSE1").causes == {"GSE1": Cause.LOOKUP}


def package(number, alias):
    return (
        f'<EXPERIMENT_PACKAGE><EXPERIMENT accession="SRX00000{number}"/><SAMPLE alias="{alias}"/>'
        f'<RUN_SET><RUN accession="SRR00000{number}"/></RUN_SET></EXPERIMENT_PACKAGE>'
    )


def packages(*each):
    return f"<EXPERIMENT_PACKAGE_SET>{''.join(each)}</EXPERIMENT_PACKAGE_SET>"


@pytest.mark.parametrize(
    "way",
    [
        {
            "elink.fcgi": {"linksets": [{"ids": ["300000001"], "linksetdbs": [{"links": ["7"]}]}]},
            "efetch.fcgi": packages(package(1, "another name")),
        },
        {  # the text search also hits a related sample
            "esearch.fcgi": {"esearchresult": {"count": "2", "idlist": ["7", "8"]}},
            "efetch.fcgi": packages(package(1, "GSM1"), package(2, "GSM11")),
        },
        {
            "acc.cgi": "<MINiML><Sample><Accession>GSM1</Accession>"
            '<Relation type="SRA" target="sra?term=SRX000001"/></Sample></MINiML>'
        },
    ],
    ids=["link", "search", "page"],
)
def test_a_sample_whose_summary_has_no_link(replies, one_run, way):
    replies.to |= way | {"esummary.fcgi": {"result": {"300000001": {"accession": "GSM1"}}}}
    result = replies.ask("GSM1")
    assert (samples(result), result.failures) == ({"SRR000001": ("GSM1",)}, {})


def test_a_challenge_on_the_page_is_never_not_found(replies):
    replies.to["acc.cgi"] = "<html><script src='recaptcha.js'></script></html>"
    assert replies.ask("GSM1").causes == {"GSM1": Cause.BROWSER_CHECK}


def test_a_fault_in_a_later_way_costs_only_the_samples_that_needed_it(archive, series, ask):
    archive.plan("eutils/elink", 500, always=True)
    result = ask("GSM2", "GSM4")
    assert (list(result.runs), result.causes) == (["SRR0000002"], {"GSM4": Cause.LOOKUP})


def test_a_hit_that_ncbi_does_not_describe_is_not_absence(replies):
    replies.to["esearch.fcgi"] = {"esearchresult": {"count": "1", "idlist": ["7"]}}
    replies.to["efetch.fcgi"] = lambda form: packages() if form["rettype"] == "full" else ""
    assert replies.ask("GSM1").causes == {"GSM1": Cause.LOOKUP}
