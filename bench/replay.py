"""`scrimp replay` on 1 GB of logs that have never been read, on two cores, and then again."""

import json

from harness import SCRIMP, run, scratch_home, show
from indexing import MAX_MB, corpus


def main() -> None:
    logs, truth = corpus()
    with scratch_home() as home:
        (home / ".claude").symlink_to(logs)
        done, again = (run([SCRIMP, "replay", "--json"], home, 2) for _ in range(2))
    assert again.output == done.output
    totals = json.loads(done.output)["totals"]
    assert totals["requests"] == truth["totals"]["requests"]
    assert totals["lean_covered_pct"] + totals["lean_scaled_pct"] > 99
    show("Replay of 1 GB, wall on two cores", done.wall, " s", 60, f"{done.cpu:.0f} s of CPU")
    show("The same again", again.wall, " s", 15)
    show("Peak memory of a process", done.peak_mb, " MB", MAX_MB)


if __name__ == "__main__":
    main()
