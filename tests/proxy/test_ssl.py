"""`--ssl`. Every provider's host leads to a loopback server, and any other name to a refusal."""

import asyncio
import base64
import http.client
import json
import os
import re
import shlex
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import certifi
import pytest
from aiohttp import web

from scrimp.proxy import directory
from scrimp.proxy.authority import Authority
from scrimp.proxy.interception import client_variables, ssl_folder
from scrimp.system.company import network_variables
from support.anthropic_api import AnthropicApi, call
from support.clients import CODEX_ENV, GEMINI_ENV, configure_gemini
from support.corporate import CorporateProxy, PrivateAuthority
from support.gemini_api import GeminiApi
from support.home import need_client
from support.loopback import Loopback
from support.openai_api import OpenAiApi
from support.proxy import ANTHROPIC_HEADERS, Served, eventually, message_request, serving

SDK = """
import anthropic, sys
client = anthropic.Anthropic(api_key="sk-ant-made-up", max_retries=8)
assert client.base_url.host == "api.anthropic.com"
for line in sys.stdin:
    messages = [{"role": "user", "content": line}]
    with client.messages.stream(model="claude-opus-5-6", max_tokens=9, messages=messages) as reply:
        print(reply.get_final_message().stop_reason, flush=True)
"""
TOKEN = "a-token-of-some-length"


@pytest.fixture
def api():
    with AnthropicApi() as api:
        yield api


@pytest.fixture
def corporate():
    with CorporateProxy({}) as corporate:
        yield corporate


def environment(corporate, **more):
    return {"SCRIMP_PORT": "0", "HTTPS_PROXY": corporate.url, **more}


async def echo(request, received):
    return web.Response(body=received.body or b"hello")


@contextmanager
def serving_ssl(home, *flags, env):
    """The server, with the `variables` that it printed."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = home.start("serve", "--ssl", "--port", "0", *flags, env=env, **pipes)
    try:
        served = Served(process)
        served.variables = {}
        while "CURL_CA_BUNDLE" not in served.variables:
            for word in shlex.split(process.stdout.readline() or "ended", comments=True)[-1:]:
                served.variables.update([word.split("=", 1)])
        yield served
        if process.returncode is None:
            served.stop()
        assert (process.returncode, served.stderr) == (0, "")
    finally:
        process.kill()
        process.wait()


def login(password):
    return {"Proxy-Authorization": f"Basic {base64.b64encode(f'x:{password}'.encode()).decode()}"}


def tunnel(variables, host):
    proxy = urlsplit(variables["HTTPS_PROXY"])
    context = ssl.create_default_context(cafile=variables["SSL_CERT_FILE"])
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    connection = http.client.HTTPSConnection("127.0.0.1", proxy.port, timeout=30, context=context)
    connection.set_tunnel(host, headers=login(proxy.password))
    return closing(connection)


def fetch(variables, host, path="/", body=None, headers=None):
    with tunnel(variables, host) as connection:
        connection.request("POST" if body else "GET", path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read()


def connect(served, target, password=None):
    return served.open(None, target, login(password) if password else {}, "CONNECT").status


def test_the_official_sdk_is_metered_with_no_base_url_and_outlives_the_proxy(home, api, corporate):
    argv = ("run", "--ssl", f"--upstream=anthropic={api.url}", "--", sys.executable, "-c", SDK)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with home.start(*argv, env=environment(corporate), **pipes) as agent:

        def ask():
            print("hi", file=agent.stdin, flush=True)
            return agent.stdout.readline()

        assert [ask(), ask()] == ["end_turn\n"] * 2
        eventually(lambda: home.counts() == api.served)
        os.kill(directory.running()[0].process.pid, signal.SIGKILL)
        assert ask() == "end_turn\n"
    assert (agent.returncode, api.served["requests"]) == (0, 3)
    assert home.counts() == api.served
    assert home.sql("SELECT DISTINCT project FROM sessions") == [(str(home.path),)]
    assert "proxy-authorization" not in api.received[0].headers
    assert not corporate.asked


def test_real_claude_code_with_no_base_url(home, api, corporate):
    need_client("claude")
    env = environment(
        corporate,
        ANTHROPIC_API_KEY="sk-ant-made-up",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        CLAUDE_CODE_MAX_RETRIES="0",
    )
    script = call("Bash", command="printenv ANTHROPIC_BASE_URL || echo none is set")
    claude = ("claude", "-p", script, "--permission-mode", "acceptEdits", "--allowedTools", "Bash")
    flags = ("--ssl", f"--upstream=anthropic={api.url}")
    home.scrimp("run", *flags, *claude, env=env, cwd=home.repository())

    assert b'"content":"none is set"' in api.received[-1].body
    assert home.counts() == api.served
    assert home.sql("SELECT source FROM turns") == [("proxy",)] * 2
    assert not corporate.asked


def test_real_codex_with_no_base_url(home, corporate):
    need_client("codex")
    with OpenAiApi() as api:
        flags = ("--ssl", f"--upstream=openai={api.url}", f"--upstream=chatgpt={api.url}")
        env = environment(corporate, **CODEX_ENV)
        home.scrimp("run", *flags, "codex", "exec", "hi", env=env, cwd=home.repository())
    assert home.counts() == api.served
    assert home.sql("SELECT DISTINCT source FROM turns") == [("proxy",)]


def test_real_gemini_cli_with_no_base_url(home, corporate):
    configure_gemini(home)
    with GeminiApi() as api:
        flags = ("--ssl", f"--upstream=gemini={api.url}")
        env = environment(corporate, **GEMINI_ENV)
        home.scrimp("run", *flags, "gemini", "-p", "hi", env=env, cwd=home.repository())
    assert home.counts() == api.served
    assert home.sql("SELECT DISTINCT source FROM turns") == [("proxy",)]


def test_the_openai_and_google_sdks_with_no_base_url(home, corporate):
    script = """if True:
        import openai, google.genai
        openai.OpenAI(api_key="k").responses.create(model="gpt-4o", input="hi")
        with google.genai.Client(api_key="k") as client:
            client.models.generate_content(model="gemini-2.5-pro", contents="hi")
    """
    with OpenAiApi() as openai, GeminiApi() as gemini:
        flags = ("--ssl", f"--upstream=openai={openai.url}", f"--upstream=gemini={gemini.url}")
        home.scrimp("run", *flags, "--", sys.executable, "-c", script, env=environment(corporate))
    assert home.counts() == {kind: n + gemini.served[kind] for kind, n in openai.served.items()}
    assert not corporate.asked


def test_curl_and_node_reach_a_provider_and_any_other_host(home, tmp_path, api, corporate):
    if not (shutil.which("curl") and shutil.which("node")):
        pytest.skip("needs curl and node")
    company = PrivateAuthority(tmp_path)
    home.write("request.json", message_request())
    script = """
        curl -sSf -o reply -H x-api-key:k --data-binary @request.json https://api.anthropic.com/v1/messages
        curl -sSf https://wiki.corp.test/
        node -e 'fetch("https://api.anthropic.com/v1/messages", {method: "POST",
            body: fs.readFileSync("request.json")}).then(reply => reply.text())'
    """
    with Loopback(echo, company.server_context("wiki.corp.test")) as wiki:
        corporate.ports["wiki.corp.test"] = wiki.port
        env = environment(corporate, CURL_CA_BUNDLE=str(company.file), NO_PROXY=".anthropic.com")
        flags = ("--ssl", f"--upstream=anthropic={api.url}")
        done = home.scrimp("run", *flags, "--", "sh", "-ec", script, env=env)
    assert (done.stdout, corporate.asked) == ("hello", ["wiki.corp.test:443"])
    assert api.served["requests"] == 2
    assert home.counts() == api.served


def test_a_gateways_base_url_is_still_metered_and_gets_nothing_meant_for_the_provider(
    home, api, corporate
):
    both = "import anthropic\nfor url in None, 'https://api.anthropic.com':\n" + (
        " anthropic.Anthropic(base_url=url, api_key='k').messages.create("
        "model='m', max_tokens=1, messages=[{'role': 'user', 'content': 'hi'}])"
    )
    home.configure(f'upstreams.anthropic = "{api.url}/provider"')
    env = environment(corporate, ANTHROPIC_BASE_URL=f"{api.url}/gateway")
    home.scrimp("run", "--ssl", "--", sys.executable, "-c", both, env=env)
    assert [r.path for r in api.received] == ["/gateway/v1/messages", "/provider/v1/messages"]
    assert home.counts() == api.served


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({"CLAUDE_CODE_USE_VERTEX": "1"}, "Google Vertex"), ({"NO_PROXY": "a.test"}, "set NO_PROXY")],
)
def test_an_agent_that_cannot_be_intercepted_gets_none_of_the_variables(home, settings, reason):
    home.write(".claude/settings.json", json.dumps({"env": settings}))
    fake = home.write("bin/claude", "#!/bin/sh\nenv")
    fake.chmod(0o700)
    done = home.scrimp("run", "--ssl", "--port", "0", fake)
    assert reason in done.stderr
    assert not re.search("HTTPS_PROXY|CERT", done.stdout)
    assert not ssl_folder().exists()


def test_each_providers_paths_go_to_its_upstream_and_the_rest_of_its_site_passes(
    home, tmp_path, corporate
):
    company = PrivateAuthority(tmp_path)
    with Loopback(echo) as api, Loopback(echo, company.server_context("chatgpt.com")) as site:
        corporate.ports["chatgpt.com"] = site.port
        flags = [f"--upstream={name}={api.url}/{name}" for name in ("openai", "chatgpt", "gemini")]
        env = environment(corporate, SSL_CERT_FILE=str(company.file))
        with serving_ssl(home, *flags, env=env) as served:
            for host, path in [
                ("API.openai.com", "/v1/models"),
                ("generativelanguage.googleapis.com", "/v1beta/models?key=k"),
                ("chatgpt.com", "/backend-api/codex/models?v=1"),
                ("chatgpt.com", "/backend-api/codex-like"),
                ("chatgpt.com", "/health"),
            ]:
                assert fetch(served.variables, host, path) == (200, b"hello")
            fetch(served.variables, "chatgpt.com", "/v1/messages", message_request())
    assert [r.path for r in api.received] == [
        "/openai/models",
        "/gemini/v1beta/models?key=k",
        "/chatgpt/models?v=1",
    ]
    assert [r.path for r in site.received] == ["/backend-api/codex-like", "/health", "/v1/messages"]
    assert not home.sql("SELECT * FROM observations")


def test_other_hosts_are_tunnelled_unread(home, tmp_path, corporate):
    company, large = PrivateAuthority(tmp_path), os.urandom(8_000_000)
    with Loopback(echo, company.server_context("wiki.corp.test", "127.0.0.1")) as wiki:
        corporate.ports["wiki.corp.test"] = wiki.port
        env = {"HTTPS_PROXY": corporate.url.replace("//", "//ann:p%40ss@")}
        with serving_ssl(home, env=env) as served:
            theirs_alone = served.variables | {"SSL_CERT_FILE": company.file}
            assert fetch(theirs_alone, "wiki.corp.test", body=large) == (200, large)
            assert fetch(theirs_alone, f"127.0.0.1:{wiki.port}") == (200, b"hello")
            with pytest.raises(OSError, match="502"):
                fetch(theirs_alone, "blocked.corp.test")
            with tunnel(theirs_alone, "wiki.corp.test") as idle:
                idle.connect()
                served.stop()
    assert base64.b64decode(corporate.logins[0]) == b"ann:p@ss"
    assert "p%40ss" not in str(served.variables)


def test_stopping_drains_an_intercepted_stream(home, corporate):
    async def slow(request, received):
        response = web.StreamResponse()
        await response.prepare(request)
        await asyncio.sleep(0.7)
        await response.write(b"all of it")
        return response

    with (
        Loopback(slow) as api,
        serving_ssl(home, f"--upstream=anthropic={api.url}", env=environment(corporate)) as served,
        tunnel(served.variables, "api.anthropic.com") as connection,
    ):
        connection.request("POST", "/v1/messages", message_request(), ANTHROPIC_HEADERS)
        response = connection.getresponse()
        served.process.terminate()
        assert response.read() == b"all of it"
        connection.close()
        _, served.stderr = served.process.communicate(timeout=60)


def test_it_is_never_an_open_relay(home, corporate):
    with Loopback(echo) as mine:
        target, env = f"127.0.0.1:{mine.port}", environment(corporate)
        with serving_ssl(home, env=env) as served:
            password = urlsplit(served.variables["HTTPS_PROXY"]).password
            assert connect(served, target) == connect(served, target, "wrong") == 407
            assert connect(served, target, password) == 200
            assert connect(served, "127.0.0.1:99999", password) == 400
        with serving(home, env=env | {"SCRIMP_TOKEN": TOKEN}) as without_ssl:
            assert connect(without_ssl, target, TOKEN) == 407
        with serving_ssl(home, env=env | {"SCRIMP_TOKEN": TOKEN}) as served:
            assert TOKEN not in str(served.variables)
            assert connect(served, target, password) == 407
            assert connect(served, target, TOKEN) == 403
            assert connect(served, "api.anthropic.com:443", TOKEN) == 200


def test_it_costs_nothing_when_unused(home):
    probe = "import sys, scrimp.proxy.server, scrimp.proxy.launch.launcher; print(*sys.modules)"
    assert "cryptography" not in home.execute(sys.executable, "-c", probe).stdout
    with serving(home):
        assert not ssl_folder().exists()


def test_scrimp_started_under_its_own_variables_does_not_call_itself():
    for outer in ({}, {"https_proxy": "http://proxy.corp.test:3128"}):
        env = outer | client_variables("http://127.0.0.1:7277", "secret", outer)
        assert network_variables(env).get("https_proxy") == outer.get("https_proxy")


def handshake(server_context, host, trusted):
    context = ssl.create_default_context(cadata=trusted)
    with (
        Loopback(echo, server_context) as server,
        socket.create_connection(("127.0.0.1", server.port)) as plain,
        context.wrap_socket(plain, server_hostname=host) as secure,
    ):
        return secure.version()


def test_no_entry_of_no_proxy_takes_a_provider_past_scrimp():
    listed = {"NO_PROXY": "*.anthropic.com .openai.com,*.corp.test"}
    variables = client_variables("http://127.0.0.1:7277", "password", listed)
    assert variables["NO_PROXY"] == "*.corp.test,localhost,127.0.0.1"


def test_the_authority_cannot_vouch_for_another_name():
    authority = Authority()
    assert handshake(authority.server_context("chatgpt.com"), "chatgpt.com", authority.certificate)
    for host in ("bank.test", "anthropic.com", "notchatgpt.com"):
        with pytest.raises(ssl.SSLCertVerificationError, match="permitted subtree violation"):
            handshake(authority.server_context(host), host, authority.certificate)


def test_the_authority_is_private_made_once_and_renewed_under_running_agents():
    with ThreadPoolExecutor(4) as pool:
        (made,) = set(pool.map(lambda _: Authority().certificate, range(4)))
    path = ssl_folder() / "authority.pem"
    assert (path.stat().st_mode & 0o777, ssl_folder().stat().st_mode & 0o777) == (0o600, 0o700)

    path.write_text("damaged")
    old = Authority(datetime.now(UTC) - timedelta(days=400)).certificate
    renewed = Authority()
    assert len({made, old, renewed.certificate}) == 3
    assert handshake(renewed.server_context("chatgpt.com"), "chatgpt.com", old)


def test_the_bundle_keeps_every_authority_and_takes_no_key(home, tmp_path):
    company = PrivateAuthority(tmp_path)
    own = home.write("own.pem", (tmp_path / "company.key").read_text() + company.file.read_text())
    damaged = home.write("bad.pem", "-----BEGIN CERTIFICATE-----\nAA\n-----END CERTIFICATE-----\n")
    env = {"NODE_EXTRA_CA_CERTS": str(own), "SSL_CERT_FILE": str(damaged), "CURL_CA_BUNDLE": "no"}
    bundle = Path(client_variables("http://127.0.0.1:1", "secret", env)["SSL_CERT_FILE"])

    def trusted(file):
        return set(ssl.create_default_context(cafile=file).get_ca_certs(True))

    assert trusted(bundle) > trusted(own) | trusted(certifi.where()) | trusted(None)
    assert "PRIVATE" not in bundle.read_text()
