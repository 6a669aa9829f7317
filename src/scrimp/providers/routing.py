"""Chooses the cheapest model that is fit for a task, and says why."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Literal, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scrimp import data
from scrimp.core.formats import fine_money, plural
from scrimp.core.turn import Usage
from scrimp.pricing.catalogue import Catalogue
from scrimp.providers.definitions import Model, Pricing, Tier, presets

Risk = Literal["low", "normal", "high"]
TIERS: tuple[Tier, ...] = get_args(Tier)
_TIER_OF_RISK: dict[Risk, Tier] = dict(zip(get_args(Risk), TIERS, strict=True))


class _Rule(Struct):
    words: list[str]  # patterns of whole words
    because: str
    risk: Risk | None = None
    tier: Tier | None = None
    capability: str | None = None


class Needs(Struct):
    risk: Risk
    tier: Tier
    capabilities: list[str]
    input_tokens: int
    output_tokens: int
    reasons: list[str]


class Candidate(Struct):
    provider: str | None
    model: str
    tier: Tier | None
    window: int | None
    cost_usd: float | None  # estimated, with nothing cached
    unfit: str | None


def needs_of(task: str, risk: Risk | None, capabilities: Sequence[str], size: Usage) -> Needs:
    """Of the rules that match, the first with a risk decides it. A stated `risk` overrules."""
    reasons = [f"The risk was given as {risk}."] if risk else []
    tiers, wanted = list[Tier](), list(capabilities)
    for rule in msgspec.toml.decode(data.read("routing.toml"), type=dict[str, list[_Rule]])["rule"]:
        found = re.search(rf"\b(?:{'|'.join(rule.words)})\b", task, re.IGNORECASE)
        if found and not (rule.risk and risk):
            reasons.append(f'"{found[0]}" {rule.because}.')
            risk = risk or rule.risk
            tiers += [rule.tier] if rule.tier else []
            wanted += [rule.capability] if rule.capability else []
    if not risk:
        reasons.append("No word in the task marks it as risky or as routine.")
    risk = risk or "normal"
    tier = max([_TIER_OF_RISK[risk], *tiers], key=TIERS.index)
    return Needs(risk, tier, sorted(set(wanted)), size.input, size.output, reasons)


def bundled_models(catalogue: Catalogue, day: date, prompt: int) -> list[Model]:
    """The presets' models, at the rates in force for a prompt of this size."""
    models = []
    for model in (model for preset in presets() for model in preset.catalogue()):
        card = catalogue.card(model.id, "", day)
        rates = card.rates(prompt, 0)
        both = (None if rate is None else rate / 10**6 for rate in (rates.input, rates.output))
        models.append(replace(model, window=card.window, pricing=Pricing(*both)))
    return models


def ranked(models: Sequence[Model], needs: Needs, sized: bool) -> list[Candidate]:
    """The best first. If the task was `sized`, a window that is known to fit beats an unknown."""
    candidates = [
        Candidate(m.provider, m.id, m.tier, m.window, _cost(m, needs), _unfit(m, needs))
        for m in models
    ]
    return sorted(
        candidates,
        key=lambda each: (
            each.unfit is not None,
            sized and each.window is None,
            each.cost_usd is None,
            each.cost_usd or 0,
            TIERS.index(each.tier or "small"),
        ),
    )


def explanation(candidates: Sequence[Candidate], needs: Needs) -> list[str]:
    fit = [each for each in candidates if not each.unfit]
    wanted = " and ".join([f"at least the {needs.tier} tier", *needs.capabilities])
    lines = [*needs.reasons, f"It needs {wanted}: {len(fit)} of {len(candidates)} can do it."]
    if not fit:
        return lines
    if (cost := fit[0].cost_usd) is None:
        lines.append("This one has no complete price, so it is chosen by tier, at an unknown cost.")
    else:
        cheapest = cost == min(each.cost_usd for each in fit if each.cost_usd is not None)
        known = "a complete price" if cheapest else "a complete price and a known window"
        lines.append(
            f"It is the cheapest with {known}: about {fine_money(cost)}"
            f" for {plural(needs.input_tokens, 'token')} in and {needs.output_tokens:,} out."
        )
    if fit[0].window is None:
        lines.append("Its context window is unknown, so the task may not fit.")
    return lines


def _cost(model: Model, needs: Needs) -> float | None:
    rates = model.pricing
    if rates is None or rates.input is None or rates.output is None:
        return None
    return round((needs.input_tokens * rates.input + needs.output_tokens * rates.output) / 1e6, 12)


def _unfit(model: Model, needs: Needs) -> str | None:
    if TIERS.index(model.tier or "small") < TIERS.index(needs.tier):
        return f"below {needs.tier}" if model.tier else "no tier stated"
    if missing := [name for name in needs.capabilities if name not in model.capabilities]:
        return f"lacks {', '.join(missing)}"
    if model.window and model.window < needs.input_tokens + needs.output_tokens:
        return "window too small"
    return None
