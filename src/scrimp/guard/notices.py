"""What the guard has lately said, for the status line, `top` and `scrimp guard allow`."""

from contextlib import suppress
from typing import NamedTuple

from scrimp.guard import store
from scrimp.guard.rules import digest

SHOWN_S = 600


class Notice(NamedTuple):
    at: int  # milliseconds since the epoch
    door: str  # "hook" or "proxy"
    session: str
    rule: str
    block: bool
    message: str
    id: str

    @property
    def line(self) -> str:
        blocked = f"blocked: {self.message} scrimp guard allow {self.id}"
        return blocked if self.block else f"warning: {self.message}"


def post(notice: Notice) -> None:
    """It replaces the conversation's last notice of the same thing."""
    store.write("notices", f"{digest(notice.session)}-{notice.id}", notice, store.KEPT_S)


def notices(session: str | None = None, max_age_s: float = SHOWN_S) -> list[Notice]:
    """Of one conversation or of all, the newest first."""
    found, prefix = [], "" if session is None else digest(session)
    for name in store.names("notices"):
        if name.startswith(prefix):
            with suppress(TypeError):
                found.append(Notice(*store.read("notices", name, max_age_s)))
    return sorted(found, reverse=True)
