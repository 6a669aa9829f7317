"""`scrimp mcp`: serves the table of tools over standard input and output."""

import asyncio
import sys
from pathlib import Path
from typing import Any

import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from scrimp import __version__
from scrimp.agent.mcp_input import lines
from scrimp.agent.mcp_tools import MAX_ANSWER, TOOLS, Tool
from scrimp.core.errors import ScrimpError
from scrimp.system.faults import note_fault


def definitions() -> list[types.Tool]:
    return [
        types.Tool(
            name=name,
            description=tool.__doc__,
            input_schema=_schema(tool),
            annotations=types.ToolAnnotations(read_only_hint=not tool.writes),
        )
        for name, tool in TOOLS.items()
    ]


def serve(project: Path) -> None:
    async def list_tools(_: object, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=definitions())

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        text, failed = await asyncio.to_thread(_answer, project, call.name, call.arguments or {})
        if len(text) > MAX_ANSWER:
            text = f"{text[:MAX_ANSWER]}\n[scrimp: the rest was left out]"
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    async def run() -> None:
        server = Server(
            "scrimp", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool
        )

        async def refuse(error: types.JSONRPCError) -> None:
            await writing.send(SessionMessage(error))

        given: Any = lines(sys.stdin.buffer, refuse)  # The SDK asks for a file, and only iterates.
        async with stdio_server(given) as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    asyncio.run(run())


def _schema(tool: type[Tool]) -> dict[str, Any]:
    """Without defaults and bounds, which every request would pay for. Calls are checked in full."""
    whole = msgspec.json.schema(tool)["$defs"][tool.__name__]
    properties = {
        name: {"type": "string"} | {k: field[k] for k in ("type", "enum") if k in field}
        for name, field in whole["properties"].items()
    }
    required = {"required": whole["required"]} if whole["required"] else {}
    return {"type": "object", "properties": properties, **required}


def _answer(project: Path, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
    """The text, and whether it is an error."""
    if name not in TOOLS:
        return f"No such tool. Choose from {', '.join(TOOLS)}.", True
    try:
        return msgspec.convert(arguments, TOOLS[name], strict=False).answer(project), False
    except (ScrimpError, msgspec.ValidationError) as error:
        return str(error), True
    except Exception as error:
        note_fault(f"answering the MCP tool {name}", error)
        return "scrimp failed. `scrimp doctor` shows why.", True
