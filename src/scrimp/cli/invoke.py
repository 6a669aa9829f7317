"""`scrimp invoke`"""

import sys
from datetime import UTC, datetime
from pathlib import Path

import click

from scrimp.cli import options
from scrimp.cli.output import print_json, print_lines, warn
from scrimp.config.settings import load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import fine_money, plural, printable
from scrimp.core.subjects import MAX_NAME
from scrimp.core.turn import Findings, Turn, Usage
from scrimp.ledger import journal
from scrimp.ledger.cards import cost
from scrimp.ledger.database import open_ledger, transaction
from scrimp.ledger.writer import record
from scrimp.pricing.catalogue import Catalogue
from scrimp.pricing.rates import usd
from scrimp.providers.calling import Answer, Question, call
from scrimp.providers.definitions import Definition, find_model, presets, read_definition
from scrimp.system.network import Client
from scrimp.system.repository import find_root
from scrimp.system.secret_names import redact_names

MAX_PROMPT_BYTES = 16_000_000


@click.command("invoke")
@options.definition
@click.option("--provider", metavar="ID", help="With this, the model need not be a listed one.")
@click.option("--model", required=True, metavar="NAME", help="Its id, or PROVIDER/ID.")
@click.option("--prompt", required=True, help="The text to send, or - for stdin.")
@click.option("--max-tokens", type=click.IntRange(1, 10**7), default=4096, show_default=True)
@options.allow_network
@options.allow_private_network
@options.as_json
def command(
    definition: str | None,
    provider: str | None,
    model: str,
    prompt: str,
    max_tokens: int,
    allow_network: bool,
    allow_private_network: bool,
    as_json: bool,
) -> None:
    """Sends one prompt to a preset provider, or to the one that --definition describes.

    The key comes from the variable that the definition names. The call is added to the ledger.
    """
    providers = presets() if definition is None else [read_definition(definition)]
    chosen, model = _choose(providers, provider, model)
    question = Question(model, _prompt(prompt), max_tokens, printable(str(find_root(Path()))))
    settings = load_settings()
    catalogue = settings.catalogue()
    with open_ledger() as db:  # A ledger that cannot be opened is found before anything is paid.
        answer = call(Client(allow_network, allow_private_network), chosen, question)
        try:
            redact_names(findings := Findings(answer.turns), settings.redact)
            with transaction(db):
                record(db, findings, catalogue)
                journal.append_requests(db, answer.turns)
        finally:
            _show(chosen.id, answer, catalogue, as_json)


def _choose(providers: list[Definition], name: str | None, model: str) -> tuple[Definition, str]:
    by_id = {each.id: each for each in providers}
    if not (0 < len(model) <= MAX_NAME and model.isprintable() and model.strip(".")):
        raise click.UsageError("--model is not the name of a model")
    if name is None:
        listed = [m for each in providers for m in each.catalogue()]
        found = find_model(listed, model, " Add --provider to call one that is not listed.")
        return by_id[found.provider or ""], found.id
    if name not in by_id:
        raise ScrimpError(f"No provider is named {name!r}. Choose from {', '.join(by_id)}.")
    return by_id[name], next((m.id for m in by_id[name].catalogue() if m.name == model), model)


def _prompt(given: str) -> str:
    content = given.encode(errors="surrogateescape")
    if given == "-":
        content = sys.stdin.buffer.read(MAX_PROMPT_BYTES + 1)
    if not content.strip() or len(content) > MAX_PROMPT_BYTES:
        raise ScrimpError("The prompt must hold some text, and at most 16 MB.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ScrimpError("The prompt is not UTF-8. Save it as UTF-8.") from None


def _cost(turn: Turn, catalogue: Catalogue) -> int | None:
    card = catalogue.card(turn.model, turn.tier, datetime.fromtimestamp(turn.at / 1000, UTC).date())
    return cost(card, turn.usage, turn.at, turn.source)


def _show(provider: str, answer: Answer, catalogue: Catalogue, as_json: bool) -> None:
    turn, costs = answer.turns[0], [_cost(each, catalogue) for each in answer.turns]
    dollars = None if None in costs else usd(sum(filter(None, costs)))
    fields = Usage.__struct_fields__[:4]
    counts = {f"{f}_tokens": sum(getattr(t.usage, f) for t in answer.turns) for f in fields}
    if as_json:
        about = {"provider": provider, "model": turn.model, "text": answer.text}
        print_json(about | counts | {"cost_usd": dollars, "evidence": turn.evidence})
        return
    if sys.stdout.isatty():
        print_lines(printable(line.expandtabs()) for line in answer.text.splitlines())
    else:
        click.echo(answer.text.encode())
    output = counts.pop("output_tokens")
    tokens = f"{plural(sum(counts.values()), 'token')} in, {output:,} out ({turn.evidence})"
    warn(f"{provider}/{turn.model}: {tokens}, {fine_money(dollars)}")
