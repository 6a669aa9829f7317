"""`scrimp sessions`"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

import click
from msgspec.structs import replace

from scrimp.cli import completing, options
from scrimp.cli.history import History, open_history, open_store
from scrimp.cli.output import folded, print_json, print_lines, warn
from scrimp.cli.report import report_json, report_screen
from scrimp.config.adapters import (
    Aliases,
    Format,
    Sessions,
    parsed,
    repository_adapters,
    session_folder,
)
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.ledger.queries import values_of
from scrimp.logs.agents import Agent, all_agents, declared_agent, select_agents
from scrimp.reports.usage import Question, report
from scrimp.system.repository import find_root, projects_in

_GUIDANCE = """\
No store was selected, so none was read. Choose one:

  scrimp sessions --source AGENT
  scrimp sessions --dir FOLDER --format jsonl --field-aliases \\
    '{"inputTokens":"usage.input","outputTokens":"usage.output"}'

`scrimp report session` lists the conversations of every known agent.
"""


@click.command("sessions")
@options.repository
@click.option(
    "--source",
    metavar="AGENT",
    shell_complete=completing.sources,
    help="A built-in agent, or the id of an adapter.",
)
@click.option(
    "--dir",
    "folder",
    type=click.Path(exists=True, file_okay=False),
    help="Read this folder. It may be anywhere.",
)
@click.option("--format", "form", type=click.Choice(get_args(Format)), help="The default is both.")
@click.option("--field-aliases", metavar="JSON", help="Where each field is in a record.")
@options.as_json
def command(
    path: Path | None,
    source: str | None,
    folder: str | None,
    form: Format | None,
    field_aliases: str | None,
    as_json: bool,
) -> None:
    """Shows the tokens and cost of each conversation in one agent's store.

    PATH is the repository whose adapters are used, and whose conversations are shown.
    """
    root = find_root(path or Path())
    if not folder and (form or field_aliases):
        raise click.UsageError("--format and --field-aliases describe the folder given by --dir")
    if not source and not folder:
        return _guide(root, as_json)
    agent = _agent(root, source and source.lower(), folder, form, field_aliases)
    with _opened(agent, root if path else None) as history:
        question = Question("session", history.calendar, history.now, only=history.only)
        found = report(history.db, question)
        if not found.rows:
            warn(_why_empty(agent, history))
        if as_json:
            print_json(report_json(found, history))
        elif found.rows:
            print_lines(report_screen(found, history))
    return None


def _guide(root: Path, as_json: bool) -> None:
    sources = [agent.id for agent in all_agents()]
    sources += [each.id for each in repository_adapters(root) if each.session]
    if as_json:
        warn(_GUIDANCE.partition(".")[0] + ". Give --source or --dir.")
        print_json({"rows": [], "totals": None, "sources": sources})
    else:
        print_lines([_GUIDANCE, folded(f"Sources: {', '.join(sources)}", later="  ")])


def _agent(
    root: Path, source: str | None, folder: str | None, form: Format | None, aliases: str | None
) -> Agent:
    """A repository cannot take the name of an agent that the user already has."""
    agents = all_agents()
    if source and any(source in (agent.id, *agent.aliases) for agent in agents):
        if form or aliases:
            raise click.UsageError(f"{source} has its own format, so give only --dir with it")
        [agent] = select_agents([source])
        return agent.moved_to(os.path.abspath(folder)) if folder else agent

    sessions = Sessions(".")
    if source:
        declared = {a.id: a.session for a in repository_adapters(root) if a.session}
        if source not in declared:
            known = ", ".join([*(agent.id for agent in agents), *declared])
            raise ScrimpError(f"Unknown source {source!r}. Choose from {known}, or use --dir.")
        sessions = declared[source]
        if not folder:
            agent = declared_agent(source, sessions, str(session_folder(root, sessions)))
            return replace(agent, within=str(root))
    given = parsed(os.fsencode(aliases or "{}"), Aliases, "--field-aliases")
    try:
        sessions = Sessions(".", form or sessions.format, sessions.field_aliases | given)
    except ValueError as error:
        raise ScrimpError(f"--field-aliases: {error}.") from None
    return declared_agent(source or "declared", sessions, os.path.abspath(folder or ""))


@contextmanager
def _opened(agent: Agent, root: Path | None) -> Iterator[History]:
    """Only what the user's own settings name goes into the ledger."""
    kept = agent in all_agents()
    with open_history([agent.id]) if kept else open_store(agent) as history:
        if kept and root:
            history.only["project"] = ["", *projects_in(root, values_of(history.db, "project"))]
        yield history


def _why_empty(agent: Agent, history: History) -> str:
    if "project" in history.only and history.has_usage():
        return f"No {agent.id} conversation ran in this repository. Omit PATH to see all."
    where = f" in {printable(', '.join(history.folders))}" if history.folders else ""
    if agent.arguments:
        return f"No token counts were found{where}. Check the format and the field aliases."
    return f"No {agent.id} conversation was found{where}."
