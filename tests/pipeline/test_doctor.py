"""The doctor, against a stand-in that holds made-up runs under the names it asks for."""

import asyncio

import pytest

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.lookup import Exchange
from adaptiseq_wf.net.transcript import transcript
from adaptiseq_wf.pipeline import doctor
from adaptiseq_wf.testing import Archive


@pytest.fixture
def archive():
    with Archive(ftp=True) as archive:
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
    assert {
        "ENA files by FTP",
        "GSA files by Huawei Cloud",
        "GSA recent files by HTTP",
    } < findings.keys()
    assert findings["NCBI files by HTTP"].detail == "works"


def test_each_fault_fails_only_its_own_checks(archive, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    archive.plan("gsa/search", "browser-check", always=True)
    archive.plan("sdl", 500, always=True)
    archive.plan("ncbi-files", "html", always=True)
    findings = examine(archive, ascp=str(tmp_path / "ascp"))
    failed = {name: finding.optional for name, finding in findings.items() if not finding.ok}
    assert failed == {
        **dict.fromkeys(["NCBI files by HTTP", "NCBI data locator", "GSA search page"], False),
        **dict.fromkeys(["NCBI data locator, experiments", "GEO sample by data locator"], True),
        **dict.fromkeys(["fasterq-dump", "fastq-dump", "sra-stat", "vdb-dump"], False),
        **dict.fromkeys(["vdb-validate", "wget", "axel", "ascp"], True),
    }
    assert "browser check" in findings["GSA search page"].detail
    assert "install sra-tools" in findings["fasterq-dump"].detail


@pytest.mark.parametrize(
    ("endpoint", "subjects"),
    [
        ("ena/filereport", {"ENA file report"}),
        ("trace", {"NCBI Run Browser"}),
        ("eutils/elink", {"GEO sample by elink", "NCBI umbrella projects"}),
        ("gsa/getRunInfoByCra", {"GSA dataset table"}),
    ],
)
def test_no_fallback_hides_a_failed_endpoint(archive, endpoint, subjects):
    archive.plan(endpoint, 500, always=True)
    failed = {name for name, finding in examine(archive).items() if not finding.ok}
    assert {name for name in failed if " " in name} == subjects


def test_save_keeps_requests_and_replies_but_no_secret(command, needs, tmp_path):
    needs("fasterq-dump", "vdb-validate")
    key, email = "0123456789abcdef", "lab@example.org"
    site = command.archive.settings["gsa_url"].replace("//", "//me:hunter2@")
    env = {"NCBI_API_KEY": key, "ASEQ_NCBI_EMAIL": email, "ASEQ_GSA_URL": site}
    assert command("doctor", "--save", "saved.txt", env=env).returncode == 0
    text = (tmp_path / "saved.txt").read_text()
    assert "includeAccessions=ERR12477684" in text
    assert "<EXPERIMENT_PACKAGE_SET>" in text
    assert [secret for secret in (key, "example.org", "hunter2") if secret in text] == []


def test_echoed_secrets_and_signatures_are_not_saved():
    body = b'{"api-key":"10.1.2.3","link":"https://127.0.0.1/a?X-Amz-Signature=abc&b=1"}'
    text = transcript([Exchange("http://127.0.0.1/", None, None, bytearray(body), 400)], None)
    assert '{"api-key":"***","link":"https://127.0.0.1/a?X-Amz-Signature=***&b=1"}' in text
