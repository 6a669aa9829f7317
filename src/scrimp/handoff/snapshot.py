"""Takes a handoff."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from scrimp.core.errors import ScrimpError
from scrimp.handoff import store
from scrimp.handoff.digest import Digest
from scrimp.handoff.events import READERS, events
from scrimp.handoff.present import Present
from scrimp.handoff.records import Conversation, Handoff, Origin
from scrimp.handoff.required import closure
from scrimp.handoff.texts import redactor
from scrimp.ledger.database import Ledger
from scrimp.system.git import git
from scrimp.system.repository import find_root, projects_in

MAX_FILES = 2000
MAX_NEIGHBOURS = 20  # conversations of other worktrees that are read to see if they moved here


def latest_session(db: Ledger, root: Path, name: str = "") -> int | None:
    """Of this working tree, and not of one inside it. `name` is the start of its id.

    One whose log is gone or on another machine, or that no known agent had, is the last resort.
    """
    wordless = []
    for session, agent, its_name in _sessions_in(db, root, name):
        if _own_logs(db, agent, its_name) if agent in READERS else agent:
            return session
        wordless.append(session)
    if wordless:
        return wordless[0]
    if name:
        raise ScrimpError(f"No conversation here has the id {name!r}. See `scrimp report session`.")
    return None


def _sessions_in(db: Ledger, root: Path, start: str) -> Iterator[tuple[int, str, str]]:
    """The latest first. The ledger knows only where each began, and its log where it went."""
    rows = db.execute(
        "SELECT id, agent, name, project FROM sessions WHERE project != '' AND agent != 'invoke'"
        " ORDER BY ("
        " SELECT max(at) FROM observations WHERE session = sessions.id AND source != 'remainder'"
        ") DESC"
    )
    trees, neighbours = _worktrees(root), 0
    for session, agent, name, project in rows:
        if not name.startswith(start):
            continue
        if _is_in(project, root):
            yield session, agent, name
        elif neighbours < MAX_NEIGHBOURS and any(projects_in(tree, [project]) for tree in trees):
            neighbours += 1
            folders = _digest(db, session, root).folders()
            if any(_is_in(str(folder), root) for folder in folders):
                yield session, agent, name


def _worktrees(root: Path) -> list[str]:
    """All of the repository's, if it has several."""
    lines = os.fsdecode(git(root, "worktree", "list", "--porcelain") or b"").split("\n")
    trees = [line.partition(" ")[2] for line in lines if line.startswith("worktree ")]
    return trees if len(trees) > 1 else []


def is_overtaken(db: Ledger, handoff: Handoff, root: Path) -> bool:
    """Whether another conversation has worked here since. One that is only starting has not."""
    session = latest_session(db, root)
    later = db.execute(
        "SELECT sessions.name FROM observations JOIN sessions ON sessions.id = session"
        " WHERE session = ? AND at > ? AND source != 'remainder'",
        (session, handoff.at),
    ).fetchone()
    if not later or redactor().text(later[0]) == handoff.conversation.session:
        return False
    latest = read_conversation(db, session, root)
    return bool(latest.edited or latest.prompts)


def read_conversation(
    db: Ledger, session: int | None, root: Path, earlier: Handoff | None = None
) -> Conversation:
    if session is None:
        return Conversation()
    agent, name = db.execute("SELECT agent, name FROM sessions WHERE id = ?", (session,)).fetchone()
    digest, redact = _digest(db, session, root, earlier), redactor().text
    return replace(digest.conversation(redact), agent=agent, session=redact(name))


def _digest(db: Ledger, session: int, root: Path, earlier: Handoff | None = None) -> Digest:
    query = "SELECT agent, name, project FROM sessions WHERE id = ?"
    agent, name, project = db.execute(query, (session,)).fetchone()
    digest = Digest(root, root / project, earlier.conversation if earlier else None)
    if agent in READERS:
        query = "SELECT subagent FROM threads WHERE session = ? AND subagent != ''"
        for (subagent,) in db.execute(query, (session,)).fetchall():
            for path in _logs(db, subagent):
                digest.read(events(agent, path), edits_only=True)
        for path in _own_logs(db, agent, name):
            digest.read(events(agent, path))
    return digest


def save_handoff(present: Present, conversation: Conversation, origin: Origin) -> Handoff:
    redact, source = redactor().text, present.source
    # A name that holds a secret is left out, since its redacted form would match no file.
    files = {n: h for n, h in islice(source.files.items(), MAX_FILES) if redact(n) == n}
    required = closure(present.root, present.task.required)
    handoff = Handoff(
        source=replace(
            source, branch=redact(source.branch), files=files, partial=files != source.files
        ),
        task=present.task,
        required={name: hash for name, hash in required.items() if redact(name) == name},
        validations=present.verdicts(),
        conversation=conversation,
    )
    store.save(present.root, handoff, origin)
    return handoff


def _own_logs(db: Ledger, agent: str, session: str) -> list[str]:
    return _logs(db, session[:8] if agent == "gemini" else session)


def _is_in(project: str, root: Path) -> bool:
    return bool(projects_in(root, [project])) and find_root(Path(project)) == root


def _logs(db: Ledger, name: str) -> list[str]:
    """Those that are named after a conversation or a subagent, the oldest first."""
    query = "SELECT path FROM files WHERE instr(path, ?) ORDER BY modified"
    paths = (os.fsdecode(path) for (path,) in db.execute(query, (name.encode(),)))
    named = (p for p in paths if os.path.basename(p).partition(".json")[0].endswith(name))
    return list(filter(os.path.exists, named))
