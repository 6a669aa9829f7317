"""`scrimp resume`"""

import os
from pathlib import Path

import click

from scrimp.cli import options
from scrimp.cli.handoff import take
from scrimp.cli.history import open_history
from scrimp.cli.output import print_json, print_prose
from scrimp.cli.status import ago, warn_of_ignored
from scrimp.core.formats import fine_money, printable, short_count
from scrimp.handoff.differences import differences
from scrimp.handoff.packet import packet, tokens_of
from scrimp.handoff.present import read_present
from scrimp.handoff.records import Handoff
from scrimp.handoff.restart import Costs, costs, packet_name
from scrimp.handoff.snapshot import is_overtaken
from scrimp.system.repository import find_root, write_state


@click.command("resume")
@options.repository
@click.option(
    "--emit", metavar="AGENT", help="claude, agents or a configured agent; `prompt` prints it."
)
@click.option(
    "--budget",
    type=click.IntRange(300, 100_000),
    default=2000,
    show_default=True,
    metavar="TOKENS",
    help="The most that the packet may take.",
)
@options.as_json
def command(path: Path | None, emit: str | None, budget: int, as_json: bool) -> None:
    """Check the handoff against git, and write a restart packet.

    It takes a handoff first if there is none, or if another conversation has worked here since.
    """
    present = read_present(find_root(path or Path()))
    warn_of_ignored(present)
    with open_history() as history:
        saved = present.handoff
        usable = saved and not is_overtaken(history.db, saved, present.root)
    handoff = saved if saved and usable else take(present)
    target = emit or ("claude" if handoff.conversation.agent == "claude" else "agents")
    name, changes = packet_name(present.root, target), differences(handoff, present)
    text = packet("" if target == "prompt" else target, handoff, present, changes, budget)
    written, tokens = write_state(present.root, name, text.encode()), tokens_of(text)
    with open_history() as history:
        priced = costs(history.db, handoff.conversation, tokens)
    verdict = "stale" if changes else "current"
    if as_json:
        about = {"path": printable(str(written)), "tokens": tokens, "packet": text, "costs": priced}
        return print_json({"verdict": verdict, "differences": changes} | about)
    lines = [
        f"The handoff from {ago(handoff.at)} is {verdict}{'; git wins:' if changes else '.'}",
        *(f"  {change.text}" for change in changes),
        *_compared(tokens, priced, handoff),
    ]
    if target == "prompt":
        click.echo("\n".join(map(printable, lines)), err=True)
        return click.echo(text.encode(), nl=False)
    shown = os.path.relpath(written) if path is None else written
    lines += [f"Wrote {shown}", "In a new conversation, ask the agent to read it and carry on."]
    return print_prose(lines)


def _compared(tokens: int, priced: Costs | None, handoff: Handoff) -> list[str]:
    if priced is None:
        return [f"The packet is about {tokens:,} tokens."]
    rows = (
        ("Packet", tokens, priced.packet_read_usd, priced.packet_write_usd),
        ("Carrying on", priced.context_tokens, priced.context_read_usd, priced.context_write_usd),
    )
    went_on = "The conversation went on after it. `scrimp handoff` saves the rest."
    return [
        *[went_on] * (priced.last_request_at > handoff.at),
        f"Estimated at the API prices of {priced.model}:",
        *(
            f"  {name:<12}{short_count(size):>6} tokens: {fine_money(read)} a request,"
            f" {fine_money(write)} with a cold cache"
            for name, size, read, write in rows
        ),
        "  A new one also pays for the agent's own prompt, and for what it reads again.",
    ]
