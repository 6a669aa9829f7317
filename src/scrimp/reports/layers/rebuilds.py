"""Tells why a request missed the cache."""

from scrimp.core.times import MINUTE_MS
from scrimp.ledger.steps import Step
from scrimp.reports.layers.records import Cause


def is_rebuild(missed: float, context: float) -> bool:
    """The last few tokens of a prompt are often past the cache's last entry, which is no miss."""
    return missed >= max(1024, 0.05 * context)


def lifetime_ms(step: Step) -> int:
    """How long the entry that this request wrote lasts unread."""
    long = 2 * step.usage.cache_write_long > step.usage.cache_write
    if "gpt" in step.model and step.usage.cache_write:
        return (720 if long else 30) * MINUTE_MS
    return (60 if long else 5) * MINUTE_MS


def cause_of(step: Step, last: Step, lifetime: int, compacted: bool, changed: bool) -> Cause:
    if compacted:
        return "compaction"
    if (step.model, step.tier) != (last.model, last.tier):
        return "model_switch"
    # Only a provider that charges for cache writes reports them, and not every log keeps them.
    charged = (step.rates.cache_write or 0) > (step.rates.input or 0)
    reported = last.usage.cache_write or not last.usage.cache_read
    if charged and reported and step.usage.input == step.usage.prompt:
        return "not_cached"
    if step.at - last.at > lifetime:
        return "idle"
    return "prompt_changed" if changed else "unknown"
