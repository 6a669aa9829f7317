"""The command group. Each command's module is imported only when it runs."""

import os
import sys
from importlib import import_module
from keyword import iskeyword
from typing import TYPE_CHECKING, Any, get_args

import click

from scrimp import __version__
from scrimp.cli.examples import WithExamples, add_examples
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

#: Each is the `command` of the module `scrimp.cli.<name>`, which listing it does not import.
GROUPS = {
    "See": {
        "overview": "Quota, spend, top projects, and what would have saved most.",
        "report": "Spend by day, week, month, session, project, model or block.",
        "layers": "What each file, tool, MCP server and subagent cost.",
        "cache": "The cache's hit rate, and the cause and cost of each rebuild.",
        "sessions": "The conversations of any agent that logs in JSON.",
        "dashboard": "Charts in your browser, or saved as one HTML file.",
        "top": "A live view of requests, spend, burn rate, cache and quota.",
        "statusline": "Claude Code's status line: context, cache, cost, quota.",
    },
    "Save": {
        "run": "Start an agent, metered live and with a cheaper cache.",
        "serve": "Run the proxy, for any client that takes a base URL.",
        "replay": "What each profile would have saved on your own history.",
        "savings": "What the proxy has saved or lost, and how.",
        "compress": "Shorten and redact the output that is piped in.",
        "wrap": "Run a command, and shorten and redact its output.",
        "skeleton": "Print source files without their function bodies.",
        "benchmark": "Show how much `compress` would cut from a file.",
        "receipts": "List shortened outputs, or print one in full.",
    },
    "Repository": {
        "audit": "Find repeated, stale, dead and unsafe instructions.",
        "cbom": "List everything that each agent loads from a repository.",
        "task": "Keep the task, so that it outlives a conversation.",
        "next": "Keep the list of next actions.",
        "decision": "Record a decision, so that it is not made twice.",
        "validate": "Run the tests, and bind the result to the source.",
        "handoff": "Save your place, before leaving a conversation.",
        "resume": "Check the handoff against git, and write a restart packet.",
        "status": "Show the task, and whether validations and the handoff hold.",
    },
    "Models": {
        "prices": "Show the rates in force, or compare them with live ones.",
        "providers": "List providers, or check the definition of your own.",
        "invoke": "Send one prompt to a provider, and meter it.",
        "route": "Choose the cheapest model that is fit for a task.",
        "calibrate": "Correct the token estimator for one model, from samples.",
    },
    "Govern": {
        "guard": "Check budgets, and list or lift warnings and blocks.",
        "experiment": "Compare two profiles on your real bills.",
        "tune": "Propose settings, with the evidence.",
        "verify": "Check the journal, receipts and files against their hashes.",
        "plugins": "List a repository's plugins, running none.",
        "team": "Combine your machines, or a team's, in one ledger.",
    },
    "Set up": {
        "init": "Write a settings file, and print what to add to each agent.",
        "hooks": "Show or install the hooks and the status line.",
        "mcp": "Serve spend, skeletons and receipts to an agent, over MCP.",
        "import": "Take in other tools' settings, history and saved responses.",
        "doctor": "Check the installation, and say how to mend it.",
        "uninstall": "Take out what `hooks install` added.",
    },
}
SUMMARIES = {name: summary for group in GROUPS.values() for name, summary in group.items()}
#: What these do when no subcommand is named. Each only reads.
DEFAULTS = {
    "task": "show",
    "prices": "show",
    "providers": "list",
    "experiment": "report",
    "plugins": "list",
    "hooks": "show",
}
_HELP = ["-h", "--help"]


class Commands(click.Group):
    context_class = WithExamples

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUMMARIES:
            return None
        module = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        return add_examples(import_module(f"scrimp.cli.{module}").command)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """With no command named, the options are the overview's."""
        own = [name for parameter in self.get_params(ctx) for name in parameter.opts]
        if args[:1] == ["help"]:
            args = args[1:] if ctx.resilient_parsing else [*self._named(ctx, args[1:]), "--help"]
        elif _names_none(args, own) and (args or not ctx.resilient_parsing):
            args = ["overview", *args]
        elif args and args[0] in DEFAULTS and _names_none(args[1:], _HELP):
            args = args if ctx.resilient_parsing else [args[0], DEFAULTS[args[0]], *args[1:]]
        return super().parse_args(ctx, args)

    def _named(self, ctx: click.Context, words: list[str]) -> list[str]:
        """A command and its subcommand, but never a program for `run` or `wrap` to start."""
        return words[: 1 + bool(words and isinstance(self.get_command(ctx, words[0]), click.Group))]

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand:
            from scrimp.reports.usage import Kind

            if args[0] in get_args(Kind):
                meant = f"No such command {args[0]!r}. Did you mean 'report {args[0]}'?"
                raise click.UsageError(meant, ctx) from None
            raise click.NoSuchCommand(args[0], possibilities=SUMMARIES, ctx=ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, group in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:<10}", summary) for name, summary in group.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem

        if incomplete.startswith("-") and (overview := self.get_command(ctx, "overview")):
            return overview.shell_complete(ctx, incomplete)
        named = [name for name in SUMMARIES if name.startswith(incomplete)]
        return [CompletionItem(name, help=SUMMARIES[name]) for name in named]

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            said = " ".join(error.format_message().split())
            said += "." * (not said.endswith((".", "?", "?)")))
            _fail(f"{said} See '{(error.ctx or ctx).command_path} --help'.", 2)
        except ScrimpError as error:
            _fail(str(error), 1)
        except BrokenPipeError:  # click ends quietly, as a pipeline expects.
            raise
        except OSError as error:
            _fail(_explained(error), 1)


def _names_none(args: list[str], own_options: list[str]) -> bool:
    return not args or (args[0].startswith("-") and args[0] not in own_options)


def _explained(error: OSError) -> str:
    if isinstance(error, FileNotFoundError) and not error.filename and not _has_folder():
        return "The current folder has been deleted. Change to another."
    where = f": {error.filename}" if error.filename else ""
    return f"{error.strerror or error}{where}."


def _has_folder() -> bool:
    try:
        return bool(os.getcwd())
    except FileNotFoundError:
        return False


def _fail(message: str, code: int) -> None:
    click.echo(f"scrimp: {printable(message)}", err=True)
    sys.exit(code)


@click.group(cls=Commands, context_settings={"help_option_names": _HELP})
@click.version_option(__version__, "--version", "-v", message="scrimp %(version)s")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """Shows where an AI coding agent's money goes, and cuts the bill.

    With no command, it shows the overview.
    """
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115  # It is None when it is closed.
    if os.environ.get("NO_COLOR"):
        ctx.color = False


if os.environ.get("_SCRIMP_COMPLETE") == "fish_source":
    from scrimp.cli.completing import mend_fish

    mend_fish()
