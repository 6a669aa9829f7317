import json
import shlex
import time
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from scrimp.core.tokens import estimate
from scrimp.core.turn import Entry, Findings, Payer, Quota, Thread, Turn, Usage
from scrimp.ledger.calendar import Calendar
from scrimp.ledger.database import open_ledger, transaction
from scrimp.ledger.writer import record
from scrimp.pricing.catalogue import Catalogue
from scrimp.pricing.rates import usd
from scrimp.reports.advice import advice
from support.turns import at, store, turn

MODEL = "claude-sonnet-4-6"  # $3 in, $3.75 or $6 to write, $0.30 to read, $15 out
NOW, MINUTE, DAY = at("2026-10-20T12:00Z"), 60_000, 86_400_000
_keys = count()


def sized(kind, tokens, name="", detail=""):
    return Entry(kind, tokens * 10**6 // estimate(10**6, MODEL), name, detail), tokens


def conversation(pauses, loaded=(), grow=2000, lifetime=5, start=NOW - DAY, calls="", **where):
    """As a provider would bill it. Each pause, in minutes, ends with the person writing."""
    thread = Thread(**{"agent": "claude", "session": "one", "project": "/srv/shop"} | where)
    turns, held, now = [], 0, start
    new = [sized("system", 10_000), *loaded]
    for pause in (0, *pauses):
        now += int(pause * MINUTE)
        new += [sized("result", grow, calls or "Read"), sized("user", 50)]
        prompt = held + sum(tokens for _, tokens in new)
        read = held if pause < lifetime else 0
        written = prompt - read
        usage = Usage(0, written, read, 0, written * (lifetime > 5)) if lifetime else Usage(prompt)
        turns.append(Turn(f"a{next(_keys)}", now, thread, MODEL, usage, "", [e for e, _ in new]))
        held, new = prompt, []
    return turns


def bill(turns):
    card = Catalogue().card(MODEL, "", Calendar().day(NOW))
    return sum(card.rates(turn.usage.prompt, turn.at).cost(turn.usage) for turn in turns)


def advised(only=None):
    with open_ledger() as db:
        return {each.rule: each for each in advice(db, Calendar(), NOW, only)}


SERVER = sized("tools", 20_000, "github")
NOTES = sized("instructions", 10_000, "", "/srv/shop/my notes/CLAUDE.md")


def test_an_unused_server_is_priced_with_the_cache():
    store(*conversation([1] * 20, [SERVER]))
    found = advised()["unused_mcp_server"]
    assert usd(found.saving) == pytest.approx(20_000 * (3.75 + 20 * 0.3) / 1e6, rel=0.01)
    assert found.command == "cd /srv/shop && claude mcp remove github"


@pytest.mark.parametrize(
    ("agent", "server", "command"),
    [
        ("claude", "a b; touch $x", ["claude", "mcp", "remove", "a b; touch $x"]),
        ("codex", "--help", ["codex", "mcp", "remove", "--", "--help"]),
        ("gemini", "db", ["gemini", "mcp", "remove", "--scope", "user", "db"]),
        ("claude", "plugin_tools_db", ["/mcp"]),
    ],
)
def test_each_agent_has_its_own_removal(agent, server, command):
    for project in ("/srv/a", "/srv/b"):
        loaded = [sized("tools", 20_000, server)]
        store(*conversation([1], loaded, agent=agent, project=project, session=project))
    assert shlex.split(advised()["unused_mcp_server"].command) == command


def test_a_server_that_another_project_calls_is_kept():
    store(*conversation([1] * 5, [SERVER]))
    store(*conversation([1], [SERVER], calls="mcp__github__pr", session="two", project="/srv/b"))
    assert advised() == advised({"project": ["/srv/shop"]}) == {}


def test_what_has_been_dealt_with_is_not_advised():
    store(*conversation([1, 10] * 5, [SERVER, NOTES], start=NOW - 2 * DAY))
    assert {*advised()} == {"unused_mcp_server", "large_instructions", "cache_expiry"}
    store(*conversation([1], lifetime=60, session="two"))
    assert advised() == {}


def test_older_conversations_do_not_count():
    store(*conversation([1, 10] * 5, [SERVER], start=NOW - 31 * DAY))
    assert advised() == {}


def test_the_long_lifetime_is_net_of_every_dearer_write():
    pauses, busy = [1, 10, 1, 30, 90, 1], [1] * 10
    turns = conversation(pauses, grow=9000) + conversation(busy, session="two")
    store(*turns)
    better = conversation(pauses, grow=9000, lifetime=60) + conversation(busy, lifetime=60)
    assert (advised().get("cache_expiry"), bill(turns) < bill(better)) == (None, True)

    store(*(more := conversation([20] * 9, session="three")))
    better += conversation([20] * 9, lifetime=60)
    assert advised()["cache_expiry"].saving == bill(turns + more) - bill(better)
    assert "11 pauses" in advised()["cache_expiry"].reason


def test_caching_is_priced_as_the_provider_would():
    pauses = [1, 1, 10, 1, 1, 1]
    store(*(turns := conversation(pauses, lifetime=0, agent="aider")))
    found = advised()["not_cached"]
    assert found.saving == bill(turns) - bill(conversation(pauses))
    assert found.command == "aider --cache-prompts"


def test_declared_counts_say_nothing_of_the_cache():
    turns = conversation([1] * 9, lifetime=0)
    for each in turns:
        each.evidence = "declared"
    store(*turns)
    assert advised() == {}


def test_a_large_instruction_file_is_priced_as_trimmed():
    store(*conversation([1] * 20, [NOTES]))
    found = advised()["large_instructions"]
    assert usd(found.saving) == pytest.approx(7500 * (3.75 + 20 * 0.3) / 1e6, rel=0.02)
    assert shlex.split(found.command)[1:] == ["/srv/shop/my notes/CLAUDE.md"]


def test_only_a_conversation_carried_far_is_told_to_start_afresh():
    store(*conversation([1] * 40, session="short"))
    assert advised() == {}
    store(*conversation([1] * 180, grow=950))
    # Before request n it holds 10,000 + 1,000 n tokens, and a fresh start keeps 33,000.
    savings = [
        (held - 33_000) * (181 - n) * 0.3 - 33_000 * 6
        for n in range(1, 181)
        if (held := 10_000 + 1000 * n)
    ]
    assert usd(advised()["long_conversation"].saving) == pytest.approx(max(savings) / 1e6)


@settings(max_examples=25)
@given(st.lists(st.sampled_from([1, 1, 10, 90]), min_size=3, max_size=30), st.sampled_from([0, 5]))
def test_the_advice_adds_up_to_no_more_than_following_all_of_it(pauses, lifetime):
    name = f"p{next(_keys)}"
    store(*(turns := conversation(pauses, [SERVER, NOTES], 500, lifetime, session=name)))
    found = advised({"session": [name]})
    loaded = [] if "unused_mcp_server" in found else [SERVER]
    loaded.append(sized("instructions", 2500) if "large_instructions" in found else NOTES)
    lifetime = 60 if "cache_expiry" in found else 5 if "not_cached" in found else lifetime
    saved = bill(turns) - bill(conversation(pauses, loaded, 500, lifetime))
    assert 0 < sum(each.saving for each in found.values()) <= saved * 1.005


def test_the_overview_ends_with_the_best_three(home):
    loaded = [SERVER, NOTES, sized("tools", 30_000, "x\x1b[2J")]
    store(*conversation([1, 10] * 9, loaded, start=int(time.time() * 1000) - DAY))
    found = json.loads(home.scrimp("--json").stdout)["advice"]
    assert [each["rule"][:6] for each in found] == ["cache_", "unused", "unused", "large_"]
    lines = home.scrimp().stdout.splitlines()
    assert len(lines) <= 23 and lines[-1].strip() == found[2]["command"]
    assert "\x1b" not in "".join(lines)


@pytest.mark.parametrize(("logins", "shown"), [(1, 3), (3, 1)])
def test_subscriptions_and_long_advice_fit_one_screen(home, logins, shown):
    now = int(time.time() * 1000)
    loaded = [sized("tools", 30_000, f"{name} " * 6) for name in ("alpha", "bravo", "delta")]
    store(*conversation([1, 10] * 9, loaded, start=now - DAY))
    payers = [Payer("subscription", f"{n:08}") for n in range(logins)]
    store(*(replace(turn(now - 1000, session=payer.account), payer=payer) for payer in payers))
    quotas = [Quota("claude", p, m, now, 40, now + 10**6) for p in payers for m in (300, 10_080)]
    with open_ledger() as db, transaction(db):
        record(db, Findings(quotas=quotas), None)
    lines = home.scrimp().stdout.splitlines()
    assert len(lines) <= 23 and max(map(len, lines)) <= 80
    assert sum(line.lstrip().startswith("$") for line in lines) == shown
