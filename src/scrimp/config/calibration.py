"""Corrects the token estimator for one exact identity, in one repository."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from xxhash import xxh3_64_hexdigest

from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.core.jsonish import BAD_DATA, decode, problem_of
from scrimp.core.tokens import estimate_text, family
from scrimp.system.repository import STATE, read_state, write_state

LEAST_SAMPLES = 10
MAX_FILE_BYTES, MAX_LINES = 64_000_000, 200_000
_FILE = "calibration.json"

_Name = Annotated[str, Meta(max_length=200)]


class Identity(Struct, frozen=True, order=True):
    provider: _Name
    model: _Name
    tokenizer: _Name
    scope: _Name


class _Sample(Identity, frozen=True):
    text: str
    outputTokens: Annotated[int, Meta(ge=1, le=100_000_000)]

    def __post_init__(self) -> None:
        for name in (*Identity.__struct_fields__, "text"):
            value = getattr(self, name).strip()
            if not value or (name != "text" and value.lower() == "unknown"):
                raise ValueError(f"its `{name}` is {value.lower() or 'empty'}")


class Fit(Struct):
    """The errors are the median sample's, as fractions, before and after the correction."""

    identity: Identity
    samples: int
    factor: float | None = None  # None with too few samples
    error_before: float | None = None
    error_after: float | None = None


class _Factor(Struct):
    identity: Identity
    factor: Annotated[float, Meta(gt=0, le=100_000_000)]
    samples: int
    stamp: str


_SAMPLE = msgspec.json.Decoder(_Sample, strict=False)


def calibrated_estimator(root: Path, identity: Identity) -> Callable[[str], int]:
    """Counts the tokens of a text. With no factor for this identity here, it is uncorrected."""
    factor = calibration_factor(root, identity) or 1
    return lambda text: max(round(estimate_text(text, identity.model) * factor), bool(text))


def calibration_factor(root: Path, identity: Identity) -> float | None:
    stored = _stored(root).get(identity)
    return stored.factor if stored and stored.stamp == _stamp(root, identity) else None


def read_samples(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError("it is over the limit of 64 MB")
        text = content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        if text.count("\n") > MAX_LINES:
            raise ValueError(f"it is over the limit of {MAX_LINES:,} lines")
        return text.split("\n")
    except (OSError, ValueError) as error:
        problem = error.strerror if isinstance(error, OSError) else problem_of(error)
        raise ScrimpError(printable(f"Cannot read {path}: {problem}.")) from None


def fit(lines: Iterable[str]) -> tuple[list[Fit], dict[int, str]]:
    """One fit for each identity, and what is wrong with each bad line, by its number."""
    ratios: dict[Identity, list[float]] = {}
    problems = {}
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                row = decode(_SAMPLE, line.encode())
                identity = Identity(row.provider, row.model, row.tokenizer, row.scope)
                ratio = row.outputTokens / estimate_text(row.text, row.model)
                ratios.setdefault(identity, []).append(ratio)
        except BAD_DATA as error:
            problems[number] = problem_of(error)
    return [_fit(*each) for each in sorted(ratios.items())], problems


def _fit(identity: Identity, ratios: list[float]) -> Fit:
    if len(ratios) < LEAST_SAMPLES:
        return Fit(identity, len(ratios))
    factor = median(ratios)  # A reply whose count includes hidden thinking does not move it.
    before, after = (round(median(abs(f / r - 1) for r in ratios), 4) for f in (1, factor))
    return Fit(identity, len(ratios), float(f"{factor:.5g}"), before, after)


def store(root: Path, fits: list[Fit]) -> Path:
    """Other identities keep their factors."""
    factors = _stored(root) | {
        f.identity: _Factor(f.identity, f.factor, f.samples, _stamp(root, f.identity))
        for f in fits
        if f.factor
    }
    content = msgspec.json.format(msgspec.json.encode(list(factors.values())))
    return write_state(root, _FILE, content + b"\n")


def _stored(root: Path) -> dict[Identity, _Factor]:
    try:
        factors = msgspec.json.decode(read_state(root, _FILE) or b"[]", type=list[_Factor])
    except BAD_DATA:
        path = printable(str(root / STATE / _FILE))
        raise ScrimpError(f"{path} is damaged. Remove it, and calibrate again.") from None
    return {each.identity: each for each in factors}


def _stamp(root: Path, identity: Identity) -> str:
    """A factor that was copied from elsewhere, or fitted to other weights, does not apply."""
    weights = msgspec.json.encode(family(identity.model).weights)
    return xxh3_64_hexdigest(os.fsencode(os.path.realpath(root)) + weights)
