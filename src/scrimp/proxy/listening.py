"""What keeps a proxy from listening where the settings say. Empty is nothing."""

from scrimp.config.settings import Settings
from scrimp.config.upstreams import all_upstreams, local_port
from scrimp.proxy.access import MIN_TOKEN
from scrimp.system.company import is_loopback, reachable


def host_problem(settings: Settings) -> str:
    if is_loopback(settings.host) or len(settings.token) >= MIN_TOKEN:
        return ""
    return (
        f"Listening on {settings.host} needs a token of at least {MIN_TOKEN} characters."
        " Set SCRIMP_TOKEN, or `token` in the settings file."
    )


def loop_problem(settings: Settings) -> str:
    """The proxy would pass one request to itself until it ran out of connections."""
    for name, upstream in all_upstreams(settings.upstreams).items():
        if local_port(upstream.url) == settings.port and is_loopback(reachable(settings.host)):
            return (
                f"The upstream {name} is scrimp's own port."
                " Point it at the provider or gateway instead."
            )
    return ""
