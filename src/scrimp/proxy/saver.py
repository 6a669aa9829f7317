"""Carries out the planner's decisions on live requests. If that fails, they go as they came."""

import asyncio
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from operator import is_not
from typing import get_args

from msgspec import Struct
from multidict import CIMultiDict
from xxhash import xxh3_64_hexdigest

from scrimp.core.jsonish import BAD_DATA
from scrimp.core.times import DAY_MS, now_ms
from scrimp.core.turn import UNNAMED, Cleared, Feature, Findings, Refusal, Saving, Usage
from scrimp.ledger import habits, savings
from scrimp.ledger.cuts import cuts_path
from scrimp.ledger.database import Ledger, ledger_path, open_ledger
from scrimp.planner.lifetime import tally
from scrimp.planner.planner import Planner, Upstream
from scrimp.planner.records import Memory, Plan, Request, kind_of, thread_name
from scrimp.planner.terms import terms_for
from scrimp.planner.warming import DAY_S, Warming
from scrimp.pricing.rates import Rates
from scrimp.proxy.branches import Branch
from scrimp.proxy.chains import Chains
from scrimp.proxy.chats import Chats
from scrimp.proxy.conversations import conversation_key
from scrimp.proxy.drafts import DRAFTS, Draft
from scrimp.proxy.live_settings import LiveSettings
from scrimp.proxy.metering import agent_of, is_coding_agent, named_by_headers, payer_of
from scrimp.proxy.routing import Route
from scrimp.proxy.shortener import Shortener, copy_name
from scrimp.proxy.skeletons import Skeletons
from scrimp.system.faults import note_fault
from scrimp.wire.anthropic_prewarm import can_prewarm
from scrimp.wire.api import Api, Asked, Headers, Meter
from scrimp.wire.encodings import Decompressor

#: The statuses with which an upstream may be refusing something that we added.
REFUSING = (400, 422)

_NAMED_IN_ERRORS: dict[Feature, re.Pattern[bytes]] = {
    "clearing": re.compile(rb"context.management|clear_tool_uses"),
    "lifetime": re.compile(rb"\bttl\b|prompt_cache_options"),
    "cache_key": re.compile(rb"prompt_cache_key"),
    "markers": re.compile(rb"cache_control"),
}
_THE_CLIENTS_OWN = re.compile(
    rb"too long|context.length|different conversation|credit balance|previous_response"
)


class Change(Struct):
    """What is sent in place of one request."""

    request: Request
    plan: Plan
    upstream: str
    body: bytes | None  # None when it goes as it came
    only_cut: bytes | None  # the same, with nothing added
    headers: dict[str, str]
    refusal: Feature | None = None  # what the first attempt may have been refused for
    chain: tuple[str, Asked] | None = None  # if a later request may continue from its reply

    def request_headers(self, original: CIMultiDict[str]) -> CIMultiDict[str]:
        headers = original.copy()
        for name in ("content-length", "content-encoding"):
            headers.popall(name, None)
        headers.update(self.headers)
        return headers

    def response_headers(self) -> dict[str, str]:
        """The cached tokens are an estimate of the marked prefix, not a hit."""
        markers = [*self.request.markers[self.plan.dropped :], *self.plan.added]
        cached = self.request.tokens_through(max(markers).place) if markers else 0
        return {
            "X-Scrimp-Profile": self.request.choices.profile,
            "X-Scrimp-Saved": str(round(self.plan.removed * self.request.terms.tokens_per_byte)),
            "X-Scrimp-Cache-Breakpoints": str(len(markers)),
            "X-Scrimp-Cache-Tokens": str(cached),
        }


class Saver:
    def __init__(self, record: Callable[[Findings], None], settings: LiveSettings) -> None:
        self._skeletons = Skeletons()
        self._record, self._planner = record, Planner(self._skeletons)
        self._shortener = Shortener(settings)
        self._chats = Chats(settings.now, self._skeletons)
        self._chains = Chains()
        # Work on text takes turns on this thread, so that it holds up no stream.
        self._worker = ThreadPoolExecutor(1, "shortener")
        self._upstreams: dict[str, Upstream] = {}
        self._rates: dict[str, Rates] = {}
        self._refused: defaultdict[str, set[Feature]] = defaultdict(set)
        self._accepted: defaultdict[str, set[Feature]] = defaultdict(set)

    async def recall(self) -> None:
        """Learn from the ledger. Requests do not wait for this."""
        try:
            threads, refused = await asyncio.to_thread(self._read_ledger)
        except Exception as error:
            note_fault("learning from the ledger", error)
            return
        self._planner.recall(threads)
        for upstream, feature in refused:
            self._refused[upstream].add(feature)

    def learn_rates(self, db: Ledger, stored: Findings) -> None:
        """A recorder's listener: storing a request has looked its rates up."""
        if any(turn.requests and turn.model not in self._rates for turn in stored.turns):
            self._rates = dict.fromkeys((t.model for t in stored.turns), Rates()) | self._rates
            self.read_rates(db)

    def read_rates(self, db: Ledger) -> None:
        self._rates |= habits.latest_rates(db)

    async def prepare(
        self, api: Api, route: Route, headers: Headers, body: bytes, draft: Draft | None
    ) -> Change | None:
        """`draft` is the body, if it has been opened already."""
        profile = route.terminal.choices.profile
        has_text = profile == "lean" or self._shortener.cuts.exists()
        if profile == "observe" and not has_text:
            return None
        prepare = partial(self._prepare, api, route, headers, body)
        try:
            if has_text:
                try:
                    return await asyncio.wrap_future(self._worker.submit(prepare, draft, True))
                except (sqlite3.Error, OSError) as error:  # The markers need no store.
                    note_fault(f"reading {cuts_path()}, so earlier cuts were not repeated", error)
                    draft = None  # It may be half rewritten.
            return prepare(draft, False)
        except BAD_DATA:
            return None
        except Exception as error:
            note_fault("planning a request", error)
            return None

    def take_back(self, change: Change, error: bytes, encoding: str) -> bool:
        """Whether this error may be our doing. If so, `change` loses what we added."""
        with suppress(ValueError):
            error = Decompressor(encoding).feed(error)
        features = change.plan.features()
        named = [
            f for f, words in _NAMED_IN_ERRORS.items() if f in features and words.search(error)
        ]
        untried = [f for f in _NAMED_IN_ERRORS if f in features - self._accepted[change.upstream]]
        if not named and (not untried or _THE_CLIENTS_OWN.search(error)):
            return False
        change.refusal = (named or untried)[0]
        change.plan = self._planner.leave(change.request, change.plan)
        change.body, change.headers = change.only_cut, {}
        return True

    def answered(
        self, change: Change, meter: Meter, usage: Usage, cleared: Cleared
    ) -> Saving | None:
        name, plan = change.upstream, change.plan
        if change.chain:
            self._chains.answered(*change.chain, meter)
        self._accepted[name] |= plan.features()
        if change.refusal:  # It went through without, so it was ours.
            self.refuse(name, change.refusal)
        upstream = self._upstreams.get(name)
        tiny = upstream and upstream.tiny
        saving = self._planner.observe(change.request, plan, usage, cleared, upstream)
        if upstream and upstream.tiny != tiny:
            self._worker.submit(self._shortener.keep_tiny, name, upstream.tiny)
        if upstream and upstream.loses_money and plan.clearing:
            self.refuse(name, "clearing")
            note_fault(
                "clearing old results", "it kept rebuilding the cache, and is off for a week"
            )
        return saving

    def warming(self, change: Change) -> Warming:
        return self._planner.warming(change.request, change.plan)

    def take_refresh(self, change: Change, at: float) -> bool:
        return "keep_warm" not in self._refused[change.upstream] and self._planner.take_refresh(at)

    def refreshed(self, change: Change, at: float) -> Saving:
        return self._planner.refreshed(change.request, at)

    def close(self) -> None:
        self._worker.shutdown()
        self._shortener.cuts.close()
        self._skeletons.close()

    def refuse(self, upstream: str, feature: Feature) -> None:
        self._refused[upstream].add(feature)
        self._record(Findings(refusals=[Refusal(upstream, feature, now_ms())]))

    def _prepare(
        self,
        api: Api,
        route: Route,
        headers: Headers,
        body: bytes,
        draft: Draft | None,
        has_text: bool,
    ) -> Change | None:
        draft = draft or DRAFTS[api.name](api, route.path, headers, body)
        asked, terminal = draft.asked, route.terminal
        if not asked.items:
            return None
        name = xxh3_64_hexdigest(route.upstream.url.encode(errors="replace"))
        payer, key = payer_of(route, headers, asked), conversation_key(api, asked, terminal)
        if api.name == "responses" and (chain := self._chains.before(asked)):
            key, asked.system = chain.key, asked.system or chain.system
            asked.items = [*chain.items, *asked.items]
            draft.messages[:0] = chain.items
        agent = agent_of(terminal, headers)
        request = Request(
            thread_name(asked.session or UNNAMED + key, asked.subagent),
            kind_of(agent, named_by_headers(asked, headers).subagent, asked.role, asked.purpose),
            time.time(),
            terms_for(asked.model, self._rates.get(asked.model)),
            choices=terminal.choices,
            subscription=payer.billing == "subscription",
            client=f"{name} {payer.account} {asked.model} {headers.get('user-agent')}",
            refused=frozenset(self._refused[name] if draft.is_cached() else get_args(Feature)),
        )
        if request.warms and not (api.name == "anthropic" and can_prewarm(body)):
            request.refused |= {"keep_warm"}
        if has_text:
            plan, only_cut = self._plan_text(request, draft, name, key, agent)
        else:
            draft.outline(request)
            plan, only_cut = self._planner.plan(request), None
        change = Change(request, plan, name, only_cut, only_cut, {})
        if api.name == "responses" and _may_be_continued(draft, headers):
            change.chain = key, asked
        if plan.features():
            try:
                change.headers = draft.apply(plan)
                change.body = draft.body()
            except BAD_DATA:  # It has a shape that takes no additions. Its cuts must still be sent.
                change.plan, change.headers = self._planner.leave(request, plan), {}
        return change if change.body or terminal.choices.profile != "observe" else None

    def _plan_text(
        self, request: Request, draft: Draft, name: str, key: str, agent: str
    ) -> tuple[Plan, bytes | None]:
        """Also returns the body with its cuts in, if it has any."""
        shortener, reader, whole = self._shortener, draft.reader, draft.asked.items
        if (upstream := self._upstreams.get(name)) is None:
            upstream = self._upstreams[name] = Upstream(shortener.tiny(name))
        lean, side = request.choices.profile == "lean", request.kind == "side"
        branch = Branch(shortener.cuts, lean and request.choices.tool_compression, side)
        followed = shortener.follow(key, reader, whole, branch)
        shortener.rewrite(followed, reader, draft.messages)
        before, chat = list(draft.messages), Branch(shortener.cuts, lean, side)
        chatted, files = (0, []) if is_coding_agent(agent) else self._chats.rewrite(draft, chat)
        chat_changed = any(map(is_not, before, draft.messages, strict=True))
        draft.outline(request)
        followed.bound |= request.terms.binds_thinking
        request.edits = not (followed.bound or draft.asked.previous)
        try:
            cuts, moved = self._planner.shorten(request, followed.transcript, upstream, copy_name)
            kept = shortener.keep(followed, cuts, moved)
        except Exception as error:  # Whatever it was, the earlier cuts must still be sent.
            note_fault("making a cut, which was therefore not made", error)
            kept = False
        if not kept:
            shortener.forget(key)
            followed, cuts, moved = shortener.follow(key, reader, whole, branch), [], False
        changed = shortener.rewrite(followed, reader, draft.messages) or chat_changed
        only_cut = draft.body() if changed else None
        plan = self._planner.plan(request, followed.transcript, upstream, moved)
        old = [cut.result for cut in cuts if cut.result.superseded]
        plan.cuts += [(r.call.subject or r.call.only, r.whole_size, r.size) for r in old]
        plan.cuts += files
        plan.removed, plan.edited = plan.removed + chatted, bool(old)
        if shortener.has_chores(followed):  # They come next on this thread.
            self._worker.submit(shortener.do_chores, followed, reader, whole)
        return plan, only_cut

    def _read_ledger(self) -> tuple[list[tuple[str, Memory]], list[tuple[str, Feature]]]:
        if not ledger_path().exists():
            return [], []
        with open_ledger(wait_s=2) as db:
            self._rates = habits.latest_rates(db) | self._rates
            day = int(time.time() // DAY_S)
            today = savings.total(db, (day * DAY_MS, (day + 1) * DAY_MS))
            self._planner.refreshes[day] += today.refreshes
            threads = [self._memory(habit) for habit in habits.latest_habits(db)]
            return threads, habits.refusals(db, now_ms())

    def _memory(self, habit: habits.Habit) -> tuple[str, Memory]:
        thread, terms = habit.thread, terms_for(habit.model, self._rates.get(habit.model))
        kind = kind_of(thread.agent, thread.subagent, thread.role, "")
        memory = Memory(kind, prompt=habit.prompt, long=habit.long, touched=habit.touched)
        for at, prompt in habit.requests:
            tally(memory, at / 1000, prompt, terms)
        return thread_name(thread.session, thread.subagent), memory


def _may_be_continued(draft: Draft, headers: Headers) -> bool:
    """A socket keeps its last reply even if nothing is stored."""
    return "upgrade" in headers or bytes(draft.fields.get("store", b"")) != b"false"
