"""How soon the dashboard shows its figures on a million requests: python bench/dashboard.py

Each round starts a new `scrimp dashboard`, so no worker is running, and opens it in a new tab of
Chromium. Times run from the start of navigation to the frame in which the panel is drawn.
"""

import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from harness import ROOT, SCRIMP, run, scratch_home, show
from playwright.sync_api import Browser, sync_playwright

ROUNDS = 7
#: Notes when each selector first matches, at the frame that then follows.
_WATCH = """
window.drawn = {};
new MutationObserver(() => {
  for (const selector of %r) {
    if (selector in drawn || !document.querySelector(selector)) continue;
    drawn[selector] = null;
    requestAnimationFrame(() => setTimeout(() => (drawn[selector] = performance.now())));
  }
}).observe(document, { childList: true, subtree: true });
"""
PANELS = {
    "Totals (first paint)": "#totals .figure",
    "Spend over time": "#trend .plot",
    "Calendar": "#calendar .year",
    "Layers": "#layers .treemap",
}


def one_round(browser: Browser, env: dict[str, str], view: str, panels: list[str]) -> list[float]:
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen([SCRIMP, "dashboard"], env=env, **piped) as server:
        try:
            address = server.stdout.readline().strip()
            with browser.new_page() as page:
                page.add_init_script(_WATCH % panels)
                page.goto(address + view)
                waiting = "(all) => all.every((selector) => drawn[selector])"
                page.wait_for_function(waiting, arg=panels, polling=200, timeout=300_000)
                return [page.evaluate("(s) => drawn[s] / 1000", each) for each in panels]
        finally:
            server.terminate()


def main(home: Path) -> None:
    chromium = shutil.which("chromium") or sys.exit("This benchmark needs chromium on PATH.")
    run([sys.executable, ROOT / "bench" / "million.py", home / "ledger.db"], home)
    env = {"HOME": str(home), "SCRIMP_HOME": str(home), "PATH": os.defpath, "TZ": "UTC"}
    with sync_playwright() as driver:
        sandbox = os.geteuid() != 0
        browser = driver.chromium.launch(
            executable_path=chromium, env=env, chromium_sandbox=sandbox
        )
        for period, view, count in (("30 days", "", 4), ("all time", "#period=all", 3)):
            panels = list(PANELS.values())[:count]
            rounds = [one_round(browser, env, view, panels) for _ in range(ROUNDS)]
            for name, times in zip(PANELS, zip(*rounds, strict=True), strict=False):
                spread = f"({min(times):.2f} to {max(times):.2f})"
                if "first paint" in name:
                    show(f"{name}, {period}", statistics.median(times), " s", 1, spread)
                else:
                    print(f"{f'{name}, {period}':<46}{statistics.median(times):>7.2f} s {spread}")


if __name__ == "__main__":
    with scratch_home() as folder:
        main(folder)
