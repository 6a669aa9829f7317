"""What is in a folder that may not be entered is never taken to be absent."""

import os

import pytest

from support.home import SCRIMP

#: Root enters any folder, unless it gives up the right to.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)


def shut_out_of(home, folder, *words):
    (home.path / folder).chmod(0)
    try:
        return home.execute(*AS_A_USER, SCRIMP, *words, check=False)
    finally:
        (home.path / folder).chmod(0o700)


def test_hooks_that_cannot_be_reached_can_be_uninstalled_later(home):
    settings = home.write(".claude/settings.json", "{}")
    home.scrimp("hooks", "install", "--agent", "claude-code", "--global")
    for command in ("doctor", "uninstall"):
        done = shut_out_of(home, ".claude", command)
        assert done.returncode and "cannot be read: Permission" in done.stdout + done.stderr
    home.scrimp("uninstall")
    assert settings.read_text() == "{}"


@pytest.mark.parametrize("command", ["task show", "import .scrimp/a.json", "layers .scrimp/a.json"])
def test_the_reason_is_given(home, command):
    home.scrimp("task", "start", "Fix it")
    done = shut_out_of(home, ".scrimp", *command.split())
    assert done.returncode == 1 and "Permission denied" in done.stderr


@pytest.mark.parametrize("command", ["dashboard --demo --html", "team export"])
def test_a_link_that_loops_is_not_written_over(home, command):
    (link := home.path / "loop.html").symlink_to("loop.html")
    done = home.scrimp(*command.split(), link, check=False)
    assert (done.returncode, link.is_symlink()) == (1, True) and "Cannot write" in done.stderr
