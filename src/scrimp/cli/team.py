"""`scrimp team`"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from scrimp.cli.history import History, open_history
from scrimp.cli.output import print_json, print_lines, warn
from scrimp.config.settings import load_settings
from scrimp.core.formats import plural, printable
from scrimp.system.cores import usable_cores
from scrimp.system.faults import note_fault
from scrimp.system.files import file_lock
from scrimp.system.folders import data_folder

if TYPE_CHECKING:
    from scrimp.team.outgoing import Parcel


@click.group("team")
def command() -> None:
    """`export` needs no server. `init` and `push` use the PostgreSQL that `team_url` names, which
    `report`, `layers` and `dashboard` read with --team.
    """


@command.command(short_help="Save this machine's ledger, for `scrimp import` on another.")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
def export(file: Path) -> None:
    """The file is for your own machines: it holds conversations' labels and file paths."""
    from scrimp.team import archive

    with open_history() as history:
        requests = plural(archive.export(history.db, file), "request")
    click.echo(printable(f"Saved {requests} in {file}. Give it to `scrimp import` elsewhere."))


@command.command(short_help="Create or migrate the team ledger, and add members.")
@click.option(
    "--member",
    "members",
    metavar="NAME[:GROUP]",
    multiple=True,
    help="A person who writes and reads their own rows.",
)
@click.option(
    "--viewer",
    "viewers",
    metavar="NAME[:GROUP]",
    multiple=True,
    help="A member who also reads everyone's.",
)
def init(members: tuple[str, ...], viewers: tuple[str, ...]) -> None:
    """Run it as the database's owner, as often as you like. NAME is a role of the database, and
    is created if there is none.
    """
    from scrimp.team.server import connect
    from scrimp.team.setup import Member, members_of, set_up

    def member(text: str, viewer: bool) -> Member:
        person, colon, group = text.partition(":")
        return Member(person.strip(), group.strip() if colon else None, viewer)

    added = [member(text, False) for text in members] + [member(text, True) for text in viewers]
    with connect(load_settings().team_url) as server:
        files, everyone = set_up(server, added), members_of(server)
    lines = [f"The team ledger is ready, with {plural(len(everyone), 'member')}."]
    for each in everyone:
        facts = [each.person, f"in {each.group}" if each.group else "", "viewer" * each.viewer]
        facts += [f"new password in {files[each.person]}"] if each.person in files else []
        lines.append(f"  {', '.join(filter(None, facts))}")
    print_lines(map(printable, lines))


@command.command(short_help="Send what is new or corrected to the team ledger.")
@click.option("-n", "--dry-run", is_flag=True, help="Print what would be sent, and send nothing.")
@click.option("--background", is_flag=True, hidden=True)
def push(dry_run: bool, background: bool) -> None:
    """Counts, models, layers and project names travel. Labels, file paths and text do not.
    A push that is stopped loses nothing, and the next one carries on.
    """
    if dry_run:
        warn(f"A push would send {_show()}. This was a dry run.")
    elif background:
        _push_in_turn()
    else:
        click.echo(f"Sent {_push()}.")


def _batches(history: History, sent: dict[int, int]) -> Iterator[list[Parcel]]:
    from scrimp.logs.agents import only_agents
    from scrimp.reports.layers.pooled import nameless_layers
    from scrimp.team.outgoing import batches

    layers_of = partial(nameless_layers, workers=usable_cores())
    agents = only_agents(history.settings.sources).get("agent")
    return batches(history.db, agents, sent, layers_of)


def _amount(requests: list[int]) -> str:
    told = f"{plural(sum(requests), 'request')} in {plural(len(requests), 'conversation')}"
    return told if requests else "nothing: the team ledger is up to date"


def _push() -> str:
    from concurrent.futures import ThreadPoolExecutor

    from scrimp.team.pushing import send, stamps
    from scrimp.team.server import open_server

    requests: list[int] = []
    with open_server(load_settings().team_url) as server, ThreadPoolExecutor(1) as sender:
        sent, storing = stamps(server), None
        with open_history(task_files=True) as history:
            # One is packed while the last is stored. The workers are forked before the thread.
            for batch in _batches(history, sent):
                if storing:
                    storing.result()
                storing = sender.submit(send, server, batch)
                requests += [parcel.total("requests") for parcel in batch]
        if storing:
            storing.result()
    return _amount(requests)


def _show() -> str:
    """With no server set, it shows a first push."""
    sent, requests = {}, []
    if url := load_settings().team_url:
        from scrimp.team.pushing import stamps
        from scrimp.team.server import open_server

        with open_server(url) as server:
            sent = stamps(server)
    with open_history(task_files=True) as history:
        for batch in _batches(history, sent):
            for parcel in batch:
                print_json(parcel.shown())
                requests.append(parcel.total("requests"))
    return _amount(requests)


def _push_in_turn() -> None:
    """One push runs and one waits, which then covers every stop in between."""
    from filelock import Timeout

    if sys.platform != "win32":
        os.nice(10)
    try:
        with ExitStack() as held:
            with file_lock(data_folder() / "push-next.lock", 0):
                held.enter_context(file_lock(data_folder() / "push.lock"))
            _push()
    except Timeout:
        pass
    except Exception as error:
        note_fault("pushing to the team ledger", error)
