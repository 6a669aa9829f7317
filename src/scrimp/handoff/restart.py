"""Where a packet goes, and what it costs beside carrying on."""

from pathlib import Path

from msgspec import Struct

from scrimp.config.adapters import repository_adapters
from scrimp.config.settings import load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.turn import Usage
from scrimp.handoff import store
from scrimp.handoff.records import Conversation
from scrimp.ledger import latest
from scrimp.ledger.database import Ledger
from scrimp.pricing.rates import usd

BUILT_IN = {"claude": "resume-CLAUDE.md", "agents": "resume-AGENTS.md", "prompt": "resume.md"}


class Costs(Struct):
    """Estimates, at the API prices of the conversation's model. None is unpriced."""

    model: str
    context_tokens: int
    last_request_at: int
    context_read_usd: float | None  # each request, while the cache lasts
    context_write_usd: float | None  # once it has expired
    packet_read_usd: float | None
    packet_write_usd: float | None


def packet_name(root: Path, target: str) -> str:
    """Always in scrimp's own folder, so no instruction file can be overwritten."""
    adapters = [*repository_adapters(root), *load_settings().agents.get("adapters", ())]
    files = {a.id: a.resume.file if a.resume else f"resume-{a.id}.md" for a in adapters} | BUILT_IN
    if target not in files:
        raise ScrimpError(f"Unknown agent {target!r}. Choose from {', '.join(sorted(files))}.")
    return f"{store.FOLDER}/{files[target]}"


def costs(db: Ledger, conversation: Conversation, packet_tokens: int) -> Costs | None:
    name = conversation.session
    session = latest.find_session(db, name, conversation.agent) if name else None
    if session is None or not (requests := latest.main_requests(db, session, 1)):
        return None
    last, long = requests[0], latest.writes_long_cache(db, session)
    card = latest.card_of(db, last.model, last.tier, last.at)

    def priced(tokens: int) -> tuple[float | None, float | None]:
        rates, fresh = card.rates(tokens, last.at), Usage(input=tokens)
        read = Usage(cache_read=tokens) if rates.cache_read is not None else fresh
        write = Usage(cache_write=tokens, cache_write_long=tokens * long)
        return usd(rates.cost(read)), usd(rates.cost(write if rates.cache_write else fresh))

    context = last.usage.prompt
    return Costs(last.model, context, last.at, *priced(context), *priced(packet_tokens))
