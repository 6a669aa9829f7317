"""A push to a real PostgreSQL, and reports over a large team: team.py [REQUESTS]"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil
from harness import ROOT, SCRIMP, run, scratch_home, show

from scrimp.team.pushing import sum_again
from scrimp.team.server import open_server
from scrimp.team.tiers import DAY, month_core

sys.path.append(str(ROOT / "tests"))
from support.postgres import postgres

PUSHED, PEOPLE, DAYS, PER_CONVERSATION = 200_000, 500, 365, 50
FIRST_DAY = 20_454  # 2026-01-01

# One person's year, in conversations of 50 requests with the pauses of million.py on average.
# They work on three of 40 projects with two main models, and a cheaper one for a fifth of requests.
_TURNS = f"""
    INSERT INTO turns (conversation, key, at, input, cache_write, cache_read, output, cost,
        requests, doubt, model, billing, evidence)
    SELECT c, c * 100 + n,
        {FIRST_DAY} * 86400000::bigint + c * {DAYS - 1} * 86400000 / %(count)s + n * 42000,
        4, 2000, 20000 + 2000 * n, 500, 30000000000 + n * 600000000::bigint, 1, 0,
        CASE WHEN n / 10 = 2 THEN 'claude-haiku-4-5' WHEN mod(c, 2) = 0 THEN 'claude-opus-4-6'
            ELSE 'claude-sonnet-4-6' END, 'api', 'agent-reported'
    FROM generate_series(0::bigint, %(count)s - 1) AS c,
        generate_series(0, {PER_CONVERSATION - 1}) AS n"""
_CONVERSATIONS = """
    INSERT INTO conversations (id, stamp, agent, project, cost, tokens)
    SELECT conversation, 0, 'claude', mod(conversation, 3), sum(cost), 0 FROM turns GROUP BY 1"""
# Everyone else gets that person's rollup, on their own projects and moved by up to 30 days.
_OTHERS = f"""
    WITH own AS (DELETE FROM rollup RETURNING *)
    INSERT INTO rollup
    SELECT 0, quarter + shift, conversation, turns, requests, input, cache_write, cache_read,
        output, cost, unpriced, first_at + shift * 900000::bigint, last_at + shift * 900000::bigint,
        'p' || p, agent, 'example.test/acme/app-' || mod(project::int + p, 40), model, billing,
        evidence
    FROM own, generate_series(1, {PEOPLE}) AS p, mod(p * 577, 2880) AS shift
    WHERE tier = 0 ORDER BY (quarter + shift) / 96, p"""
_TIER = """
    INSERT INTO rollup
    SELECT size, first, 0, sum(turns), sum(requests), sum(input), sum(cache_write), sum(cache_read),
        sum(output), sum(cost), sum(unpriced), min(first_at), max(last_at),
        person, agent, project, model, billing, evidence
    FROM rollup, (VALUES (%s::int, %s::int, %s::int)) AS stretch (size, first, last)
    WHERE tier = size - 1 AND quarter >= first AND quarter < last
    GROUP BY size, first, person, agent, project, model, billing, evidence"""


def push(home: Path, url: str, folder: Path) -> None:
    ledger = home / "data" / "ledger.db"
    subprocess.run([sys.executable, ROOT / "bench/million.py", ledger, str(PUSHED)], check=True)
    variables = {"SCRIMP_TEAM_URL": url, "SCRIMP_HOME": str(ledger.parent)}
    postmaster = psutil.Process(int((folder / "data/postmaster.pid").read_text().split()[0]))
    before = sum(postmaster.cpu_times()[:4])
    first, again = (run([SCRIMP, "team", "push"], home, **variables) for _ in range(2))
    served = sum(postmaster.cpu_times()[:4]) - before
    assert f"{PUSHED:,} requests".encode() in first.output
    rate = f"{PUSHED / first.wall:,.0f} requests a second; {again.wall:.2f} s with nothing new"
    show(f"First push of {PUSHED:,} requests", first.wall, " s", PUSHED / 20_000, rate)
    print(f"  CPU: {first.cpu:.1f} s in scrimp, and {served:.1f} s in the server", flush=True)


def fill(url: str, requests: int) -> int:
    """Reports read only the rollup, so one person's turns are summed and then copied."""
    with open_server(url) as server:
        server.execute("TRUNCATE turns, conversations, layers, rollup")
        server.execute(_TURNS, {"count": requests // PEOPLE // PER_CONVERSATION})
        server.execute(_CONVERSATIONS)
        sum_again(server, range(FIRST_DAY, FIRST_DAY + DAYS))
        server.execute(_OTHERS)
        days = [(day * DAY, (day + 1) * DAY) for day in range(FIRST_DAY, FIRST_DAY + DAYS + 31)]
        for tier, stretches in enumerate((days, {month_core(first) for first, _ in days}), 1):
            server.cursor().executemany(_TIER, [(tier, *each) for each in sorted(stretches)])
        server.execute(
            "INSERT INTO members SELECT 'p' || p, 'group-' || mod(p, 20), false"
            f" FROM generate_series(1, {PEOPLE}) AS p"
        )
        server.execute("VACUUM ANALYZE")
        return server.execute("SELECT count(*) FROM rollup").fetchone()[0]


def main(requests: int = 10_000_000) -> None:
    with postgres(fsync=True) as server, scratch_home() as home:
        variables = {"SCRIMP_TEAM_URL": server.url(), "SCRIMP_HOME": str(home / "owner")}
        run([SCRIMP, "team", "init", "--viewer", "vera"], home, **variables)
        url = server.url("vera", (home / "owner/team/vera.password").read_text().strip())
        push(home, url, server.folder)
        started = time.perf_counter()
        rows = fill(server.url(), requests)
        print(f"{rows:,} rows of rollup, made in {time.perf_counter() - started:.0f} s", flush=True)
        for words in ("monthly", "monthly -z Asia/Kolkata", "person -s 20260601 -u 20260630"):
            argv = [SCRIMP, "report", *words.split(), "--team", "--json"]
            runs = [run(argv, home, SCRIMP_TEAM_URL=url) for _ in range(5)]
            counted = json.loads(runs[0].output)["totals"]["requests"]
            assert counted == requests or words.startswith("person")
            wall = statistics.median(each.wall for each in runs)
            show(f"report {words}", wall, " s", 1, f"{counted:,} requests")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
