"""Makes a large ledger for timing reports: million.py LEDGER [REQUESTS]

The requests are a year of conversations that ends now, 50 to a conversation on average, with
pauses and a cheaper model for a fifth of them. They are inserted as observations, which the ledger
then sums as it does any others.
"""

import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from scrimp.ledger import rollup
from scrimp.ledger.database import open_ledger, transaction

YEAR_MS = 365 * 86_400_000
PROJECTS = 40
#: An agent, its main model and its cheaper one, and their picodollars per input token.
AGENTS = [
    ("claude", {"claude-opus-4-6": 5_000_000, "claude-haiku-4-5": 1_000_000}),
    ("claude", {"claude-sonnet-4-6": 3_000_000, "claude-haiku-4-5": 1_000_000}),
    ("codex", {"gpt-5": 1_250_000, "gpt-5-mini": 250_000}),
    ("gemini", {"gemini-2.5-pro": 1_250_000, "gemini-2.5-flash": 300_000}),
]
MODELS = list({name: None for _, rates in AGENTS for name in rates})

_INSERT = """
    INSERT INTO observations (
        key, thread, session, model, at, input, cache_write, cache_read, output, cost,
        source, payer, requests, cache_write_long, reasoning, web_searches,
        evidence, purpose, anonymous, copied, entries, exchange, counted
    )
    VALUES (?1, ?2, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9,
        'log', 1, 1, 0, 0, 0, 'agent-reported', '', 0, 0, '[]', '', 1)
"""


def fill(path: Path | str, requests: int = 1_000_000) -> None:
    """Create a ledger at `path`, which must not hold one yet."""
    rng = random.Random(0)
    count = max(1, requests // 50)
    ends = [*sorted(rng.sample(range(1, requests), count - 1)), requests]
    first = int(time.time() * 1000) - YEAR_MS
    with open_ledger(Path(path)) as db, transaction(db):
        db.execute("INSERT INTO payers VALUES (1, 'bench', 'api', '')")
        db.executemany("INSERT INTO models VALUES (?, ?, '')", enumerate(MODELS))
        for session, keys in enumerate(map(range, [0, *ends], ends, strict=False)):
            agent, rates = rng.choice(AGENTS)
            name, project = f"{rng.getrandbits(128):032x}", f"/srv/app-{rng.randrange(PROJECTS)}"
            db.execute(
                "INSERT INTO sessions VALUES (?, ?, ?, ?, '')", (session, agent, name, project)
            )
            db.execute("INSERT INTO threads VALUES (?1, ?1, '', '')", (session,))
            at = first + session * YEAR_MS // count
            db.executemany(_INSERT, _conversation(rng, session, keys, at, rates))
        rollup.mark_added(db, 0)
        rollup.refresh(db)


def _conversation(
    rng: random.Random, session: int, keys: range, at: int, rates: dict[str, int]
) -> Iterator[tuple[int, ...]]:
    main, cheap = [(MODELS.index(name), rate) for name, rate in rates.items()]
    delegated = keys[len(keys) * 2 // 5 : len(keys) * 3 // 5]
    context = 20_000
    for key in keys:
        at += int(rng.random() * (900_000 if rng.random() < 0.05 else 40_000))
        model, rate = cheap if key in delegated else main
        written, output = rng.getrandbits(12), rng.getrandbits(10)
        cost = rate * (400 + 125 * written + 10 * context + 500 * output) // 100
        yield key, session, model, at, 4, written, context, output, cost
        context = (context + written) % 180_000


if __name__ == "__main__":
    fill(sys.argv[1], *map(int, sys.argv[2:]))
