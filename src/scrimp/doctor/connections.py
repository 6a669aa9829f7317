"""Checks the proxy, and where requests would go. It connects to our own proxy's port alone."""

import os
import shutil
from collections.abc import Iterator
from http.client import HTTPConnection, HTTPException
from importlib import import_module
from urllib.parse import urlsplit

from scrimp import __version__
from scrimp.config.settings import Settings
from scrimp.config.upstreams import all_upstreams, checked_url, local_port
from scrimp.doctor.findings import Finding, failure
from scrimp.proxy import directory
from scrimp.proxy.launch.launcher import AGENTS
from scrimp.proxy.launch.plan import Launch, Unproxied
from scrimp.proxy.listening import host_problem, loop_problem
from scrimp.proxy.sharing import occupant
from scrimp.system.company import is_loopback

_VARIABLES = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL")


def proxies(settings: Settings) -> Iterator[Finding]:
    if problem := host_problem(settings):
        yield failure(problem)
    running = directory.running()
    for listing in running:
        name, stop = f"{listing.url} (process {listing.process.pid})", "Stop that process."
        if not is_loopback(listing.host):
            yield Finding("ok", f"{name}, which is not on loopback and was not asked")
        elif not _answers(listing):
            yield Finding("problem", f"{name} does not answer.", stop)
        elif listing.version != __version__:
            remedy = "Close the agents that use it. The next `scrimp run` starts this version."
            yield Finding("warning", f"{name} is scrimp {listing.version}.", remedy)
        else:
            yield Finding("ok", name)
    if settings.port not in {each.port for each in running} and (who := occupant(settings.port)):
        remedy = "Set `port` to a free one, if your agents' base URLs name this one."
        yield Finding("warning", f"Port {settings.port} is taken by {who}.", remedy)
    elif not running:
        yield Finding("ok", "None is running. `scrimp run` starts one when it is needed.")


def upstreams(settings: Settings) -> Iterator[Finding]:
    found = [*_configured(settings), *_agents(settings)]
    names = ", ".join(settings.upstreams)
    yield from found or [Finding("ok", f"Configured: {names}" if names else "Nothing is amiss.")]


def _answers(listing: directory.Listing) -> bool:
    """Any reply will do: a proxy with a token refuses, and that too is an answer."""
    connection = HTTPConnection(listing.host, listing.port, 3)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status < 500
    except OSError, HTTPException:
        return False
    finally:
        connection.close()


def _configured(settings: Settings) -> Iterator[Finding]:
    if problem := loop_problem(settings):
        yield failure(problem)
    for name, upstream in all_upstreams(settings.upstreams).items():
        parts, variable = urlsplit(upstream.url), upstream.key_variable
        if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
            message = f"The upstream {name} is sent keys and prompts unencrypted."
            yield Finding("warning", message, "Use an https:// URL.")
        if variable and not upstream.key and not os.environ.get(variable):
            message = f"The upstream {name} takes its key from {variable}, which is not set."
            yield Finding("warning", message, "Set it, or remove `key_variable`.")


def _agents(settings: Settings) -> Iterator[Finding]:
    """Each agent's base URLs, as `scrimp run` would find them in its variables and files."""
    bases = {url: name for name in _VARIABLES if (url := os.environ.get(name))}
    for agent in AGENTS:
        planner = import_module(f"scrimp.proxy.launch.{agent}").plan
        try:
            plan = planner(Launch([agent], dict(os.environ)))
        except Unproxied as reason:
            if shutil.which(agent):
                yield Finding("ok", f"{agent} runs without the proxy, because {reason}.")
            continue
        for url in filter(None, plan.bases.values()):
            bases.setdefault(url, f"The base URL in {agent}'s settings")
    ports = {listing.port for listing in directory.running()}
    for url, origin in bases.items():
        port = local_port(checked_url(url, origin))
        if port is None or port in ports:
            continue
        if urlsplit(url).path.startswith("/t/"):
            yield Finding("problem", f"{origin} is from a `scrimp run` that ended.", "Unset it.")
        elif port == settings.port and not occupant(port):
            yield Finding(
                "problem",
                f"{origin} points at port {port}, where scrimp is not running.",
                "Start `scrimp serve`, start the agent with `scrimp run`, or remove that base URL.",
            )
