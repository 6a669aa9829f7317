"""`status` in a large repository: python bench/handoff.py [FILES]"""

import statistics
import sys
import time

from harness import SCRIMP, interleaved, run, scratch_home, show

ROUNDS = 9
GIT = ("git", "-c", "user.name=Bench", "-c", "user.email=bench@example.test", "-c", "gc.auto=0")


def fill(home, count):
    """A hundred files to a folder. Few contents differ, so that git has few objects to write."""
    for n in range(count):
        folder = home / f"repository/package_{n // 5000}/part_{n // 100}"
        if not n % 100:
            folder.mkdir(parents=True)
        (folder / f"module_{n}.py").write_text(f"VALUE = {n % 100}\n")
    time.sleep(1)  # Git reads a file again while it is as new as the index.
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        run([*GIT, "-C", "repository", *words], home)


def main(home, count):
    fill(home, count)
    script = 'cd repository; "$0" task start Fix; "$0" validate run --force --command true'
    run(["sh", "-ec", f'{script}; "$0" handoff', SCRIMP], home)
    for n in range(20):
        (home / f"repository/package_0/part_0/module_{n * 10}.py").write_text("VALUE = None\n")
    ours, git = interleaved(
        ROUNDS,
        lambda: run([SCRIMP, "status", "repository"], home),
        lambda: run([*GIT, "-C", "repository", "status", "--porcelain"], home),
    )
    assert b"20 uncommitted files" in ours[0].output
    wall, its = (statistics.median(each.wall for each in runs) for runs in (ours, git))
    cpu = statistics.median(each.cpu for each in ours)
    beside = f"{cpu:.2f} s of processor time; git status takes {its:.2f} s"
    show(f"status, {count:,} files", wall, " s", 0.5, beside)


if __name__ == "__main__":
    with scratch_home() as scratch:
        main(scratch, int(sys.argv[1]) if sys.argv[1:] else 100_000)
