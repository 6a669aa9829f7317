"""`scrimp statusline`, which Claude Code runs after every message.

Each conversation's last snapshot is kept in a small file, with the sizes and times of everything
that it was made from. While those stand, this module answers alone, without msgspec or SQLite.
"""

import json
import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from scrimp import __version__
from scrimp.agent.status_format import Style, open_quotas, status_text
from scrimp.agent.status_sources import Kept, ledger_stamp, transcript_stamps
from scrimp.core.formats import percent, printable, well_formed
from scrimp.guard.notices import notices
from scrimp.guard.rules import digest
from scrimp.system.folders import data_folder_name, settings_stamp

if TYPE_CHECKING:
    from scrimp.reports.snapshot import QuotaWindow, Snapshot

MAX_INPUT_BYTES = 1_000_000

_WINDOW_MINUTES = {"five_hour": 300, "seven_day": 10_080}
_TTL_S = {"5m": 300, "1h": 3600}


def run(as_json: bool) -> NoReturn:
    """Always succeeds, since Claude Code shows nothing of a command that fails."""
    as_json = as_json or os.environ.get("SCRIMP_JSON", "") not in ("", "0")
    try:
        text = _answer(_request(), as_json)
    except Exception as error:
        problem = _survive(error)
        text = "null" if as_json else problem
    with suppress(Exception):
        sys.stdout.buffer.write(f"{text}\n".encode(errors="replace"))
        sys.stdout.buffer.flush()
    os._exit(0)  # Everything is closed, and taking the interpreter apart would add a tenth.


def _request() -> object:
    try:
        return {} if sys.stdin.isatty() else json.loads(sys.stdin.buffer.read(MAX_INPUT_BYTES))
    except ValueError, RecursionError:
        return {}


def _answer(request: object, as_json: bool) -> str:
    now = int(time.time() * 1000)
    kept, problem = _current(_text(request, "session_id"), _text(request, "transcript_path"), now)
    snapshot = kept["snapshot"] and _with_request(kept["snapshot"], request, now)
    if as_json:
        return json.dumps(snapshot, separators=(",", ":"))
    style = Style(*kept["style"])
    style = style._replace(color=style.color and not os.environ.get("NO_COLOR"))
    said = [style.alert(f"guard {n.line}", n.block) for n in notices(kept["session"])[:2]]
    return "\n".join(filter(None, (status_text(snapshot, style, _width(), now), *said, problem)))


def _current(session: str, transcript: str, now: int) -> tuple[Kept, str]:
    """When the ledger or the settings cannot be read, gives what was last shown, and the reason."""
    logs = transcript_stamps(transcript)
    inputs = digest(settings_stamp(), logs)
    path = os.path.join(data_folder_name(), "statusline", f"{digest(session, transcript)}.json")
    kept = _kept(path, session)
    if (
        kept
        and (kept["inputs"], kept["ledger"]) == (inputs, ledger_stamp())
        and now < kept["until"]
    ):
        return kept, ""
    try:
        from scrimp.agent.status_refresh import refresh

        return refresh(path, session, logs, inputs, now), ""
    except Exception as error:
        if not kept or not kept["snapshot"]:
            raise
        return kept, _survive(error)


def _kept(path: str, session: str) -> Kept | None:
    with suppress(OSError, ValueError, KeyError, TypeError), open(path, "rb") as file:
        kept: Kept = json.load(file)
        return kept if (kept["version"], kept["session"]) == (__version__, session) else None
    return None


def _survive(error: Exception) -> str:
    from scrimp.system.faults import note_fault

    note_fault("drawing the status line", error)
    line = f"scrimp: {printable(str(error) or type(error).__name__)}"
    with suppress(OSError):
        print(line, file=sys.stderr, flush=True)
    return line


def _with_request(snapshot: Snapshot, request: object, now: int) -> Snapshot:
    """Claude Code knows its own window and quotas, and when its last request began."""
    if window := int(_number(request, "context_window", "context_window_size") or 0):
        snapshot["window"], snapshot["pct"] = window, percent(snapshot["ctx"], window)
    if quotas := _quotas(request):
        snapshot["quotas"], snapshot["billing"] = quotas, "subscription"
    snapshot["quotas"] = open_quotas(snapshot, now)
    fullest = max(snapshot["quotas"], key=lambda quota: quota["used_pct"], default=None)
    snapshot["quota_pct"] = fullest["used_pct"] if fullest else None
    snapshot["quota_reset"] = fullest["resets_at"] if fullest else None

    # The usage that the provider reported decides the lifetime, which a proxy may have changed.
    ttl_s = _TTL_S.get(_text(request, "prompt_cache", "ttl"))
    expires_s = _number(request, "prompt_cache", "expires_at")
    if expires_s and ttl_s and ttl_s == snapshot["cache_ttl_s"]:
        snapshot["cache_expires_at"] = int(expires_s * 1000)
        if _number(request, "prompt_cache", "recache_tokens_if_cold") is None:
            snapshot["cache_rebuild_cost"] = None  # A compaction has just replaced the context.
    return snapshot


def _quotas(request: object) -> list[QuotaWindow]:
    quotas: list[QuotaWindow] = []
    for name, minutes in _WINDOW_MINUTES.items():
        if (used := _number(request, "rate_limits", name, "used_percentage")) is not None:
            reset_s = _number(request, "rate_limits", name, "resets_at")
            resets_at = int(reset_s * 1000) if reset_s else None
            quotas.append({"window_minutes": minutes, "used_pct": used, "resets_at": resets_at})
    return quotas


def _field(value: Any, names: tuple[str, ...]) -> object:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _text(request: object, *names: str) -> str:
    value = _field(request, names)
    return well_formed(value) if isinstance(value, str) else ""


def _number(request: object, *names: str) -> float | None:
    value = _field(request, names)
    return value if isinstance(value, int | float) and 0 <= value < 10**12 else None


def _width() -> int | None:
    """Standard output is a pipe, so it has none."""
    with suppress(ValueError):
        if (columns := int(os.environ.get("COLUMNS", ""))) > 0:
            return columns
    with suppress(OSError), open("CONOUT$" if os.name == "nt" else "/dev/tty", "r+b", 0) as screen:
        return os.get_terminal_size(screen.fileno()).columns or None
    return None
