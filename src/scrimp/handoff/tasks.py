"""Changes to the task, each safe beside another agent's."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from scrimp.core.errors import ScrimpError
from scrimp.handoff import store
from scrimp.handoff.records import MAX_ITEMS, MAX_TEXT, Action, Origin, Task, TaskState
from scrimp.handoff.texts import redactor
from scrimp.system.repository import is_inside

UNTRUSTED = (
    "scrimp did not write .scrimp/task.json as it stands. Read it with `scrimp task show`,"
    " then accept it with `scrimp task trust`, or delete it."
)
_EARLIER = 10


def start(
    root: Path, title: str, acceptance: Sequence[str], required: Sequence[Path], origin: Origin
) -> str:
    """Returns the title of the unfinished task that it set aside, if any."""
    criteria = [part for text in acceptance for part in text.split(";") if part.strip()]
    files = [_cleaned(_relative(root, path)) for path in required]
    task = Task(_cleaned(title), False, list(map(_cleaned, criteria)), files)
    with _changing(root, origin) as state:
        before, state.task = state.task, task
        if before.title:
            state.earlier = [*state.earlier, before][-_EARLIER:]
        else:
            task.decisions, task.next = before.decisions, before.next
    return "" if before.done else before.title


def finish(root: Path, origin: Origin) -> Task:
    with _changing(root, origin) as state:
        if not state.task.title or state.task.done:
            raise ScrimpError("No task is open. Begin one with `scrimp task start TITLE`.")
        state.task.done = True
    return state.task


def decide(root: Path, text: str, origin: Origin) -> int:
    with _changing(root, origin) as state:
        (decisions := _open(state).decisions).append(_cleaned(text))
    return len(decisions)


def add_action(root: Path, text: str, origin: Origin) -> int:
    with _changing(root, origin) as state:
        (actions := _open(state).next).append(Action(_cleaned(text)))
    return len(actions)


def finish_action(root: Path, which: str, origin: Origin) -> str:
    """By its number or its text. With neither, the first that is open."""
    with _changing(root, origin) as state:
        for number, action in enumerate(state.task.next, 1):
            if not action.done and which.strip() in ("", str(number), action.text):
                action.done = True
                return action.text
        raise ScrimpError("No such next action is open. `scrimp task show` numbers them.")


def trust(root: Path) -> None:
    with store.locked():
        if (state := store.read(root, TaskState)) is None:
            raise ScrimpError("There is no .scrimp/task.json to trust.")
        redact = redactor().text
        for task in (state.task, *state.earlier):
            task.title = redact(task.title)
            for texts in (task.acceptance, task.required, task.decisions):
                texts[:] = map(redact, texts)
            task.next = [Action(redact(action.text), action.done) for action in task.next]
        store.save(root, state, "cli")


def described(task: Task) -> list[str]:
    title = f"Task: {task.title}{' (done)' * task.done}" if task.title else "No task is started."
    sections = {
        "Acceptance": [f"- {text}" for text in task.acceptance],
        "Required files": [f"- {text}" for text in task.required],
        "Decisions": [f"- {text}" for text in task.decisions],
        "Next": [f"{n}. [{' x'[a.done]}] {a.text}" for n, a in enumerate(task.next, 1)],
    }
    lines = [title]
    for name, items in sections.items():
        lines += [f"{name}:", *(f"  {item}" for item in items)] if items else []
    return lines


@contextmanager
def _changing(root: Path, origin: Origin) -> Iterator[TaskState]:
    with store.locked():
        state = store.read(root, TaskState)
        if state and not store.is_trusted(state):
            raise ScrimpError(UNTRUSTED)
        yield (state := state or TaskState())
        task = state.task
        lists = task.acceptance, task.required, task.decisions, task.next
        if any(len(items) > MAX_ITEMS for items in lists):
            raise ScrimpError(f"A task's lists hold {MAX_ITEMS} items each. Start another task.")
        store.save(root, state, origin)


def _open(state: TaskState) -> Task:
    """What is added after a task is done belongs to the next one."""
    if state.task.done:
        state.earlier, state.task = [*state.earlier, state.task][-_EARLIER:], Task()
    return state.task


def _cleaned(text: str) -> str:
    text = " ".join(redactor().text(text).split())
    if not 0 < len(text) <= MAX_TEXT:
        raise ScrimpError(f"Give a text of 1 to {MAX_TEXT:,} characters.")
    return text


def _relative(root: Path, path: Path) -> str:
    if not is_inside(path, root):
        raise ScrimpError(f"The required file {str(path)!r} must be inside the repository.")
    return Path(os.path.realpath(path)).relative_to(os.path.realpath(root)).as_posix()
