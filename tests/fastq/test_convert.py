"""Conversion by the real sra-tools. Wrappers around them plant the faults that they can have."""

import asyncio
import functools
import gzip
import hashlib
import os
import shutil
import subprocess
import zlib

import pytest
from loaded_run import loaded

from adaptiseq_wf.fastq import inspect, sratools, stream
from adaptiseq_wf.fastq.convert import convert, missing_tools
from adaptiseq_wf.fastq.integrity import validate_sra
from adaptiseq_wf.model.errors import Cause, DiskFullError, RunError
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.testing.reads import fastq_members, sra_file

ID = "SRR9000001"
READS = {
    "R1": b"".join(fastq_members(ID, 1, 30)),
    "unpaired": b"".join(fastq_members(ID, 1, 5, first=31)),
    "R2": b"".join(fastq_members(ID, 2, 30)),
}


@pytest.fixture(scope="module")
def sra(needs, tmp_path_factory):
    """A run of 30 pairs and 5 lone reads, under a name that says nothing, as in a cache."""
    needs("latf-load", "kar", "fasterq-dump", "vdb-validate")
    path = tmp_path_factory.mktemp("cache") / "0123abcd"
    path.write_bytes(sra_file(ID, READS))
    return path


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def recorded(shared, needs):
    needs("fasterq-dump", "vdb-validate")
    return shared / "archives/recorded/sra"


@pytest.fixture
def plant(tmp_path, monkeypatch):
    """Put a `program` on PATH that runs `script`, in which $real is the real one."""

    def install(program, script):
        path = tmp_path / "bin" / program
        path.parent.mkdir(exist_ok=True)
        real = f'real={shutil.which(program)}\n[ "$1" = --version ] && exec $real "$@"'
        path.write_text(f"#!/bin/sh\n{real}\n{script}")
        path.chmod(0o755)
        monkeypatch.setenv("PATH", str(path.parent), prepend=os.pathsep)

    return install


@pytest.fixture
def afterwards(plant):
    """Leave the work to a fasterq-dump that runs the real one, then `script`, and exits 0."""

    def install(script):
        plant("fastq-dump", "exit 3")
        plant("fasterq-dump", f'$real "$@"\ncd "$HOME"\n{script}\nexit 0')

    return install


def converted(sra, out, id=ID, spots=35, to="fastq.gz", aligned=False, **settings):
    run = Run(accession=id, files=(), convert=to, spots=spots, aligned=aligned)
    return asyncio.run(convert(run, sra, out, Settings(**settings)))


def lines(path):
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix == ".gz" else data).splitlines()


@pytest.mark.parametrize("to", ["fastq", "fastq.gz"])
@pytest.mark.parametrize("technical", [False, True])
def test_a_three_file_run_comes_out_as_it_went_in(sra, out, to, technical):
    result = converted(sra, out, to=to, include_technical=technical)
    names = {"unpaired": f"{ID}.{to}", "R1": f"{ID}_1.{to}", "R2": f"{ID}_2.{to}"}
    assert {file.role: file.name for file in result.files} == names
    assert {path.name for path in out.iterdir()} == set(names.values())
    assert (result.check, result.flags) == ("converted; spots: 35, as the archive says", ())
    for file in result.files:
        data = (out / file.name).read_bytes()
        assert (file.size, file.md5) == (len(data), hashlib.md5(data).hexdigest())
        assert lines(out / file.name)[1::2] == gzip.decompress(READS[file.role]).splitlines()[1::2]
    assert lines(out / names["R2"])[0].startswith(b"@SRR9000001.1 ")


@pytest.mark.parametrize(
    ("name", "spots", "roles", "flags"),
    [
        ("ERR3487613.sra", 10, ["R1", "R2"], ()),
        ("SRR053325.sra", 1, ["single"], (Flag.TECHNICAL_LEFT_OUT,)),
        ("SRR600096.sra", 16, ["R1", "R2"], ()),
        ("SRR600096.sralite", 16, ["R1", "R2"], ()),
    ],
)
def test_real_runs_convert_to_their_spot_counts(
    recorded, out, tmp_path, plant, monkeypatch, name, spots, roles, flags
):
    assert asyncio.run(validate_sra(recorded / name)) == "vdb-validate"
    with monkeypatch.context() as patch:
        patch.delattr("adaptiseq_wf.fastq.fasterq.dump")
        result = converted(recorded / name, out, name.split(".")[0], spots)
    plant("fastq-dump", "exit 3")
    (tmp_path / "again").mkdir()
    assert converted(recorded / name, tmp_path / "again", name.split(".")[0], spots) == result
    assert ([file.role for file in result.files], result.flags) == (roles, flags)
    for file in result.files:
        assert len(lines(out / file.name)) == 4 * spots
        assert inspect.has_flat_qualities(out / file.name) == name.endswith("lite")


def test_technical_reads_are_kept_on_request(recorded, out):
    result = converted(recorded / "SRR053325.sra", out, "SRR053325", 1, include_technical=True)
    lengths = [(file.role, len(lines(out / file.name)[1])) for file in result.files]
    assert (lengths, result.flags) == ([("index", 4), ("index", 8), ("single", 258)], ())


@pytest.mark.parametrize(
    ("kinds", "lengths", "expected", "flags"),
    [
        ("TTB", (8, 28, 91), {"_1": "index", "_2": "R1", "_3": "R2"}, ()),
        ("BBB", (91, 8, 26), {"_1": "R1", "_2": "index", "_3": "R2"}, ()),
        ("BT", (150, 150), {"_1": "R2", "_2": "R1"}, ()),
        ("TBB", (8, 100, 100), {"_1": "R1", "_2": "R2"}, (Flag.TECHNICAL_LEFT_OUT,)),
        (
            "TBBB",
            (8, 50, 16, 50),
            {"_1": "R1", "_2": "barcode", "_3": "R2"},
            (Flag.TECHNICAL_LEFT_OUT,),
        ),
    ],
)
def test_roles_go_by_content_and_either_tool_gives_the_same_files(
    tmp_path, out, needs, plant, monkeypatch, kinds, lengths, expected, flags
):
    needs("sharq", "general-loader")
    sra = loaded(tmp_path, kinds, lengths)
    with monkeypatch.context() as patch:
        patch.delattr("adaptiseq_wf.fastq.fasterq.dump")
        result = converted(sra, out, spots=40, to="fastq")
    assert {file.name: file.role for file in result.files} == {
        f"{ID}{end}.fastq": role for end, role in expected.items()
    }
    assert set(result.flags) == set(flags)
    plant("fastq-dump", "exit 3")
    (tmp_path / "again").mkdir()
    assert converted(sra, tmp_path / "again", spots=40, to="fastq") == result


def test_ranges_are_joined_in_order_and_the_same_for_any_threads(sra, tmp_path, plant, monkeypatch):
    plant("fasterq-dump", "exit 3")
    results = []
    for bases, threads in ((10**6, 1), (2500, 1), (2500, 3)):
        monkeypatch.setattr(stream, "FEWEST_BASES", bases)
        (out := tmp_path / f"{bases}-{threads}").mkdir()
        files = converted(sra, out, threads=threads).files
        results.append((files, [zlib.decompress((out / f.name).read_bytes(), 31) for f in files]))
    assert results[0][0] != results[1][0] == results[2][0]
    assert results[0][1] == results[1][1]


@pytest.mark.parametrize(
    "script",
    [
        '$real --minReadLen 150 "$@"',
        'exec $real "$@" -X 34',
        '$real "$@"; echo "fastq-dump.3 err: a column is broken" >&2',
    ],
    ids=["reads dropped", "spots dropped", "error logged"],
)
def test_a_stream_that_is_not_proven_gives_way_to_fasterq_dump(sra, out, plant, tmp_path, script):
    plant("fastq-dump", script)
    plant("fasterq-dump", f'touch {tmp_path}/used; exec $real "$@"')
    assert [len(lines(out / file.name)) // 4 for file in converted(sra, out).files] == [5, 30, 30]
    assert (tmp_path / "used").exists()


def test_technical_reads_are_accounted_for_even_if_the_file_tells_nothing(recorded, out, plant):
    for program in ("sra-stat", "vdb-dump"):
        plant(program, "exit 3")
    convert = functools.partial(converted, recorded / "SRR053325.sra", out, "SRR053325", 1)
    assert convert().flags == (Flag.TECHNICAL_LEFT_OUT,)
    assert len(convert(include_technical=True).files) == 3


def test_pacbio_converts(needs, tmp_path, out):
    needs("latf-load", "kar")
    reads = [b"ACGT" * length for length in (700, 20_000, 900)]
    text = (b"@r%d\n%b\n+\n%b\n" % (n, read, b"5" * len(read)) for n, read in enumerate(reads))
    (tmp_path / "in.fq").write_bytes(b"".join(text))
    load = "latf-load --quality PHRED_33 -p PACBIO --tmpfs . -o db in.fq && kar -c a.sra -d db"
    subprocess.run(["sh", "-c", load], cwd=tmp_path, check=True, capture_output=True)
    [file] = converted(tmp_path / "a.sra", out, spots=3).files
    assert (file.role, lines(out / file.name)[1::4]) == ("single", reads)


@pytest.mark.parametrize("aligned", [True, False])
def test_missing_references_are_named(recorded, out, aligned):
    assert '/repository/remote/disabled = "true"' in sratools.reference_settings()
    with pytest.raises(RunError, match=r"needs the references NC_000005\.8"):
        converted(recorded / "SRR611340.sra", out, "SRR611340", 2807, aligned=aligned)


def test_only_the_users_own_settings_can_keep_an_aligned_run_offline(tmp_path, monkeypatch):
    theirs = '/libs/cloud/provider = "aws"\n/http/proxy/path = "proxy:3128"\nbroken line\n'
    (tmp_path / "theirs").write_text(theirs)
    monkeypatch.setenv("NCBI_SETTINGS", str(tmp_path / "theirs"))
    settings = sratools.reference_settings()
    assert '/libs/cloud/provider = "none"' in settings
    assert '/http/proxy/path = "proxy:3128"' in settings
    assert not any(word in settings for word in ("aws", "broken", "remote/disabled"))


def test_it_stays_offline_and_writes_only_where_told(sra, out, tmp_path, monkeypatch, plant):
    places = [tmp_path / name for name in ("home", "tmp", "cwd", "scratch")]
    for place in places:
        place.mkdir()
    monkeypatch.setenv("HOME", str(places[0]))
    monkeypatch.setenv("TMPDIR", str(places[1]))
    monkeypatch.delenv("NCBI_SETTINGS")
    monkeypatch.chdir(places[2])
    plant("fastq-dump", f'(echo "$HOME"; cat "$NCBI_SETTINGS") > {tmp_path}/seen; $real "$@"')
    converted(sra, out, scratch=str(places[3]))
    seen = (tmp_path / "seen").read_text()
    assert seen.startswith(f"{places[3]}/")
    assert '/repository/remote/disabled = "true"' in seen
    assert '/libs/cloud/provider = "none"' in seen
    assert [list(place.iterdir()) for place in places] == [[]] * 4
    assert list(sra.parent.iterdir()) == [sra]


@pytest.mark.parametrize("aligned", [False, True])
def test_a_proxy_with_a_password_is_no_obstacle(sra, out, monkeypatch, aligned):
    monkeypatch.setenv("https_proxy", "http://ann:s3cr3t@127.0.0.1:9")
    assert len(converted(sra, out, aligned=aligned).files) == 3


def test_folder_names_that_trip_sra_tools_do_no_harm(sra, tmp_path):
    folder = tmp_path / "données 100%s"
    (folder / "out").mkdir(parents=True)
    copy = shutil.copy(sra, folder / "a.part")
    assert asyncio.run(validate_sra(copy)) == "vdb-validate"
    assert converted(copy, folder / "out").files[1].name == f"{ID}_1.fastq.gz"


def test_fewer_spots_than_the_archive_has_is_a_failure(sra, out):
    with pytest.raises(RunError, match="read 35 spots, but the archive has 36") as caught:
        converted(sra, out, spots=36)
    assert caught.value.cause is Cause.CONVERSION
    assert list(out.iterdir()) == []


def test_a_truncated_file_fails_even_with_no_count_to_compare(sra, out, tmp_path):
    (tmp_path / "cut").write_bytes(sra.read_bytes()[:-2000])
    with pytest.raises(RunError, match="vdb-validate rejects it") as caught:
        asyncio.run(validate_sra(tmp_path / "cut"))
    assert caught.value.cause is Cause.DAMAGED
    with pytest.raises(RunError, match="fasterq-dump"):
        converted(tmp_path / "cut", out, spots=0)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("head -n 8 reads/*_2.fastq > x; mv x reads/*_2.fastq", "hold 37 reads, of 65"),
        ("echo @cut >> reads/SRR9000001_2.fastq", "in the middle of a read"),
        (f"cat reads/{ID}.fastq >> reads/{ID}_1.fastq; rm reads/{ID}.fastq", "mates differ"),
        ("rm reads/*", "wrote no reads"),
        ("echo 'fasterq-dump.3 err: a column is broken'", "a column is broken"),
    ],
)
def test_exit_status_0_is_not_believed(sra, out, afterwards, script, message):
    afterwards(script)
    with pytest.raises(RunError, match=message):
        converted(sra, out)


def test_too_little_scratch_space_is_named_as_such(sra, out, afterwards):
    afterwards('$real --disk-limit 1K --disk-limit-tmp 1K -f "$@"')
    with pytest.raises(DiskFullError, match="--scratch"):
        converted(sra, out)


def test_a_stream_has_no_text_on_disk_and_leaves_nothing_if_cancelled(
    sra, out, tmp_path, plant, until
):
    plant("fastq-dump", f'$real "$@"; touch {tmp_path}/waiting; sleep 100')

    async def cancel():
        run = Run(accession=ID, files=(), convert="fastq")
        task = asyncio.create_task(convert(run, sra, out, Settings(scratch=str(out))))
        await asyncio.to_thread(until, (tmp_path / "waiting").exists)
        written = [path.read_bytes() for path in out.rglob("*") if path.is_file()]
        assert written and not any(b"@SRR9000001." in data for data in written)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    assert list(out.iterdir()) == []


def test_missing_tools_come_with_how_to_install_them(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt install sra-toolkit" in missing_tools()
    with pytest.raises(RunError) as caught:
        converted(tmp_path / "a.sra", tmp_path)
    assert caught.value.cause is Cause.MISSING_PROGRAM
