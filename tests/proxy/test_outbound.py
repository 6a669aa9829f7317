"""Reaching an upstream from a company's network."""

import base64
import json

import pytest
from yarl import URL

from scrimp.proxy.outbound import corporate_proxy
from scrimp.system.company import network_variables
from support.anthropic_api import AnthropicApi
from support.corporate import CorporateProxy, PrivateAuthority
from support.loopback import free_port
from support.proxy import ANTHROPIC_HEADERS, serving

GATEWAY = "https://gateway.corp.test"


@pytest.fixture
def company(tmp_path):
    return PrivateAuthority(tmp_path)


@pytest.fixture
def api(company):
    with AnthropicApi(ssl_context=company.server_context("gateway.corp.test", "127.0.0.1")) as api:
        yield api


def said(response):
    assert response.status == 502
    return json.loads(response.body)["error"]["message"]


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"])
def test_a_corporate_proxy_and_authority_are_used(home, company, api, variable):
    with CorporateProxy({"gateway.corp.test": api.port}) as corporate:
        login = corporate.url.replace("//", "//ann:p%40ss@")
        env = {"HTTPS_PROXY": login, variable: str(company.file)}
        with serving(home, env=env, anthropic=GATEWAY) as proxy:
            assert proxy.send().status == 200
    assert corporate.asked == ["gateway.corp.test:443"]
    assert [base64.b64decode(login) for login in corporate.logins] == [b"ann:p@ss"]
    assert "proxy-authorization" not in api.received[0].headers
    assert home.counts() == api.served


@pytest.mark.parametrize(
    ("url", "listed", "through"),
    [
        (GATEWAY, "", True),
        (GATEWAY, "example.test, .corp.test", False),
        (GATEWAY, "GATEWAY.corp.test:443", False),
        (GATEWAY, "*", False),
        (GATEWAY, "example.test *.corp.test", False),
        (GATEWAY, "*.orp.test,10.0.0.0/8", True),
        ("https://10.1.2.3", "10.0.0.0/8", False),
        ("https://11.1.2.3", "10.0.0.0/8,::1", True),
        (GATEWAY, "orp.test,gateway.corp.test:8443", True),
        ("https://localhost:8443", "", False),
    ],
)
def test_no_proxy_and_loopback_go_direct(url, listed, through):
    network = network_variables({"HTTPS_PROXY": "proxy.corp.test:3128", "NO_PROXY": listed})
    expected = "http://proxy.corp.test:3128" if through else None
    assert corporate_proxy(URL(url), network) == expected


def test_an_untrusted_certificate_gives_a_502_that_names_the_remedy(home, api):
    with serving(home, anthropic=api.url) as proxy:
        message = said(proxy.send())
    assert "certificate verify failed" in message
    assert "SSL_CERT_FILE" in message
    assert not api.received


def test_a_corporate_proxy_that_refuses_or_is_down_is_named_without_its_password(home):
    with CorporateProxy({}) as corporate:
        env = {"HTTPS_PROXY": corporate.url.replace("//", "//ann:hunter2@")}
        with serving(home, env=env, anthropic=GATEWAY) as proxy:
            refused = said(proxy.send())
    env = {"HTTPS_PROXY": f"http://ann:hunter2@127.0.0.1:{free_port()}"}
    with serving(home, env=env, anthropic=GATEWAY) as proxy:
        down = said(proxy.send())
    assert "HTTPS_PROXY answered 403" in refused
    assert "HTTPS_PROXY" in down
    assert "hunter2" not in refused + down


def test_netrc_is_never_used(home, company, api):
    home.write(".netrc", "default login ann password hunter2\n").chmod(0o600)
    with CorporateProxy({"gateway.corp.test": api.port}) as corporate:
        env = {"HTTPS_PROXY": corporate.url, "SSL_CERT_FILE": str(company.file)}
        with serving(home, env=env, anthropic=GATEWAY) as proxy:
            assert proxy.send().status == 200
            bearer = ANTHROPIC_HEADERS | {"authorization": "Bearer made-up"}
            assert proxy.send(headers=bearer).status == 200
    assert [r.headers.get("authorization") for r in api.received] == [None, "Bearer made-up"]
    assert not corporate.logins
