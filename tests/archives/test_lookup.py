"""The look-up client, seen through the resolver."""

import asyncio

import pytest

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.net import lookup, rate
from adaptiseq_wf.testing import Archive

RUN = "SRR000001"


@pytest.fixture
def waits(monkeypatch):
    """The pauses that were asked for, none of which takes time."""
    asked, sleep = [], asyncio.sleep

    async def note(seconds):
        asked.append(seconds)
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", note)
    monkeypatch.setattr(rate.RateLimit, "pause", lambda self, s: s and asked.append(s))
    return asked


def test_pauses_double_from_retry_wait(replies, waits):
    replies.to["search"] = (500, "<h1>Down\tfor\nrepair</h1>")
    failure = replies.ask(RUN, retry_wait=2).failures[RUN]
    assert failure.detail == "could not ask: ENA: HTTP 500 (Down for repair); try again later"
    assert all(2**n <= wait <= 2**n * 1.25 for n, wait in zip(range(1, 5), waits[:4], strict=True))


def test_retry_after_is_honoured_up_to_a_limit(replies, waits):
    replies.to["search"] = (429, "", {"Retry-After": "7"})
    replies.ask(RUN)
    assert waits.count(7) == 5
    replies.seen.clear()
    replies.to["search"] = (503, "", {"Retry-After": "86400"})
    assert "86400 s" in replies.ask(RUN).failures[RUN].message
    assert len(replies.seen) == 1


def test_silence_is_sat_out_twice_and_no_more(archive, ask):
    archive.plan("ena", "hang", always=True)
    assert ask(RUN, lookup_timeout=0.2).causes == {RUN: Cause.LOOKUP}
    assert [one.name for one in archive.requests] == ["search"] * 2 + ["filereport"] * 2


def test_a_reply_announced_as_too_large_is_not_read(replies):
    replies.to["search"] = (200, "", {"Content-Length": str(10**12)})
    assert "over the limit of 256 MB" in replies.ask(RUN).failures[RUN].message
    assert len(replies.forms("search")) == 1


def test_a_reply_that_grows_too_large_is_dropped(replies, monkeypatch):
    monkeypatch.setattr(lookup, "MAX_REPLY", 1000)
    chunks = "2000\r\n" + "x" * 0x2000 + "\r\n"
    replies.to["search"] = (200, chunks, {"Content-Length": None, "Transfer-Encoding": "chunked"})
    assert "over the limit" in replies.ask(RUN).failures[RUN].message


def test_a_title_that_speaks_of_captchas_is_no_browser_check(replies, ena_table, ena_row):
    replies.to["search"] = ena_table(ena_row(RUN, study_title="captcha")) + "ERROR occurred.\n"
    assert replies.ask(RUN).causes == {RUN: Cause.LOOKUP}


def test_a_bad_certificate_is_named(ask):
    with Archive(tls=True) as secure:
        assert ask(RUN, **secure.settings).causes == {RUN: Cause.CERTIFICATE}


def test_a_proxy_is_used_and_its_password_is_not_shown(replies, monkeypatch):
    monkeypatch.setenv("http_proxy", replies.url.replace("//", "//me:hunter2@"))
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    replies.to["search"] = (407, "Proxy Authentication Required")
    message = replies.ask(RUN).failures[RUN].message
    assert replies.seen[0][1]["path"].startswith("http://")
    assert "407" in message
    assert "hunter2" not in message
