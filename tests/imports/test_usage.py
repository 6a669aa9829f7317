"""`scrimp import` of tokensniff's history, and of saved responses."""

import json
import os
from urllib.request import Request, urlopen

import pytest

from scrimp.imports.importer import import_paths
from support.anthropic_api import AnthropicApi
from support.gemini_api import GeminiApi
from support.openai_api import OpenAiApi
from support.proxy import message_request, serving
from support.turns import at, store, turn

NOON = at("2026-10-01T12:00Z")
#: 25,000 read from the cache at $0.30 a million, 13,000 of input at $3 and 500 of output at $15.
ROW = {"d": "2026-10-01", "ts": NOON, "s": "one", "t": 1, "m": "claude-sonnet-4-6"}
ROW |= {"tk": 38_500, "c": 0.054, "cr": 25_000, "th": 100}


def take(*paths, dry_run=False):
    (imported,) = import_paths(paths, dry_run, with_keys=False)
    return imported


def test_a_row_keeps_its_total_and_its_cost_and_is_marked_estimated(home):
    home.write(".tokensniff/status/history.ndjson", [ROW])
    assert take(dry_run=True).added == 1
    assert home.counts()["requests"] == 0
    assert "1 request" in home.scrimp("import").stdout
    home.write(".tokensniff/status/history.ndjson", [ROW], append=True)
    assert (take().requests, take().added) == (2, 0)

    totals = home.report()["totals"]
    counts = [totals[f"{kind}_tokens"] for kind in ("input", "cache_read", "output")]
    assert (counts, totals["cost_usd"]) == ([13_000, 25_000, 500], 0.054)
    assert home.sql("SELECT source, evidence FROM turns") == [("import", "estimated")]


@pytest.mark.parametrize("odd", [{"c": 0}, {"c": 99}, {"c": 1e-9}, {"m": "nobody-knows"}])
def test_the_total_stays_exact_whatever_the_cost(home, odd):
    take(home.write("history.ndjson", [ROW | odd]))
    totals = home.report()["totals"]
    assert (totals["total_tokens"], totals["cache_read_tokens"]) == (38_500, 25_000)
    assert (totals["cost_usd"] is None) == ("m" in odd)


def test_bad_lines_are_counted_and_the_rest_are_taken(home):
    lines = [json.dumps(ROW), "", "{", json.dumps(ROW | {"cr": 10**6}), json.dumps(ROW | {"t": 2})]
    imported = take(home.write("history.ndjson", "\ufeff" + "\r\n".join(lines)))
    assert (imported.added, imported.skipped, imported.first_skipped[:7]) == (2, 2, "line 3:")


@pytest.mark.parametrize("logs_first", [True, False])
def test_a_conversation_in_the_logs_counts_from_the_logs_alone(home, logs_first):
    path = home.write("history.ndjson", [ROW, ROW | {"s": "gone", "tk": 30_000}])
    steps = [lambda: store(turn(NOON + 5000, 1000)), lambda: take(path)]
    for step in [*(steps if logs_first else steps[::-1]), steps[1]]:
        step()
    assert home.report()["totals"]["total_tokens"] == 31_000


def test_rows_from_before_the_proxy_saw_a_conversation_stay(home):
    store(turn(NOON + 1000, 1000, source="proxy"))
    assert take(home.write("history.ndjson", [ROW, ROW | {"ts": NOON + 2000}])).added == 1


def test_a_logged_request_under_another_name_stands_for_one_row(home):
    store(turn(NOON + 5000, 700, session="elsewhere"))
    same = ROW | {"tk": 700, "cr": 0}
    path = home.write("history.ndjson", [same, same | {"t": 2}])
    assert [take(path).added, take(path).added] == [1, 0]
    assert home.counts()["requests"] == 2


def post(url, body):
    with urlopen(Request(url, json.dumps(body).encode())) as response:
        return response.read()


def requests_of(kind):
    said = [{"role": "user", "content": "hi"}]
    if kind is GeminiApi:
        body = {"contents": [{"role": "user", "parts": [{"text": "hi"}]}]}
        methods = ("generateContent", "streamGenerateContent?alt=sse")
        return [(f"/v1beta/models/gemini-2.5-pro:{method}", body) for method in methods]
    bodies = {"/v1/messages": {"model": "claude-sonnet-4-6", "messages": said}}
    if kind is OpenAiApi:
        counted = {"stream_options": {"include_usage": True}}
        bodies = {
            "/v1/chat/completions": {"model": "gpt-4o", "messages": said, **counted},
            "/v1/responses": {"model": "gpt-4o", "input": said},
        }
    return [(path, b | {"stream": on}) for path, b in bodies.items() for on in (False, True)]


@pytest.mark.parametrize("kind", [AnthropicApi, OpenAiApi, GeminiApi])
def test_a_folder_of_responses_equals_what_was_served(home, kind):
    with kind() as api:
        for number, (path, body) in enumerate(requests_of(kind)):
            reply = post(api.url + path, body)
            home.write(f"saved/{number}/request.json", json.dumps(body))
            home.write(f"saved/{number}/reply", reply)
            home.write(f"saved/copy-{number}", reply)
    imported = take(home.path / "saved")
    assert imported.added == imported.skipped == api.served["requests"]
    assert take((home.path / "saved").rename(home.path / "moved")).added == 0
    assert home.counts() == api.served


def test_a_response_that_the_proxy_saw_counts_once(home):
    with AnthropicApi() as api, serving(home, anthropic=api.url) as proxy:
        path = home.write("reply.sse", proxy.send(message_request()).body)
    assert take(path).added == 0
    assert home.counts() == api.served
    assert home.sql("SELECT source FROM turns") == [("proxy",)]


@pytest.mark.parametrize("steps", [["."], ["history", "saved"], ["saved", "history"]])
def test_a_row_and_the_saved_response_of_its_request_count_once(home, steps):
    usage = {"input_tokens": 13_000, "cache_read_input_tokens": 25_000, "output_tokens": 500}
    reply = {"id": "msg_01" + "a" * 22, "type": "message", "model": ROW["m"], "usage": usage}
    saved = home.write("old/saved/reply.json", json.dumps(reply))
    os.utime(saved, (NOON // 1000, NOON // 1000))
    home.write("old/history", [ROW, ROW | {"t": 2}])
    for step in steps * 2:
        import_paths([home.path / "old" / step], dry_run=False, with_keys=False)
    estimated = home.sql("SELECT evidence FROM turns").count(("estimated",))
    assert (home.counts()["requests"], estimated) == (2, 1 + (steps[0] == "history"))
