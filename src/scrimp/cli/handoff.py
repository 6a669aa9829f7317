"""`scrimp handoff`"""

from pathlib import Path

import click

from scrimp.cli import options
from scrimp.cli.history import open_history
from scrimp.cli.output import print_json, print_lines
from scrimp.cli.status import warn_of_ignored
from scrimp.core.formats import plural, printable
from scrimp.handoff.events import READERS
from scrimp.handoff.present import Present, position, read_present
from scrimp.handoff.records import Conversation, Handoff
from scrimp.handoff.snapshot import latest_session, read_conversation, save_handoff
from scrimp.handoff.texts import clipped
from scrimp.reports.names import session_name
from scrimp.system.repository import find_root


@click.command("handoff")
@options.repository
@click.option("--session", default="", metavar="ID", help="The default is the latest one here.")
@options.as_json
def command(path: Path | None, session: str, as_json: bool) -> None:
    """Save your place, before leaving a conversation.

    It draws on the task and on the agent's log, and calls no model.
    """
    present = read_present(find_root(path or Path()))
    warn_of_ignored(present)
    handoff = take(present, session)
    if as_json:
        return print_json(handoff)
    lines = [f"Saved a handoff: {position(handoff.source)}."]
    lines += [f"Task: {handoff.task.title}"] * bool(handoff.task.title)
    lines += _drawn(handoff.conversation)
    lines.append("`scrimp resume` turns it into a packet for a new conversation.")
    return print_lines(map(printable, lines))


def take(present: Present, session: str = "") -> Handoff:
    with open_history() as history:
        found = latest_session(history.db, present.root, session)
        conversation = read_conversation(history.db, found, present.root, present.handoff)
    return save_handoff(present, conversation, "cli")


def _drawn(said: Conversation) -> list[str]:
    if not said.session:
        return ["No agent's conversation was found for this folder."]
    if said.agent not in READERS:
        agent = said.agent or "an unknown client"
        return [f"The latest conversation is {agent}'s, whose words scrimp does not read."]
    if not (said.goal or said.prompts or said.todos or said.edited or said.failure):
        return [
            f"No log on this machine has the words of {said.agent} {session_name(said.session)}."
        ]
    counts = (
        plural(len(said.prompts) + said.prompts_left_out, "later prompt"),
        plural(len(said.todos), "open to-do"),
        plural(len(said.edited) + said.edited_left_out, "edited file"),
        *["a failing command"] * bool(said.failure),
    )
    goal = [f"Goal: {clipped(said.goal, 120)}"] * bool(said.goal)
    return [*goal, f"From {said.agent} {session_name(said.session)}: {', '.join(counts)}."]
