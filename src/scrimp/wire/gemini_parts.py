"""Sizes and names of the parts of Gemini's messages, which Gemini CLI's logs hold too."""

import re

import msgspec
from msgspec import Raw, Struct

from scrimp.core.subjects import MAX_NAME, MEDIA_SIZE, subject
from scrimp.core.turn import Entry
from scrimp.wire.anthropic_content import Calls

_MCP_TITLE = re.compile(r"(\S+) \((.+) MCP Server\)").fullmatch
_MCP_NAME = re.compile(r"mcp_([^_]+)_(.+)").fullmatch
_INJECTED = re.compile(r"\s*<(session_context|loaded_context|hook_context)>").match


class Call(Struct, rename="camel", gc=False):
    id: str = ""
    name: str = ""
    display_name: str = ""
    agent_id: str | None = None  # of the subagent that it started
    args: Raw = Raw()
    result: Raw = Raw()  # on a message's list of calls
    response: Raw = Raw()  # on the part that answers one

    def describe(self) -> tuple[str, str]:
        """Its tool and subject. Only the title tells `my_docs`'s `find` from `my`'s `docs_find`."""
        name = self.name
        if found := _MCP_TITLE(self.display_name):
            name = f"mcp__{found[2]}__{found[1]}"
        elif found := _MCP_NAME(name):
            name = f"mcp__{found[1]}__{found[2]}"
        return name[:MAX_NAME], subject(self.args) if self.args else ""


class Part(Struct, rename="camel", gc=False):
    text: str = ""
    thought: bool | None = None
    inline_data: Raw = Raw()
    function_call: Call | None = None
    function_response: Call | None = None

    def size(self) -> int:
        if answer := self.function_response:
            return len(answer.response)
        return MEDIA_SIZE if self.inline_data else len(msgspec.json.encode(self.text))

    def as_prompt(self, calls: Calls) -> Entry:
        """Gemini CLI sends its own text in the user's role too, and marks it with a tag."""
        if answer := self.function_response:
            about = calls.get(answer.id) or calls.get(answer.name) or answer.describe()
            return Entry("result", self.size(), *about)
        if self.text.rstrip().endswith("</state_snapshot>"):
            return Entry("summary", self.size())
        if not (injected := _INJECTED(self.text)):
            return Entry("user", self.size())
        if injected[1] == "loaded_context":
            return Entry("instructions", self.size(), "", "GEMINI.md")
        return Entry("notice", self.size(), injected[1])
