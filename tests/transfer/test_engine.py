"""The pool and the segment engine together, over real sockets."""

import asyncio
import contextlib
import errno
import hashlib
import http.server
import itertools
import os
import socket
import socketserver
import threading
import time

import pytest
from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError, StorageError
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.results import Measured, Traffic
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.make.downloader import Downloader
from adaptiseq_wf.system.threads import BLOCK
from adaptiseq_wf.testing import Archive, Link
from adaptiseq_wf.transfer import write_buffer
from adaptiseq_wf.transfer.connection import Connection
from adaptiseq_wf.transfer.http import HttpSource
from adaptiseq_wf.transfer.part_meta import held_bytes

MB = 1_000_000


async def accept(path):
    pass


class Engine:
    def __init__(self, archive, folder):
        self.archive, self.folder = archive, folder
        self.events, self.data, self.early = [], {}, None

    def add(self, size):
        served = self.archive.add_run(f"SRR{len(self.data) + 1:07}", "single", size).files[0]
        self.data[served.name] = served.data
        return File(served.name, "single", served.url, len(served.data), served.md5)

    async def _fetch(self, files, check, settings):
        settings = Settings(**self.archive.settings, **{"retry_wait": 0.01, **settings})

        async def one(file):
            async with downloader.turn(file) as turn:
                try:
                    arrival = await turn.fetch(self.folder / f"{file.name}.part", check, self.early)
                except RunError as error:
                    return error
                await arrival.move_to(self.folder / file.name)
            assert (self.folder / file.name).read_bytes() == self.data[file.name]
            return arrival

        async with Downloader(settings, self.events.append) as downloader:
            return await asyncio.gather(*map(one, files))

    def outcomes(self, *files, check=accept, **settings):
        return asyncio.run(self._fetch(files, check, settings))

    def deliver(self, *files, **settings):
        arrivals = self.outcomes(*files, **settings)
        assert not [one for one in arrivals if isinstance(one, RunError)]
        return arrivals

    def interrupt(self, file, after, **settings):
        async def run():
            task = asyncio.create_task(self._fetch([file], accept, settings))
            while self.archive.sent[file.name] < after:
                await asyncio.sleep(0.01)
            task.cancel()
            await asyncio.wait([task])

        asyncio.run(run())

    def requests(self, file):
        return sum(request.name == file.name for request in self.archive.requests)


@pytest.fixture
def engine(archive, tmp_path):
    return Engine(archive, tmp_path)


@pytest.mark.parametrize(
    ("settings", "allowed"),
    [({}, range(9, 33)), ({"max_segments": 3}, [3]), ({"max_conns_per_host": 2}, [2])],
)
def test_a_large_file_uses_the_connections_that_it_may(
    engine, archive, monkeypatch, settings, allowed
):
    # Counted on our side, since the host counts a connection that we have left until it notices.
    under_way, counts, request = set(), [], HttpSource.open

    @contextlib.asynccontextmanager
    async def counted(source, *span):
        under_way.add(source)
        counts.append(len(under_way))
        try:
            async with request(source, *span) as reply:
                yield reply
        finally:
            under_way.remove(source)

    monkeypatch.setattr(HttpSource, "open", counted)
    archive.link = Link(connection_rate=8 * MB, round_trip=0.01)
    file = engine.add(16 * MB)
    assert engine.deliver(file, **settings)[0].md5 == file.md5
    assert max(counts) in allowed
    assert archive.peak >= min(allowed)
    assert archive.sent[file.name] < 1.05 * file.size


def test_jobs_bounds_files_which_go_largest_first_on_reused_connections(engine, archive):
    files = [engine.add(size) for size in (20_000, 90_000, 50_000, 10_000)]
    engine.deliver(*files, jobs=1)
    assert [request.name for request in archive.requests] == [files[i].name for i in (1, 2, 0, 3)]
    assert archive.connections == 1


def test_a_stalled_range_is_taken_over_from_the_byte_that_it_reached(engine, archive):
    """How soon is tested on a virtual clock, as for slow and silent connections."""
    file = engine.add(3 * MB)
    archive.plan(file.name, "stall")
    engine.deliver(file, stall_timeout=1e6)
    assert archive.sent[file.name] == pytest.approx(file.size, rel=0.03)


def test_a_silent_request_ends_at_the_stall_limit(engine, archive):
    file = engine.add(50_000)
    archive.plan(file.name, "hang")
    engine.deliver(file, stall_timeout=0.3)
    assert engine.requests(file) == 2


@pytest.mark.parametrize("protocol", ["ena_files_url", "ena_ftp_url"])
def test_a_reply_tells_how_much_of_it_waits_unread(monkeypatch, protocol):
    async def backlogs(url):
        source = Connection(Settings()).source(url)
        async with source.open(url, 0, file.size) as reply:
            while not (waiting := reply.backlog()):
                await asyncio.sleep(0.01)
            left = file.size
            while left:
                left -= len(await reply.read(MB))
            drained = reply.backlog()
        await source.close()
        return waiting, drained

    with Archive(tls=True, ftp=True) as archive:
        monkeypatch.setenv("SSL_CERT_FILE", str(archive.ca_file))
        file = archive.add_run("SRR0000001", "single", 8 * MB).files[0]
        waiting, drained = asyncio.run(backlogs(archive.settings[protocol] + file.path))
    assert 0 < waiting < file.size
    assert drained < 100  # the end of a TLS stream at most


@pytest.mark.parametrize("refusal", [503, 429, 403, "drop"])
def test_a_refusing_host_is_asked_for_no_more_than_it_accepts(engine, archive, refusal):
    archive.link = Link(connection_rate=4 * MB, refuse_above=4, refusal=refusal)
    engine.deliver(*(engine.add(MB) for _ in range(16)))
    assert 0 < archive.refusals < 30
    assert engine.events[-1].hosts[0].refusals == archive.refusals


def test_an_outage_costs_no_round(engine, archive):
    file = engine.add(50_000)
    archive.plan(file.name, *[503] * 6)
    engine.deliver(file)


def test_a_dead_host_is_given_up_for_all_its_files_at_once(engine, archive):
    files = [engine.add(1000) for _ in range(200)]
    archive.plan("ena-files", 503, always=True)
    errors = engine.outcomes(*files, outage_timeout=0.3)
    assert {error.cause for error in errors} == {Cause.TRANSFER}
    assert all("503" in str(error) for error in errors)
    assert len(archive.requests) < 50


def test_one_refused_file_does_not_hold_up_the_others(engine, archive):
    refused, *others = (engine.add(size) for size in (90_000, 1000, 1000, 1000))
    archive.plan(refused.name, 503, always=True)
    error, *arrivals = engine.outcomes(refused, *others, max_conns_per_host=1, outage_timeout=0.5)
    assert error.cause is Cause.TRANSFER
    assert [arrival.md5 for arrival in arrivals] == [file.md5 for file in others]
    assert archive.requests[-1].name == refused.name  # the others did not wait for it to fail


def test_breaks_that_add_bytes_are_free(engine, archive):
    file = engine.add(100_000)
    archive.plan(file.name, *["cut"] * 7)
    engine.deliver(file)
    assert archive.sent[file.name] == file.size


@pytest.mark.parametrize(
    ("fault", "requests", "cause"),
    [
        ("corrupt", 3, Cause.DAMAGED),
        ("rotten", 2, Cause.STALE),
        ("html", 3, Cause.TRANSFER),
        ("empty", 3, Cause.TRANSFER),
        (500, 3, Cause.TRANSFER),
        (404, 8, Cause.MISSING_FILE),
        ("directory", 3, Cause.MISSING_FILE),
    ],
)
def test_a_file_gets_three_rounds(engine, archive, tmp_path, fault, requests, cause):
    file = engine.add(50_000)
    archive.plan(file.name, fault, always=True)
    assert engine.outcomes(file)[0].cause is cause
    assert engine.requests(file) == requests
    assert not list(tmp_path.iterdir())
    archive.plan(file.name, *[fault] * (requests - 1))
    engine.deliver(file)


def test_requests_that_break_together_cost_one_round(engine, archive):
    archive.link = Link(round_trip=0.2)
    file = engine.add(8 * MB)
    archive.plan(file.name, *[500] * 5)
    engine.deliver(file)


def test_a_failed_check_costs_a_round(engine):
    async def check(path):
        raise RunError(Cause.DAMAGED, "not consistent")

    file = engine.add(1000)
    assert "not consistent" in str(engine.outcomes(file, check=check)[0])
    assert engine.requests(file) == 3


@pytest.mark.parametrize("size", [1000, 2 * MB])
def test_an_early_check_sees_the_front_once_in_all_rounds(engine, archive, size):
    fronts, rounds = [], itertools.count(1)

    async def early(start, size_at_host):
        fronts.append(start)

    async def second_time(path):
        if next(rounds) == 1:
            raise RunError(Cause.DAMAGED, "not consistent")

    file, engine.early = engine.add(size), early
    engine.deliver(file, check=second_time)
    [front] = fronts
    assert len(front) >= min(file.size, 256_000) and engine.data[file.name].startswith(front)


def test_an_early_refusal_ends_the_file_and_leaves_nothing(engine, archive, tmp_path):
    async def early(start, size_at_host):
        raise RunError(Cause.DAMAGED, "flat")

    archive.link = Link(total_rate=4 * MB)
    file, engine.early = engine.add(40 * MB), early
    assert str(engine.outcomes(file, max_segments=2)[0]) == "flat"
    assert archive.sent[file.name] < file.size / 4
    assert not list(tmp_path.iterdir())


def test_another_size_than_the_manifests_writes_nothing(engine, tmp_path):
    file = engine.add(50_000)
    assert engine.outcomes(replace(file, size=file.size - 1))[0].cause is Cause.STALE
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("fault", ["wrong-range", "no-ranges", "redirect"])
@pytest.mark.parametrize("skip_md5", [False, True])
def test_odd_answers_to_a_range_never_reach_the_file(engine, archive, fault, skip_md5):
    file = engine.add(6 * MB)
    archive.plan(file.name, "ok", fault, "cut", fault)
    assert bool(engine.deliver(file, skip_md5=skip_md5)[0].md5) != skip_md5


def test_a_missing_file_is_taken_from_its_mirror(engine):
    file = engine.add(50_000)
    engine.deliver(replace(file, url=f"{file.url}.gone", mirrors=(file.url,)))


@pytest.mark.parametrize("fault", ["ok", "no-ranges", "cut"])
def test_a_file_of_unknown_size_and_md5_arrives_whole(engine, archive, fault):
    file = replace(engine.add(2 * MB), size=0, md5="")
    archive.plan(file.name, fault)
    arrival, data = engine.deliver(file)[0], engine.data[file.name]
    assert arrival.md5 == hashlib.md5(data).hexdigest()


def test_an_interrupted_file_resumes_under_other_settings(engine, archive, tmp_path):
    archive.link = Link(total_rate=10 * MB)
    file = engine.add(8 * MB)
    engine.interrupt(file, after=3 * MB)
    held = held_bytes(tmp_path / f"{file.name}.part")
    assert held > MB
    while archive.transfers:
        time.sleep(0.01)
    archive.link = Link()
    archive.sent.clear()
    engine.deliver(file, max_segments=1)
    assert archive.sent[file.name] == file.size - held
    assert engine.events[-1].received == file.size - held


def test_another_programs_partial_file_is_kept(engine, tmp_path):
    file = engine.add(1000)
    for ending in ("part", "part.meta"):
        (tmp_path / f"{file.name}.{ending}").write_text(f"their {ending}")
    engine.deliver(file)
    kept = {path.name.removeprefix(file.name): path.read_text() for path in tmp_path.glob("*-1")}
    assert kept == {".part.kept-1": "their part", ".part.meta.kept-1": "their part.meta"}
    assert sum("is kept as" in getattr(event, "text", "") for event in engine.events) == 2


def test_the_controller_steps_down_on_an_overloaded_host_and_says_so(engine, archive):
    archive.link = Link(connection_rate=3 * MB, knee=2, collapse=1)
    engine.deliver(
        *(engine.add(5 * MB) for _ in range(5)), max_conns_per_host=8, topdown_settle=0.1
    )
    first, second, *_ = (event.level for event in engine.events if isinstance(event, Measured))
    assert first == 8 and second <= 4
    traffic = [event for event in engine.events if isinstance(event, Traffic)]
    assert traffic[-1].finished == sum(map(len, engine.data.values()))


def test_a_silent_request_is_asked_again_once_where_others_are_answered(engine, archive):
    file = engine.add(6 * MB)
    archive.plan(file.name, "ok", "hang")
    engine.deliver(file, stall_timeout=1e6)
    starts = [request.headers["Range"].partition("-")[0] for request in archive.requests]
    assert len(starts) - len(set(starts)) == 1


def test_a_corrupt_copy_is_fetched_again_from_its_mirror(engine, archive):
    file = engine.add(50_000)
    rotten = archive.add_run("CRR0000001", "single", 1000).files[0]
    rotten.change(bytes(file.size))
    engine.deliver(replace(file, url=rotten.url, mirrors=(file.url,)))
    assert engine.requests(rotten) == 1


def test_a_long_retry_after_fails_nothing_while_the_host_serves(engine, archive):
    archive.link = Link(connection_rate=MB)
    archive.ask_to_wait(300)
    files = [engine.add(200_000) for _ in range(6)]
    archive.plan(files[0].name, 429)
    engine.deliver(*files, max_conns_per_host=3)


def test_a_speed_cap_wastes_nothing(engine, archive):
    archive.link = Link(total_rate=40 * MB)
    files = [engine.add(MB) for _ in range(8)]
    engine.deliver(*files, speed=3, topdown_settle=0.1)
    assert archive.sent.total() == sum(file.size for file in files)
    assert archive.peak <= 4


def test_a_failed_sync_in_the_background_publishes_nothing(engine, tmp_path, monkeypatch):
    async def check_during_a_failing_save(path):
        failed = threading.Event()

        def fail_once(descriptor):
            monkeypatch.undo()
            failed.set()
            raise OSError(errno.EIO, "Input/output error")

        monkeypatch.setattr(os, "fsync", fail_once)
        await asyncio.to_thread(failed.wait)

    file = engine.add(1000)
    with pytest.raises(StorageError, match="Input/output"):
        engine.outcomes(file, check=check_during_a_failing_save)
    assert not (tmp_path / file.name).exists()


def test_a_failed_write_in_the_background_keeps_the_rest(engine, tmp_path, monkeypatch):
    def pwritev(descriptor, pieces, offset, real=os.pwritev):
        if offset == 2 * BLOCK:
            raise OSError(errno.EIO, "Input/output error")
        return real(descriptor, pieces, offset)

    file = engine.add(4 * MB)
    monkeypatch.setattr(write_buffer, "LARGE_READ", 0)  # as on a link that is faster than we are
    with monkeypatch.context() as patch, pytest.raises(StorageError, match="Input/output"):
        patch.setattr(os, "pwritev", pwritev)
        engine.outcomes(file, max_segments=1)
    assert 2 * BLOCK <= held_bytes(tmp_path / f"{file.name}.part") <= file.size - BLOCK
    engine.deliver(file)


def test_a_program_never_continues_another_files_data(engine, tmp_path, needs):
    needs("wget")
    file = engine.add(50_000)
    foreign = tmp_path / f"{file.name}.part.d/wget/data"
    foreign.parent.mkdir(parents=True)
    foreign.write_bytes(b"of another file")
    engine.deliver(file, engine="classic", skip_md5=True)


@pytest.mark.parametrize("name", ["segmented", "classic"])
def test_with_no_md5_another_address_is_another_file(engine, archive, needs, name):
    needs("wget")
    first = replace(engine.add(2 * MB), size=0, md5="")
    other = archive.add_run("CRR0000001", "single", 1000).files[0]
    other.change(engine.data[first.name][::-1])
    archive.link = Link(total_rate=2 * MB)
    engine.interrupt(first, after=MB, engine=name)
    archive.link, engine.data[first.name] = Link(), other.data
    engine.deliver(replace(first, url=other.url), engine=name)


def test_a_file_of_no_listed_size_that_has_shrunk_starts_over(engine, archive):
    served = archive.add_run("SRR0000009", "single", 2 * MB).files[0]
    file = File(served.name, "single", served.url)
    archive.link = Link(total_rate=2 * MB)
    engine.interrupt(file, after=MB, max_segments=1)
    archive.link, engine.data[file.name] = Link(), b"short"
    served.change(b"short")
    engine.deliver(file)


@contextlib.contextmanager
def serving(reply):
    class Odd(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.0 " + reply)

    with socketserver.TCPServer(("127.0.0.1", 0), Odd) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/x"
        finally:
            server.shutdown()


@contextlib.contextmanager
def versions(answer):
    """A host of ranges, whose nth reply is from `answer(n)`: an ETag and the whole file."""
    numbers = itertools.count()

    class Node(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            tag, data = answer(next(numbers))
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            self.send_response_only(206)
            self.send_header("ETag", tag)
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(data[first : last + 1])

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Node) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/x"
        finally:
            server.shutdown()


OLD, NEW = b"o" * 8 * MB, b"n" * 8 * MB
NODES = {
    "three nodes": lambda n: (n % 3, NEW),
    "a tag for each reply": lambda n: (n, NEW),
    "replaced": lambda n: ("new", NEW) if n else ("old", OLD),
}


@pytest.mark.parametrize("answer", NODES.values(), ids=NODES)
def test_with_no_md5_one_version_arrives_whatever_the_etags(engine, answer):
    engine.data["x"] = NEW
    with versions(answer) as url:
        engine.deliver(File("x", "other", url, len(NEW)), max_segments=2)


def test_a_bad_certificate_behind_a_redirect_does_not_lead_to_ftp(tmp_path):
    with Archive(tls=True, ftp=True) as archive:
        engine, urls = Engine(archive, tmp_path), archive.settings
        file = engine.add(1000)
        ftp = file.url.replace(urls["ena_files_url"], urls["ena_ftp_url"])
        with serving(f"302 Found\r\nLocation: {file.url}\r\n\r\n".encode()) as url:
            outcome = engine.outcomes(replace(file, url=url, mirrors=(ftp,)))[0]
        assert outcome.cause is Cause.CERTIFICATE
        engine.deliver(replace(file, url=ftp))


def test_an_idle_pool_says_that_nothing_is_downloading(engine):
    async def last_reading(file):
        settings = Settings(**engine.archive.settings)
        async with Downloader(settings, engine.events.append) as downloader:
            async with downloader.turn(file) as turn:
                await turn.fetch(engine.folder / "x.part", accept)
            async with asyncio.timeout(30):
                while not (readings := [e for e in engine.events if getattr(e, "finished", 0)]):
                    await asyncio.sleep(0.01)
            return readings[-1]

    file = engine.add(1000)
    assert asyncio.run(last_reading(file)).finished == file.size


@pytest.mark.parametrize("scheme", ["http", "ftp"])
def test_a_closed_port_is_told_in_plain_words(engine, scheme):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        file = File("x", "other", f"{scheme}://127.0.0.1:{closed.getsockname()[1]}/x", 4)
        assert "(Connection refused)" in str(engine.outcomes(file, outage_timeout=0.05)[0])


def test_a_password_that_http_cannot_carry_costs_one_file(engine):
    with serving(b"200 OK\r\n\r\nfour") as url:
        file = File("x", "other", url.replace("//", "//ann:%E2%82%AC@"), 4)
        assert "cannot carry" in str(engine.outcomes(file)[0])


@pytest.mark.parametrize(
    ("reply", "size", "reason"),
    [
        (b"302 Found\r\nLocation: http://[bad/x\r\n\r\n", 4, "not an address"),
        (b"302 Found\r\nLocation: http://127.0.0.1:99999/x\r\n\r\n", 4, "not an address"),
        (b"302 Found\r\nLocation: /x\r\n\r\n", 4, "too many redirects"),
        (b"503 Busy\r\nRetry-After: Fri, 31 Dec 99999 23:59:59 GMT\r\n\r\n", 4, "503"),
        (b"200 OK\r\n\r\ncut or whole?", 0, "no size and no md5"),
        (b"200 OK\r\n\r\nlonger than four", 4, "more than 4 bytes"),
        (b"200 OK\r\nETag: caf\xe9\r\nContent-Length: 4\r\n\r\nfo", 4, "cut short"),
    ],
)
def test_odd_replies_cost_one_file_and_say_why(engine, reply, size, reason):
    with serving(reply) as url:
        outcome = engine.outcomes(File("x", "other", url, size), outage_timeout=0.05)[0]
    assert reason in str(outcome)
