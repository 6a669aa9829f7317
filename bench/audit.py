"""How long `scrimp audit` takes on a small repository, and on one of 100,000 files."""

import json
import statistics
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

from harness import EMPTY_PYTHON, SCRIMP, interleaved, run, scratch_home, show, show_ratio

ROUNDS = 7
GIT = "git", "-c", "user.name=Bench", "-c", "user.email=bench@example.test", "-c", "gc.auto=0"


def repository(home: Path, packages: int) -> Path:
    """Each package has 1,000 files in 50 folders, and instructions. Three faults are planted."""
    root, texts = home / "project", sorted(topics.values(), key=len)
    files = {
        "CLAUDE.md": "@AGENTS.md\n\nStart at `packages/p0/gone.py`.\n",
        "AGENTS.md": topics["objects"] + topics["objects"][:600],
        ".claude/rules/go.md": "---\npaths: ['**/*.go']\n---\nRun gofmt.\n",
        ".claude/skills/tidy/SKILL.md": "---\ndescription: Tidies\n---\nTidy up.\n",
        ".gitignore": "*.pyc\nbuild/\ndist/\n",
    }
    for package in range(packages):
        files[f"packages/p{package}/AGENTS.md"] = texts[package % 20]
        files |= {f"packages/p{package}/m{n % 50}/f{n}.py": "" for n in range(1000)}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "All"]):
        run([*GIT, "-C", root, *step], home)
    found = json.loads(run((SCRIMP, "audit", root, "--json"), home).output)["findings"]
    assert {each["rule"] for each in found} == {"stale", "duplicate", "dead"}
    return root


def small(home: Path) -> None:
    audit = SCRIMP, "audit", repository(home, 1)
    runs = interleaved(ROUNDS, *(partial(run, argv, home) for argv in (audit, EMPTY_PYTHON)))
    show_ratio("1,000 files", "wall", *runs, 25)
    show_ratio("1,000 files, processor time", "cpu", *runs, 25)


def large(home: Path) -> None:
    [runs] = interleaved(ROUNDS, partial(run, (SCRIMP, "audit", repository(home, 100)), home))
    cpu = statistics.median(each.cpu for each in runs)
    show("100,000 files", statistics.median(r.wall for r in runs), " s", 2, f"{cpu:.2f} s of CPU")


if __name__ == "__main__":
    for measure in (small, large):
        with scratch_home() as folder:
            measure(folder)
