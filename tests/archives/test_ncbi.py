"""NCBI, and the choice between its files and ENA's."""

import pytest

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.net import rate

RUN = "SRR0000001"


@pytest.fixture
def add(archive):
    return lambda name=RUN, **given: archive.add_run(name, size=100, sra=b"NCBI.sra", **given)


@pytest.mark.parametrize(
    ("settings", "source", "convert"),
    [
        ({"format": None}, "ncbi", ""),
        ({"format": None, "gzip": True}, "ena", ""),
        ({"format": None, "fastq": True}, "ncbi", "fastq"),
        ({"format": None, "fastq": True, "gzip": True}, "ncbi", "fastq.gz"),
        ({"format": "fastq"}, "ncbi", "fastq"),
        ({"database": "sra"}, "ncbi", "fastq.gz"),
        ({"database": "sra", "no_sra_fallback": True}, "ncbi", "fastq.gz"),
    ],
)
def test_formats(archive, add, ask, settings, source, convert):
    made = add()
    result = ask(RUN, **settings)
    run = result.runs[RUN]
    assert (run.source, run.convert, run.flags) == (source, convert, ())
    if source == "ncbi":
        assert [(f.name, f.role, f.url, f.md5) for f in run.files] == [
            (f"{RUN}.sra", "sra", made.sra.url, made.sra.md5)
        ]
        assert run.spots == made.spots
    assert ("ena" in {request.host for request in archive.requests}) == ("database" not in settings)


@pytest.mark.parametrize("ena", ["no-fastq", "absent"])
def test_a_switch_is_announced_and_recorded_and_can_be_forbidden(archive, add, ask, ena):
    add(ena=ena)
    result = ask(RUN)
    assert (result.runs[RUN].source, result.runs[RUN].convert) == ("ncbi", "fastq.gz")
    assert result.runs[RUN].flags[0].startswith("from NCBI")
    assert f"{RUN}, so NCBI's copy is used" in result.notices
    archive.requests.clear()
    assert "--no-sra-fallback" in ask(RUN, no_sra_fallback=True).failures[RUN].message
    assert {request.host for request in archive.requests} == {"ena"}


def test_no_switch_is_announced_where_it_is_no_news(add, ask):
    add(ena="no-fastq")
    assert ask(RUN, metadata=True).notices == ""
    assert ask(RUN, metadata=True, format=None).notices == ""
    assert ask(RUN, format="sra").notices == ""


@pytest.mark.parametrize("database", ["ena", "sra"])
def test_whoever_names_no_format_is_told_how_to_get_fastq(add, ask, database):
    add()
    hint = ask(RUN, format=None, database=database).notices
    assert hint == "Runs come as .sra files by default. For FASTQ, add -g."


def test_runs_of_a_project_that_only_ncbi_knows_still_come_from_ena(archive, add, ask):
    add(project="PRJNA5")
    archive.plan("ena", "header-only", "header-only")
    assert ask("PRJNA5").runs[RUN].source == "ena"
    assert "eutils" in {request.host for request in archive.requests}


def test_lite_only_on_request(add, ask):
    made = add(ena="no-fastq", ncbi="lite")
    assert ask(RUN).causes == {RUN: Cause.LITE_ONLY}
    run = ask(RUN, allow_lite=True).runs[RUN]
    assert (run.files[0].url, run.files[0].name) == (made.lite.url, f"{RUN}.sra")
    assert "Lite" in run.flags[-1]


def test_full_qualities_even_when_lite_is_allowed(add, ask):
    made = add()
    assert ask(RUN, format="sra", allow_lite=True).runs[RUN].files[0].url == made.sra.url


@pytest.fixture
def project(add):
    add("SRR0000001", project="PRJNA5")
    add("SRR0000002", project="PRJNA5", ena="no-fastq", ncbi="absent")
    add("SRR0000003", project="PRJNA5", ena="no-fastq", ncbi="controlled")


def test_a_project_delivers_what_it_can_and_names_the_rest(project, ask):
    result = ask("PRJNA5", "SRR0000004", "nonsense")
    assert list(result.runs) == ["SRR0000001"]
    assert result.causes == {
        "SRR0000002": Cause.NO_FILES,
        "SRR0000003": Cause.CONTROLLED,
        "SRR0000004": Cause.NOT_FOUND,
        "nonsense": Cause.MALFORMED,
    }
    assert "PRJNA5" in result.failures["SRR0000002"].message


def test_metadata_describes_runs_without_files(project, ask):
    result = ask("PRJNA5", metadata=True)
    assert (list(result.runs), result.failures) == (["SRR0000001"], {})
    assert result.metadata["SRR0000002"]["organism"] == "synthetic construct"
    assert result.metadata["SRR0000003"]["remarks"].startswith("controlled access")
    assert "SRR0000002, SRR0000003" in result.notices


def test_ncbi_out_is_not_no_files(archive, project, ask):
    for service in ("eutils", "trace", "sdl"):
        archive.plan(service, 503, always=True)
    result = ask("PRJNA5")
    assert list(result.runs) == ["SRR0000001"]
    assert result.causes == dict.fromkeys(["SRR0000002", "SRR0000003"], Cause.LOOKUP)


@pytest.mark.parametrize(
    "kind", ["accession", "experiment", "sample", "biosample", "study", "project"]
)
def test_every_kind_gives_exactly_its_runs(add, ask, kind):
    made = add(experiment="SRX000001", sample="SRS000001", study="SRP000001")
    add("SRR0000002", experiment="SRX000001", sample="SRS000001", study="SRP000001")
    add("SRR0000003", study="SRP000002")
    expected = [RUN] if kind == "accession" else [RUN, "SRR0000002"]
    assert list(ask(getattr(made, kind), database="sra").runs) == expected


@pytest.mark.parametrize("asked", [["PRJNA5"], [f"SRR000000{n}" for n in range(4)]])
@pytest.mark.parametrize("target", ["eutils/efetch", "eutils/esearch"])
@pytest.mark.parametrize("fault", ["omit", "error-line", "html", 429])
def test_dropped_records_are_asked_for_again(archive, add, ask, asked, target, fault):
    for n in range(4):
        add(f"SRR000000{n}", project="PRJNA5")
    archive.plan(target, fault, fault if target.endswith("efetch") else "ok")
    result = ask(*asked, database="sra")
    assert (len(result.runs), result.failures) == (4, {})
    assert all(run.spots for run in result.runs.values())


def test_a_project_that_stays_incomplete_says_so(archive, add, ask):
    for n in range(4):
        add(f"SRR000000{n}", project="PRJNA5")
    archive.plan("eutils/efetch", "omit", always=True)
    assert len(ask("PRJNA5", database="sra").runs) == 4
    archive.plan("trace", 500, always=True)
    archive.plan("sdl", 504, always=True)
    result = ask("PRJNA5", database="sra")
    assert (len(result.runs), result.causes) == (3, {"PRJNA5": Cause.LOOKUP})


def test_search_pages_to_the_end_and_notices_a_page_that_repeats(replies):
    def packages(form):
        package = (
            '<EXPERIMENT_PACKAGE><EXPERIMENT accession="SRX{0}"/><STUDY accession="SRP000001"/>'
            '<RUN_SET><RUN accession="SRR{0}"/></RUN_SET></EXPERIMENT_PACKAGE>'
        )
        body = "".join(map(package.format, form["id"].split(",")))
        return f"<EXPERIMENT_PACKAGE_SET>{body}</EXPERIMENT_PACKAGE_SET>"

    def page(start):
        return {"esearchresult": {"count": "25", "idlist": uids[start : start + 10]}}

    uids = [str(n) for n in range(100_000, 100_025)]
    replies.to |= {"efetch.fcgi": packages, "esearch.fcgi": lambda f: page(int(f["retstart"]))}
    assert len(replies.ask("SRP000001", database="sra").metadata) == 25
    replies.to["esearch.fcgi"] = lambda form: page(0)
    assert replies.ask("SRP000001", database="sra").causes == {"SRP000001": Cause.LOOKUP}


def located(**file):
    file = {"type": "sra", "name": RUN, "locations": [{"link": "https://127.0.0.1/free"}]} | file
    return {"result": [{"bundle": RUN, "status": 200, "files": [file]}]}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (located(noqual=True), Cause.LITE_ONLY),
        (located(type="noqual_sra"), Cause.LITE_ONLY),
        (located(name=f"{RUN}.sralite"), Cause.LITE_ONLY),
        (located(locations=[{"link": f"https://127.0.0.1/{RUN}.lite.1"}]), Cause.LITE_ONLY),
        (located(locations=[{"link": f"https://127.0.0.1/{RUN}.lite.1?sig=1"}]), Cause.LITE_ONLY),
        (located(locations=[{"link": "https://127.0.0.1/a", "payRequired": True}]), Cause.NO_FILES),
        (located(locations=[{"link": "https://127.0.0.1/a", "ceRequired": True}]), Cause.NO_FILES),
        (located(locations=[{"link": "file:///reads.sra"}]), Cause.NO_FILES),
        ((403, {"result": [{"bundle": RUN, "status": 403}]}), Cause.CONTROLLED),
        ({"result": [{"bundle": RUN, "status": 500}]}, Cause.LOOKUP),
        ({"result": []}, Cause.LOOKUP),
        ({"status": 500, "message": "bad request"}, Cause.LOOKUP),
    ],
)
def test_the_locator_offers_nothing_usable(replies, ena_table, reply, cause):
    replies.to |= {"search": ena_table({"run_accession": RUN}), "retrieve": reply}
    assert replies.ask(RUN).causes == {RUN: cause}


def test_the_lite_file_under_a_plain_name_is_still_lite(replies):
    md5 = "ab" * 16
    lite = f'<SRAFile semantic_name="SRA Lite" url="https://127.0.0.1/a" md5="{md5}"/>'
    replies.to["efetch.fcgi"] = (
        f'<EXPERIMENT_PACKAGE_SET><EXPERIMENT_PACKAGE><RUN_SET><RUN accession="{RUN}">'
        f"<SRAFiles>{lite}</SRAFiles></RUN></RUN_SET></EXPERIMENT_PACKAGE></EXPERIMENT_PACKAGE_SET>"
    )
    replies.to["retrieve"] = located(md5=md5)
    assert replies.ask(RUN).causes == {RUN: Cause.LITE_ONLY}


def test_a_run_that_efetch_refuses_is_searched_for(archive, add, ask):
    made = add()
    archive.plan("eutils/efetch", 400, 400, 400)
    assert ask(RUN, database="sra").runs[RUN].spots == made.spots


@pytest.mark.parametrize(("key", "allowed"), [("", 3), ("0123456789abcdef", 10)])
def test_ncbi_rate_whatever_meta_jobs(archive, ask, monkeypatch, key, allowed):
    class Virtual(rate.RateLimit):
        def __init__(self, per_second):
            async def sleep(seconds):
                self.now += seconds

            self.now = 0.0
            super().__init__(per_second, lambda: self.now, sleep)

        async def wait(self):
            await super().wait()
            sent.append(self.now)

    sent = []
    monkeypatch.setattr(rate, "WINDOW", 1)
    monkeypatch.setattr("adaptiseq_wf.archives.eutils.RateLimit", Virtual)
    monkeypatch.setattr("adaptiseq_wf.archives.geo_site.REQUESTS_A_SECOND", 1000)
    monkeypatch.setenv("NCBI_API_KEY", key)
    ask(*(f"GSE{n}" for n in range(1, 31)), meta_jobs=20, ncbi_email="lab@example.org")
    asked = [request for request in archive.requests if request.host == "eutils"]
    assert len(asked) == len(sent) == 30
    assert {sent.count(second) for second in sent} == {allowed}
    assert {(one.param("api_key"), one.param("email")) for one in asked} == {
        (key, "lab@example.org")
    }


@pytest.mark.parametrize("status", [200, 400, 429, 500])
def test_the_key_is_in_no_url_and_no_message(replies, monkeypatch, status):
    key = "0123456789abcdef" * 2
    monkeypatch.setenv("NCBI_API_KEY", key)
    echo = (status, "x" * 100 + key)  # where a message is cut
    replies.to |= {"efetch.fcgi": echo, "esearch.fcgi": echo}
    result = replies.ask(RUN, database="sra")
    assert result.causes == {RUN: Cause.LOOKUP}
    assert key[:8] not in str([result.answers, result.events, [f["path"] for _, f in replies.seen]])
