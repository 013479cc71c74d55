"""The paragraphs for a paper say what the folder's record shows, and no more."""

import re
import subprocess

import pytest
from msgspec.structs import replace

import adaptiseq_wf
from adaptiseq_wf import Delivery, InputError, Run
from adaptiseq_wf.fastq import sratools
from adaptiseq_wf.model import results
from adaptiseq_wf.report.citation import CitedRun, Facts, data_availability, methods


def add(archive, number, sample=None, **more):
    ids = {"experiment": f"SRX{sample or number:07}", "sample": f"SRS{sample or number:07}"}
    return archive.add_run(f"SRR{number:07}", size=3000, **ids, **more)


def test_several_requests_with_a_selection_a_merge_and_papers(fetch, archive, out, monkeypatch):
    liver, lung = {"attributes": {"tissue": "liver"}}, {"attributes": {"tissue": "lung"}}
    runs = [add(archive, 1, **liver), add(archive, 2, 1, **liver), add(archive, 3, **lung)]
    archive.add_series("GSE1", {"GSM1": runs[:2], "GSM2": runs[2:]}, pubmed_ids=["222"])
    other = add(archive, 4, study="SRP000009", project="PRJNA9", checksums=False)
    other.pubmed_ids = ["31"]
    monkeypatch.setattr(results, "VERSION", "7.0")
    assert fetch("GSE1", where=["tissue=liver"], merge="ex").ok and fetch("SRP000009").ok
    monkeypatch.setattr(results, "VERSION", "8.0")
    (out / runs[0].files[0].name).touch()
    assert fetch("GSE1", where=["tissue=liver"], merge="ex").ok
    archive.requests.clear()

    found = adaptiseq_wf.cite(out)

    assert re.sub(r"(on|between) \d.*? with", "on DAY with", found.methods) == (
        "Sequencing reads of GSE1 and SRP000009 (3 runs of 2 samples) were downloaded from the "
        "European Nucleotide Archive (ENA) on DAY with adaptiseq-wf 7.0. Runs of GSE1 were "
        'selected by their metadata, requiring "tissue=liver". The selection left out 1 run. '
        "The downloaded files of 2 runs (SRR0000001 and SRR0000002) were verified against the "
        "archive's MD5 checksums. The downloaded files of 1 run (SRR0000004) were checked against "
        "the archive's "
        "file sizes, but not by checksum. The files of 1 run (SRR0000004) also passed a test of "
        "gzip integrity. Runs of the same experiment were concatenated "
        "(2 runs into 1 set of files)."
    )
    assert "(GEO) under accession GSE1 and" in found.data_availability
    assert found.data_availability.endswith("PubMed IDs 31 and 222.")
    assert not found.warnings and not archive.requests
    assert fetch("GSE1").ok
    assert "select" not in adaptiseq_wf.cite(out).methods


def test_a_cached_conversion_keeps_its_sra_tools(
    fetch, archive, tmp_path, needs, monkeypatch, md5sum
):
    needs("fasterq-dump", "latf-load", "kar")
    said = subprocess.check_output(["fasterq-dump", "--version"], text=True)
    version = re.search(r"\d+\.\d+\.\d+", said)[0]
    run, cache = add(archive, 1, ena="absent"), tmp_path / "cache"
    assert fetch(run, cache=cache).ok
    monkeypatch.setattr(sratools, "installed_version", lambda: "9.9.9")

    for name, options in (("whole", {}), ("trial", {"first_reads": 2})):
        assert fetch(run, cache=cache, output=tmp_path / name, **options).ok
        text = adaptiseq_wf.cite(tmp_path / name).methods
        assert f"converted to FASTQ with sra-tools {version}." in text and "(SRA) on" in text
        assert md5sum(tmp_path / name) == {file.name for file in run.files}


def test_it_warns_of_a_trial_and_of_what_is_missing(command, fetch, archive, out):
    assert not fetch("SRR0000009").ok
    with pytest.raises(InputError, match="nothing to cite"):
        adaptiseq_wf.cite(out)
    fetch(add(archive, 1), "SRR0000009", first_reads=2)

    done = command("cite", "-o", "out")

    assert done.returncode == 0 and "only the first 2 reads" in done.stdout
    assert "MD5" not in done.stdout and "SRR0000009" not in done.stdout
    assert re.search("trial.*SRR0000001\n.*incomplete.*SRR0000009\n$", done.stderr)


def test_an_older_record_is_not_guessed_at(fetch, archive, out):
    assert fetch(add(archive, 1)).ok
    record = out / ".adaptiseq-wf/record.jsonl"
    older = re.sub(r',"provenance":\{.*?\}', "", record.read_text())
    record.write_text(re.sub(r'"time":"[^T]*', '"time":"2021-03-04', older))

    found = adaptiseq_wf.cite(out)

    assert "on 4 March 2021 with adaptiseq-wf (version not recorded)." in found.methods


@pytest.mark.parametrize("is_locked", [False, True])
def test_a_withdrawn_run_is_named(fetch, archive, out, tmp_path, is_locked):
    kept, gone = (add(archive, number, project="PRJNA1") for number in (1, 2))
    kept.pubmed_ids = ["31"]
    lock = {"lock": tmp_path / "reads.lock"} if is_locked else {}
    assert fetch("PRJNA1", **lock).ok
    if is_locked:
        assert fetch("PRJNA1", **lock, output=tmp_path / "clone").ok
        assert adaptiseq_wf.cite(tmp_path / "clone") == adaptiseq_wf.cite(out)
    gone.ena = gone.ncbi = "absent"
    assert fetch("PRJNA1", **lock, update_lock=is_locked).ok

    found = adaptiseq_wf.cite(out)

    assert "run SRR0000002 was no longer listed" in found.data_availability
    assert f"PRJNA1 ({'1 run' if is_locked else '2 runs'} of" in found.methods
    assert "left out" not in found.methods and not found.warnings


def test_5000_runs_stay_a_paragraph():
    def cited(number):
        id, made = f"SRR{number:07}", "rebuilt from BAM" if number < 2 else "converted"
        run = Run(accession=id, files=(), asked=(id,), source="ncbi", study=f"PRJNA{number // 9}")
        return CitedRun(replace(run, sample=f"S{number}"), Delivery(id, (), f"md5; {made}"), "")

    none = {"merges": [], "samples": [], "left_out": [], "withdrawn": []}
    facts = Facts(runs=[*map(cited, range(5000))], conditions={}, pubmed_ids={}, **none)

    text = methods(facts)
    assert "4,998 runs, SRA files were converted to FASTQ with sra-tools (version not rec" in text
    assert "2 runs (SRR0000000 and SRR0000001), FASTQ was rebuilt" in text
    assert len(text) < 1000 and len(data_availability(facts)) < 500


def test_runs_that_were_deleted_after_their_merge_are_cited(fetch, archive, out):
    runs = [add(archive, 1), add(archive, 2, 1)]
    assert fetch(*runs, merge="ex").ok
    before = adaptiseq_wf.cite(out)
    for path in out.glob("SRR*"):
        path.unlink()
    assert adaptiseq_wf.cite(out) == before
