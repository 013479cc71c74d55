"""The doctor, against a stand-in that holds made-up runs under the names it asks for."""

import asyncio

import pytest

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline import doctor
from adaptiseq_wf.testing import Archive


@pytest.fixture
def archive():
    with Archive(ftp=True) as archive:
        run = archive.add_run(doctor.ENA_RUN, size=1000)
        archive.add_run(doctor.NCBI_RUN, size=1000, sra=b"NCBI.sra")
        archive.add_run(doctor.GSA_RUN, size=1000, study=doctor.GSA_DATASET, cloud=True)
        archive.add_series(doctor.GEO_SERIES, {"GSM1": [run]})
        yield archive


def examine(archive, **given):
    settings = Settings(**archive.settings, retry_wait=0.001, **given)
    return {finding.subject: finding for finding in asyncio.run(doctor.examine(settings))}


def test_all_is_well(archive, needs, tmp_path):
    needs("fasterq-dump", "vdb-validate", "wget", "axel")
    (tmp_path / "key").touch()
    ascp = archive.install_ascp(tmp_path)
    findings = examine(archive, ascp=str(ascp), aspera_key=str(tmp_path / "key"))
    assert [finding for finding in findings.values() if not finding.ok] == []
    assert {"ENA files by FTP", "GSA files by Huawei Cloud", "GEO look-up"} < findings.keys()
    assert findings["NCBI files by HTTP"].detail == "ranges work"


def test_each_fault_is_laid_at_its_own_door(archive, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    archive.plan("gsa/search", "browser-check", always=True)
    archive.plan("sdl", 500, always=True)
    archive.plan("ncbi-files", "html", always=True)
    findings = examine(archive, ascp=str(tmp_path / "ascp"))
    failed = {name: finding.optional for name, finding in findings.items() if not finding.ok}
    assert failed == {
        **dict.fromkeys(["NCBI files by HTTP", "NCBI data locator", "GSA run look-up"], False),
        **dict.fromkeys(["fasterq-dump", "vdb-validate"], False),
        **dict.fromkeys(["wget", "axel", "ascp"], True),
    }
    assert "browser check" in findings["GSA run look-up"].detail
    assert "install sra-tools" in findings["fasterq-dump"].detail
