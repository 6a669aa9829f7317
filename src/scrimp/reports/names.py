"""Short names for projects and sessions, which still tell them apart."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable

from scrimp.core.accounts import account_id
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable

NO_PROJECT = "(no project)"
NO_SESSION = "(none)"
UNKNOWN = "(unknown)"

_IS_ID = re.compile(r"~|[0-9a-f]{8}[-0-9a-f]", re.I).match
#: A version 7 UUID or a count of milliseconds, whose first eight digits last over a minute.
_IS_TIMED = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7|[0-9]{13}", re.I).match
_ID_LENGTHS = 8, 13, 18


def project_names(projects: Iterable[str]) -> dict[str, str]:
    """Each folder's base name, with as many of its parents as make it unique."""
    parts = {project: _parts(project) for project in projects}
    endings = Counter(tuple(each[-n:]) for each in parts.values() for n in range(1, len(each) + 1))
    names = {"": NO_PROJECT}
    for project, each in parts.items():
        tails = (each[-n:] for n in range(1, len(each) + 1))
        tail = next((tail for tail in tails if endings[tuple(tail)] == 1), None)
        names.setdefault(project, "/".join(tail) if tail else project)
    return names


def find_project(projects: Collection[str], text: str) -> str | None:
    """By its path, the end of its path, or the name of its folder among Claude Code's logs."""
    if (exact := "" if text == NO_PROJECT else text) in projects:
        return exact
    wanted, folded = _parts(text), _parts(text.casefold())
    path = os.path.abspath(os.path.expanduser(text))
    tail = slice(0 if os.path.isabs(text) else -len(wanted), None)
    for found in (
        [p for p in projects if _parts(p)[tail] == wanted],
        [p for p in projects if p == path],
        [p for p in projects if _parts(p.casefold())[tail] == folded],
        [p for p in projects if re.sub(r"[^A-Za-z0-9]", "-", p) == text],
    ):
        if len(found) > 1:
            names = project_names(projects)
            choices = ", ".join(printable(names[project]) for project in found[:10])
            raise ScrimpError(f"{len(found)} projects are named {text!r}. Choose from {choices}.")
        if found:
            return found[0]
    return None


def find_account(accounts: Collection[str], text: str) -> str:
    """By the start of its hash, the id that was hashed, or `unknown`."""
    text = text.strip()
    if text.strip("()").lower() == "unknown":
        return ""
    found = [a for a in accounts if a.startswith(text.lower()) or a == account_id(text)]
    if len(found) != 1:  # The text is not repeated, since it may be a key.
        problem = "Several accounts match" if found else "No account matches"
        raise ScrimpError(f"{problem} --account. `scrimp report account` lists them.")
    return found[0]


def session_names(sessions: list[str]) -> list[str]:
    """Cut where a UUID's group ends, the first that tells it apart. Words are left whole."""
    starts = Counter((n, session[:n]) for session in set(sessions) for n in _ID_LENGTHS)

    def short(session: str) -> str:
        lengths = _ID_LENGTHS[bool(_IS_TIMED(session)) :] if _IS_ID(session) else ()
        return next((session[:n] for n in lengths if starts[n, session[:n]] == 1), session)

    return [short(session) or NO_SESSION for session in sessions]


def session_name(session: str) -> str:
    return session_names([session])[0]


def _parts(path: str) -> list[str]:
    return [part for part in path.replace("\\", "/").split("/") if part]
