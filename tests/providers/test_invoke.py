import base64
import json
from urllib.parse import urlsplit

import pytest

from scrimp import data
from support.anthropic_api import AnthropicApi
from support.catalogues import ALLOW, Answering, acme_at
from support.corporate import CorporateProxy, PrivateAuthority
from support.gemini_api import GeminiApi
from support.home import billed
from support.openai_api import OpenAiApi

KEY = "a-made-up-key"


def invoke(home, definition, *words, model="frontier-x", env=None, **options):
    env = {definition["credential"]["env"]: KEY} | (env or {})
    given = ("--definition", json.dumps(definition), "--provider", definition["id"])
    words = ("invoke", *given, "--model", model, *(words or ("--prompt", "hi")), *ALLOW)
    return home.scrimp(*words, env=env, **options)


@pytest.mark.parametrize(
    ("name", "api"), [("anthropic", AnthropicApi), ("openai", OpenAiApi), ("google", GeminiApi)]
)
def test_a_preset_is_billed_exactly_under_any_name(home, name, api):
    preset = next(p for p in json.loads(data.read("providers.json")) if p["id"] == name)
    with api() as server:
        moved = preset | {"id": "renamed", "url": server.url + urlsplit(preset["url"]).path}
        model = preset["models"][1]["id"]
        said = json.loads(invoke(home, moved, "--prompt", "hi", "--json", model=model).stdout)
    assert server.received[0].headers[preset["credential"]["header"]].endswith(KEY)
    assert "Done" in said["text"] and "usage" not in said["text"]
    totals = home.report()["totals"]
    assert billed(totals) == dict(server.served) and said["evidence"] == "provider-reported"
    assert totals["cost_usd"] == said["cost_usd"] > 0


def test_a_call_is_reported_whichever_logs_are_read(home):
    preset = next(p for p in json.loads(data.read("providers.json")) if p["id"] == "anthropic")
    home.configure('sources = ["claude"]')
    with AnthropicApi() as server:
        invoke(home, preset | {"id": "moved", "url": server.url + urlsplit(preset["url"]).path})
    assert billed(home.report()["totals"]) == dict(server.served)


def test_a_call_goes_through_the_companys_proxy_and_into_the_journal(home, tmp_path):
    company, host = PrivateAuthority(tmp_path), "llm.corp.test"
    preset = json.loads(data.read("providers.json"))[0] | {"url": f"https://{host}/v1/messages"}
    with (
        AnthropicApi(ssl_context=company.server_context(host)) as api,
        CorporateProxy({host: api.port}) as corporate,
    ):
        login = corporate.url.replace("//", "//ann:p%40ss@")
        env = {"HTTPS_PROXY": login, "NODE_EXTRA_CA_CERTS": str(company.file)}
        assert "Done" in invoke(home, preset, env=env).stdout
        assert [base64.b64decode(each) for each in corporate.logins] == [b"ann:p@ss"]
        corporate.ports.clear()
        for proxy, why in (login, "answered 403"), ("socks5://ann:p%40ss@127.0.0.1", "http://HOST"):
            said = invoke(home, preset, env={"HTTPS_PROXY": proxy}, check=False).stderr
            assert why in said and "p%40ss" not in said
    assert corporate.asked == [f"{host}:443"] * 2
    assert home.sql("SELECT kind FROM journal") == [("requests",)]


def test_declared_paths_give_the_text_and_usage_and_a_prompt_stays_text(home):
    home.configure('prices = [{ model = "a/b*", input = 1, output = 10 }]')
    response = {"text": "out.*.t", "usage": {"inputTokens": "n.in", "outputTokens": "n.out"}}
    with Answering({"out": [{"t": "Zü"}, {"t": "rich"}], "n": {"in": 1000, "out": 100}}) as server:
        definition = acme_at(server, response=response)
        done = invoke(home, definition, "--prompt", "-", model="a/b?c", input="$model")
    [sent] = server.received
    assert sent.path == "/v2/deployments/a%2Fb%3Fc"
    assert sent.json["conversation"] == [{"role": "user", "content": "$model"}]
    assert (
        done.stdout == "Zürich\n" and "1,000 tokens in, 100 out (declared), $0.0020" in done.stderr
    )
    assert home.report()["totals"]["cost_usd"] == 0.002


@pytest.mark.parametrize("status", [401, 200])
def test_a_failure_is_one_line_that_hides_the_key_and_bills_nothing(home, status):
    with Answering({"error": f"{KEY} is wrong\x1b[2J"}, status) as server:
        refused = invoke(home, acme_at(server), check=False)
        unset = invoke(home, acme_at(server), env={"ACME_API_KEY": ""}, check=False)
    assert refused.returncode == 1 and f"answered {status}" in refused.stderr
    assert KEY not in refused.stderr and refused.stderr.count("\n") == 1
    assert "ACME_API_KEY is not set" in unset.stderr and len(server.received) == 1
    assert home.sql("SELECT * FROM observations") == []


def test_https_checks_the_certificate(home, tmp_path):
    authority = PrivateAuthority(tmp_path)
    with Answering({}, ssl_context=authority.server_context("127.0.0.1")) as server:
        assert "certificate verify failed" in invoke(home, acme_at(server), check=False).stderr
        assert not server.received
        invoke(home, acme_at(server), env={"SSL_CERT_FILE": str(authority.file)})
    assert len(server.received) == 1


@pytest.mark.parametrize("paths", [{}, {"inputTokens": "misspelt"}, {"inputTokens": "none"}])
def test_a_count_that_is_not_found_is_estimated_and_not_zero(home, paths):
    with Answering({"out": 70, "none": None}) as server:
        definition = acme_at(server, response={"usage": {"outputTokens": "out"} | paths})
        said = json.loads(invoke(home, definition, "--prompt", "hi", "--json").stdout)
    assert (said["input_tokens"], said["output_tokens"], said["evidence"]) == (1, 70, "estimated")


def test_the_names_that_a_call_stores_are_redacted(home):
    home.configure('redact = ["falcon"]')
    with Answering({}) as server:
        invoke(home, acme_at(server), model="falcon-1", cwd=home.repository("falcon"))
    stored = str(
        [home.sql(f"SELECT * FROM {table}") for table in ("sessions", "models", "journal")]
    )
    assert "falcon" not in stored and stored.count("[redacted:") == 3


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("invoke --model unlisted --prompt hi", "Add --provider"),
        ("invoke --provider openai --model any --prompt - <&-", "must hold some text"),
        ("route task --json --needs \udcff", "ask for less"),
    ],
    ids=range(3),
)
def test_a_mistake_gets_one_line_with_its_remedy(home, words, remedy):
    said = home.execute("sh", "-c", f"scrimp {words}", check=False).stderr
    assert remedy in said and said.count("\n") == 1
