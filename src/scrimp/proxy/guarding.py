"""Applies the guard to live requests: blocking rules before they go, and the rest afterwards."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec import Raw, Struct
from msgspec.structs import replace

from scrimp.core.jsonish import BAD_DATA
from scrimp.core.times import now_ms
from scrimp.core.tokens import estimate
from scrimp.core.turn import UNNAMED, Findings
from scrimp.guard.decisions import decide
from scrimp.guard.rules import Situation, Verdict, needs_ledger, verdicts
from scrimp.guard.standing import Standing, read_standing
from scrimp.ledger.database import Ledger
from scrimp.proxy.live_settings import LiveSettings
from scrimp.proxy.metering import Metering, payer_of
from scrimp.proxy.routing import Refused, Route
from scrimp.system.faults import note_fault
from scrimp.wire.api import Api, Headers
from scrimp.wire.tail import parsed, tail_of, text_size, texts

BLOCKED = 400  # the one status that no client retries, or takes for a lapsed login

_MAX_WAITING = 256
_GATHER_S = 0.1
_MAX_HELD_BYTES = 3_000_000  # Past this they are judged at once.
_STALE_S = 2


class Outgoing(Struct):
    api: Api
    route: Route
    headers: Headers
    body: bytes
    earlier: Sequence[Raw] = ()  # the messages that a socket's request continues from
    earlier_tokens: int = 0


class Guard:
    """Spend is kept in memory. `refresh` is a recorder's listener, and alone reads the ledger."""

    def __init__(self, live: LiveSettings, metering: Metering) -> None:
        self._live, self._settings, self._metering = live, live.now, metering
        self._standing: Standing | None = None
        self._fresh_until = 0.0
        self._worker = ThreadPoolExecutor(1, "guard")
        self._waiting: deque[Outgoing] = deque(maxlen=_MAX_WAITING)
        self._due = False
        self._held = 0  # bytes, in the bodies that wait
        self._hurry, self._closed = threading.Event(), threading.Event()
        threading.Thread(target=self._watch, name="limits", daemon=True).start()

    @property
    def blocks_on_spend(self) -> bool:
        return bool(self._settings.guard.block) and needs_ledger(self._settings.guard)

    async def before(self, outgoing: Outgoing) -> None:
        """Raises `Refused` for a block, and nothing else."""
        self._follow_settings()
        if not (blocking := self._settings.guard.block):
            return
        if "secret" in blocking:  # A long scan must hold up no other stream.
            found = await asyncio.to_thread(self._judge, outgoing, True)
        else:
            found = self._judge(outgoing, True)
        if found and found[0].block:
            raise Refused(BLOCKED, found[0].message)

    def after(self, outgoing: Outgoing) -> None:
        """Call when the reply has ended. The work then waits, as the next request often follows."""
        self._waiting.append(outgoing)
        self._held += len(outgoing.body)
        if self._held > _MAX_HELD_BYTES:
            self._hurry.set()
        if not self._due:
            self._due = True
            with suppress(RuntimeError):  # The proxy has stopped.
                self._worker.submit(self._warn)

    def refresh(self, db: Ledger, stored: Findings) -> None:
        if not needs_ledger((settings := self._settings).guard):
            return
        old, names = self._standing, list({turn.thread.session for turn in stored.turns})
        new = read_standing(db, settings, now_ms(), names if old and names else None)
        self._standing = replace(new, sessions=old.sessions | new.sessions) if old else new
        self._fresh_until = time.monotonic() + _STALE_S

    def close(self) -> None:
        self._closed.set()
        self._worker.shutdown()

    def _watch(self) -> None:
        """A request is judged from memory, which must be fresh even after a quiet spell."""
        while not self._closed.wait(_STALE_S / 2):
            if self.blocks_on_spend or self._live.refresh() is not self._settings:
                self._follow_settings()

    def _warn(self) -> None:
        self._hurry.wait(_GATHER_S)
        self._hurry.clear()
        self._due, self._held = False, 0
        for _ in range(len(self._waiting)):
            self._judge(self._waiting.popleft(), False)

    def _follow_settings(self) -> None:
        try:
            if (latest := self._live.refresh()) is not self._settings:
                self._settings, self._fresh_until = latest, 0
            if needs_ledger(self._settings.guard) and time.monotonic() > self._fresh_until:
                self._fresh_until = time.monotonic() + _STALE_S
                self._metering.record(Findings())  # Other processes add to the ledger too.
        except Exception as error:
            note_fault("reading the guard's limits", error)

    def _judge(self, outgoing: Outgoing, blocking: bool) -> list[Verdict]:
        limits = self._settings.guard

        def applies(rule: str) -> bool:
            return (rule in limits.block) == blocking

        try:
            situation = self._situation(outgoing, applies)
            return decide(
                "proxy", situation, (v for v in verdicts(limits, situation) if applies(v.rule))
            )
        except Exception as error:
            note_fault("guarding a request", error)
            return []

    def _situation(self, outgoing: Outgoing, applies: Callable[[str], bool]) -> Situation:
        api, route, headers = outgoing.api, outgoing.route, outgoing.headers
        limits = self._settings.guard
        try:
            asked = api.ask(route.path, headers, outgoing.body)
            thread = self._metering.thread_of(api, route, headers, asked)
            tail = tail_of([*outgoing.earlier, *asked.items], limits.loop_calls)
        except BAD_DATA:  # The provider judges it.
            return Situation()
        secrets, tokens, now = [], 0, now_ms()
        if limits.secret and applies("secret"):
            opening = tail.opening and not asked.previous
            system = parsed(asked.system) if asked.system and opening else None
            text = "\n".join(texts([system, tail.new])).encode(errors="replace")
            secrets = self._live.redactor.kinds(text)
        if limits.size_tokens and applies("size"):
            earlier = outgoing.earlier_tokens if asked.previous else 0
            tokens = earlier + estimate(text_size(outgoing.body), asked.model)
        standing = self._standing or Standing()
        return Situation(
            thread.session,
            thread.project,
            tail.prompt and not (thread.subagent or asked.purpose),
            asked.purpose,
            standing.spent(thread.session, thread.project, now),
            standing.quotas(thread.agent, payer_of(route, headers, asked), now),
            tokens,
            secrets,
            tail.tool,
            tail.repeats,
            not thread.session.startswith(UNNAMED),
        )
