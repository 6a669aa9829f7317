"""A snapshot with just the fields of tokensniff's latest.json."""

TOKENSNIFF = {
    "v": 1, "session_id": "s1", "turn_index": 3, "ts": 1_790_000_000_000,
    "model": "gemini-3.8-flash-tiered", "is_bg": False, "ctx": 38_500, "window": 1_000_000,
    "pct": 3.9, "cache_read": 25_000, "cache_create": 0, "delta_in": 4500, "in_tokens": 13_500,
    "out_tokens": 42, "thinking": True, "thinking_tokens": 180, "tool": None, "tool_tk": 0,
    "tools_summary": [], "stop_reason": "end_turn", "is_label": False, "label": "",
    "ttft_ms": 1200, "tps": 110, "dur_s": 1.6, "cost_turn": 0.0042, "cost_session": 0.058,
    "cost_today": 0.245, "error": None, "status": 200, "quota_pct": None, "quota_reset": None,
    "tier": None,
}  # fmt: skip
