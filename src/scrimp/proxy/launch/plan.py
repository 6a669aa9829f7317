"""What the launcher needs to know of each agent."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from scrimp.system.company import network_variables


class Launch(Struct):
    argv: list[str]
    env: dict[str, str]  # the whole environment


class Unproxied(Exception):
    """The agent has to go direct. The message says why, and reads on from "because"."""

    def __init__(self, reason: str, *upstreams: str) -> None:
        """`upstreams` are those whose requests may then go to the provider's own API."""
        super().__init__(reason)
        self.upstreams = upstreams


class Plan(Struct):
    """Made from the agent's command line, environment and settings, none of which it changes."""

    #: Each upstream that it uses, with the base URL that the user has already given it, or "".
    bases: dict[str, str]
    #: Given our base URL for each of those, and a private folder that lasts while the agent runs.
    #: Raises `Unproxied` if only a base URL is the obstacle, so that `--ssl` may still work.
    launch: Callable[[dict[str, str], Path], Launch]
    #: Variables that its settings files add to its environment.
    env: dict[str, str] = {}


#: Raises `Unproxied` when the agent cannot safely be pointed at the proxy.
Planner = Callable[[Launch], Plan]


def bypassing_loopback(env: dict[str, str]) -> dict[str, str]:
    """The variables that keep a corporate proxy from being asked for our loopback address."""
    network = network_variables(env)
    if not network.keys() & {"https_proxy", "http_proxy", "all_proxy"}:
        return {}
    listed = network.get("no_proxy", "")
    hosts = listed if listed == "*" else ",".join(filter(None, (listed, "127.0.0.1")))
    return {"NO_PROXY": hosts, "no_proxy": hosts}
