"""Each agent's names for the moments at which a hook runs, and where it keeps its settings."""

from typing import Literal, NamedTuple

Moment = Literal["start", "prompt", "before_tool", "after_tool", "compact", "stop"]


class Dialect(NamedTuple):
    title: str
    source: str  # its id in the ledger, which also names its log reader and its folder
    events: dict[str, Moment]
    home_variable: str
    user_file: str  # under that variable's folder
    project_file: str
    timeout: int  # in the agent's own unit
    fresh_start: str  # the command that begins a new conversation
    comments: bool = False  # its settings may hold them


_COMMON: dict[str, Moment] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PreCompact": "compact",
    "Stop": "stop",
}

#: Only Claude Code lets a hook replace a result without turning it into a failure.
DIALECTS = {
    "claude-code": Dialect(
        title="Claude Code",
        source="claude",
        events=_COMMON | {"PostToolUse": "after_tool"},
        home_variable="CLAUDE_CONFIG_DIR",
        user_file="settings.json",
        project_file="settings.local.json",
        timeout=20,
        fresh_start="/clear",
    ),
    "codex": Dialect(
        title="Codex",
        source="codex",
        events=_COMMON,
        home_variable="CODEX_HOME",
        user_file="hooks.json",
        project_file="hooks.json",
        timeout=20,
        fresh_start="/new",
    ),
    "gemini": Dialect(
        title="Gemini CLI",
        source="gemini",
        events={
            "SessionStart": "start",
            "BeforeAgent": "prompt",
            "BeforeTool": "before_tool",
            "AfterAgent": "stop",
        },
        home_variable="GEMINI_CLI_HOME",
        user_file=".gemini/settings.json",
        project_file="settings.json",
        timeout=20_000,
        fresh_start="/clear",
        comments=True,
    ),
}

#: The tools that an event is asked for, where it is not all of them.
MATCHERS = {"PostToolUse": "Bash|PowerShell|mcp__.*"}
