"""One text, sent cut on some branches and whole on others. Each branch keeps what it was sent."""

import copy
import re
import shutil
from itertools import permutations

import pytest

from scrimp.ledger.cuts import Cuts
from scrimp.proxy import shortener
from scrimp.system.receipts import read_receipt, receipts_folder
from scrimp.wire import items
from support.dialects import DIALECTS, ChatTalk, Talk
from support.in_process import proxying
from support.strict_api import Client, StrictApi, results
from support.tool_texts import TESTS, module

FILES = "".join(f"src/{n}.py\n```python\n{module(n)}```\n\n" for n in ("cart", "tax", "login"))


def twins(dialect, api, chat):
    talk = dialect(api, tools=not chat)
    if chat:
        talk.items = [talk.said(FILES + "Why does cart.py fail?")]
    else:
        talk.add("bash", TESTS, command="go test -v ./...")
    twin = copy.copy(talk)
    twin.items = list(talk.items)
    return {"lean": talk, "safe": twin}


def send(api, talk, profile, reply=None):
    """Through a new proxy, as after a restart. Gives whether anything was cut."""
    if reply:
        talk.items += [talk.said(reply, False), talk.said("Go on.")]
    with proxying(api, profile=profile, cache_markers=False) as proxy:
        talk.send(proxy)
    return api.received[-1].json[talk.field] != talk.items


@pytest.mark.parametrize("chat", [True, False], ids=["chat", "result"])
@pytest.mark.parametrize("dialect", [*DIALECTS, Talk])
def test_each_branch_keeps_what_it_was_first_sent_under_every_profile(dialect, chat):
    with dialect.Api() as api:
        talks = twins(dialect, api, chat)
        for profile, talk in talks.items():
            assert send(api, talk, profile) == (profile == "lean")
            assert send(api, talk, profile, f"Read under {profile}.") == (profile == "lean")
        assert not send(api, talks["safe"], "lean", "More.")
        assert send(api, talks["lean"], "safe", "More.")


@pytest.mark.parametrize("order", list(permutations(["lean", "safe"])))
@pytest.mark.parametrize("same_reply", [True, False])
def test_two_branches_may_both_be_waiting_and_may_get_the_same_reply(order, same_reply):
    with ChatTalk.Api() as api:
        talks = twins(ChatTalk, api, chat=True)
        assert [send(api, talk, profile) for profile, talk in talks.items()] == [True, False]
        for profile in order * 2:
            reply = "Done." if same_reply else f"Read under {profile}."
            assert send(api, talks[profile], profile, reply) == (profile == "lean")


def test_a_branch_from_before_the_cut_never_gets_it():
    with StrictApi() as api:
        with proxying(api) as proxy:
            (client := Client()).say(proxy)
            client.use(proxy, "Bash", TESTS, command="go test -v ./...")
            rewound = client.fork()
            client.use(proxy, "Bash", "ok", command="true")
        with proxying(api, profile="lean") as proxy:
            del rewound.messages[-1]
            rewound.send(proxy)
            rewound.use(proxy, "Bash", "ok", command="true")
            assert results(api.received[-1].json)[0]["content"] != TESTS
            client.say(proxy)
            assert results(api.received[-1].json)[0]["content"] == TESTS


def test_every_reply_to_a_cut_keeps_it():
    with ChatTalk.Api() as api:
        talks = twins(ChatTalk, api, chat=False).values()
        with proxying(api, profile="lean") as proxy:
            for talk in talks:
                talk.send(proxy)
        assert all(send(api, talk, "safe", f"Reply {n}.") for n, talk in enumerate(talks))


def test_a_cut_outlives_an_upgrade_that_describes_calls_differently(monkeypatch):
    with StrictApi() as api:
        with proxying(api, profile="lean") as proxy:
            (client := Client()).say(proxy)
            client.use(proxy, "Bash", TESTS, command="go test -v ./...")
            client.use(proxy, "Bash", "ok", command="just lint")
            sent = results(api.received[-1].json)[0]["content"]
        monkeypatch.setattr(items, "subject", lambda _: "just lint")
        with proxying(api, profile="lean") as proxy:
            client.say(proxy)
            assert results(api.received[-1].json)[0]["content"] == sent != TESTS


def test_of_two_proxies_that_cut_at_once_both_send_the_first_cut(monkeypatch):
    keep = shortener.Shortener.keep

    def overtaken(self, followed, cuts, moved):
        Cuts().put({}, {followed.secrets[cut.result]: b"The other's cut." for cut in cuts})
        return keep(self, followed, cuts, moved)

    monkeypatch.setattr(shortener.Shortener, "keep", overtaken)
    with ChatTalk.Api() as api, proxying(api, profile="lean") as proxy:
        (talk := ChatTalk(api)).use(proxy, "bash", TESTS, command="go test -v ./...")
        assert talk.results() == ["The other's cut."]
        talk.say(proxy)
        assert talk.results() == ["The other's cut."]


def test_a_copy_that_was_pruned_is_saved_again_while_a_cut_names_it(clock):
    with ChatTalk.Api() as api, proxying(api, profile="lean") as proxy:
        (talk := ChatTalk(api)).use(proxy, "bash", TESTS, command="go test -v ./...")
        talk.say(proxy)
        shutil.rmtree(receipts_folder())
        clock.pause(2)
        talk.say(proxy)
    name = re.search(r"scrimp receipts (\w+)", talk.results()[0])[1]
    assert read_receipt(name)[1] == TESTS.encode()
