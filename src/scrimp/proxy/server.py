"""The proxy's server: admits a request, then answers it or hands it to the relay."""

import asyncio
import errno
import logging
import os
import re
import secrets
import time
from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web
from msgspec.structs import replace

from scrimp import __version__
from scrimp.config.settings import Settings
from scrimp.config.upstreams import all_upstreams
from scrimp.core.errors import ScrimpError
from scrimp.core.times import now_ms
from scrimp.core.turn import Findings
from scrimp.ledger import savings
from scrimp.ledger.calendar import Calendar, find_zone
from scrimp.ledger.database import open_ledger
from scrimp.pricing.rates import usd
from scrimp.proxy import directory
from scrimp.proxy.access import admit, same_secret
from scrimp.proxy.bridges import Bridges
from scrimp.proxy.dashboard import Dashboard
from scrimp.proxy.guarding import Guard
from scrimp.proxy.listening import host_problem, loop_problem
from scrimp.proxy.live_settings import LiveSettings
from scrimp.proxy.metering import Metering
from scrimp.proxy.outbound import MAX_HEADER_BYTES, Outbound
from scrimp.proxy.price_watch import PriceWatch
from scrimp.proxy.recorder import Listener, Recorder, collect_events
from scrimp.proxy.relay import Relay
from scrimp.proxy.routing import Refused, route, vendor_of
from scrimp.proxy.saver import Saver
from scrimp.proxy.status_files import StatusFiles
from scrimp.proxy.terminals import DEFAULT_ID, Terminal
from scrimp.proxy.tunnel import Tunnels
from scrimp.system.company import network_variables, reachable
from scrimp.system.faults import note_fault
from scrimp.system.processes import Process
from scrimp.wire.apis import error_body

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

DRAIN_S = 30
_REJOIN_S = 5  # how long a request waits for its terminal to find a proxy that has restarted
_UNUSED_S = 10  # how long a shared proxy waits for its first terminal
_TERMINAL = re.compile(r"/t/([\w-]+)(/.*)", re.S)


class Proxy:
    """A `shared` proxy was started for terminals, and stops when the last of them has left."""

    def __init__(self, settings: Settings, shared: bool = False) -> None:
        if problem := host_problem(settings) or loop_problem(settings):
            raise ScrimpError(problem)
        self.settings, self._live, self._shared = settings, LiveSettings(settings), shared
        network = network_variables(dict(os.environ))
        self.default = Terminal(
            upstreams=all_upstreams(settings.upstreams), network=network, choices=settings.choices()
        )
        self.terminals: dict[str, Terminal] = {}
        self.stopping = asyncio.Event()
        self._status_files = StatusFiles(settings)
        self._dashboard = Dashboard()
        self._began = time.monotonic()

    async def start(self) -> None:
        settings, live = self.settings, self._live
        self.outbound = Outbound()
        self.bridges = Bridges(self.outbound.session)
        saver = Saver(lambda findings: self.recorder.add(findings), live)
        self.metering = Metering(lambda findings: self.recorder.add(findings), live)
        guard = Guard(live, self.metering)
        listeners: list[Listener] = [guard.refresh, self._status_files, saver.learn_rates]
        listeners += [PriceWatch(settings), collect_events]
        self.recorder = Recorder(live, listeners, saver.read_rates)
        self._recalling = asyncio.create_task(saver.recall())
        if guard.blocks_on_spend:  # Or the first requests would pass a budget that is spent.
            self.recorder.add(Findings())
            await asyncio.to_thread(self.recorder.flush)
        self.relay = Relay(
            self.outbound, self.metering, saver, guard, self._is_alive, self.stopping
        )
        server = self.http_server(self._handle)
        self._tunnels = Tunnels(settings, server, self.outbound, self.default, self._terminal)
        self._runner = web.ServerRunner(server, shutdown_timeout=DRAIN_S)
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, settings.host, settings.port, backlog=2048).start()
        except OSError as error:
            await self._release()
            reason = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise ScrimpError(
                f"Cannot listen on {settings.host} port {settings.port}: {reason}."
                " Choose another with --port."
            ) from None
        host, port = self._runner.addresses[0][:2]
        me = Process.of(os.getpid())
        self.listing = directory.Listing(
            reachable(host), port, __version__, me, secrets.token_hex(16)
        )
        try:
            directory.publish(self.listing)
        except OSError as error:
            note_fault("listing the proxy", error)
        self._watcher = asyncio.create_task(self._watch_terminals())

    async def stop(self) -> None:
        """Take no more requests, let those in flight finish, and record them."""
        self.stopping.set()
        self._watcher.cancel()
        await self._release()
        directory.withdraw(self.listing)

    async def _release(self) -> None:
        await self._dashboard.close()
        await self._runner.cleanup()
        await self.relay.warmer.close()
        self._tunnels.close()
        await self.outbound.session.close()
        await asyncio.to_thread(self.relay.saver.close)
        await asyncio.to_thread(self.relay.guard.close)
        await asyncio.to_thread(self.recorder.close)
        await asyncio.to_thread(self._status_files.close)
        await asyncio.to_thread(self.bridges.stop)

    @staticmethod
    def http_server(handler: Handler) -> web.Server:
        quiet = logging.Logger("scrimp.proxy")  # aiohttp's own log would quote requests.
        quiet.addHandler(logging.NullHandler())
        return web.Server(
            handler,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=quiet,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            read_bufsize=2**20,
        )

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        target, headers, terminal = request.raw_path, request.headers, self.default
        try:
            if request.secure:
                return await self.relay.handle(request, self._tunnels.route(request))
            if request.method == "CONNECT":
                return await self._tunnels.connect(request)
            if same_secret(headers.get(directory.CONTROL_HEADER, ""), self.listing.secret):
                return await self._control(request)
            if named := _TERMINAL.fullmatch(target):
                terminal, target = await self._terminal(named[1]), named[2]
                while outer := _TERMINAL.fullmatch(target):
                    terminal, target = await self._within(terminal, outer[1]), outer[2]
            target = admit(target, headers, self.settings.token, is_terminal=bool(named))
            if target == "/health":
                return await self._health()
            if self._dashboard.owns(target):
                return await self._dashboard.handle(request, target, self.settings.token)
            return await self.relay.handle(request, route(terminal, target, headers))
        except Refused as refusal:
            return refusal_response(refusal, target, request)
        except Exception as error:
            note_fault("relaying a request", error)
            raise

    def _is_alive(self, terminal: Terminal) -> bool:
        return not terminal.id or terminal.id in self.terminals

    async def _health(self) -> web.Response:
        saved = await asyncio.to_thread(_saved_today, self.settings)
        return web.json_response(
            {
                "name": "scrimp",
                "status": "ok",
                "version": __version__,
                "pid": os.getpid(),
                "uptime_s": round(time.monotonic() - self._began),
                "requests_processed": self.metering.requests,
                "terminals": len(self.terminals),
                "tokens_saved": saved and saved.tokens,
                "saved_usd": saved and usd(saved.known_net),
            }
        )

    async def _terminal(self, id: str) -> Terminal:
        while id not in self.terminals and time.monotonic() < self._began + _REJOIN_S:
            await asyncio.sleep(0.02)
        if id not in self.terminals:
            # Guessing an upstream could send a gateway's key to a provider.
            raise Refused(
                502, "the `scrimp run` that gave out this address has ended. Run it again."
            )
        return self.terminals[id]

    async def _within(self, terminal: Terminal, id: str) -> Terminal:
        outer = self.default if id == DEFAULT_ID else await self._terminal(id)
        return replace(terminal, upstreams=outer.upstreams, network=outer.network)

    async def _control(self, request: web.BaseRequest) -> web.Response:
        """A launcher joins with PUT, again when its agent starts, and leaves with DELETE."""
        terminal = msgspec.json.decode(await request.read(), type=Terminal)
        if self.stopping.is_set():
            return web.json_response({"stopping": True})
        if request.method == "DELETE":
            await asyncio.to_thread(self.recorder.flush)
            self.terminals.pop(terminal.id, None)
            self._prune()
            return web.json_response({"stopping": self.stopping.is_set()})
        joining = terminal.id not in self.terminals
        self.terminals[terminal.id] = terminal
        wanted = request.query.getall("start", []) if joining else []
        problems = [await self.bridges.ensure(name, terminal.upstreams[name]) for name in wanted]
        return web.json_response({"problems": list(filter(None, problems))})

    def _prune(self) -> None:
        for terminal in list(self.terminals.values()):
            if not any(process.is_alive() for process in terminal.processes):
                del self.terminals[terminal.id]
        if self._shared and not self.terminals:
            self.stopping.set()

    async def _watch_terminals(self) -> None:
        while True:
            await asyncio.sleep(1)
            if self.terminals or time.monotonic() > self._began + _UNUSED_S:
                self._prune()


def _saved_today(settings: Settings) -> savings.Saved | None:
    try:
        today = Calendar(find_zone(settings.timezone)).around("daily", now_ms())
        with open_ledger(wait_s=0.2) as db:
            return savings.total(db, today)
    except ScrimpError:  # The proxy works without its ledger.
        return None


def refusal_response(refusal: Refused, target: str, request: web.BaseRequest) -> web.Response:
    path = target.partition("?")[0]
    body = error_body(path, vendor_of(target, request.headers), refusal.status, str(refusal))
    return web.Response(status=refusal.status, body=body, content_type="application/json")
