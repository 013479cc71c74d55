"""Which way a file comes when the user has not said, and what happens when that way changes."""

import pytest

from adaptiseq_wf.testing import Archive, Link

RUN = "ERR0000001"
FETCH = ["-i", RUN, "-g", "-o", "out"]
SEGMENTS = ["--segment-size", "1"]


@pytest.fixture
def archive():
    with Archive(ftp=True) as archive:
        yield archive


@pytest.fixture
def file(archive):
    return archive.add_run(RUN, "single", 6_000_000).files[0]


@pytest.fixture
def arrived(file, tmp_path):
    def check(done):
        assert done.returncode == 0, done.stderr
        assert (tmp_path / "out" / file.name).read_bytes() == file.data

    return check


def hosts(archive, file):
    return [request.host for request in archive.requests if request.name == file.name]


def test_https_comes_first(archive, command, file, arrived):
    arrived(command(*FETCH, *SEGMENTS))
    assert set(hosts(archive, file)) == {"ena-files"}


@pytest.mark.parametrize("fault", ["no-ranges", "drop"])
def test_segmented_ftp_takes_over_from_https(archive, command, file, arrived, fault):
    archive.link.connection_rate = 4e6
    archive.plan("ena-files", fault, always=True)
    arrived(command(*FETCH, *SEGMENTS))
    restarts = [one for one in archive.requests if one.host == "ftp" and "Range" in one.headers]
    assert restarts


@pytest.mark.parametrize("fault", ["drop", 404, 421])
def test_a_single_stream_is_the_last_resort(archive, command, file, arrived, fault):
    archive.plan("ena-files", "no-ranges", always=True)
    archive.plan("ftp", fault, always=True)
    arrived(command(*FETCH, *SEGMENTS, "--outage-timeout", 3600))
    assert "ftp" in hosts(archive, file)
    assert hosts(archive, file)[-1] == "ena-files"
    agents = {one.headers["User-Agent"] for one in archive.requests if one.host == "ena-files"}
    assert all("adaptiseq-wf" in agent for agent in agents)


def test_files_leave_a_crowded_ftp_server_together(archive, command):
    runs = [archive.add_run(f"ERR{number:07}", "single", 2_000_000) for number in range(1, 21)]
    archive.plan("ena-files", "no-ranges", always=True)
    archive.plan("ftp", 421, always=True)
    # One by one, their refusals would add up to a backoff of many minutes.
    done = command("-i", runs[0].study, "-g", *SEGMENTS, "--outage-timeout", 3600)
    assert done.returncode == 0, done.stderr
    assert 0 < sum(request.host == "ftp" for request in archive.requests) < 2 * len(runs)


@pytest.mark.parametrize("fault", [404, 500])
def test_ftp_stands_in_for_a_file_that_https_cannot_give(archive, command, arrived, fault):
    archive.plan("ena-files", fault, always=True)
    arrived(command(*FETCH))


def test_what_a_host_can_do_is_remembered_for_its_other_files(archive, command):
    runs = [archive.add_run(f"ERR{number:07}", "single", 3_000_000) for number in range(1, 7)]
    archive.plan("ena-files", "no-ranges", always=True)
    done = command("-i", runs[0].study, "-g", "-j", 1, *SEGMENTS)
    assert done.returncode == 0, done.stderr
    assert len({one.name for one in archive.requests if one.host == "ena-files"}) == 1


def test_an_unanswered_probe_says_nothing_about_ranges(archive, command, file, arrived):
    archive.link.connection_rate = 4e6
    archive.plan(file.name, "drop")
    arrived(command(*FETCH, *SEGMENTS, "-r", "https"))
    assert archive.peak > 1


@pytest.mark.parametrize(("protocol", "host"), [("https", "ena-files"), ("ftp", "ftp")])
def test_a_named_protocol_is_final(archive, command, file, tmp_path, protocol, host):
    archive.plan(host, "drop", always=True)
    done = command(*FETCH, "-r", protocol, "--no-sra-fallback", "--outage-timeout", 0.5)
    assert done.returncode == 1
    assert set(hosts(archive, file)) == {host}
    assert f"{RUN}\ttransfer failed" in (tmp_path / "out/fail.log").read_text()


@pytest.mark.parametrize("fault", ["no-ranges", "wrong-range"])
def test_ranges_that_stop_in_mid_run_never_corrupt(archive, command, file, arrived, until, fault):
    archive.link = Link(total_rate=3e6, cut_share=1)
    # With -k no checksum stands behind the engine.
    process = command.start(*FETCH, *SEGMENTS, "-k", "-r", "https")
    until(lambda: archive.sent[file.name] > 1_000_000 or process.poll() is not None)
    archive.plan(file.name, *[fault] * (100 if fault == "no-ranges" else 2))
    before = len(archive.requests)
    archive.link = Link()
    arrived(command.finish(process))
    assert len(archive.requests) > before


def test_a_file_begun_over_https_finishes_over_ftp(archive, command, file, arrived, until):
    archive.link = Link(total_rate=4e6)
    process = command.start(*FETCH, "-r", "https")
    until(lambda: archive.sent[file.name] > 2_000_000 or process.poll() is not None)
    process.terminate()
    command.finish(process)
    until(lambda: archive.transfers == 0)
    archive.link = Link()
    archive.requests.clear()

    arrived(command(*FETCH, "-r", "ftp"))
    assert set(hosts(archive, file)) == {"ftp"}
    assert all("Range" in one.headers for one in archive.requests if one.host == "ftp")


def test_under_a_speed_cap_an_ftp_connection_takes_its_whole_share(archive, command):
    file = archive.add_run(RUN, "single", 40_000_000).files[0]
    done = command(*FETCH, "-r", "ftp", "-s", 20, "--max-segments", 1)
    assert done.returncode == 0, done.stderr
    assert hosts(archive, file) == ["ftp"]


def test_a_redirect_to_another_host_is_followed(archive, command, file, arrived):
    archive.plan(file.name, "redirect", always=True)
    arrived(command(*FETCH, *SEGMENTS))
    assert "mirror" in hosts(archive, file)


@pytest.mark.parametrize("protocol", ["https", "ftp"])
class TestAnAilingHost:
    def test_a_silent_connection_is_replaced(self, archive, command, file, arrived, protocol):
        archive.plan(file.name, "hang")
        arrived(command(*FETCH, "-r", protocol, "--stall-timeout", 1))
        assert len(hosts(archive, file)) > 1

    def test_cuts_that_add_bytes_cost_no_round(self, archive, command, file, arrived, protocol):
        archive.plan(file.name, *["cut"] * 8)
        arrived(command(*FETCH, "-r", protocol))
        assert len(hosts(archive, file)) > 8

    def test_refusals_are_a_ceiling(self, archive, command, file, arrived, protocol):
        # Slow enough that a third connection is well worth trying, also where it costs a login.
        archive.link = Link(connection_rate=1e6, refuse_above=2)
        arrived(command(*FETCH, *SEGMENTS, "-r", protocol))
        assert archive.peak == 2
        assert 0 < archive.refusals < 30
