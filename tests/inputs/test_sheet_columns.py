"""Sheets as pipelines keep them: which columns are read, and which cells go with which run."""

import csv
from pathlib import Path

import msgspec
import pytest

from adaptiseq_wf.inputs.request import whole_request
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.samples import NamedSample
from adaptiseq_wf.model.settings import Settings

A, B, X = "SRR1000001", "SRR1000002", "SRX1000001"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.fq").touch()

    def read(text, *inputs, **settings):
        Path("s.csv").write_text(text)
        return whole_request(inputs, Settings(samples="s.csv", **settings))

    return read


def reads_by_name(request):
    return {
        one.name: [*one.accessions, *(Path(run.files[0].name).name for run in one.local)]
        for one in request.samples
    }


@pytest.mark.parametrize(
    ("file", "names", "accessions", "count"),
    [
        ("rna-seq-star-deseq2.units.tsv", "sample_name", "sra", 4),
        ("chipseq.units.tsv", "sample", "sra_accession", 40),
        ("varlociraptor.units.tsv", "sample_name", "sra", 3),
        ("snparcher.samples.csv", "BioSample", "Run", 5),
        ("seq2science.samples.tsv", "sample", "sample", 6),
        ("pep.subannotation.csv", "sample_name", "SRR", 2),
    ],
)
def test_real_sheets_give_their_samples(shared, file, names, accessions, count):
    path, expected = shared / "sheets" / file, {}
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    for row in csv.DictReader(lines, delimiter="\t" if file.endswith("tsv") else ","):
        expected.setdefault(row[names], []).append(row[accessions])
    assert len(expected) == count
    assert reads_by_name(whole_request([], Settings(samples=str(path)))) == expected


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        (f"sample,SRX,data\nwt,{X},{A}\n", {}, {"wt": [A]}),
        (f"sample,accession,data\nwt,{X},{A}\n", {}, {"wt": [X]}),
        (f"sample,accession,data\nwt,{X},{A}\n", {"column": ("Data",)}, {"wt": [A]}),
        (f"sample,a,b\nwt,{A},{B}\n", {"column": ("a", "b")}, {"wt": [A, B]}),
        (f"sample,run,sra,data\nwt,1,,{A}\n", {}, {"wt": [A]}),
        ("sample\nGSM1\nGSM2\n", {}, {"GSM1": ["GSM1"], "GSM2": ["GSM2"]}),
        ("Samples\nsample;tissue\nGSM1;liver\n", {}, {"GSM1": ["GSM1"]}),
        (f"Name,Ann\nProject,PRJNA1\n\nSample-ID,data\nwt,{A}\n", {}, {"wt": [A]}),
        (f"run,tissue\n{A},liver\n", {"name_column": "run"}, {A: [A]}),
        (f"sample,Mouse #,run\nwt,m1,{A}\n", {"name_column": "mouse"}, {"m1": [A]}),
        (f"Sample Name,sample_name,Run\nGSM1,wt,{A}\n", {}, {"wt": [A]}),
        (f"Sample Name,sample_name,Run\nko,wt,{A}\n", {"name_column": "Sample Name"}, {"ko": [A]}),
        (f"sample,fq1,sra\nwt,a.fq,{A}\nko,,{B}\n", {}, {"wt": ["a.fq"], "ko": [B]}),
    ],
)
def test_the_columns_are_found(read, text, settings, expected):
    request = read(text, **settings)
    assert reads_by_name(request) == expected
    assert set(request.accessions) == {id for ids in expected.values() for id in ids} - {"a.fq"}


@pytest.mark.parametrize(
    ("text", "settings", "said"),
    [
        (f"Samples,\nmouse,data\nm1,{A}\n", {}, "--name-column .*mouse, data"),
        (f"sample,run\nwt,{A}\n", {"name_column": "mouse"}, "'mouse'; check --name-column"),
        (f"sample,run\nwt,{A}\n", {"column": ("data",)}, "'data'; check --column"),
        (f"sample,tumour,normal\nwt,{A},{B}\n", {}, "'tumour' and 'normal' .* --column"),
        (f"sample,Run,run\nwt,{A},{B}\n", {}, "'run' and 'Run' .* --column"),
        ("sample,run,project\nwt,,PRJNA1\n", {}, "whole projects"),
        (f"sample,run,age,age\nwt,{A},1,2\n", {}, "two columns are called age"),
    ],
)
def test_a_doubt_names_what_settles_it(read, text, settings, said):
    with pytest.raises(InputError, match=said):
        read(text, **settings)


def test_column_may_be_of_the_sheet_or_of_a_list(read):
    Path("list.csv").write_text(f"left,right\n{B},SRR1000009\n")
    assert read(f"sample,run\nwt,{A}\n", "list.csv", column=("left",)).accessions == (B, A)
    assert read(f"sample,a,b\nwt,{A},{B}\n", "GSM1", column=("b",)).accessions == ("GSM1", B)


def test_no_own_column_is_lost_or_takes_the_place_of_the_names(read):
    text = f"sample,mouse,run,Cell type,cell_type\nwt,m1,{A},T,B\n"
    [sample] = read(text, name_column="mouse").samples
    assert sample.columns == {"sample_attribute": "wt", "Cell type": "T", "cell_type_2": "B"}


def test_a_title_that_we_guarded_is_read_back(read):
    assert read(f"sample,run,'=dose\nwt,{A},1\n").samples[0].columns == {"=dose": "1"}


def test_each_cell_goes_with_its_own_rows_runs(read):
    rows = [f"wt,u1,{X},,liver,-a AC", f"wt,u2,{B},,,", "wt,u3,,a.fq,Liver,-a AC"]
    [sample] = read("\n".join(["sample,unit,sra,fq1,tissue,adapters", *rows])).samples
    sample = msgspec.json.decode(msgspec.json.encode(sample), type=NamedSample)
    first = Run(accession=A, files=(), asked=(X,))
    second = Run(accession=B, files=(), asked=(B, X))
    assert sample.columns == {"unit": "", "tissue": "liver", "adapters": ""}
    assert sample.cells_for([first]) == {"unit": "u1", "tissue": "liver", "adapters": "-a AC"}
    assert sample.cells_for([second]) == {"unit": "u2", "tissue": "liver", "adapters": ""}
    assert sample.cells_for(sample.local)["unit"] == "u3"
    assert sample.cells_for([first, *sample.local]) == sample.columns | {"adapters": "-a AC"}


def test_a_sample_whose_rows_agree_is_stored_as_by_earlier_releases(read):
    [sample] = read(f"sample,run,batch\nwt,{A},1\nwt,{B},\n").samples
    stored = {"name": "wt", "sheet": sample.sheet, "line": 2, "accessions": {A: 2, B: 3}}
    stored |= {"local": [], "columns": {"batch": "1"}}
    assert msgspec.json.encode(sample) == msgspec.json.encode(stored)
    assert msgspec.convert(stored, NamedSample) == sample
