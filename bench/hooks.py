"""Idle hooks' time, as a multiple of an empty Python start: python bench/hooks.py"""

import json
import math
import subprocess
import time
from itertools import count
from pathlib import Path

from harness import EMPTY_PYTHON, SCRIMP, Run, interleaved, scratch_home, show_ratio

ROUNDS = 30
PLUGIN = "sh", Path(__file__).parents[1] / "plugin/scripts/hook.sh"
SETTINGS = SCRIMP, "hook", "claude-code", "--from", "user"


def main():
    with scratch_home() as home:
        (home / "config.toml").write_text("warn_pct = 50")
        path = f"{Path(SCRIMP).parent}:/usr/bin:/bin"
        env, calls = {"HOME": str(home), "SCRIMP_HOME": str(home), "PATH": path}, count()

        def timed(argv, name="", tool=""):
            """Through pipes, as an agent runs it. Only the wall time is measured."""
            event = {
                "hook_event_name": name,
                "session_id": "one",
                "tool_name": tool,
                "tool_input": {"file_path": __file__, "description": f"call {next(calls)}"},
                "tool_response": {"stdout": "a line of output\n" * 200, "stderr": ""},
            }
            began = time.perf_counter()
            output = subprocess.check_output(argv, env=env, input=json.dumps(event).encode())
            return Run(math.nan, time.perf_counter() - began, math.nan, output)

        cases = {
            "Before a read": lambda: timed(SETTINGS, "PreToolUse", "Read"),
            "After a command": lambda: timed(SETTINGS, "PostToolUse", "Bash"),
            "Before a read, from the plugin": lambda: timed(PLUGIN, "PreToolUse", "Read"),
        }
        for case in cases.values():
            case()
        *results, empty = interleaved(ROUNDS, *cases.values(), lambda: timed(EMPTY_PYTHON))
        assert not (home / "faults.jsonl").exists()
    for name, runs in zip(cases, results, strict=True):
        assert not any(run.output for run in runs)
        show_ratio(f"{name} / empty Python", "wall", runs, empty, 4)


if __name__ == "__main__":
    main()
