import json

from support.logged import START, columns, counts, iso, threads


def prompt(n):
    return {"role": "user", "messageId": n, "meta": {"sentAt": START + n * 1000}}


def reply(n, model="claude-opus-4-5"):
    usage = {"model": model, "inputTokens": 10, "outputTokens": n}
    cache = {"cacheCreationInputTokens": 5, "cacheReadInputTokens": 70}
    return {"role": "assistant", "messageId": n, "usage": usage | cache}


def event(n, kind="inference", **fields):
    named = {"id": f"e{n}", "timestamp": iso(n), "operationType": kind, "toMessageId": n}
    return named | {"model": "gpt-5", "tokens": {"input": 10, "output": n}} | fields


def save(home, name, messages, events=(), **fields):
    thread = {"id": name, "created": START, "messages": messages, "usageLedger": {"events": events}}
    thread["env"] = {"initial": {"trees": [{"uri": "file:///srv/my%20app"}]}}
    home.write(f".local/share/amp/threads/{name}.json", json.dumps(thread | fields))


def test_replies_take_their_times_from_the_ledger(home):
    save(home, "T-1", [prompt(0), reply(1), reply(2, "gpt-5")], [event(1), event(2)])
    assert counts(home) == [(10, 5, 70, 1), (15, 0, 70, 2)]
    assert columns(home, "at") == [(START + 1000,), (START + 2000,)]


def test_tools_subagents_and_forks_count_once(home):
    save(home, "T-3", [prompt(0), reply(1), prompt(5), reply(6)], [event(6)], forkPointIndex=1)
    tools = [event(2, "oracle"), event(4, "subagent", subagentThreadID="T-2")]
    save(home, "T-1", [prompt(0), reply(1)], [event(1), *tools])
    save(home, "T-2", [prompt(2), reply(3)], [event(3)], mainThreadID="T-1")
    assert columns(home, "output") == [(1,), (2,), (3,), (6,)]
    assert [row[0] for row in threads(home)] == ["T-1", "T-1", "T-1", "T-3"]
    assert threads(home)[2] == ("T-1", "/srv/my app", "T-2", "")


def test_an_edited_prompt_is_paid_for_again(home):
    for sent in (0, 30):
        save(home, "T-1", [prompt(sent), reply(1)], title="x" * sent)
        home.index()
    assert columns(home, "at") == [(START,), (START + 30_000,)]


def test_a_bad_message_or_event_is_named_and_the_rest_are_read(home):
    events = [event(1, timestamp="soon"), event(4, "oracle")]
    save(home, "T-1", [prompt(0), reply(1), reply(-1), reply(2)], events)
    assert "timestamp" in "".join(home.index().problems.values())
    assert home.counts()["output_tokens"] == 7
