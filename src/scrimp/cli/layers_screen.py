"""Lays out `scrimp layers` for a terminal."""

import os
from collections.abc import Callable, Iterator
from datetime import datetime

import click

from scrimp.cli import notes
from scrimp.cli.history import History
from scrimp.cli.output import screen_width
from scrimp.cli.selecting import MAX_WIDTH, heading
from scrimp.cli.table import Column, table
from scrimp.core.formats import fine_money, known_money, money, plural, printable, short_count
from scrimp.reports.layers.records import TITLES
from scrimp.reports.layers.selection import Selection
from scrimp.reports.layers.tree import CENT, Node
from scrimp.reports.layers.view import Layers
from scrimp.reports.names import UNKNOWN, project_names, session_names

_EIGHTHS = " ▏▎▍▌▋▊▉"
_BAR_WIDTH = 10
_BARS_FROM = 72
_EXPANDED_FROM_PERCENT = 5
_MAX_MODELS_NAMED = 3
_LEGEND = (
    "Added tokens count once. Carried tokens count on every later request that held them."
    " The split between layers is estimated."
)
_SUBAGENTS_LEGEND = " Returned and own work tokens are the added and the carried together."

#: Whether to list a node's children, given its depth and the layer that it is in.
_Opens = Callable[[Node, int, str], bool]


def node_cost(cents: int | None, dollars: float | None, unpriced: bool) -> str:
    if cents is None or dollars is None:
        return money(None)
    return "<$0.01" if dollars > 0 and not (cents or unpriced) else money(cents * CENT, unpriced)


def share(percent: float | None, unpriced: bool) -> str:
    if percent is None or (unpriced and not percent):
        return ""
    return "<1%" if percent < 1 else f"{percent:.0f}%"


class Screen:
    def __init__(self, view: Layers, history: History, selection: Selection) -> None:
        self._view, self._history, self._selection = view, history, selection
        self._total, self._width = selection.total, min(screen_width(), MAX_WIDTH)
        self._priced = self._total.spend.known_cost is not None
        self._cost_title = notes.cost_title(self._total)
        projects = {each.project for each in selection.conversations}
        self._projects = project_names(projects)
        # What stands for the start of a path, the longest start first.
        starts = {os.path.expanduser("~"): "~/"} | {
            path: f"{self._projects[path]}/" if len(projects) > 1 else ""
            for path in projects
            if path
        }
        self._starts = sorted(starts.items(), key=lambda pair: -len(pair[0]))

    def whole(self, expand_all: bool) -> list[str]:
        def opens(node: Node, depth: int, layer: str) -> bool:
            large = (node.share_percent or 0) >= _EXPANDED_FROM_PERCENT
            return (expand_all or large) and depth < 1 + (layer == "mcp")

        tables = self._subagents(), self._runs(), self._calls(), self._conversations()
        hint = "See more with --rows 20, or one layer in full with --layer files."
        hint += " --last 30 sums a month." * (len(self._selection.conversations) == 1)
        hint *= not self._selection.pooled
        legend = _LEGEND + _SUBAGENTS_LEGEND * bool(self._view.subagents)
        return self._page([self._tree(opens, total=True), *tables], f"{legend} {hint}")

    def one_layer(self, layer: str) -> list[str]:
        if not self._view.layers:
            return self._page([[f"{TITLES[layer]}: nothing."]], "")

        def opens(node: Node, depth: int, _: str) -> bool:
            return not depth or layer != "files" or len(node.children) > 1

        tree = self._tree(opens, total=False)
        return self._page([tree, self._runs() if layer == "subagents" else []], _LEGEND)

    def _page(self, sections: list[list[str]], legend: str) -> list[str]:
        top = heading("Where the money went", self._history, self._selection, self._width)
        foot = notes.small_print(legend, self._width)
        foot += notes.footnotes(self._total, self._width, self._history.is_team)
        sections = [top, self._totals(), *filter(None, sections), foot]
        return [line for section in sections for line in ("", *section)][1:]

    def _totals(self) -> list[str]:
        spend, models = self._total.spend, [m or UNKNOWN for m in self._total.mix.models]
        used = ", ".join(models) if len(models) <= _MAX_MODELS_NAMED else f"{len(models)} models"
        cost = notes.cost(self._total)
        kinds = ("input", "cache write", "cache read", "output")
        counts = spend.input, spend.cache_write, spend.cache_read, spend.output
        tokens = ", ".join(
            f"{short_count(n)} {kind}" for n, kind in zip(counts, kinds, strict=True)
        )
        said = f"{cost} for {plural(spend.requests, 'request')} to {printable(used)}"
        lines = [
            *notes.wrapped(said, self._width),
            *notes.wrapped(f"Tokens: {tokens}", self._width),
        ]
        lines[0] = lines[0].replace(cost, click.style(cost, fg="green", bold=True), 1)
        return lines

    def _tree(self, opens: _Opens, total: bool) -> list[str]:
        layers = self._view.layers
        rows = [row for layer in layers for row in _walk(layer, 0, layer.name, opens)]
        nodes = [node for _, node in rows]

        def column(title: str, cells: list[str], last: str, rank: int = 0) -> Column:
            return Column(title, cells + [last] * total, right=True, rank=rank)

        def tokens(title: str, count: Callable[[Node], int], rank: int) -> Column:
            cells = [short_count(count(node)) if count(node) else "" for node in nodes]
            return column(title, cells, short_count(sum(map(count, layers))), rank)

        names = ["  " * depth + self._short(node.title) for depth, node in rows]
        columns = [
            Column("Layer", names + ["Total"] * total, least=22),
            column("Calls", [f"{node.calls:,}" if node.calls else "" for node in nodes], "", 4),
            tokens("Added", lambda node: node.added_tokens, 2),
            tokens("Carried", lambda node: node.carried_tokens, 3),
        ]
        if self._priced:
            costs = [node_cost(node.cents, node.cost_usd, node.unpriced) for node in nodes]
            columns.append(column(self._cost_title, costs, notes.cost(self._total)))
            shares = [share(node.share_percent, node.unpriced) for node in nodes]
            columns.append(column("Share", shares, "", 1))
        barred = self._priced and self._width >= _BARS_FROM
        lines = table(columns, self._width - (_BAR_WIDTH + 1) * barred, total)
        most = max([node.cost_usd or 0 for node in nodes], default=0)
        for position, (depth, node) in enumerate(rows, 2):
            cost = node.cost_usd if barred and node.share_percent else None
            bar = _bar(cost / most) if cost and most else ""
            lines[position] = click.style(lines[position], bold=not depth or None)
            lines[position] += bar and click.style(f" {bar}", fg="cyan", dim=bool(depth))
        return lines

    def _subagents(self) -> list[str]:
        types = self._view.subagents

        def axis(title: str, nodes: list[Node | None]) -> list[Column]:
            sizes = [short_count(n.added_tokens + n.carried_tokens) if n else "" for n in nodes]
            costs = [node_cost(n.cents, n.cost_usd, n.unpriced) if n else "" for n in nodes]
            return [
                Column(f"{title}\ntokens", sizes, right=True, rank=self._priced),
                *[Column(f"{title}\ncost", costs, right=True)] * self._priced,
            ]

        columns = [
            Column("Subagents", [each.type for each in types], least=14),
            Column("Runs", [f"{each.runs:,}" for each in types], right=True, rank=2),
            *axis("Returned", [each.returned for each in types]),
            *axis("Own work", [each.own_work for each in types]),
        ]
        return table(columns, self._width) if types else []

    def _runs(self) -> list[str]:
        runs = self._view.runs
        columns = [
            Column("Costliest runs", [run.type for run in runs], least=14),
            Column("Id", session_names([run.subagent for run in runs]), rank=4),
            Column("Started", self._times([run.at for run in runs]), rank=1),
            Column("Requests", [f"{run.requests:,}" for run in runs], right=True, rank=3),
            Column("Calls", [f"{run.calls:,}" for run in runs], right=True, rank=5),
            Column("Tokens", [short_count(run.total_tokens) for run in runs], right=True, rank=2),
            *self._costs([known_money(run.cost_usd, run.unpriced) for run in runs]),
        ]
        return table(columns, self._width) if runs else []

    def _calls(self) -> list[str]:
        calls = self._view.calls
        names = [
            f"{call.tool.removeprefix('mcp__').replace('__', ' ')} {self._short(call.subject)}"
            for call in calls
        ]
        columns = [
            Column("Costliest calls", [name.strip() or UNKNOWN for name in names], least=24),
            Column("When", self._times([call.at for call in calls]), rank=2),
            Column("Tokens", [short_count(call.tokens) for call in calls], right=True, rank=1),
            *self._costs([fine_money(call.cost_usd) for call in calls]),
        ]
        return table(columns, self._width) if calls else []

    def _conversations(self) -> list[str]:
        rows = self._view.conversations
        columns = [
            Column("Costliest conversations", session_names([row.session for row in rows])),
            Column("Project", [self._projects[row.project] for row in rows], rank=1, least=10),
            Column("Started", self._times([row.first_activity for row in rows]), rank=2),
            Column("Requests", [f"{row.requests:,}" for row in rows], right=True, rank=3),
            *self._costs([known_money(row.cost_usd, row.unpriced) for row in rows]),
        ]
        return table(columns, self._width) if rows and self._view.conversation_count > 1 else []

    def _costs(self, cells: list[str]) -> list[Column]:
        return [Column(self._cost_title, cells, right=True)] * self._priced

    def _times(self, moments: list[datetime]) -> list[str]:
        return times(moments, self._history, self._selection)

    def _short(self, path: str) -> str:
        for start, instead in self._starts:
            if path.startswith(start) and path[len(start) : len(start) + 1] in ("/", "\\"):
                return instead + path[len(start) + 1 :]
        return path


def times(moments: list[datetime], history: History, selection: Selection) -> list[str]:
    """With the day and the year, unless these and the selection all have the same."""
    calendar, spend = history.calendar, selection.total.spend
    local = [moment.astimezone(calendar.zone) for moment in moments]
    days = {calendar.day(spend.first_at), calendar.day(spend.last_at), *map(datetime.date, local)}
    day = "%Y-%m-%d " if min(days).year < max(days).year else "%b %d " * (len(days) > 1)
    return [moment.strftime(f"{day}%H:%M") for moment in local]


def _walk(node: Node, depth: int, layer: str, opens: _Opens) -> Iterator[tuple[int, Node]]:
    yield depth, node
    for child in node.children if opens(node, depth, layer) else ():
        yield from _walk(child, depth + 1, layer, opens)


def _bar(fraction: float) -> str:
    full, eighths = divmod(max(1, round(fraction * _BAR_WIDTH * 8)), 8)
    return ("█" * full + _EIGHTHS[eighths]).rstrip()
