"""Recorded replies of GSA-Human, ArrayExpress, BioSamples, ENA's browser and efetch."""

import asyncio
import re

import pytest
from archives.recordings import COVERED, facts, left_out, reads

from adaptiseq_wf import archives
from adaptiseq_wf.model.settings import Settings


def test_no_recording_is_left_out(folder):
    assert not left_out(folder, "further")


def attributes(replies, row, **given):
    names = ("eutils_url", "sdl_url", "ena_api_url", "geo_url", "gsa_url")
    settings = Settings(**dict.fromkeys(names, replies.url), retry_wait=0.001, **given)
    return asyncio.run(archives.attributes([row], settings)).values[row["run"]]


@reads("further/runinstudy-HRA014194-four-rows.json")
def test_gsa_human(replies, recorded):
    md5s = f"{'0' * 32}  HRA014194/HRR2879138/HRR2879138_f1.fq.gz\n"  # as if the study were open
    replies.to |= {"runinstudy": recorded, "md5sum.txt": md5s}
    result = replies.ask("HRA014194")
    assert [(r.accession, r.experiment, r.sample, r.study) for r in result.runs.values()] == [
        ("HRR2879138", "HRX2363327", "HRS2127694", "HRA014194"),
        ("HRR2879139", "HRX2363328", "HRS2127694", "HRA014194"),
    ]
    assert result.roles("HRR2879139") == {"HRR2879139_f1.fq.gz": "R1", "HRR2879139_r2.fq.gz": "R2"}
    row = result.metadata["HRR2879138"]
    assert (row["experiment_title"], row["library_strategy"], row["instrument_model"]) == (
        ("P5_T_IFNb1_R2", "RNA-Seq", "Illumina NovaSeq X Plus")
    )


@reads("further/E-MTAB-6077.idf.txt", "further/E-MTAB-6077.sdrf.txt")
def test_array_express(replies, recorded, ena_table, ena_row):
    idf, sdrf = recorded
    runs = [f"ERR{n}" for n in range(2146881, 2146983)]
    rows = [ena_row(run, secondary_study_accession="ERP104575") for run in [*runs, "ERR9999999"]]

    def search(form):
        asked = set(re.findall(r"ER[RP]\d+", form.get("query", form.get("includeAccessions"))))
        return ena_table(*(row for row in rows if asked & set(row.values())))

    replies.to |= {"E-MTAB-6077.idf.txt": idf, "E-MTAB-6077.sdrf.txt": sdrf, "search": search}
    assert sorted(replies.ask("E-MTAB-6077").runs) == runs
    del replies.to["E-MTAB-6077.sdrf.txt"]  # The IDF names the whole study.
    assert sorted(replies.ask("E-MTAB-6077").runs) == [*runs, "ERR9999999"]


@reads("further/biosamples_SAMD00004104.json")
def test_biosamples(replies, recorded):
    answers = [recorded, (404, "")]  # ENA's browser is asked first.
    replies.to["SAMD00004104"] = lambda form: answers.pop()
    found = attributes(replies, {"run": "DRR000001", "sample": "SAMD00004104"})
    assert found["sample_comment"] == "mRNAseq of chicken at stage HH16 (biological replicate 1)"
    assert found["organism_attribute"] == "Gallus gallus"


@reads("further/browser_ERS025088.xml")
def test_enas_browser(replies, recorded):
    replies.to["SAMEA962340"] = recorded
    found = attributes(replies, {"run": "ERR030883", "sample": "SAMEA962340"})
    assert (found["age"], found["sex"], found["phenotype"]) == ("29 years", "female", "caucasian")
    assert "breast" in found.values()


EFETCH = {
    "further/efetch_SRX17676975_no_statistics.xml": (
        ("SRR21678804", "SRX17676975", "SAMN30965500", "PRJNA883411", "GSM6597361"),
        ("Homo sapiens", "Illumina NovaSeq 6000", "92410233", "18666867066"),
        (7122534583, "46e6aaf4b67f41b0fd7ff3e7c3e8abf4"),
        ("tissue", "Brain BA9 dlPFC"),
    ),
    "further/efetch_SRX18986686_10x_bam.xml": (
        ("SRR23031942", "SRX18986686", "SAMN32648504", "PRJNA922313", "GSM6925170"),
        ("Mus musculus", "NextSeq 500", "167676717", "9557572869"),
        (6143337392, "242bb2d647a15b45b2ae7852ac2c25d4"),
        ("strain", "C57BL/6J"),
    ),
    "further/efetch_GSE125536_indrops.xml": (
        ("SRR8479165", "SRX5284012", "SAMN10794338", "PRJNA516696", "GSM3576734"),
        ("Mus musculus", "NextSeq 500", "119609245", "10831784850"),
        (5337513824, "c6dcaa8be068f3956877fc652895edd6"),
        ("cell_type", "ESC"),
    ),
}
COVERED.update(EFETCH)


@pytest.mark.parametrize("name", EFETCH)
def test_efetch(replies, folder, name):
    ids, about, file, (attribute, value) = EFETCH[name]
    replies.to["efetch.fcgi"] = (folder / name).read_bytes()
    result = replies.ask(ids[1], database="sra", format="sra")
    run, row = result.runs[ids[0]], result.metadata[ids[0]]
    assert (run.accession, run.experiment, run.sample, run.study, row["sample_alias"]) == ids
    assert (run.organism, row["instrument_model"], row["read_count"], row["base_count"]) == about
    assert facts(run) == [(f"{ids[0]}.sra", "sra", *file)]
    assert attributes(replies, row)[attribute] == value
