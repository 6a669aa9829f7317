"""An MCP server over stdio, to plant in a real client. Its texts come from Python's own help."""

import json
import sys
from pydoc_data.topics import topics

COMMAND, ARGUMENTS = sys.executable, [__file__]
TOOLS = {"lookup": "assignment", "explain": "calls", "compare": "comparisons", "idle": "import"}


def prose(topic, size):
    """Ordinary technical writing that no test chose the words of."""
    return topics[topic][:size]


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "manual", "version": "1"},
            "instructions": prose("objects", 1200),
        }
    if method == "tools/list":
        schema = {"type": "object", "properties": {"topic": {"type": "string"}}}
        tools = [
            {"name": name, "description": prose(topic, 1800), "inputSchema": schema}
            for name, topic in TOOLS.items()
        ]
        return {"tools": [tool | {"annotations": {"readOnlyHint": True}} for tool in tools]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": prose(params["arguments"]["topic"], 12_000)}]}
    return {}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(request["method"], request.get("params", {}))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
