"""Boils a conversation down to what the next one needs, with no model."""

import os
import re
import shlex
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from scrimp.core.subjects import command_family
from scrimp.core.tools import tool_family
from scrimp.handoff.events import ODD_SHAPE, Call, Event, Place, Result, Words
from scrimp.handoff.records import Conversation, Failure
from scrimp.handoff.shell_edits import written_by
from scrimp.handoff.texts import clipped
from scrimp.shrink.output import shorten
from scrimp.wire.client_text import is_from_client

MAX_EDITED, MAX_PROMPTS, MAX_TODOS = 1000, 20, 50
PACKET_TITLE = "# Restart packet"

_GOAL_START = 40  # characters, which no packet clips
_PACKETS = ".scrimp/handoffs/resume"
_RESUMES = re.compile(rf"scrimp resume|{re.escape(_PACKETS)}").search
_STEPS = re.compile(r"&&|; ").split
_EDITS = ("Edit", "MultiEdit", "Write", "NotebookEdit", "write_file", "replace")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.M).findall
_EXIT = re.compile(
    r"^(?:Process exited with code|Exit [Cc]ode:?|<returncode>) ?(-?\d+)|\"exit_code\": ?(-?\d+)",
    re.M,
).search
_RUNNING = re.compile(r"^Process running with session ID (\d+)", re.M).search
#: A search that finds nothing has not failed.
_PROBES = ("grep", "rg", "ls", "find", "which", "test", "diff", "cat", "sed", "git grep")
_REFUSED = ("<tool_use_error>", "The user doesn't want", "apply_patch verification failed")
_FEEDBACK = re.compile(r"\AThe user doesn't want.*?the user said:\s*(.+)", re.S).match
_SUMMARY = ("This session is being continued", "Another language model started")
_TYPED = re.compile(r"<command-(?:name|args)>([^<]*)<").findall
_ASSENT = re.compile(r"(?i)(?:y|yes|yep|ok|okay|sure|thanks|continue|go on|go ahead)\W*").fullmatch
_CORRECTS = re.compile(
    r"(?i)\A(?:no|wait|stop)\b|\b(?:don.?t|do not|never|instead|actually|wrong|revert|undo"
    r"|rather|always|must|should(?:n.?t| not))\b"
).search


class Digest:
    def __init__(self, root: Path, folder: Path, earlier: Conversation | None = None) -> None:
        """`folder` is where the agent was started, and `earlier` what it may have resumed."""
        self._root, self._folder = root, str(folder)
        self._earlier, self._resumed = earlier, False
        self._prompts: list[str] = []
        self._reply = ""
        self._calls: dict[str, Call] = {}
        self._running: dict[str, str] = {}  # commands, by Codex's id for their process
        self._todos: dict[str, str] = {}
        self._edited: dict[str, None] = {}
        self._edited_in: set[Path] = set()
        self._failure: tuple[str, str] | None = None

    def read(self, events: Iterable[Event], edits_only: bool = False) -> None:
        for event in events:
            with suppress(*ODD_SHAPE):
                if isinstance(event, Call):
                    self._calls[event.id] = event
                    if self._is_opening() and not edits_only:
                        self._resumed |= bool(_RESUMES(str(event.arguments)))
                elif isinstance(event, Result):
                    self._edit(call := self._calls.pop(event.id), event)
                    if not edits_only:
                        self._outcome(call, event)
                elif isinstance(event, Place):
                    self._folder = event.folder
                elif not edits_only:
                    self._said(event)

    def folders(self) -> set[Path]:
        """Where it last was, and wherever it edited a file."""
        return {Path(self._folder), *self._edited_in}

    def conversation(self, redact: Callable[[str], str]) -> Conversation:
        def line(text: str, most: int) -> str:
            return clipped(redact(text), most)

        goal, *later = self._prompts or [""]
        edited = list(self._edited)[::-1]
        if self._resumed and (earlier := self._earlier) and earlier.goal:
            goal = earlier.goal
            own = (line(text, 320) for text in self._prompts if line(text, 900) != goal)
            later = list(dict.fromkeys([*earlier.prompts, *own]))
            edited = list(dict.fromkeys([*edited, *earlier.edited]))
        ranked = sorted(range(len(later)), key=lambda n: (matters(later, n), n))[-MAX_PROMPTS:]
        found = Conversation(goal=line(goal, 900), last_reply=line(self._reply, 500))
        found.prompts = [line(later[n], 320) for n in sorted(ranked)]
        found.prompts_left_out = len(later) - len(ranked)
        found.todos = [line(text, 160) for text in list(self._todos.values())[:MAX_TODOS]]
        found.edited = [redact(name)[:400] for name in edited[:MAX_EDITED]]
        found.edited_left_out = len(edited) - len(found.edited)
        if self._failure:
            command, output = self._failure
            found.failure = Failure(line(command, 200), _end_of(shorten(redact(output)).text))
        return found

    def _is_opening(self) -> bool:
        return len(self._prompts) <= 2

    def _said(self, words: Words) -> None:
        text = words.text.strip()
        if not words.by_user:
            self._reply = text or self._reply
            return
        if text.startswith("<command-message>"):  # A prompt by name, unlike the client's commands.
            text = " ".join(_TYPED(text)).strip()
        if text.startswith(_SUMMARY):  # It stands in for a beginning that this log lacks.
            intent = text.partition("Primary Request and Intent")[2].lstrip("*: \n")
            summary = intent.partition("\n2. ")[0] or text.partition("\n")[2]
            text = "" if self._prompts else summary
        resumes = _PACKETS in text
        if text.startswith(PACKET_TITLE):  # The goal outlives any number of restarts.
            text = text.partition("\n## Goal\n")[2].partition("\n")[0].removeprefix("- ")
            # Another conversation's handoff may have replaced the one that this packet came from.
            resumes = bool(self._earlier and self._earlier.goal.startswith(text[:_GOAL_START]))
        self._resumed |= resumes and self._is_opening()
        if text and not (is_from_client(text) or _ASSENT(text) or [text] == self._prompts[-1:]):
            self._prompts.append(text)

    def _edit(self, call: Call, result: Result) -> None:
        given, command, code = call.arguments, _command(call), _exit_code(call, result)
        if code and command:  # The steps before the last may have run.
            names = written_by(command) if len(_STEPS(command)) > 1 else []
        elif result.failed or result.text.startswith(_REFUSED):
            return
        elif call.tool in _EDITS:
            names = [given.get("file_path") or given["notebook_path"]]
        else:
            patch = given.get("input", "") if call.tool == "apply_patch" else command
            names = [] if code else _PATCHED(patch) or written_by(command)
        for name in names:
            folder = Path(self._folder, given.get("workdir") or "")
            path = Path(os.path.normpath(folder / name.strip()))
            if not path.is_relative_to(self._root):
                path = Path(os.path.realpath(path))
            self._edited_in.add(path.parent)
            inside = path.is_relative_to(self._root)
            name = path.relative_to(self._root).as_posix() if inside else name
            self._edited.pop(name, None)
            self._edited[name] = None

    def _outcome(self, call: Call, result: Result) -> None:
        if result.failed and (said := _FEEDBACK(result.text)):
            self._said(Words(True, said[1]))
        elif result.text.startswith(_REFUSED):
            return
        elif tool_family(call.tool) == "shell":
            self._ran(call, result)
        elif not result.failed:
            self._planned(call, result)

    def _ran(self, call: Call, result: Result) -> None:
        command = _command(call) or self._running[str(call.arguments["session_id"])]
        if running := _RUNNING(result.text[:300]):
            self._running[running[1]] = command
        elif not (result.failed or _exit_code(call, result)):
            if self._failure and self._failure[0] == command:
                self._failure = None
        elif any(command_family(step) not in _PROBES for step in (command, _STEPS(command)[-1])):
            self._failure = command, result.text

    def _planned(self, call: Call, result: Result) -> None:
        given = call.arguments
        if call.tool in ("TodoWrite", "write_todos", "update_plan"):
            self._todos = {
                f"item {n}": str(item.get("content") or item.get("step") or item["description"])
                for n, item in enumerate(given.get("todos") or given.get("plan") or ())
                if item.get("status") not in ("completed", "cancelled")
            }
        elif call.tool == "TaskCreate" and (number := re.search(r"#(\w+)", result.text)):
            self._todos[number[1]] = str(given["subject"])
        elif call.tool == "TaskUpdate" and given.get("status") in ("completed", "deleted"):
            self._todos.pop(str(given["taskId"]), None)


def matters(prompts: list[str], n: int) -> bool:
    """The last two, and any that reads as a correction."""
    return n >= len(prompts) - 2 or bool(_CORRECTS(prompts[n][:2000]))


def _end_of(output: str) -> str:
    end = output.rstrip()[-600:]
    return (end.partition("\n")[2] or end) if len(end) == 600 else end


def _command(call: Call) -> str:
    given = call.arguments.get("command") or call.arguments.get("cmd") or ""
    if isinstance(given, list):
        given = given[2] if given[1:2] in (["-c"], ["-lc"]) else shlex.join(given)
    return str(given) if tool_family(call.tool) == "shell" else ""


def _exit_code(call: Call, result: Result) -> int:
    if call.tool in ("Bash", "PowerShell") and not result.failed:
        return 0  # Claude Code flags every failure, so any code in this is the command's own text.
    found = _EXIT(result.text[:200]) or re.search(r"^Exit Code: (\d+)", result.text[-200:], re.M)
    return int(found[found.lastindex or 1]) if found else 0
