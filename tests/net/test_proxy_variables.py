import pytest

from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.net.proxy import Proxies

URL = "https://files.invalid/x"


@pytest.mark.parametrize("scheme", ["", "http://"])
def test_a_proxy_may_be_written_without_its_scheme(monkeypatch, scheme):
    monkeypatch.setenv("https_proxy", f"{scheme}me:secret@proxy.invalid:3128")
    assert Proxies().for_url(URL) == "http://me:secret@proxy.invalid:3128"
    monkeypatch.setenv("no_proxy", "files.invalid")
    assert Proxies().for_url(URL) is None


@pytest.mark.parametrize("proxy", ["socks5://me:secret@host:1", "http://me:secret/1@host:1"])
def test_an_unusable_proxy_is_named_but_not_shown(monkeypatch, proxy):
    monkeypatch.setenv("https_proxy", proxy)
    with pytest.raises(InputError, match="https_proxy") as error:
        Proxies().for_url(URL)
    assert "secret" not in str(error.value)


def test_all_proxy_stands_in_for_a_variable_that_is_not_set(monkeypatch):
    for name in ("https_proxy", "HTTPS_PROXY", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ALL_PROXY", "socks5://all.invalid:1")
    with pytest.raises(InputError, match=r"all_proxy .* SOCKS"):
        Proxies().for_url(URL)
    monkeypatch.setenv("https_proxy", "http://own.invalid:1")
    assert Proxies().for_url(URL) == "http://own.invalid:1"
