"""Runs one agent through the shared proxy, or direct when it cannot go through."""

import os
import secrets
import tempfile
from collections.abc import Callable, Collection
from importlib import import_module
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from scrimp.config.settings import Settings
from scrimp.config.upstreams import OFFICIAL, Upstream, all_upstreams, checked_url, local_port
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import well_formed
from scrimp.proxy import directory
from scrimp.proxy.launch.plan import Launch, Plan, Planner, Unproxied, bypassing_loopback
from scrimp.proxy.sharing import Membership, occupant
from scrimp.proxy.terminals import DEFAULT_ID, Terminal
from scrimp.system.company import network_variables, proxy_for
from scrimp.system.processes import Process, find_program, run_in_front

#: Each has a module beside this one. Any other program is planned by `command`.
AGENTS = ("claude", "codex", "gemini", "aider", "opencode")
_WITH_LOGS = ("claude", "codex", "gemini")
#: Without an HTTPS_PROXY, these send HTTPS through HTTP_PROXY.
_WITH_ONE_PROXY = ("claude", "gemini")

Say = Callable[[str], None]


def agent_name(program: str) -> str:
    name = Path(program).stem.lower()
    return name if name in AGENTS else ""


def run(argv: list[str], settings: Settings, chosen: Collection[str], label: str, say: Say) -> int:
    """`chosen` names the upstreams that a flag gave, which beat the agent's own base URLs."""
    find_program(argv[0])
    upstreams = all_upstreams(settings.upstreams)
    agent, given = agent_name(argv[0]), Launch(argv, dict(os.environ))
    planner: Planner = import_module(f"scrimp.proxy.launch.{agent or 'command'}").plan

    def direct(reason: object, used: Collection[str]) -> int:
        because = f"because {str(reason).rstrip('.')}."
        # Going direct would take a key that is meant for the user's upstream somewhere else.
        if own := next((name for name in used if name in settings.upstreams), None):
            raise ScrimpError(f"Cannot point {argv[0]} at your {own} upstream, {because}")
        logs = " Its logs are still metered." if agent in _WITH_LOGS else ""
        say(f"Running {argv[0]} without the proxy, {because}{logs}")
        return run_in_front(argv, given.env)

    try:
        plan = planner(given)
    except Unproxied as reason:
        return direct(reason, reason.upstreams)
    bases = {
        name: checked_url(base, f"The agent's {name} base URL")
        for name, base in plan.bases.items()
        if base and name not in chosen
    }
    _check_used(chosen, plan)
    # An address of a running scrimp keeps its path: only that proxy knows where it leads.
    ports = {listing.port for listing in directory.running()}
    ours = {name: base for name, base in bases.items() if local_port(base) in ports}
    terminal = Terminal(
        secrets.token_hex(16),
        _upstreams(bases, upstreams, settings.port),
        _network(agent, given.env | plan.env),
        agent,
        well_formed(os.getcwd()),
        well_formed(label),
        [Process.of(os.getpid())],
        choices=settings.choices(),
    )
    if all(_needs_socks(terminal.upstreams[name], terminal.network) for name in plan.bases):
        return direct("scrimp cannot connect through your SOCKS proxy", plan.bases)
    if settings.ssl:
        terminal.intercepted = _upstreams({}, upstreams, settings.port)
    start = [name for name in plan.bases if terminal.upstreams[name].command]
    membership = Membership(terminal, start, say)
    try:
        membership.join(next(map(local_port, ours.values()), None) or settings.port)
    except (ScrimpError, OSError) as error:
        return direct(f"the proxy cannot start: {error}", plan.bases)
    try:
        if settings.ssl:
            from scrimp.proxy.launch.intercepting import intercepting

            plan = intercepting(plan, given, membership.listing.url, terminal.id, say)
        with tempfile.TemporaryDirectory(prefix="scrimp-") as folder:
            own = f"{membership.listing.url}/t/{terminal.id}"
            urls = {name: f"{own}/{name}" for name in plan.bases}
            for name, base in ours.items():
                joined = local_port(base) == membership.listing.port
                urls[name] = own + _outer_path(base) if joined else base
            launch = plan.launch(urls, Path(folder))
            env = bypassing_loopback(launch.env | plan.env)
            # The agent's hooks shorten output too, and must obey this run's flags.
            env["SCRIMP_PROFILE"] = settings.profile
            env["SCRIMP_TOOL_COMPRESSION"] = str(settings.tool_compression).lower()
            return run_in_front(launch.argv, launch.env | env, membership.agent_started)
    except Unproxied as refusal:
        why = str(refusal)
    finally:
        membership.leave()
    return direct(why, plan.bases)


def _check_used(chosen: Collection[str], plan: Plan) -> None:
    """With a misspelt name, the key that is meant for that URL would go to the provider."""
    for name in chosen:
        if name not in (*OFFICIAL, *plan.bases) and f"/{name}" not in " ".join(plan.bases.values()):
            uses = " or ".join(plan.bases)
            raise ScrimpError(f"The agent uses no upstream {name!r}. Give --upstream {uses}.")


def _outer_path(base: str) -> str:
    path = urlsplit(base).path
    return path if path.startswith("/t/") else f"/t/{DEFAULT_ID}{path}"


def _network(agent: str, env: dict[str, str]) -> dict[str, str]:
    network = network_variables(env)
    if agent in _WITH_ONE_PROXY and "http_proxy" in network:
        network.setdefault("https_proxy", network["http_proxy"])
    return network


def _needs_socks(upstream: Upstream, network: dict[str, str]) -> bool:
    url = urlsplit(upstream.url)
    port = url.port or (443 if url.scheme == "https" else 80)
    proxy = proxy_for(url.scheme, url.hostname or "", port, network) or ""
    return proxy.lower().startswith("socks")


def _upstreams(
    bases: dict[str, str], configured: dict[str, Upstream], port: int
) -> dict[str, Upstream]:
    """A base URL that the user already has wins, since their key is meant for that host."""
    upstreams = dict(configured)
    for name, base in bases.items():
        if local_port(base) == port and not occupant(port):  # It is ours, and not started yet.
            named = urlsplit(base).path.strip("/").partition("/")[0]
            if named == "t":
                raise ScrimpError(
                    f"The {name} base URL is from a `scrimp run` that ended. Unset it."
                )
            upstreams[name] = configured.get(named) or configured.get(name, configured["openai"])
        elif name not in configured or base != configured[name].url:
            upstreams[name] = Upstream(base)
    # The proxy may have been started from another terminal, with other variables.
    return {
        name: replace(upstream, key=key, key_variable="")
        if (key := upstream.supplied_key())
        else upstream
        for name, upstream in upstreams.items()
    }
