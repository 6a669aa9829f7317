"""The lean profile on OpenAI's and Gemini's APIs. TokenTamer skips their tool histories."""

import asyncio
import json
import uuid

import aiohttp
import pytest

from scrimp.system.faults import faults_path
from support.catalogues import Answering
from support.dialects import DIALECTS, KEY, ChatTalk, GeminiTalk, ResponsesTalk, Talk
from support.in_process import proxying
from support.openai_api import OpenAiApi
from support.proxy import exchanges
from support.tool_texts import TESTS, module

every_api = pytest.mark.parametrize("dialect", DIALECTS)


def run_tests(talk, proxy, text=TESTS):
    talk.use(proxy, "bash", text, command="go test -v ./...")


def read(talk, proxy, text, path="/src/shop.py", **more):
    talk.use(proxy, "read_file", text, file_path=path, **more)


@every_api
def test_a_cut_changes_nothing_else_and_is_repeated_under_any_profile(dialect):
    """Headroom 327 and 2251."""
    with dialect.Api() as api:
        talk = dialect(api)
        with proxying(api, profile="lean", cache_markers=False) as proxy:
            run_tests(talk, proxy, TESTS + "\ud83d")
        (short,) = talk.results()
        assert len(short) < len(TESTS) / 4
        assert "sum_test.go:9: got 3, want 4" in short
        assert json.dumps(api.received[-1].json) == json.dumps(talk.body()).replace(
            json.dumps(TESTS + "\ud83d"), json.dumps(short)
        )
        assert json.dumps(talk.items[1]).encode() in api.received[-1].body
        with proxying(api, profile="observe") as proxy:
            run_tests(talk, proxy, TESTS + "\ud83d")
        assert talk.results() == [short, TESTS + "\ud83d"]


@pytest.mark.parametrize("dialect", [ChatTalk, GeminiTalk])
def test_ids_that_recur_do_not_carry_a_cut_to_another_result(dialect):
    with dialect.Api() as api, proxying(api, profile="lean") as proxy:
        talk, other = dialect(api), dialect(api)
        talk.new_id = other.new_id = lambda: "call_0"
        for _ in range(3):
            read(talk, proxy, module("shop"))
        talk.say(proxy)
        first, second, third = talk.results()
        assert (first, third) == (module("shop"), module("shop"))
        assert "same as in" in second
        read(other, proxy, module("shop"))
        assert other.results() == [module("shop")]


@pytest.mark.parametrize("dialect", [ChatTalk, GeminiTalk])
def test_safe_never_gets_the_cut_of_another_conversation_with_the_same_result(dialect):
    with dialect.Api() as api:
        for profile in ("lean", "safe"):
            with proxying(api, profile=profile) as proxy:
                talk = dialect(api)
                talk.new_id = lambda: "call_0"
                run_tests(talk, proxy)
            assert (talk.results() == [TESTS]) == (profile == "safe")


def test_an_item_of_an_unknown_shape_does_not_undo_a_cut():
    with OpenAiApi() as api, proxying(api, profile="lean") as proxy:
        run_tests(talk := ResponsesTalk(api), proxy)
        before = talk.results()
        talk.items.append({"type": "function_call", "name": "new", "arguments": {"a": 1}})
        talk.say(proxy)
    assert talk.results() == before != [TESTS]


@pytest.mark.parametrize(
    ("script", "is_cut"),
    [
        ('text(await tools.exec_command({cmd: "go test -v"}))', True),
        (
            'await tools.exec_command({cmd: "ls"}); await tools.exec_command({cmd: "cat log"})',
            False,
        ),
        ('text(await tools.exec_command({cmd: "ls; cat log"}))', False),
        ("text(await tools.exec_command({cmd: commands[0]}))", False),
        ("text(await tools.mcp__ci__log({}))", False),
    ],
)
def test_a_script_is_cut_only_if_it_surely_ran_commands(script, is_cut):
    """Headroom 3237 and 1237."""
    printed = {"chunk_id": "e19161", "exit_code": 1, "output": TESTS}
    texts = "Script completed\nOutput:\n", json.dumps(printed, separators=(",", ":"))
    output = [{"type": "input_text", "text": text} for text in texts]
    with OpenAiApi() as api, proxying(api, profile="lean") as proxy:
        talk = ResponsesTalk(api)
        talk.items += [
            {"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": script},
            {"type": "custom_tool_call_output", "call_id": "c", "output": output},
        ]
        talk.send(proxy)
    ((header, sent),) = talk.results()
    assert (header, json.loads(sent["text"]) | {"output": TESTS}) == (output[0], printed)
    assert (len(sent["text"]) < len(TESTS) / 4) == is_cut


@pytest.mark.parametrize("socket", [True, False], ids=["socket", "http"])
def test_a_chained_result_is_cut_and_so_is_the_full_history_that_follows(home, socket):
    talk_id = uuid.uuid4().hex

    async def converse(proxy):
        url = f"http://127.0.0.1:{proxy.port}/v1/responses"
        async with aiohttp.ClientSession(headers=KEY | {"session-id": talk_id}) as session:
            connection = socket and await session.ws_connect(url)

            async def create(items, previous):
                body = {"model": talk.model, "input": items, "previous_response_id": previous}
                if not connection:
                    return await (await session.post(url, json=body)).json()
                await connection.send_json(body | {"type": "response.create", "store": False})
                while (event := await connection.receive_json())["type"] != "response.completed":
                    pass
                return event["response"]

            talk.items = [talk.said('CALL bash {"command": "go test -v"}\n')]
            reply = await create(talk.items, None)
            id = reply["output"][-1]["call_id"]
            result = {"type": "function_call_output", "call_id": id, "output": TESTS}
            talk.items += [*reply["output"], result]
            talk.items += (await create([result], reply["id"]))["output"]

    with OpenAiApi() as api:
        talk = ResponsesTalk(api)
        with proxying(api, profile="lean") as proxy:
            asyncio.run(converse(proxy))
        (result,) = api.received[-1].json["input"]
        assert len(result["output"]) < len(TESTS) / 4
        assert exchanges(home)[-1]["saving"]["removed"] > 500
        with proxying(api) as proxy:
            talk.say(proxy)
    assert talk.results() == [result["output"]]


def test_a_reply_with_no_id_is_the_history_of_no_other_request():
    usage = {"input_tokens": 9, "output_tokens": 1}
    with Answering({"object": "response", "usage": usage}) as api, proxying(api) as proxy:
        (first := ResponsesTalk(api)).say(proxy)
        Talk(api).say(proxy)
    assert first.items[0]["content"].encode() not in api.received[-1].body


@every_api
def test_the_baseline_keeps_the_cache_that_the_provider_makes_by_itself(home, dialect):
    with dialect.Api() as api, proxying(api, profile="lean") as proxy:
        run_tests(talk := dialect(api), proxy)
        talk.say(proxy)
    first, second = (exchange["saving"] for exchange in exchanges(home))
    assert first["baseline"][2] in (9128, 9101)
    assert 9000 + 0.8 * first["removed"] < second["baseline"][2] < 9300 + first["removed"]


OLD, NEW = module("shop"), module("shop", "other")


def unseen_history(api, *reads, dialect=ChatTalk, **options):
    """Made without the proxy."""
    talk = dialect(api, **options)
    for tool, text, more in reads:
        talk.add(tool, text, file_path="/src/shop.py", **more)
    return talk


@pytest.mark.parametrize("dialect", [*DIALECTS, Talk])
def test_a_superseded_read_becomes_a_skeleton_for_good_but_not_after_a_rewind(dialect):
    with dialect.Api() as api:
        reads = ("read_file", OLD, {}), ("read_file", NEW, {})
        talk = unseen_history(api, *reads, dialect=dialect, model=dialect.unbound)
        with proxying(api, profile="lean") as proxy:
            talk.say(proxy)
        old, new = talk.results()
        assert (new, old[:8]) == (NEW, "[scrimp:")
        assert len(old) < len(OLD) / 2
        assert "def shop_7(request):" in old
        with proxying(api, profile="observe") as proxy:
            talk.say(proxy)
            assert talk.results() == [old, NEW]
            del talk.items[3:]
            talk.say(proxy)
            assert talk.results() == [OLD]


@pytest.mark.parametrize(
    ("later", "model", "settings"),
    [
        (("replace", "The file was updated. " * 500, {}), "gpt-5.5", {}),
        (("read_file", NEW, {"offset": 10}), "gpt-5.5", {}),
        (("read_file", "Error: no such file", {}), "gpt-5.5", {}),
        (("read_file", "IMPORTANT: The file content has been truncated.\n" + NEW, {}), "o3", {}),
        (("read_file", NEW + "\n(Output capped at 50 KB. Showing lines 1-88.)", {}), "o3", {}),
        (("read_file", NEW, {}), "gpt-6.2-sol", {}),
        (("read_file", NEW, {}), "unheard-of", {}),
        (("read_file", NEW, {}), "gpt-5.5", {"tool_compression": False}),
    ],
    ids=["edit", "range", "failure", "truncated", "capped", "bound", "maybe bound", "switched off"],
)
def test_the_only_whole_copy_stays_and_so_does_anything_bound(later, model, settings):
    """TokenTamer takes an edit's acknowledgement for a newer read."""
    with OpenAiApi() as api, proxying(api, profile="lean", **settings) as proxy:
        (talk := unseen_history(api, ("read_file", OLD, {}), later, model=model)).say(proxy)
    assert talk.results() == [OLD, later[1]]


def test_a_warm_cache_is_left_alone_until_it_is_cold(clock):
    with OpenAiApi() as api, proxying(api, profile="lean") as proxy:
        talk = ChatTalk(api, "gpt-5.6")
        read(talk, proxy, OLD)
        read(talk, proxy, NEW)
        clock.pause(20)
        talk.say(proxy)
        assert talk.results() == [OLD, NEW]
        clock.pause(40)
        talk.say(proxy)
    assert [text[:8] for text in talk.results()] == ["[scrimp:", NEW[:8]]


def test_a_large_batch_goes_while_the_cache_is_warm_and_a_new_read_never_points_into_it():
    with OpenAiApi() as api, proxying(api, profile="lean") as proxy:
        talk, versions = ChatTalk(api, "gpt-5.5"), [module("shop", f"v{n}", 60) for n in range(6)]
        for text in versions:
            read(talk, proxy, text)
        read(talk, proxy, versions[0], "/src/copy.py")
    sent = talk.results()
    assert "skeleton" in sent[0]
    assert sent[-2:] == [versions[-1], versions[0]]


def test_a_read_that_a_pointer_relies_on_stays(clock):
    with OpenAiApi() as api, proxying(api, profile="lean") as proxy:
        talk = ChatTalk(api, "gpt-5.6")
        read(talk, proxy, OLD)
        read(talk, proxy, OLD + "# more\n")
        before = talk.results()
        clock.pause(60)
        talk.say(proxy)
    assert len(before[1]) < len(OLD) / 4
    assert talk.results() == before


NAMES = "cart", "mail", "tax", "stock", "login", "audit", "refund", "ship", "coupon", "search"
FILES = "".join(f"src/{name}.py\n```python\n{module(name)}```\n\n" for name in NAMES)


@pytest.mark.parametrize("dialect", [*DIALECTS, Talk])
def test_plain_chat_about_one_file_among_ten_shrinks_by_60_percent_for_good(dialect):
    with dialect.Api() as api:
        talk = dialect(api, tools=False)
        with proxying(api, profile="lean") as proxy:
            talk.say(proxy, FILES + "Why does stock.py fail?")
        first = api.received[-1]
        assert len(first.body) < 0.4 * len(json.dumps(talk.body()))
        assert json.dumps(module("stock"))[1:-1].encode() in first.body
        with proxying(api, profile="observe") as proxy:
            talk.say(proxy, "And login.py?")
            assert talk.texts(api.received[-1])[:3] == talk.texts(first)
        with proxying(api, profile="lean") as proxy:
            dialect(api, tools=False).say(proxy, FILES + "Why does login.py fail?")
        assert json.dumps(module("login"))[1:-1].encode() in api.received[-1].body


@pytest.mark.parametrize(
    ("tools", "headers", "profile"),
    [(True, {}, "lean"), (False, {"user-agent": "Aider/1"}, "lean"), (False, {}, "safe")],
)
def test_an_agents_user_text_is_never_touched(tools, headers, profile):
    with OpenAiApi() as api, proxying(api, profile=profile) as proxy:
        talk = ChatTalk(api, tools=tools, headers=headers)
        talk.say(proxy, FILES + "Why does stock.py fail?")
    assert api.received[-1].json["messages"] == talk.items


def test_a_semantic_model_that_is_not_on_disk_leaves_the_ranking_to_words():
    with OpenAiApi() as api, proxying(api, profile="lean", semantic_model="~/none") as proxy:
        ChatTalk(api, tools=False).say(proxy, FILES + "Why does stock.py fail?")
    assert len(api.received[-1].body) < 0.4 * len(FILES)
    assert "semantic model" in faults_path().read_text()
