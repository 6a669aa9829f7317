"""What has changed since a handoff. The present always wins."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from scrimp.core.formats import plural
from scrimp.handoff.present import Present
from scrimp.handoff.records import Handoff, Source, Task
from scrimp.handoff.required import hash_inside
from scrimp.handoff.texts import clipped, some
from scrimp.system.git import run_git

Part = Literal["head", "tree", "source", "validation", "required", "task", "next"]


class Difference(Struct):
    part: Part
    text: str


def differences(handoff: Handoff, present: Present) -> list[Difference]:
    then, now = handoff.source, present.source
    changed = then.fingerprint != now.fingerprint
    parts: dict[Part, Iterator[str]] = {
        "head": _head(then, present),
        "tree": _tree(then, now),
        "source": iter(["The source's content has changed."] * changed),
        "validation": _validations(handoff.validations, present.verdicts()),
        "required": _required(handoff, present),
        "task": _task(handoff.task, present.task),
        "next": _next(handoff.task, present.task),
    }
    return [Difference(part, text) for part, texts in parts.items() for text in texts]


def _head(then: Source, present: Present) -> Iterator[str]:
    now = present.source
    if then.git != now.git:
        yield f"The folder is {'now' if now.git else 'no longer'} a git repository."
        return
    if then.branch != now.branch:
        names = (clipped(each.branch, 100) or "a detached HEAD" for each in (then, now))
        yield "Switched from {} to {}.".format(*names)
    if then.head != now.head:
        ends = (each.head[:8] or "no commit" for each in (then, now))
        yield "HEAD moved from {} to {}{}.".format(*ends, _movement(then, present))


def _movement(then: Source, present: Present) -> str:
    if not (then.head and present.source.head):
        return ""
    span = f"{then.head}...{present.source.head}"
    counted = run_git(present.root, "rev-list", "--left-right", "--count", span)
    if counted.returncode:
        return ": the earlier commit no longer exists"
    lost, gained = map(int, counted.stdout.split())
    if lost and gained:
        return f": history diverged, with {plural(lost, 'commit')} gone and {gained:,} new"
    return f": {plural(gained or lost, 'commit')} {'ahead' if gained else 'back'}"


def _tree(then: Source, now: Source) -> Iterator[str]:
    if then.stashes != now.stashes:
        yield f"The stash went from {then.stashes:,} to {plural(now.stashes, 'item')}."
    if then.conflicts != now.conflicts:
        yield f"Files in conflict went from {then.conflicts:,} to {now.conflicts:,}."
    if then.git != now.git:
        return
    compared = [name for name in now.files if name in then.files or not then.partial]
    moved = [name for name in compared if now.files[name] != then.files.get(name)]
    gone = [name for name in then.files if name not in now.files]
    yield from _listed("Edited or added", [name for name in moved if now.files[name]])
    yield from _listed("Deleted", [name for name in moved if not now.files[name]])
    yield from _listed("Since committed, stashed or discarded" if now.git else "Deleted", gone)


def _validations(then: dict[str, str], now: dict[str, str]) -> Iterator[str]:
    for verdict in ("failed", "stale", "passed", None):
        moved = [c for c in then | now if now.get(c) == verdict and then.get(c) != verdict]
        yield from _listed(f"Validation now {verdict or 'unknown'}", moved)


def _required(handoff: Handoff, present: Present) -> Iterator[str]:
    now = {name: hash_inside(present.root, name) for name in handoff.required}
    moved = [name for name in now if now[name] != handoff.required[name]]
    yield from _listed("Required context is gone", [name for name in moved if not now[name]])
    yield from _listed("Required context has changed", [name for name in moved if now[name]])


def _task(then: Task, now: Task) -> Iterator[str]:
    if then.title != now.title:
        titles = (repr(clipped(each.title, 100)) if each.title else "none" for each in (then, now))
        yield "The task was {}, and is now {}.".format(*titles)
    elif then.done != now.done:
        yield f"The task is now {'done' if now.done else 'open'}."
    elif (then.acceptance, then.required) != (now.acceptance, now.required):
        yield "The task's acceptance criteria or required files have changed."
    yield from _listed("New decisions", [d for d in now.decisions if d not in then.decisions])
    yield from _listed("Decisions dropped", [d for d in then.decisions if d not in now.decisions])


def _next(then: Task, now: Task) -> Iterator[str]:
    before, after = then.open_actions(), now.open_actions()
    yield from _listed("Next actions closed", [text for text in before if text not in after])
    yield from _listed("Next actions added", [text for text in after if text not in before])


def _listed(label: str, names: list[str]) -> list[str]:
    return [f"{label}: {some(names)}."] if names else []
