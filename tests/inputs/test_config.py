from typing import Annotated

import pytest

from adaptiseq_wf.inputs.config import describe, load_settings
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.settings import Settings, about


@pytest.fixture
def load(tmp_path):
    def load(text="", environ=None, **flags):
        path = tmp_path / "config.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(flags, path, environ or {})

    return load


def test_a_flag_beats_a_variable_which_beats_the_file(load):
    environ = {"ASEQ_JOBS": "2", "ASEQ_META_JOBS": "5", "ASEQ_THREADS": ""}
    settings = load("jobs: 1\nmeta_jobs: 4\nthreads: 7\n", environ, jobs=3)
    assert (settings.jobs, settings.meta_jobs, settings.threads) == (3, 5, 7)


def test_a_variable_beats_its_older_name(load):
    assert load("", {"ASEQ_CLIMB_SETTLE": "2"}).topdown_settle == 2
    assert load("", {"ASEQ_TOPDOWN_SETTLE": "3", "ASEQ_CLIMB_SETTLE": "2"}).topdown_settle == 3


def test_every_default_can_be_written_down_and_read_back():
    described = describe()
    assert [setting.name for setting in described] == list(Settings.__struct_fields__)
    environ = {s.variables[0]: str(s.default) for s in described if s.default not in (None, ())}
    assert load_settings({}, None, environ) == Settings()


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        ("input: SRR1000001", "input", ("SRR1000001",)),
        ("input:\n- a.txt\n-\n- GSE1", "input", ("a.txt", "GSE1")),
        ("output: 010", "output", "010"),
        ("output: no", "output", "no"),
        ("output: 2024-01-05", "output", "2024-01-05"),
        ("output: ~/reads", "output", "/home/me/reads"),
        ("cache: ~", "cache", None),
        ("adaptive: No", "adaptive", False),
        ("speed: 1e3", "speed", 1000),
        ("jobs: '010'", "jobs", 10),
        ("max-segments: 4", "max_segments", 4),
        ("format: FASTQ.GZ", "format", "fastq.gz"),
        ("jobs:\t4", "jobs", 4),
        ("jobs:\xa04", "jobs", 4),
        ("\ufeff---\r\njobs: 4 # few\r\n", "jobs", 4),
        ("jobs: 4\r\n".encode("utf-16"), "jobs", 4),
        ("# café\njobs: 4".encode("cp1252"), "jobs", 4),
        ("# nothing\n", "jobs", None),
        ("gsa_url: http://127.0.0.1:1/gsa/", "gsa_url", "http://127.0.0.1:1/gsa"),
    ],
)
def test_values_are_read_as_their_writer_meant(load, text, name, value, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    assert getattr(load(text), name) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gzip: true\n\njbos: 4", "line 3: there is no setting 'jbos'; did you mean jobs?"),
        ("outdir: x", "did you mean output?"),
        ("jobs: 4\ngzip: true\njobs: 5", "line 3: jobs is set twice, first in .*line 1"),
        ("\njobs: 0", r"jobs \(.*config.yaml, line 2\) must be a whole number, at least 1"),
        ("jobs: 2.5", "must be a whole number"),
        ("speed: 1,5", "must be a number, above 0.* not '1,5'"),
        ("topdown_settle: inf", "must be a number"),
        ("gzip: maybe", "must be true or false"),
        ("merge: experiment", "must be one of ex, name, sa, st"),
        ("output: [a, b]", "must be a line of text"),
        ("cache:\n  path: x", "not a nested block"),
        ("input: &a [*a]", "must be text, or a list of text"),
        ("ena_api_url: www.example.org", "starts with https://"),
        ("output: café".encode("cp1252"), r"line 1\) is not UTF-8"),
        ("jobs:4", "key: value"),
        ("jobs: 4\ngzip:true\nquiet: true", "line 2: not valid YAML"),
        ('jobs: 4\noutput: "C:\\Users"', "line 2: not valid YAML"),
        ("- " * 2000, "not valid YAML"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_named_with_its_line(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_bad_values_name_their_source(load, tmp_path):
    with pytest.raises(InputError, match=r"ASEQ_JOBS must be .* not 'many'"):
        load("", {"ASEQ_JOBS": "many"})
    with pytest.raises(InputError, match="--max-segments must be"):
        load(max_segments=-1)
    with pytest.raises(InputError, match="ASEQ_MAX_SEGMENT is not a setting; did you mean"):
        load("", {"ASEQ_MAX_SEGMENT": "1"})
    with pytest.raises(InputError, match=r"none\.yaml: no such file"):
        load_settings({}, tmp_path / "none.yaml", {})


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"format": "sra", "gzip": True}, "--format contradicts --gzip"),
        ({"format": "fastq", "gzip": True}, "--format contradicts --gzip"),
        ({"format": "submitted", "fastq": True}, "--format contradicts --fastq"),
        ({"format": "sra", "merge": "ex"}, "only FASTQ can be merged"),
        ({"format": "submitted", "merge": "sa"}, "only FASTQ can be merged"),
        ({"parallel": 4}, "--parallel needs --engine classic"),
        ({"engine": "classic", "parallel": 4, "skip_md5": True}, "only the md5"),
        ({"database": "sra", "no_sra_fallback": True}, "forbids"),
        ({"database": "sra", "format": "submitted"}, "not NCBI"),
    ],
)
def test_contradictions_are_refused(load, flags, message):
    with pytest.raises(InputError, match=message):
        load(**flags)


def test_a_flag_overrules_the_files_other_way_of_saying_the_same(load):
    assert load("format: sra", gzip=True).wanted == "fastq.gz"
    assert load("gzip: true", format="sra").wanted == "sra"
    assert load("engine: classic\nparallel: 4", engine="segmented").parallel is None
    both = load(format="fastq.gz", gzip=True, fastq=True)
    assert (both.wanted, both.always_convert) == ("fastq.gz", True)


def test_a_subclass_reads_a_mapping_that_is_already_parsed():
    class Wider(Settings, frozen=True, kw_only=True):
        accessions: Annotated[tuple[str, ...], about("Workflow", "What to fetch.")] = ()
        outdir: Annotated[str, about("Workflow", "Where to.", metavar="DIR")] = "results"

    config = {"accessions": "GSE1", "outdir": 2024, "speed": "1e3", "cache": None, "gzip": True}
    settings = load_settings({}, config, {"ASEQ_JOBS": "2"}, Wider)
    assert settings == Wider(accessions=("GSE1",), outdir="2024", speed=1000, gzip=True, jobs=2)
    with pytest.raises(InputError, match="did you mean accessions"):
        load_settings({}, {"acessions": []}, {}, Wider)
    with pytest.raises(InputError, match=r"jobs \(the config\) must be a whole number"):
        load_settings({}, {"jobs": True}, {}, Wider)
