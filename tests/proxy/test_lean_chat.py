"""Skeletons in plain chat: the way back to the whole text, and a parser that fails."""

import json

import pytest

from scrimp.proxy import skeletons
from scrimp.shrink.skeleton import skeleton
from scrimp.system.faults import faults_path
from support.dialects import DIALECTS, KEY, ChatTalk, ResponsesTalk, Talk
from support.in_process import proxying
from support.openai_api import OpenAiApi
from support.proxy import serving
from support.tool_texts import module

FILES = "".join(f"src/{n}.py\n```python\n{module(n)}```\n\n" for n in ("cart", "tax", "login"))
ASKED = FILES + "Why does cart.py fail?"


@pytest.mark.parametrize("dialect", [*DIALECTS, Talk])
def test_naming_a_skeleton_later_supplies_the_file_once_and_for_good(dialect):
    with dialect.Api() as api:
        talk = dialect(api, tools=False)
        with proxying(api, profile="lean") as proxy:
            talk.say(proxy, ASKED)
        with proxying(api, profile="safe") as proxy:
            talk.say(proxy, "And login.py?")
        before = talk.texts(api.received[-1])
        assert module("login") not in before[2]
        assert before[4].startswith("And login.py?")
        assert [module(n) in before[4] for n in ("cart", "tax", "login")] == [False, False, True]
        with proxying(api, profile="observe") as proxy:
            talk.say(proxy, "Compare login.py with cart.py.")
        assert talk.texts(api.received[-1]) == [*before, "Done.", "Compare login.py with cart.py."]


@pytest.mark.parametrize(
    ("reply", "answer"), [("Please show me src/tax.py.", "Sure."), ("Done.", "Now all the files.")]
)
def test_the_model_can_ask_by_name_and_the_user_for_everything(reply, answer):
    with OpenAiApi() as api, proxying(api, profile="lean") as proxy:
        (talk := ChatTalk(api, tools=False)).say(proxy, ASKED)
        talk.items += [talk.said(reply, False), talk.said(answer)]
        talk.send(proxy)
    assert module("tax") in talk.texts(api.received[-1])[-1]


def test_each_skeleton_is_among_the_savings_once(home):
    with OpenAiApi() as api, serving(home, "--profile", "lean", openai=api.url) as proxy:
        (talk := ChatTalk(api, tools=False)).say(proxy, ASKED)
        talk.say(proxy, "Thanks.")
    rows = home.sql("SELECT subject, cuts, before, before - after FROM cut_sizes ORDER BY subject")
    assert [row[:3] for row in rows] == [
        (f"src/{n}.py", 1, len(module(n))) for n in ("login", "tax")
    ]
    (sent,) = (text for text in talk.texts(api.received[0]) if "cart.py" in text)
    assert sum(row[3] for row in rows) == len(ASKED) - len(sent) > 0


def test_a_chained_request_that_is_tried_again_gets_the_file_again():
    with OpenAiApi() as api, proxying(api, profile="lean") as proxy:

        def send(text, previous=None):
            body = {"model": "gpt-5.5", "input": [{"role": "user", "content": text}]}
            body["previous_response_id"] = previous
            return json.loads(proxy.send(json.dumps(body).encode(), "/v1/responses", KEY).body)

        first = send(ASKED)["id"]
        for _ in range(2):
            send("And tax.py?", first)
            assert module("tax") in api.received[-1].json["input"][0]["content"]


def test_an_input_that_is_a_bare_string_is_sent_as_it_later_is_in_a_list():
    with OpenAiApi() as api, proxying(api, profile="lean") as proxy:
        talk = ResponsesTalk(api, tools=False)
        proxy.send(json.dumps({"model": talk.model, "input": ASKED}).encode(), talk.path, KEY)
        first = api.received[-1].json["input"]
        talk.items = [talk.said(ASKED)]
        talk.say(proxy)
    later = talk.texts(api.received[-1])[0]
    assert first in (later, [talk.said(later)])


def test_aiders_files_stay_whole_though_no_header_names_it():
    with OpenAiApi() as api, proxying(api, profile="lean") as proxy:
        talk = ChatTalk(api, tools=False, headers={"user-agent": "litellm/1.80"})
        added = "I have *added these files to the chat* so you can go ahead and edit them.\n\n"
        talk.say(proxy, added + ASKED)
    assert api.received[-1].json["messages"] == talk.items


def test_a_parser_that_stalls_leaves_the_files_whole(monkeypatch):
    monkeypatch.setattr(skeletons, "DEADLINE_S", 1e-4)
    monkeypatch.setattr(skeletons, "DEADLINE_S_PER_CHARACTER", 0)
    with OpenAiApi() as api, proxying(api, profile="lean") as proxy:
        (talk := ChatTalk(api, tools=False)).say(proxy, ASKED)
    assert api.received[-1].json["messages"] == talk.items
    assert "crashed or stalled" in faults_path().read_text()


def test_a_parser_that_died_is_replaced(monkeypatch):
    monkeypatch.setattr(skeletons, "REST_S", 0)
    make, text = skeletons.Skeletons(), module("cart") + "# é\n"
    assert make(text, "a.py", False, True) == skeleton(text, "a.py") != text
    make.process.kill()
    assert [make(text, "a.py", False, True) for _ in range(2)] == [text, skeleton(text, "a.py")]
    make.close()
