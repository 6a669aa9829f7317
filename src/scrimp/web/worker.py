"""The process that answers the dashboard's questions, so that the proxy's own never has to.

It reads a question on each line, and writes a line with a status and a length, then the JSON.
It ends when its input does.
"""

import os
import sys

import msgspec

from scrimp.config.settings import load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import well_formed
from scrimp.core.times import MINUTE_MS, now_ms
from scrimp.ledger import queries
from scrimp.ledger.calendar import Calendar, find_zone
from scrimp.ledger.database import open_ledger
from scrimp.logs.agents import select_agents
from scrimp.logs.indexer import index
from scrimp.reports.demo import demo_path, fill_demo
from scrimp.reports.records import Record
from scrimp.system.cores import usable_cores
from scrimp.system.faults import note_fault
from scrimp.web.answers import ANSWERS, TEAM_ANSWERS
from scrimp.web.scope import BadQuery, open_scope


def refresh(demo: bool) -> Record:
    """Read what is new in the logs. The revision changes whenever an answer might have."""
    settings, now = load_settings(), now_ms()
    with open_ledger(demo_path() if demo else None) as db:
        if demo:
            fill_demo(db, Calendar(find_zone(settings.timezone)), now)
        agents = [] if demo else select_agents(settings.sources)
        indexed = index(db, settings, agents, workers=usable_cores())
        return {
            "revision": f"{queries.revision(db)}-{now // MINUTE_MS}",
            "folders": [well_formed(folder) for folder in indexed.folders],
            "unread_files": len(indexed.problems),
        }


def _refresh_team() -> Record:
    from scrimp.team.reading import open_team

    with open_team(load_settings().team_url) as team:
        revision = f"{team.revision()}-{now_ms() // MINUTE_MS}"
    return {"revision": revision, "folders": [], "unread_files": 0}


def _answer(name: str, parameters: dict[str, str], demo: bool) -> tuple[int, object]:
    team = "--team" in sys.argv
    answers = TEAM_ANSWERS if team else ANSWERS
    try:
        if name == "refresh":
            return 200, _refresh_team() if team else refresh(demo)
        if name not in answers:
            return 404, {"error": f"No such data. Choose from {', '.join(answers)}."}
        with open_scope(parameters, demo, team, usable_cores()) as scope:
            return 200, answers[name](scope)
    except ScrimpError as error:
        return 400 if isinstance(error, BadQuery) else 500, {"error": well_formed(str(error))}
    except Exception as error:
        note_fault(f"answering the dashboard's {name}", error)
        return 500, {"error": f"scrimp could not work this out ({type(error).__name__})."}


def main() -> None:
    if "--background" in sys.argv and sys.platform != "win32":
        os.nice(10)
    for line in sys.stdin.buffer:
        status, answer = _answer(*msgspec.json.decode(line, type=tuple[str, dict[str, str], bool]))
        body = msgspec.json.encode(answer)
        sys.stdout.buffer.writelines([b"%d %d\n" % (status, len(body)), body])
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
