"""What kind of work each agent's tools do."""

from functools import cache

import msgspec

from scrimp import data


@cache
def _families() -> dict[str, str]:
    tools = msgspec.json.decode(data.read("tools.json"), type=dict[str, list[str]])
    return {tool: family for family, names in tools.items() for tool in names}


def tool_family(tool: str) -> str:
    """`files`, `shell`, `web`, `subagents`, `skills`, `mcp`, or nothing."""
    return "mcp" if tool.startswith("mcp__") else _families().get(tool, "")
