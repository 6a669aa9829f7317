"""Chromium, a `scrimp dashboard` on a free port, and a page that notes all that goes wrong."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from unittest import mock

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@contextmanager
def chromium(folder):
    """Neither it nor its driver sees our environment. It has no sandbox only where root can't."""
    program = shutil.which("chromium")
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    with mock.patch.dict(os.environ, {"HOME": str(folder), "PATH": os.defpath}, clear=True):
        driver = sync_playwright().start()
    try:
        yield driver.chromium.launch(executable_path=program, chromium_sandbox=not root)
    finally:
        driver.stop()


@contextmanager
def dashboard(home, *args, env=None):
    """Yields the address that it printed."""
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = home.start("dashboard", *args, env=env, **piped)
    try:
        address = process.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:"), process.stderr.read()
        yield address
        process.terminate()
        _, said = process.communicate(timeout=60)
        assert (process.returncode, said.count("\n")) == (0, 1), said
    finally:
        process.kill()
        process.wait()


@contextmanager
def visit(browser, address, **options):
    """Fails on a console message, an error, a dialog, or a request to anywhere else."""
    with browser.new_context(timezone_id="UTC", **options) as context:
        page, trouble = context.new_page(), []
        own = (address.partition("#")[0], "data:")
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error.stack))
        page.on("dialog", lambda dialog: trouble.append(dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith(own) or trouble.append(r.url))
        page.goto(address)
        settle(page)
        yield page
        assert trouble == []


def settle(page):
    """Waits until every panel has its answer."""
    expect(page.locator("section").first).to_be_visible()
    expect(page.locator("[aria-busy=true], .status.busy")).to_have_count(0)
