"""The latest threads' requests, from which a new proxy learns how this user pauses."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from scrimp.core.times import DAY_MS
from scrimp.core.turn import Exchange, Feature, Thread
from scrimp.ledger.cards import stored_card
from scrimp.ledger.database import Ledger
from scrimp.pricing.rates import Rates

SESSIONS = 60
REFUSAL_LASTS_MS = 7 * DAY_MS

_EXCHANGE = msgspec.json.Decoder(Exchange)


class Habit(Struct, gc=False):
    thread: Thread
    model: str
    requests: list[tuple[int, int]]  # the time of each, and its prompt as the client sent it
    prompt: int = 0  # of the last, as the provider got it
    long: bool = False  # its last cache write had the long lifetime
    touched: bool = False  # the proxy changed one of its requests


def latest_habits(db: Ledger) -> Iterator[Habit]:
    """The latest first."""
    sessions = db.execute(
        "SELECT id, agent, name FROM session_rollup JOIN sessions ON id = session"
        " ORDER BY last_quarter DESC, id DESC LIMIT ?",
        (SESSIONS,),
    ).fetchall()
    for session, agent, name in sessions:
        habits: dict[str, Habit] = {}
        for subagent, role, model, at, prompt, write, long, exchange in db.execute(
            "SELECT subagent, role, models.name, at, input + cache_write + cache_read,"
            " cache_write, cache_write_long, exchange FROM turns"
            " JOIN threads ON threads.id = thread JOIN models ON models.id = model"
            " WHERE turns.session = ? AND requests AND purpose = '' ORDER BY at",
            (session,),
        ):
            if (habit := habits.get(subagent)) is None:
                habit = habits[subagent] = Habit(Thread(agent, name, "", subagent, role), model, [])
            saving = _EXCHANGE.decode(exchange).saving if exchange else None
            habit.requests.append((at, prompt + (saving.removed if saving else 0)))
            habit.model, habit.prompt, habit.touched = model, prompt, saving is not None
            habit.long = 2 * long > write if write else habit.long
        yield from reversed(habits.values())


def latest_rates(db: Ledger) -> dict[str, Rates]:
    """By model name, on the standard tier."""
    query = (
        "SELECT name, model, max(day) FROM cards JOIN models ON id = model"
        " WHERE tier = '' AND day <= (SELECT max(at) / 86400000 FROM observations) GROUP BY model"
    )
    cards = {name: stored_card(db, *key) for name, *key in db.execute(query).fetchall()}
    return {name: card.rates(0, 0) for name, card in cards.items() if card}


def refusals(db: Ledger, now: int) -> list[tuple[str, Feature]]:
    """What each upstream has lately refused. It is offered again after a week."""
    query = "SELECT upstream, feature FROM refusals WHERE at > ?"
    return db.execute(query, (now - REFUSAL_LASTS_MS,)).fetchall()
