"""Lines of a Claude Code transcript."""

from datetime import UTC, datetime

START = 1_790_848_800_000  # 2026-10-01 10:00 UTC
MODEL = "claude-sonnet-4-6"


def stamp(second):
    moment = datetime.fromtimestamp(START / 1000 + second, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def line(kind, second, session="s1", **fields):
    where = {"timestamp": stamp(second), "cwd": "/srv/shop", "sessionId": session}
    return {"isSidechain": False, "type": kind, **fields, **where}


def user(second, content="go on", **fields):
    return line("user", second, message={"role": "user", "content": content}, **fields)


def reply(n, second=None, fresh=100, output=10, model=MODEL, usage=(), message=(), **fields):
    """The `n`th request."""
    counts = {"input_tokens": fresh, "output_tokens": output, **dict(usage)}
    content = [{"type": "text", "text": "Done."}]
    body = {"id": f"msg_{n:024}", "model": model, "content": content, "usage": counts}
    fields = {"requestId": f"req_{n}", "message": body | dict(message), **fields}
    return line("assistant", n if second is None else second, **fields)


def cost_state(fresh, output, session="s1", model=MODEL, started=START, **others):
    usage = {model: (fresh, output), **others}
    return {
        "type": "cost-state",
        "sessionId": session,
        "startTime": started,
        "modelUsage": {m: {"inputTokens": i, "outputTokens": o} for m, (i, o) in usage.items()},
    }


def transcript(home, records, name="s1", **options):
    return home.write(f".claude/projects/-srv-shop/{name}.jsonl", records, **options)
