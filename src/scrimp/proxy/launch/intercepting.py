"""Points an agent at the proxy with HTTPS_PROXY, for `--ssl`."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from scrimp.proxy.interception import client_variables
from scrimp.proxy.launch.plan import Launch, Plan
from scrimp.system.company import network_variables


def intercepting(
    plan: Plan, given: Launch, proxy_url: str, password: str, say: Callable[[str], None]
) -> Plan:
    if fixed := network_variables(plan.env):
        names = ", ".join(map(str.upper, fixed))
        say(f"Using a base URL rather than --ssl, because the agent's settings set {names}.")
        return plan

    def launch(urls: dict[str, str], folder: Path) -> Launch:
        # A host of the user's own would be tunnelled unread, so it still needs our base URL.
        base = plan.launch(urls, folder) if any(plan.bases.values()) else given
        return Launch(base.argv, base.env | client_variables(proxy_url, password, given.env))

    return replace(plan, launch=launch)
