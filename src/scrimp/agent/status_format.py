"""Turns a snapshot into the text of a status line."""

import re
from typing import TYPE_CHECKING, NamedTuple

from scrimp.core.formats import (
    fine_money,
    percent,
    printable,
    short_count,
    short_duration,
    window_name,
)

if TYPE_CHECKING:
    from scrimp.reports.snapshot import QuotaWindow, Snapshot

WAITING = "waiting for first turn..."
ONE_LINE_FROM = 180

_MARGIN = 4  # Claude Code indents the line, and cuts what passes its edge.
_SOON_MS = 60_000
_MAX_TOOLS = 3
_DIM, _RED, _GREEN, _YELLOW, _CYAN = 2, 31, 32, 33, 36

_FIRST = ("turn", "context", "cache", "idle", "error")
_SECOND = ("tokens", "tools", "speed", "cost", "saved", "quota")
#: While a line is too long, each of these in turn moves to its next, shorter form.
_SHORTENED = (
    *("tools", "quota", "tokens", "speed", "tools", "tokens", "quota", "cost", "quota"),
    "saved",
    *("error", "idle", "context", "cache", "turn", "cache", "cache", "context"),
)

#: The forms of one segment, the longest first. Past the last, it is left out.
Forms = list[str]


class Style(NamedTuple):
    warn_pct: float
    crit_pct: float
    color: bool
    stale_after_s: int

    def paint(self, text: str, code: int) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.color else text

    def alert(self, text: str, grave: bool) -> str:
        return self.paint(printable(text), _RED if grave else _YELLOW)

    def gauge(self, text: str, pct: float) -> str:
        code = _RED if pct > self.crit_pct else _YELLOW if pct >= self.warn_pct else _GREEN
        return self.paint(text, code)


def status_text(snapshot: Snapshot | None, style: Style, width: int | None, now: int) -> str:
    if snapshot is None:
        return style.paint(WAITING, _DIM)
    segments = _segments(snapshot, style, now)
    room = width - _MARGIN if width else None
    if width and width >= ONE_LINE_FROM:
        # Tools come and go with each turn, and the layout should not.
        steady = [segments[name][:1] for name in _FIRST + _SECOND if name != "tools"]
        if _length(_joined(steady)) <= width - _MARGIN:
            return _fitted(segments, _FIRST + _SECOND, room, ("tools", "tools"))
    return "\n".join(_fitted(segments, names, room, _SHORTENED) for names in (_FIRST, _SECOND))


def _fitted(
    segments: dict[str, Forms], names: tuple[str, ...], room: int | None, steps: tuple[str, ...]
) -> str:
    forms = {name: segments[name] for name in names}
    for name in steps:
        if name in forms and room is not None and _length(_joined([*forms.values()])) > room:
            forms[name] = forms[name][1:]
    return _joined([*forms.values()])


def _joined(segments: list[Forms]) -> str:
    return " | ".join(forms[0] for forms in segments if forms)


def _length(line: str) -> int:
    return len(re.sub(r"\x1b\[\d+m", "", line))


def _segments(s: Snapshot, style: Style, now: int) -> dict[str, Forms]:
    turn, idle_ms = f"turn {s['turn_index']}", now - s["ts"] - int((s["dur_s"] or 0) * 1000)
    stale = idle_ms >= style.stale_after_s * 1000
    return {
        "turn": [f"{turn} [{style.paint(_model(s['model']), _CYAN)}]", turn],
        "context": _context(s, style),
        "cache": _cache(s, style, now),
        "idle": [style.paint(f"idle {short_duration(idle_ms)}", _DIM)] if stale else [],
        "error": [style.paint(form, _RED) for form in _error(s)],
        "tokens": _tokens(s),
        "tools": _tools(s),
        "speed": _speed(s),
        "cost": _cost(s),
        "saved": _saved(s),
        "quota": _quota(s, style, now),
    }


def _model(name: str) -> str:
    """Without its vendor, date and tier: `gemini-3.8-flash-tiered` is `3.8-flash`."""
    name = re.sub(r"^(.*/)?(.*anthropic\.)?((claude|gemini)-)?", "", name)
    name = re.sub(r"([-@]\d{8}|-\d{4}-\d\d-\d\d|-v\d:\d|-tiered|-latest|\[1m\])+$", "", name)
    return _clipped(name or "unknown", 24)


def _clipped(text: str, most: int) -> str:
    text = printable(text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _count(tokens: int) -> str:
    return short_count(tokens).replace(".0", "").replace("K", "k")


def _context(s: Snapshot, style: Style) -> Forms:
    used = brief = f"ctx: {_count(s['ctx'])}"
    if s["window"] and s["pct"] is not None:
        fill = style.gauge(f"{s['pct']:.1f}%", s["pct"])
        used, brief = f"{used}/{_count(s['window'])} ({fill})", f"ctx: {fill}"
    share = percent(s["cache_read"], s["ctx"]) or 0
    return [f"{used} [cache: {_count(s['cache_read'])} ({share:.1f}%)]", used, brief]


def _cache(s: Snapshot, style: Style, now: int) -> Forms:
    if not (expires_at := s.get("cache_expires_at")):
        return []
    left = expires_at - now
    state = f"{short_duration(left)} left" if left > 0 else "expired"
    if left < _SOON_MS:
        state = style.paint(state, _YELLOW if left > 0 else _RED)
    cost = s.get("cache_rebuild_cost")
    rebuild = "" if cost is None else f", rebuild {fine_money(cost)}"
    brief = state.replace(" left", "")
    return [f"cache: {state}{rebuild}", f"cache: {brief}{rebuild}", f"cache: {state}"]


def _error(s: Snapshot) -> Forms:
    failed = (s["status"] or 0) >= 400
    if not failed and not s["error"]:
        return []
    name = f"error {s['status']}" if failed else "error"
    return [f"{name}: {_clipped(s['error'], 40)}" if s["error"] else name, name]


def _tokens(s: Snapshot) -> Forms:
    growth = f"{'-' if s['delta_in'] < 0 else '+'}{_count(abs(s['delta_in']))}"
    output, thinking = _count(s["out_tokens"]), s["thinking_tokens"]
    think = f", think: {_count(thinking)} tok" if thinking else ""
    return [f"input: {growth} tok, output: {output} tok{think}", f"{growth} in, {output} out"]


def _tools(s: Snapshot) -> Forms:
    if not (tools := s["tools_summary"]):
        return []
    names = [
        _clipped(tool["name"].rpartition("__")[2], 20) + f" x{tool['count']}" * (tool["count"] > 1)
        for tool in tools[:_MAX_TOOLS]
    ]
    listed = ", ".join(names) + f" +{len(tools) - _MAX_TOOLS}" * (len(tools) > _MAX_TOOLS)
    return [f"tools: {listed} ({_count(s['tool_tk'])} tok)", listed]


def _speed(s: Snapshot) -> Forms:
    if s["ttft_ms"] is None:
        return []
    rate = "" if s["tps"] is None else f", {s['tps']:.0f} tok/s"
    return [f"ttft: {s['ttft_ms'] / 1000:.1f}s{rate}"]


def _cost(s: Snapshot) -> Forms:
    title = "API-equiv." if s.get("billing") == "subscription" else "cost"
    about = "~" if s.get("evidence") == "estimated" and s["cost_turn"] is not None else ""
    session = fine_money(s["cost_session"], bool(s.get("unpriced_session")))
    sums = f"sess {session}, today {fine_money(s['cost_today'], bool(s.get('unpriced_today')))}"
    return [f"{title}: turn {about}{fine_money(s['cost_turn'])}, {sums}", f"{title}: {sums}"]


def _saved(s: Snapshot) -> Forms:
    if not (dollars := s.get("saved_today")):
        return []
    return [f"{'saved' if dollars > 0 else 'lost'} ~{fine_money(abs(dollars))}"]


def _quota(s: Snapshot, style: Style, now: int) -> Forms:
    def used(window: QuotaWindow) -> str:
        pct = window["used_pct"]
        return f"{window_name(window['window_minutes'])} {style.gauge(f'{pct:.0f}%', pct)}"

    def until_reset(window: QuotaWindow) -> str:
        return f" ({short_duration(at - now)})" if (at := window["resets_at"]) else ""

    if not (windows := open_quotas(s, now)):
        return []
    return [
        "quota: " + ", ".join(used(window) + until_reset(window) for window in windows),
        "quota: " + ", ".join(map(used, windows)),
        used(max(windows, key=lambda window: window["used_pct"])),
    ]


def open_quotas(snapshot: Snapshot, now: int) -> list[QuotaWindow]:
    return [w for w in snapshot.get("quotas", []) if w["resets_at"] is None or w["resets_at"] > now]
