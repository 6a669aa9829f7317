"""Turns one relayed request into findings for the ledger. No fault in here reaches the agent."""

import os
import re
import time
from collections.abc import Callable

from msgspec.structs import astuple, replace

from scrimp.core.accounts import account_id
from scrimp.core.formats import well_formed
from scrimp.core.jsonish import BAD_DATA
from scrimp.core.recent import Recent
from scrimp.core.subjects import MAX_NAME
from scrimp.core.times import now_ms
from scrimp.core.tokens import estimate
from scrimp.core.turn import (
    UNNAMED,
    Cleared,
    Entry,
    Exchange,
    Findings,
    Payer,
    Quota,
    Saving,
    Thread,
    Turn,
    Usage,
)
from scrimp.proxy.conversations import Conversation, Conversations, plain_thread
from scrimp.proxy.drafts import DRAFTS, Draft
from scrimp.proxy.live_settings import LiveSettings
from scrimp.proxy.routing import Route, credential, possible_credentials
from scrimp.proxy.terminals import Terminal
from scrimp.proxy.trials import Trials
from scrimp.system.faults import note_fault
from scrimp.system.secret_names import redacted_name
from scrimp.wire.api import Api, Asked, Headers
from scrimp.wire.stream import ReplyReader
from scrimp.wire.tail import text_size

CLIENT_LEFT = 499
MAX_LABEL = 80

_CLIENTS = re.compile(
    r"(?P<claude>claude-cli)|(?P<codex>codex)|(?P<gemini>GeminiCLI)|(?P<opencode>opencode)"
    r"|(?P<aider>Aider)|(?P<qwen>QwenCode)"
)
_TITLE = re.compile(r'"title"\s*:\s*"((?:[^"\\]|\\.)+)"')


class Metering:
    """What the requests of one proxy share."""

    def __init__(self, record: Callable[[Findings], None], settings: LiveSettings) -> None:
        self.record, self.settings = record, settings
        self.conversations = Conversations()
        self.ids: Recent[str, None] = Recent(1000)  # of replies, since some relays reuse one
        self.requests = 0
        self.trials = Trials()

    def thread_of(self, api: Api, route: Route, headers: Headers, asked: Asked) -> Thread:
        """The one that the request will be recorded under."""
        named = self.conversations.thread_of(
            api, named_by_headers(asked, headers), *_sender(route, headers)
        )
        patterns = tuple(self.settings.now.redact)
        return Thread(*[redacted_name(name, patterns) for name in astuple(named)])

    def assigned(
        self, api: Api, route: Route, headers: Headers, body: bytes
    ) -> tuple[Route, Draft | None]:
        """The route, with the profile that a running experiment gives, and the body if opened."""
        try:
            if experiment := self.trials.current():
                draft = DRAFTS[api.name](api, route.path, headers, body)
                thread = self.thread_of(api, route, headers, draft.asked)
                terminal = self.trials.assign(experiment, api, draft, thread, route.terminal)
                return replace(route, terminal=terminal), draft
        except BAD_DATA:
            pass
        except Exception as error:
            note_fault("assigning a conversation to a profile", error)
        return route, None


class Measurement:
    """Call `respond`, then `feed` or `event` after relaying each piece, and always `finish`."""

    def __init__(
        self, metering: Metering, api: Api, route: Route, headers: Headers, body: bytes
    ) -> None:
        self._metering, self._api, self._route = metering, api, route
        self._headers, self._body = headers, body
        self._at, self._began = now_ms(), time.monotonic()
        self._exchange = Exchange(api.name, CLIENT_LEFT)
        self._response_headers: Headers = {}
        self.meter = api.meter({})
        self.on_billed: Callable[[Usage, Cleared], Saving | None] | None = None
        self.is_ours = False  # it only refreshes the cache of the request that `body` holds
        self._reader = ReplyReader(self.meter)

    def respond(self, status: int, headers: Headers) -> None:
        self._exchange.status, self._response_headers = status, headers
        self._reader = ReplyReader(self.meter, headers.get("content-encoding", ""))

    def feed(self, chunk: bytes) -> None:
        """A piece of an HTTP body."""
        self._read(self._reader.feed, chunk)

    def event(self, message: bytes) -> None:
        """A whole message from a socket."""
        self._read(self._reader.event, message)

    def finish(self, cut: str = "") -> None:
        """`cut` says why the reply did not reach its end."""
        self._metering.requests += not self.is_ours
        try:
            self._exchange.duration_ms = self._elapsed_ms()
            self._reader.close()
            self._metering.record(self._findings(cut))
        except Exception as error:
            note_fault("metering a request", error)

    def _read(self, read: Callable[[bytes], None], data: bytes) -> None:
        try:
            read(data)
        except Exception as error:
            note_fault("metering a reply", error)
        if self._exchange.first_token_ms is None and self.meter.started:
            self._exchange.first_token_ms = self._elapsed_ms()

    def _elapsed_ms(self) -> int:
        return round((time.monotonic() - self._began) * 1000)

    def _findings(self, cut: str) -> Findings:
        meter, exchange, terminal = self.meter, self._exchange, self._route.terminal
        asked, conversation, entries = self._request()
        if self.is_ours:
            asked, entries = replace(asked, purpose="background"), []
        thread, payer = conversation.thread, payer_of(self._route, self._headers, asked)
        model = (meter.model or asked.model)[:MAX_NAME]
        usage, estimated = self._usage(model)
        if usage.total and not asked.purpose:
            conversation.calls.update(meter.calls)
            self._metering.conversations.answered(conversation, meter.id)
        elif meter.complete:  # A warm-up bills nothing, and the next request continues from it.
            self._metering.conversations.answered(replace(conversation, key=""), meter.id)

        if self.on_billed and usage.prompt:
            exchange.saving = self.on_billed(usage, meter.cleared)
        quotas = self._quotas(thread.agent, payer)
        if fullest := max(quotas, key=lambda quota: quota.used_percent, default=None):
            exchange.quota_percent, exchange.quota_resets_at = (
                fullest.used_percent,
                fullest.resets_at,
            )
        exchange.stop_reason, exchange.titling = meter.stop_reason[:MAX_LABEL], asked.titling
        exchange.trial = self._metering.trials.tag(thread)
        exchange.error = self._clean(self._error(cut), MAX_NAME)
        named = meter.named and usage.total > 0 and meter.id not in self._metering.ids
        self._metering.ids[meter.id] = None
        turn = Turn(
            meter.id if named else os.urandom(16).hex(),
            self._at,
            thread,
            model,
            usage,
            meter.tier[:MAX_LABEL],
            entries + meter.entries if usage.total or meter.complete else [],
            payer,
            anonymous=not named,
            purpose=asked.purpose,
            source="proxy",
            evidence="estimated" if estimated else "provider-reported",
            requests=int(usage.total > 0),
            exchange=exchange,
        )
        title = _TITLE.search(meter.text) if asked.titling else None
        label = self._headers.get("x-scrimp-label") or terminal.label or (title and title[1])
        labels = [(thread, self._clean(label, MAX_LABEL))] if label else []
        return Findings(meter.turns(turn), quotas=quotas, labels=labels)

    def _request(self) -> tuple[Asked, Conversation, list[Entry]]:
        headers, asked = self._headers, Asked()
        terminal, agent = _sender(self._route, headers)
        try:
            asked = named_by_headers(self._api.ask(self._route.path, headers, self._body), headers)
            return asked, *self._metering.conversations.follow(self._api, asked, terminal, agent)
        except BAD_DATA:  # The provider judges the request. Its bill is still worth keeping.
            thread = plain_thread(agent, asked.session or UNNAMED, terminal.project, asked.subagent)
            return asked, Conversation(thread), []

    def _usage(self, model: str) -> tuple[Usage, bool]:
        meter = self.meter
        if meter.usage is not None and meter.counted_output:
            return meter.usage, False
        output = estimate(sum(entry.size for entry in meter.entries), model)
        if meter.usage is not None:
            return replace(meter.usage, output=max(meter.usage.output, output)), True
        answered = meter.started or (meter.complete and not meter.error)
        if self._exchange.status < 300 and (answered or self._reader.problem):
            return Usage(estimate(text_size(self._body), model), output=output), True
        return Usage(), False

    def _quotas(self, agent: str, payer: Payer) -> list[Quota]:
        try:
            limits = self.meter.limits or self._response_headers
            quotas = self._api.quotas(limits, agent, payer, self._at)
        except BAD_DATA:
            return []
        return [q for q in quotas if 0 <= q.used_percent < 1e6 and 0 <= (q.resets_at or 0) < 2**53]

    def _error(self, cut: str) -> str:
        meter, status = self.meter, self._exchange.status
        if meter.error or meter.complete:
            return meter.error
        if status >= 400 and not cut:
            return self._reader.head.decode(errors="replace") or f"HTTP {status}"
        return cut or (self._reader.problem and f"unreadable reply: {self._reader.problem}")

    def _clean(self, text: str, most: int) -> str:
        if not text:
            return ""
        # A gateway's key has no known form, and its errors may quote it.
        for key in possible_credentials(self._route, self._headers):
            text = text.replace(key, "[redacted:key]")
        text = well_formed(text[:20_000])
        return " ".join(self._metering.settings.redactor.text(text).split())[:most]


def named_by_headers(asked: Asked, headers: Headers) -> Asked:
    if asked.session or not (own := headers.get("x-session-id")):  # as OpenCode sends it
        return asked
    parent = headers.get("x-parent-session-id")
    return replace(asked, session=parent or own, subagent=own if parent else "")


def _sender(route: Route, headers: Headers) -> tuple[Terminal, str]:
    """Its terminal, in the project that the request names, and its agent."""
    terminal = route.terminal
    if project := headers.get("x-scrimp-project"):
        terminal = replace(terminal, project=project)
    return terminal, agent_of(terminal, headers)


def is_coding_agent(agent: str) -> bool:
    return agent in _CLIENTS.groupindex


def agent_of(terminal: Terminal, headers: Headers) -> str:
    client = _CLIENTS.match(headers.get("user-agent", ""))
    return (client and client.lastgroup) or terminal.agent


def payer_of(route: Route, headers: Headers, asked: Asked) -> Payer:
    login, key = headers.get("chatgpt-account-id", ""), credential(headers, route.url)
    if login or "oauth-" in headers.get("anthropic-beta", "") or key.startswith("sk-ant-oat"):
        return Payer("subscription", account_id(login or asked.account))  # Its token rotates.
    return Payer("api", account_id(key)) if key else Payer()
