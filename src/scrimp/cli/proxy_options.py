"""The flags that `run` and `serve` share."""

from typing import Any

import click
from msgspec.structs import replace

from scrimp.config.settings import Settings, load_settings
from scrimp.config.upstreams import with_flags

port_option = click.option(
    "--port", "-p", type=click.IntRange(0, 65535), help="The proxy's port; 0 takes any free one."
)
ssl_option = click.option(
    "--ssl/--no-ssl",
    default=None,
    help="Reach clients that take no base URL, as their HTTPS_PROXY.",
)
upstream_option = click.option(
    "--upstream",
    "upstreams",
    multiple=True,
    metavar="NAME=URL",
    help="Send anthropic, openai, chatgpt, gemini or a name of your own to this URL, or to the"
    " upstream of that name in your settings.",
)


def settings_with(upstreams: tuple[str, ...], **flags: Any) -> Settings:
    settings = load_settings()
    given = {name: value for name, value in flags.items() if value is not None}
    return replace(settings, upstreams=with_flags(settings.upstreams, upstreams), **given)
