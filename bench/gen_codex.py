"""Writes Codex rollouts with known totals: python bench/gen_codex.py HOME SIZE_MB

Their lines have the kinds, order and usual sizes of those of Codex 0.177, running one shell command
a request. The totals are printed as JSON.
"""

import json
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from gen_logs import Generator, encode

MODEL = "gpt-5.4"


def conversation(gen: Generator, name: str, truth: Counter):
    """The kind and payload of each line."""
    rng, total = gen.rng, Counter()
    turn = {"thread_id": name, "turn_id": gen.uuid()}
    about = {"id": name, "cwd": "/home/dev/shop", "cli_version": "0.177.4"}
    yield "session_meta", about | {"base_instructions": {"text": gen.text(19_000)}}
    yield "event_msg", {"type": "task_started", **turn}
    yield "turn_context", {**turn, "model": MODEL}
    prompt = [{"type": "input_text", "text": gen.text(600)}]
    yield "response_item", {"type": "message", "role": "user", "content": prompt}
    for step in range(rng.randrange(5, 100)):
        call, command = gen.api_id("call_"), rng.choice(["git status", "pytest -q", "cat a.py"])
        output = gen.text(min(40_000, int(rng.lognormvariate(7.3, 1.3))))
        used = Counter(input_tokens=10_000 + 900 * step, cached_input_tokens=9000 + 900 * step)
        used["output_tokens"] = rng.randrange(60, 900)
        used["total_tokens"] = used["input_tokens"] + used["output_tokens"]
        total += used
        truth.update(requests=1, total_tokens=used["total_tokens"])
        thought = {"type": "Reasoning", "id": gen.api_id("rs_")}
        ran = {"type": "CommandExecution", "id": gen.uuid(), "command": ["bash", "-lc", command]}
        ran["aggregated_output"] = output
        script = {"name": "exec", "input": f"text(await tools.exec_command({{cmd: {command!r}}}))"}
        reply = {"response_id": gen.api_id("resp_"), "model": MODEL, "usage": used}
        result = {"call_id": call, "output": [{"type": "input_text", "text": output}]}
        counts = {"total_token_usage": total, "last_token_usage": used}
        yield "event_msg", {"type": "item_completed", **turn, "item": thought}
        yield "response_item", {"type": "reasoning", "encrypted_content": gen.blob(1200)}
        yield "response_item", {"type": "custom_tool_call", "call_id": call, **script}
        yield "token_usage_record", {**turn, **reply, "thread_token_usage": total}
        yield "event_msg", {"type": "item_completed", **turn, "item": ran}
        yield "response_item", {"type": "custom_tool_call_output", **result}
        yield "event_msg", {"type": "token_count", "info": counts}


def generate(home: Path, size_mb: float) -> Counter:
    gen, truth, written = Generator(home, seed=7), Counter(), 0
    folder, now = home / ".codex" / "sessions", datetime(2026, 10, 1, tzinfo=UTC)
    folder.mkdir(parents=True)
    while written < size_mb * 1e6:
        name = gen.uuid()
        with (folder / f"rollout-{now:%Y-%m-%dT%H-%M-%S}-{name}.jsonl").open("wb") as file:
            for kind, payload in conversation(gen, name, truth):
                now += timedelta(seconds=5)
                at = f"{now:%Y-%m-%dT%H:%M:%S}.000Z"
                written += file.write(encode({"timestamp": at, "type": kind, "payload": payload}))
    return truth


if __name__ == "__main__":
    print(json.dumps(generate(Path(sys.argv[1]), float(sys.argv[2]))))
