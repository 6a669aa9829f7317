"""What a screen of dollars must say about them."""

import textwrap

import click

from scrimp.cli.output import screen_width
from scrimp.cli.table import styled_width, text_width
from scrimp.core.formats import money, plural, printable, share
from scrimp.ledger.savings import Saved
from scrimp.reports.names import UNKNOWN
from scrimp.reports.usage import Row
from scrimp.system.folders import config_file

DEMO = "Sample data: generated for the demo, not your usage."
_MAX_MODELS_NAMED = 5


def cost(row: Row) -> str:
    return money(row.spend.known_cost, row.spend.unpriced > 0)


def saved(found: Saved) -> str:
    """In tokens where there is no price."""
    if found.known_net is None:
        return f"{found.tokens:,} tokens"
    return f"{money(found.net)} ({share(found.net, found.cost + found.net) or '-'})"


def cost_title(total: Row) -> str:
    return "API-equiv." if total.mix.billing == ("subscription",) else "Cost"


def heading(title: str, demo: bool) -> list[str]:
    width = screen_width()
    sample = [click.style(line, fg="yellow") for line in wrapped(DEMO, width)]
    return titled(title, width) + sample * demo


def titled(title: str, width: int) -> list[str]:
    return [click.style(line, bold=True) for line in wrapped(title, width)]


def labelled(label: str, text: str, width: int, most_lines: int | None = None) -> list[str]:
    """The text goes on under itself. The label may be styled."""
    indent = styled_width(label)
    first, *rest = wrapped(text, max(20, width - indent), most_lines)
    return [label + first, *(" " * indent + line for line in rest)]


def unpriced_note(total: Row, team: bool) -> str:
    models = [printable(model) or UNKNOWN for model in total.mix.unpriced_models]
    if more := len(models[_MAX_MODELS_NAMED:]):
        models[_MAX_MODELS_NAMED:] = [f"{more} more"]
    where = "the settings of the machine that pushed them" if team else str(config_file())
    return (
        f"The cost leaves out {plural(total.spend.unpriced, 'request')} with no known price"
        f" ({', '.join(models)}). Add a rate for the model, its cache or its tier under [[prices]]"
        f" in {printable(where)}"
    )


def wrapped(text: str, width: int, most_lines: int | None = None) -> list[str]:
    """textwrap counts characters, so a wide one is padded to its cells meanwhile."""
    padded = "".join(each.ljust(text_width(each), "\0") for each in text)
    lines = textwrap.wrap(
        padded,
        width,
        break_long_words=False,
        break_on_hyphens=False,
        max_lines=most_lines,
        placeholder="…",
    )
    return [line.replace("\0", "") for line in lines]


def small_print(text: str, width: int) -> list[str]:
    return [click.style(line, dim=True) for line in wrapped(text, width)]


def footnotes(total: Row, width: int, team: bool = False) -> list[str]:
    billing = total.mix.billing
    basis = f"Evidence: {', '.join(total.mix.evidence)}."
    if billing == ("subscription",):
        basis += " Subscription dollars are API-equivalent, not a bill."
    elif "subscription" in billing:
        basis += " Includes subscription use, whose dollars are API-equivalent."
    elif "" in billing:
        basis += " On a subscription, dollars are API-equivalent."
    lines = small_print(basis, width)
    if total.spend.unpriced:
        note = unpriced_note(total, team)
        lines += [click.style(line, fg="yellow") for line in wrapped(note, width)]
    return lines
