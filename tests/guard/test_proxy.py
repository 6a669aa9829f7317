"""The rules as the proxy applies them."""

import json
import time

import pytest

from scrimp.guard.notices import notices
from scrimp.ledger.database import ledger_path
from scrimp.system.secret_names import redacted_name
from support.anthropic_api import AnthropicApi
from support.proxy import ANTHROPIC_HEADERS, eventually, message_request, serving
from support.turns import store, turn

KEY = "ghp_" + "aB3dE5fG7h" * 3 + "123456"
MAIN = ANTHROPIC_HEADERS | {
    "x-claude-code-session-id": "one",
    "x-claude-code-request-class": "main",
}


@pytest.fixture
def api():
    with AnthropicApi() as api:
        yield api


def said(text, role="user"):
    return {"role": role, "content": text}


def step(command="make", result="failed"):
    use = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": command}}
    returned = {"type": "tool_result", "tool_use_id": "t", "content": result}
    return [said([use], "assistant"), said([returned])]


def send(proxy, *messages, kind="main"):
    headers = MAIN | {"x-claude-code-request-class": kind}
    return proxy.send(message_request(messages=messages or [said("hi")]), headers=headers)


def test_by_default_a_secret_goes_through_with_a_warning_that_does_not_hold_it(home, api):
    with serving(home, anthropic=api.url) as proxy:
        assert send(proxy, said("hi"), *step(result=f"a\n{KEY}")).status == 200
    line = home.scrimp("statusline", input='{"session_id": "one"}').stdout
    other = home.scrimp("statusline", input='{"session_id": "two"}').stdout
    for screen in (line, home.scrimp("top").stdout):
        assert "warning: New content holds a secret (github" in screen and KEY not in screen
    assert "secret" not in other


def test_secrets_and_loops_are_judged_only_when_new(home, api):
    home.configure('[guard]\nloop_calls = 3\nblock = ["secret", "loop"]')
    leak, loop = [said("hi"), *step(result=f"\ud83d {KEY}")], [said("hi"), *step() * 3]
    with serving(home, anthropic=api.url) as proxy:
        for blocked in (leak, [*leak, said("go on")], loop):
            assert send(proxy, *blocked).status == 400
        assert not api.received
        for fine in (leak + step("ls"), loop[:-2], [*loop, said("again")], loop + step("ls")):
            assert send(proxy, *fine).status == 200
        assert send(proxy, *loop, said("again"), *step()).status == 200
        assert send(proxy, *leak, kind="compaction").status == 200


def test_a_secret_is_found_at_any_depth(home, api):
    home.configure('[guard]\nblock = ["secret"]')
    deep = "[" * 3000 + json.dumps(KEY) + "]" * 3000
    body = message_request([{"type": "text", "text": "hi", "citations": "DEEP"}])
    with serving(home, anthropic=api.url) as proxy:
        assert proxy.send(body.replace(b'"DEEP"', deep.encode())).status == 400
    assert not api.received


def test_a_budget_blocks_from_the_first_request_and_an_override_lasts_one_prompt(home, api):
    home.configure('[guard]\nday_usd = 0.25\nblock = ["day"]')
    store(turn(round(time.time() * 1000)))
    with serving(home, anthropic=api.url) as proxy:
        refusal = send(proxy)
        error = json.loads(refusal.body)["error"]
        assert (refusal.status, error["type"]) == (400, "invalid_request_error")
        assert send(proxy, kind="compaction").status == 200
        send(proxy)
        home.scrimp(*error["message"].split()[-3:])
        prompts = [said("hi")], [said("hi"), *step()], [said("hi"), *step(), said("more")]
        assert [send(proxy, *messages).status for messages in prompts] == [200, 200, 400]
        home.configure('[guard]\nday_usd = 25\nblock = ["day"]')
        assert send(proxy).status == 200


def test_an_override_is_one_conversations_and_ends_only_when_a_person_writes(home, api):
    def status(session, *messages):
        headers = MAIN | {"x-claude-code-session-id": session}
        return proxy.send(message_request(messages=messages), headers=headers).status

    def followed_by(result, text):
        call, returned = step(result=result)
        return call, said([*returned["content"], {"type": "text", "text": text}])

    home.configure('[guard]\nday_usd = 0.25\nblock = ["day"]')
    store(turn(round(time.time() * 1000)))
    with serving(home, anthropic=api.url) as proxy:
        home.scrimp(*json.loads(send(proxy).body)["error"]["message"].split()[-3:])
        assert status("other", said("hi"), *step()) == 400
        assert status("one", said("hi")) == 200
        assert status("other", said("hi"), *step()) == status("other", said("hi")) == 400
        assert status("one", said("hi"), *followed_by("found", "Tool loaded.")) == 200
        assert status("one", said("hi"), *followed_by("Launching skill: pdf", "Do this.")) == 200
        assert status("one", said("hi"), said("Done.", "assistant"), said("<task>x</task>")) == 400


def test_a_quiet_proxy_learns_of_a_new_budget_and_of_others_spend(home, api):
    with serving(home, anthropic=api.url) as proxy:
        store(turn(round(time.time() * 1000)))
        home.configure('[guard]\nday_usd = 0.25\nblock = ["day"]')
        time.sleep(4)  # Asking sooner would itself start the refresh.
        assert send(proxy).status == 400


def test_a_conversation_is_stopped_by_its_own_spend_and_a_request_by_its_size(home, api):
    limits = 'conversation_usd = 0.001\nsize_tokens = 1000\nblock = ["conversation", "size"]'
    home.configure(f"[guard]\n{limits}")
    with serving(home, anthropic=api.url) as proxy:
        assert send(proxy).status == 200
        eventually(lambda: send(proxy).status == 400)
        assert proxy.send().status == 200
        assert b"limit is 1.0K" in proxy.send(message_request("word " * 2000)).body
    assert {notice.rule for notice in notices() if notice.block} == {"conversation", "size"}


def test_a_conversation_that_only_a_header_names_has_a_budget_too(home, api):
    home.configure('[guard]\nconversation_usd = 1\nblock = ["conversation"]')
    store(turn(tokens=10**6, agent="opencode", session="spent"))
    with serving(home, anthropic=api.url) as proxy:
        for names, status in (
            ({"x-session-id": "spent"}, 400),
            ({"x-session-id": "helper", "x-parent-session-id": "spent"}, 400),
            ({"x-session-id": "fresh"}, 200),
        ):
            assert proxy.send(headers=ANTHROPIC_HEADERS | names).status == status


def test_a_conversation_named_by_the_users_own_secret_keeps_its_budget_and_the_secret(home, api):
    home.configure(
        "redact = ['acme-[0-9]+']\n[guard]\nconversation_usd = 1\nblock = ['conversation']"
    )
    store(turn(tokens=10**6, session=redacted_name("acme-77", ("acme-[0-9]+",))))
    with serving(home, anthropic=api.url) as proxy:
        assert proxy.send(headers=ANTHROPIC_HEADERS | {"x-session-id": "acme-77"}).status == 400
    (notice,) = notices()
    assert notice.session.startswith("[redacted:custom]")


def test_no_fault_fails_a_request(home, api):
    home.configure('[guard]\nday_usd = 5\nblock = ["day", "secret", "loop"]')
    ledger_path().mkdir(parents=True)
    ledger_path().with_name("guard").touch()
    with serving(home, anthropic=api.url) as proxy:
        odd = said("hi", "assistant") | {"tool_calls": [3]}
        assert send(proxy, said("hi"), odd, said([])).status == 200
        assert send(proxy, said(KEY)).status == 400
