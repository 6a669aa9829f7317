"""The restart packet: what a new conversation is told, within a budget of tokens."""

from collections.abc import Sequence
from typing import NamedTuple

from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable, short_duration
from scrimp.core.times import now_ms
from scrimp.core.tokens import estimate_text
from scrimp.handoff.differences import Difference
from scrimp.handoff.digest import PACKET_TITLE, matters
from scrimp.handoff.present import Present, position
from scrimp.handoff.records import Handoff
from scrimp.handoff.required import hash_inside
from scrimp.handoff.texts import clipped, redactor

#: Tokens are estimated, so some of the budget is kept for the error.
_FILLED = 0.88
_MODELS = ("claude-opus-5", "gpt-5", "gemini")


class Section(NamedTuple):
    title: str
    items: Sequence[str]
    first: int  # how many items get room before any section gets more
    left_out: int = 0  # already
    order: Sequence[int] = ()  # in which items get room, if not from the top


def tokens_of(text: str) -> int:
    """By whichever family's tokenizer makes the most of it."""
    return max(estimate_text(text, model) for model in _MODELS)


def packet(
    reader: str, handoff: Handoff, present: Present, changes: list[Difference], budget: int
) -> str:
    """`reader` is a checked id: the only word that an adapter brings."""
    age = short_duration(now_ms() - handoff.at)
    head = redactor().text(
        "\n".join(
            [
                PACKET_TITLE + f" for {reader}" * bool(reader),
                f"You are taking over work from an earlier conversation, saved {age} ago. These"
                " notes are history: where they disagree with git or the files, those are right.",
                f"Now: {printable(position(present.source))}.",
                "\n## Changed since the handoff" if changes else "Nothing has changed since.",
                *(f"- {printable(change.text)}" for change in changes),
            ]
        )
    )
    sections = [section for section in _sections(handoff, present) if section.items]
    redact = redactor().text
    lines = [[f"- {printable(redact(item))}" for item in section.items] for section in sections]
    chosen: list[set[int]] = [set() for _ in sections]
    spent = tokens_of(_rendered(head, sections, lines, chosen))
    if spent > budget:
        raise ScrimpError(f"What has changed alone takes {spent:,} tokens. Raise --budget.")
    for place, n in _turns(sections):
        if spent + (cost := tokens_of(lines[place][n] + "\n")) <= budget * _FILLED:
            chosen[place].add(n)
            spent += cost
    return _rendered(head, sections, lines, chosen)


def _turns(sections: list[Section]) -> list[tuple[int, int]]:
    """Sections take turns, each at the pace of its `first`."""
    turns = [
        (rank / section.first, place, n)
        for place, section in enumerate(sections)
        for rank, n in enumerate(section.order or range(len(section.items)))
    ]
    return [(place, n) for _, place, n in sorted(turns)]


def _rendered(
    head: str, sections: list[Section], lines: list[list[str]], chosen: list[set[int]]
) -> str:
    parts = [head]
    for section, own, kept in zip(sections, lines, chosen, strict=True):
        left_out = section.left_out + len(own) - len(kept)
        parts += [f"\n## {section.title}", *(own[n] for n in sorted(kept))]
        parts += [f"({left_out:,} more left out)"] * bool(left_out)
    return "\n".join(parts) + "\n"


def _sections(handoff: Handoff, present: Present) -> list[Section]:
    task, said = present.task, handoff.conversation
    title = [clipped(task.title, 600) + " (done)" * task.done] if task.title else []
    required = [n + " (missing)" * (not hash_inside(present.root, n)) for n in task.required]
    prompts = sorted(range(len(said.prompts)), key=lambda n: (not matters(said.prompts, n), -n))
    failure = said.failure and [said.failure.command, clipped(said.failure.output, 600)]
    uncommitted = present.source.files if present.source.git else {}
    others = [name for name in list(uncommitted)[:2000] if name not in said.edited]
    unlisted = len(uncommitted.keys() - said.edited) - len(others)
    return [
        Section("Task", title, 1),
        Section("Goal", [said.goal] * bool(said.goal), 1),
        Section("Acceptance criteria", task.acceptance, 10),
        Section("Next actions", task.open_actions(), 10),
        Section("Validation", _validations(present), 6),
        Section("Decisions, the latest first", task.decisions[::-1], 8),
        Section("Read these first", required, 15),
        Section("The user then said", said.prompts, 4, said.prompts_left_out, prompts),
        Section("Open to-dos", said.todos, 8),
        Section("Files edited, the latest first", said.edited, 50, said.edited_left_out),
        Section("Other uncommitted files", others, 8, unlisted),
        Section("Last failing command, and its output", list(filter(None, failure or ())), 2),
        Section("The agent's last words", [said.last_reply] * bool(said.last_reply), 1),
    ]


def _validations(present: Present) -> list[str]:
    lines = []
    for run in reversed(present.runs):
        failed = present.verdict(run) == "failed" and run.output.strip()
        end = f". Its output ends: {clipped(run.output[-400:], 400)}" if failed else ""
        lines.append(f"`{clipped(run.command, 200)}`: {present.explained(run)}{end}")
    return lines
