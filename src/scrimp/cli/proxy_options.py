"""The flags that `run` and `serve` share."""

from typing import Any, get_args

import click
from msgspec.structs import replace

from scrimp.cli.options import together
from scrimp.config.settings import Settings, load_settings
from scrimp.config.upstreams import with_flags
from scrimp.core.choices import Profile

port_option = click.option(
    "--port",
    "-p",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="The proxy's port; 0 takes any free one.",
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


#: Each is passed to the command under the name of the setting that it overrides.
saving_options = together(
    click.option(
        "--profile",
        type=click.Choice(get_args(Profile)),
        help="observe changes nothing; safe, the default, changes only cache markers;"
        " lean also shortens and clears tool results.",
    ),
    click.option(
        "--passthrough", "profile", flag_value="observe", help="The same as --profile observe."
    ),
    click.option(
        "--no-session-cache",
        "cache_markers",
        flag_value=False,
        default=None,
        help="Leave cache markers as they are.",
    ),
    click.option(
        "--no-tool-compression",
        "tool_compression",
        flag_value=False,
        default=None,
        help="Under lean, leave tool results as they are.",
    ),
    click.option(
        "--keep-warm/--no-keep-warm",
        default=None,
        help="With an API key, refresh an idle cache for as long as your pauses make that pay.",
    ),
)


def settings_with(upstreams: tuple[str, ...], **flags: Any) -> Settings:
    settings = load_settings()
    given = {name: value for name, value in flags.items() if value is not None}
    return replace(settings, upstreams=with_flags(settings.upstreams, upstreams), **given)
