"""Finds the type of each subagent, which not every source states."""

from scrimp.core.tools import tool_family
from scrimp.ledger.steps import Chain
from scrimp.reports.layers.records import DEFAULT_TYPE


def types_of(chains: list[Chain]) -> dict[str, str]:
    """By id. One of no stated type takes that of the last call that could have started it.

    Among calls made together, that is the one nearest in size to its brief.
    """
    runs = [c for c in chains if c.subagent and any(not step.purpose for step in c.steps)]
    types = {run.subagent: run.role for run in runs}
    if all(types.values()):
        return types
    launches = [
        (step.at, size, subject or DEFAULT_TYPE)
        for chain in chains
        for step in chain.steps
        for kind, size, tool, subject in step.entries
        if kind == "call" and tool_family(tool) == "subagents"
    ]
    for run in sorted(runs, key=lambda run: run.steps[0].at):
        first = run.steps[0]
        brief = sum([entry[1] for entry in first.entries if entry[0] == "user"])
        open_ = [each for each in launches if each[0] <= first.at and run.role in ("", each[2])]
        if launch := min(open_, key=lambda each: (-each[0], abs(each[1] - brief)), default=None):
            launches.remove(launch)
        types[run.subagent] = launch[2] if launch else run.role or DEFAULT_TYPE
    return types
