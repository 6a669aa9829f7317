"""Compares the two profiles of an experiment, conversation by conversation."""

import math
from collections.abc import Mapping

from msgspec import Struct

from scrimp.core.choices import Profile
from scrimp.govern.experiments import Experiment
from scrimp.govern.intervals import DRAWS, Ratio, ratio_of_means
from scrimp.ledger.trials import Billed
from scrimp.pricing.rates import PICO_PER_USD

#: Priced conversations under each profile. With fewer, one long conversation decides the mean.
ENOUGH = 20
CAVEAT = "Bills do not show whether the tasks succeeded."
_NO_DIFFERENCE = "Too little data to show a difference, if there is one"


class Measure(Struct):
    means: list[float | None]  # per conversation, in the order of the profiles
    ratio: Ratio | None  # None with too little data


class Comparison(Struct):
    experiment: Experiment
    conversations: list[int]
    unpriced: int  # conversations that the cost leaves out
    enough: bool
    cost_usd: Measure
    requests: Measure
    repeated_calls: Measure

    @property
    def cheaper(self) -> Profile | None:
        ratio = self.cost_usd.ratio
        return self.experiment.profiles[ratio.high < 1] if ratio and ratio.differs else None

    @property
    def verdict(self) -> str:
        first, second = self.experiment.profiles
        if not self.enough or not (ratio := self.cost_usd.ratio):
            return f"Too little data: each profile needs {ENOUGH} conversations with known prices."
        figures = f"{change(ratio.value)} a conversation (95% interval {interval(ratio)})"
        finding = f"{self.cheaper} is cheaper" if self.cheaper else _NO_DIFFERENCE
        return f"{finding}. Against {first}, {second} cost {figures}."


def compare(experiment: Experiment, bills: Mapping[str, Billed], draws: int = DRAWS) -> Comparison:
    groups: list[list[Billed]] = [[], []]
    for name, bill in bills.items():
        groups[experiment.profiles.index(experiment.profile_of(name))].append(bill)
    costs = [[b.cost / PICO_PER_USD for b in group if not b.unpriced] for group in groups]
    return Comparison(
        experiment,
        [len(group) for group in groups],
        sum(bill.unpriced > 0 for bill in bills.values()),
        min(map(len, costs)) >= ENOUGH,
        _measure(costs, draws),
        _measure([[bill.requests for bill in group] for group in groups], draws),
        _measure([[bill.repeats for bill in group] for group in groups], draws),
    )


def change(ratio: float) -> str:
    return f"{ratio - 1:+.1%}" if math.isfinite(ratio) else "any rise"


def interval(ratio: Ratio) -> str:
    return f"{change(ratio.low)} to {change(ratio.high)}"


def _measure(groups: list[list[float]], draws: int) -> Measure:
    enough = min(map(len, groups)) >= ENOUGH
    means = [sum(group) / len(group) if group else None for group in groups]
    return Measure(means, ratio_of_means(groups[0], groups[1], draws) if enough else None)
