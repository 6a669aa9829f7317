import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.wire.anthropic_content import Content
from scrimp.wire.claude_text import add_prompt

LISTING = "The following skills are available for use with the Skill tool:\n\n- tidy: Tidies"
SERVERS = (
    "# MCP Server Instructions\n\nThese say how to use their tools and resources:\n\n"
    "## Docs\nSearch first.\n\n## Usage notes\nBe brief.\n\n## claude.ai Gmail\nAsk first."
)
RULES = "Contents of C:\\new shop\\CLAUDE.md (project instructions):\n\n# Environment\nUse uv."
FINISHED = "<task-notification>\n<task-id>{}</task-id>\n<summary>{}</summary>\n</task-notification>"


def reminder(text):
    return f"<system-reminder>\n{text}\n</system-reminder>"


def entries_of(*blocks, kind="user", tool=("Read", "/a.py")):
    blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    entries = []
    add_prompt(entries, msgspec.json.decode(json.dumps(blocks), type=Content), {"t": tool}, kind)
    return entries


def named(*blocks, **options):
    return [(e.kind, e.name, e.detail) for e in entries_of(*blocks, **options)]


def result(content):
    return {"type": "tool_result", "tool_use_id": "t", "content": content}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (reminder(RULES), [("instructions", "", "C:\\new shop\\CLAUDE.md")]),
        (reminder(LISTING) + "\nFix it.", [("skill", "", ""), ("user", "", "")]),
        ("Fix it.\n" + reminder("Mind the time."), [("user", "", ""), ("notice", "reminder", "")]),
        (f"Why is this sent?\n{LISTING}\n{RULES}", [("user", "", "")]),
        ("This session is being continued from a previous conversation", [("summary", "", "")]),
        ("Base directory for this skill: /s/tidy\n\nBody.", [("skill", "tidy", "")]),
        ("<local-command-stdout>Done</local-command-stdout>", [("notice", "local_command", "")]),
        (FINISHED.format("a1", 'Agent "x" finished'), [("result", "Agent", "#a1")]),
        (FINISHED.format("b1", "Background command"), [("result", "Bash", "background tasks")]),
        (
            reminder("The user sent a new message while you were working:\nStop."),
            [("user", "", "")],
        ),
    ],
)
def test_injected_text_is_not_the_users(text, expected):
    assert named(text) == expected


def test_one_system_message_holds_several_kinds():
    assert named(f"{SERVERS}\n\n{LISTING}", kind="notice") == [
        ("notice", "mcp_instructions", ""),
        ("notice", "mcp_instructions", "Docs"),
        ("notice", "mcp_instructions", "claude_ai_Gmail"),
        ("skill", "", ""),
    ]


def test_a_skills_text_follows_its_call_or_its_command():
    command = "<command-message>go</command-message>\n<command-name>/kit:go</command-name>"
    expected = [("result", "Skill", "kit:go"), ("skill", "kit:go", ""), ("user", "", "")]
    assert named(command, "Body.", "And hurry.") == expected
    assert named(result("Launching"), "Body.", "And hurry.", tool=("Skill", "kit:go")) == expected


def test_only_reminders_at_the_end_of_a_result_are_taken_out_of_it():
    quoted = reminder(LISTING) + "\n" + "more of the file\n" * 20
    assert named(result(f"{quoted}\n{reminder(RULES)}")) == [
        ("result", "Read", "/a.py"),
        ("instructions", "", "C:\\new shop\\CLAUDE.md"),
    ]


PIECES = [LISTING, SERVERS, RULES, "<system-reminder>", "</system-reminder>", "\n", '"', "\\"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=9), max_size=9).map("".join)


@given(texts, st.sampled_from(["user", "notice"]), st.booleans())
def test_no_text_is_counted_twice_and_only_tags_are_left_out(text, kind, as_result):
    sizes = [entry.size for entry in entries_of(result(text) if as_result else text, kind=kind)]
    whole, tags = len(json.dumps(text)), text.count("system-reminder>") + 1
    assert all(size >= 0 for size in sizes)
    assert whole - 40 * tags - 2 * text.count("\n") <= sum(sizes) <= whole + tags
