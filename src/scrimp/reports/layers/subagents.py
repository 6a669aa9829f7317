"""Finds the type of each subagent, which not every source states."""

from typing import NamedTuple

from scrimp.core.tools import tool_family
from scrimp.ledger.steps import Chain
from scrimp.reports.layers.records import DEFAULT_TYPE


class _Launch(NamedTuple):
    at: int
    by: str
    size: int
    type: str


def types_of(chains: list[Chain]) -> dict[str, str]:
    """By id. One of no stated type takes that of the last call that could have started it.

    Among calls made together, that is the one nearest in size to its brief.
    """
    runs = [c for c in chains if c.subagent and any(not step.purpose for step in c.steps)]
    types = {run.subagent: run.role for run in runs}
    if all(types.values()):
        return types
    launches = [
        _Launch(step.at, chain.subagent, size, subject or DEFAULT_TYPE)
        for chain in chains
        for step in chain.steps
        for kind, size, tool, subject in step.entries
        if kind == "call" and tool_family(tool) == "subagents"
    ]
    for run in sorted(runs, key=lambda run: run.steps[0].at):
        first = run.steps[0]
        brief = sum([entry[1] for entry in first.entries if entry[0] == "user"])
        possible = [
            each
            for each in launches
            if each.at <= first.at and each.by != run.subagent and run.role in ("", each.type)
        ]
        if launch := max(possible, key=lambda e: (e.at, -abs(e.size - brief)), default=None):
            launches.remove(launch)
        types[run.subagent] = launch.type if launch else run.role or DEFAULT_TYPE
    return types
