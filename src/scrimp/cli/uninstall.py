"""`scrimp uninstall`"""

import shutil
import sys

import click

from scrimp.agent.installed import hook_status
from scrimp.agent.installing import uninstall
from scrimp.cli.hooks import AGENTS, difference
from scrimp.cli.output import from_home, print_lines, print_prose, warn
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.system.folders import data_folder

#: By name, since SCRIMP_HOME may be a folder that holds other things too.
_HISTORY = (
    *("ledger.db*", "cuts.db*", "demo.db*", "faults.jsonl", "faults.old", "unrecorded"),
    *("inbox", "experiment", "projects.json", "lean-replays"),
    *(
        "receipts",
        "summaries",
        "status",
        "statusline",
        "guard",
        "claims",
        "prices.json",
        "prices.lock",
    ),
)


@click.command("uninstall")
@click.option("--agent", type=AGENTS, help="Only from this agent's settings.")
@click.option("--delete-history", is_flag=True, help="Also delete the ledger and the receipts.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before deleting them.")
def command(agent: str | None, delete_history: bool, yes: bool) -> None:
    """Takes out what `scrimp hooks install` added, in every project.

    Whatever you have edited since is kept, and so is your history unless you say otherwise.
    """
    if delete_history:
        _check_deletion(agent, yes)
    changes = uninstall(agent)
    for change in changes:
        if change.problem:
            warn(change.problem)
        elif change.before is not None and change.after is None:
            print_lines([f"Removed {printable(from_home(change.path))}, which scrimp had created."])
        elif change.before != change.after:
            print_lines([*difference(change), ""])
    if not changes:
        click.echo("There is nothing that `scrimp hooks install` added.")
    failed = {change.path for change in changes if change.problem}
    for left in hook_status():
        if left.installed and agent in (None, left.agent) and left.path not in failed:
            if left.scope == "plugin":
                warn("The plugin is still on. `claude plugin uninstall scrimp` removes it.")
            else:
                warn(
                    f"{left.path} has scrimp hooks that you wrote or edited, which were kept. If"
                    " the project has only moved, install there again, and then uninstall."
                )
    if delete_history:
        _delete_history()
    else:
        kept = f"Your history in {from_home(str(data_folder()))} was kept."
        print_prose([f"{kept} --delete-history deletes it."])
    if failed:
        sys.exit(1)


def _check_deletion(agent: str | None, yes: bool) -> None:
    from scrimp.proxy.directory import running

    if agent:
        raise click.UsageError("--delete-history deletes every agent's, and takes no --agent")
    if running():
        raise ScrimpError("A proxy is still writing history. End `scrimp run` or `serve` first.")
    if not (yes or sys.stdin.isatty()):
        raise ScrimpError("Deleting the history cannot be undone. Add --yes to confirm.")
    if not yes:
        question = "Agents delete old logs, so the ledger may be the only record. Delete it?"
        click.confirm(question, abort=True, err=True)


def _delete_history() -> None:
    folder = data_folder()
    try:
        for path in [path for pattern in _HISTORY for path in folder.glob(pattern)]:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    except OSError as error:
        raise ScrimpError(f"Cannot delete {error.filename}: {error.strerror}.") from None
    print_lines([f"Deleted the history in {printable(from_home(str(folder)))}."])
