"""`scrimp calibrate`"""

from pathlib import Path

import click
from msgspec.structs import asdict, astuple

from scrimp.cli import options
from scrimp.cli.output import print_json, print_lines, warn
from scrimp.config.calibration import LEAST_SAMPLES, Fit, fit, read_samples, store
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import plural, printable
from scrimp.system.repository import find_root

MAX_NAMED = 20


@click.command("calibrate")
@options.repository
@click.option(
    "--source",
    type=click.Choice(["canonical"]),
    default="canonical",
    expose_value=False,
    help="The samples' format.",
)
@click.option("--file", required=True, type=click.Path(path_type=Path), help="The samples.")
@options.as_json
def command(path: Path | None, file: Path, as_json: bool) -> None:
    """Fits the token estimator to counts that a provider reported, for the repository at PATH.

    Each line of the file is a JSON object with text, outputTokens, provider, model, tokenizer and
    scope. The last four are an identity, which needs ten clean samples.
    """
    fits, problems = fit(read_samples(file))
    for number, problem in list(problems.items())[:MAX_NAMED]:
        warn(f"{file}: line {number} is left out: {problem}")
    if len(problems) > MAX_NAMED:
        warn(f"{plural(len(problems) - MAX_NAMED, 'more bad line')} left out.")
    if not any(each.factor for each in fits):
        best = max(fits, key=lambda each: each.samples, default=None)
        found = _described(best) if best else "the file has no clean sample"
        raise ScrimpError(f"Nothing was calibrated: {found}. See docs/tokens.md.")
    stored = store(find_root(path or Path()), fits)
    if as_json:
        rows = [asdict(each.identity) | asdict(each) for each in fits]
        for row in rows:
            del row["identity"]
        bad = [{"line": number, "problem": problem} for number, problem in problems.items()]
        print_json({"identities": rows, "bad_lines": bad, "path": printable(str(stored))})
    else:
        print_lines([*map(_described, fits), f"Stored in {printable(str(stored))}"])


def _described(found: Fit) -> str:
    name = printable(" / ".join(astuple(found.identity)))
    samples = plural(found.samples, "clean sample")
    if found.factor is None:
        return f"{name} has {samples}, and needs {LEAST_SAMPLES}"
    return (
        f"{name}: factor {found.factor:.3g} from {samples}"
        f"\n  median error on them: {found.error_before:.0%} before, {found.error_after:.0%} after"
    )
