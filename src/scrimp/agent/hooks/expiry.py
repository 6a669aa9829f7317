"""On a prompt, and on resuming: says what a large conversation costs now that its cache is gone."""

from scrimp.agent.hooks.event import Answer, Event
from scrimp.agent.status_sources import tail
from scrimp.core.formats import fine_money, short_count, short_duration
from scrimp.core.times import now_ms
from scrimp.system.folders import stamp

#: In Claude Code's log and in Codex's.
_COMPACTED = (b'"subtype":"compact_boundary"', b'"type":"compacted"')
_REPLIED = (b'"type":"assistant"', b'"type":"token_usage_record"')


def handle(event: Event) -> Answer | None:
    transcript = event.text("transcript_path")
    if not stamp(transcript) or _was_just_compacted(tail(transcript)):
        return None

    from scrimp.agent.hooks.conversation import open_conversation
    from scrimp.config.settings import load_settings
    from scrimp.ledger.calendar import Calendar, find_zone
    from scrimp.reports.snapshot import snapshot_of

    settings, now = load_settings(), now_ms()
    if not settings.expired_warn_tokens:
        return None
    with open_conversation(event, settings) as (db, session):
        last = snapshot_of(db, session, Calendar(find_zone(settings.timezone)), now)
    if not last or last["ctx"] < settings.expired_warn_tokens:
        return None
    if (expired_at := last["cache_expires_at"]) is None or now <= expired_at:
        return None
    cost = last["cache_rebuild_cost"]
    price = "" if cost is None else f", for about {fine_money(cost)}"
    price += " at API prices" if price and last["billing"] == "subscription" else ""
    return Answer(
        to_user=f"scrimp: the cache expired {short_duration(now - expired_at)} ago, so continuing "
        f"writes all {short_count(last['ctx'])} tokens again{price}. If the next task does not "
        f"need them, `scrimp handoff` and then {event.agent.fresh_start} cost far less."
    )


def _was_just_compacted(end: bytes) -> bool:
    return max(map(end.rfind, _COMPACTED)) > max(map(end.rfind, _REPLIED))
