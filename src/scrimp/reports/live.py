"""What is happening now: the latest requests, today's spend and its pace, and quotas."""

from msgspec import Struct

from scrimp.core.times import MINUTE_MS
from scrimp.ledger import latest, savings
from scrimp.ledger.calendar import Calendar
from scrimp.ledger.database import Ledger
from scrimp.ledger.latest import Request, Window
from scrimp.ledger.queries import Spend
from scrimp.ledger.savings import Saved
from scrimp.pricing.rates import usd
from scrimp.reports.records import Record, figures
from scrimp.reports.savings import saved_record
from scrimp.reports.snapshot import tokens_per_second, tools_called
from scrimp.reports.usage import Question, Row, report

BURN_MINUTES = 15


class Activity(Struct):
    now: int
    today: Row
    lately: Spend  # in the last `BURN_MINUTES`
    quotas: list[Window]
    requests: list[Request]  # the newest first
    saved: Saved  # today

    @property
    def cost_per_hour(self) -> int | None:
        cost = self.lately.known_cost
        return cost and cost * 60 // BURN_MINUTES

    @property
    def tokens_per_minute(self) -> int:
        return self.lately.tokens // BURN_MINUTES


def activity(db: Ledger, calendar: Calendar, now: int, requests: int) -> Activity:
    today = calendar.around("daily", now)
    return Activity(
        now,
        report(db, Question("daily", calendar, now, today)).total,
        latest.spend_between(db, now - BURN_MINUTES * MINUTE_MS, now),
        latest.open_windows(db, now),
        latest.recent_requests(db, requests),
        savings.total(db, today),
    )


def activity_record(found: Activity) -> Record:
    return {
        "ts": found.now,
        "today": figures(found.today) | {"cache_hit_pct": found.today.spend.hit_percent},
        "saved_today": saved_record(found.saved),
        "burn": {
            "minutes": BURN_MINUTES,
            "cost_per_hour_usd": usd(found.cost_per_hour),
            "tokens_per_minute": found.tokens_per_minute,
            "unpriced_requests": found.lately.unpriced,
        },
        "quotas": [
            {
                "agent": window.agent,
                "account": window.account,
                "window_minutes": window.minutes,
                "used_pct": window.used_percent,
                "resets_at": window.resets_at,
            }
            for window in found.quotas
        ],
        "requests": list(map(_request_record, found.requests)),
    }


def _request_record(request: Request) -> Record:
    thread, usage, seen = request.thread, request.usage, request.exchange
    return {
        "ts": request.at,
        "agent": thread.agent,
        "session": thread.session,
        "project": thread.project,
        "subagent": thread.subagent,
        "purpose": request.purpose,
        "model": request.model,
        "input_tokens": usage.input,
        "cache_write_tokens": usage.cache_write,
        "cache_read_tokens": usage.cache_read,
        "output_tokens": usage.output,
        "cost_usd": usd(request.cost),
        "evidence": request.evidence,
        "tools": tools_called(request),
        "ttft_ms": seen.first_token_ms if seen else None,
        "tps": tokens_per_second(request),
        "status": seen.status if seen else None,
        "error": seen.error or None if seen else None,
    }
