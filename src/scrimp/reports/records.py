"""Reports as the records that JSON and CSV hold. In them, money is a float of dollars."""

from datetime import UTC, datetime
from typing import Any

from msgspec import UNSET, Struct, defstruct

from scrimp.core.times import MINUTE_MS
from scrimp.pricing.rates import usd
from scrimp.reports.blocks import pace
from scrimp.reports.usage import Report, Row

Record = dict[str, Any]
Values = tuple[Any, ...]

FIGURES = (
    *("requests", "input_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens"),
    *("total_tokens", "cost_usd", "unpriced_requests"),
    *("models", "unpriced_models", "billing", "evidence"),
)
_BLOCK_FIELDS = (
    *("start", "end", "active", "minutes_left"),
    *("tokens_per_minute", "cost_per_hour_usd", "projected_tokens", "projected_cost_usd"),
)
_from_seconds = datetime.fromtimestamp


def figures(row: Row) -> Record:
    return dict(zip(FIGURES, _figures(row), strict=True))


def records(report: Report) -> list[Struct]:
    """A breakdown is a list inside its row."""
    # Structs are built and encoded three times faster than dicts.
    record = defstruct("Record", [*_key_fields(report), *FIGURES, ("breakdown", Any, UNSET)])
    part = defstruct("Part", ["model", *FIGURES])
    return [
        record(
            *keys,
            *_figures(row),
            [part(each.key[-1], *_figures(each)) for each in row.parts] if row.parts else UNSET,
        )
        for row, keys in zip(report.rows, _keys(report), strict=True)
    ]


def flat_records(report: Report) -> tuple[Values, list[Values]]:
    """The fields, and the rows. A breakdown replaces its row, so that columns can be summed."""
    fields, rows = _key_fields(report), zip(report.rows, _keys(report), strict=True)
    if report.question.breakdown and "model" not in fields:
        parts = [(*keys, p.key[-1], *_figures(p)) for row, keys in rows for p in row.parts]
        return (*fields, "model", *FIGURES), parts
    return fields + FIGURES, [keys + _figures(row) for row, keys in rows]


def _figures(row: Row) -> Values:
    spend, mix = row.spend, row.mix
    return (
        spend.requests, spend.input, spend.cache_write, spend.cache_read, spend.output,
        spend.tokens, usd(spend.cost or spend.known_cost), spend.unpriced,
        mix.models, mix.unpriced_models, mix.billing, mix.evidence,
    )  # fmt: skip


def _key_fields(report: Report) -> tuple[str, ...]:
    kind = report.question.kind
    if kind == "blocks":
        return (*report.by, *_BLOCK_FIELDS)
    if kind == "session":
        return (*report.by, "first_activity", "last_activity")
    return ("period", *report.by) if kind in ("daily", "weekly", "monthly") else report.by


def _keys(report: Report) -> list[Values]:
    kind, rows = report.question.kind, report.rows
    if kind == "blocks":
        return [row.key + _block(row, report.question.now) for row in rows]
    if kind == "session":
        return [(*row.key, utc(row.spend.first_at), utc(row.spend.last_at)) for row in rows]
    if kind not in ("daily", "weekly", "monthly"):
        return [row.key for row in rows]
    return [(name, *row.key) for name, row in zip(report.periods(kind), rows, strict=True)]


def utc(at: int) -> datetime:
    return _from_seconds(at // 1000, UTC)


def _block(row: Row, now: int) -> Values:
    start, end = row.span
    active = start <= now < end
    outlook: Values = (None,) * 4
    if active and (rate := pace(row.spend, end - now)):
        burning = rate.tokens_per_minute, usd(rate.cost_per_hour)
        outlook = (*burning, rate.projected_tokens, usd(rate.projected_cost))
    return utc(start), utc(end), active, (end - now) // MINUTE_MS if active else None, *outlook
