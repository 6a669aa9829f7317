"""A real git repository in a scratch home."""

import json

from scrimp.handoff.differences import differences
from scrimp.handoff.present import read_present
from scrimp.handoff.records import Conversation
from scrimp.handoff.snapshot import save_handoff

_CONFIG = "[user]\nname = Dev\nemail = dev@example.test\n[init]\ndefaultBranch = main\n"


class Worktree:
    def __init__(self, home, name="project", init=True):
        home.write(".gitconfig", _CONFIG + '[protocol "file"]\nallow = always\n')
        self.home, self.name = home, name
        self.root = home.repository(name) if init else home.path / name
        self.root.mkdir(exist_ok=True)

    def write(self, name, content):
        return self.home.write(f"{self.name}/{name}", content)

    def git(self, *args, **options):
        return self.home.execute("git", *args, cwd=self.root, **options).stdout

    def commit(self, **files):
        for name, content in files.items():
            self.write(name, content)
        self.git("add", "-A")
        self.git("commit", "-qm", "Change", "--allow-empty")
        return self

    def scrimp(self, *args, **options):
        return self.home.scrimp(*args, cwd=self.root, **options)

    def json(self, *args):
        return json.loads(self.scrimp(*args, "--json").stdout)

    def hand_off(self):
        save_handoff(read_present(self.root), Conversation(), "cli")

    def changes(self):
        """What has changed since the handoff, by part."""
        present, found = read_present(self.root), {}
        for each in differences(present.handoff, present):
            found[each.part] = f"{found.get(each.part, '')} {each.text}".strip()
        return found

    def stored(self):
        files = (path for path in (self.root / ".scrimp").rglob("*") if path.is_file())
        return "".join(path.read_text() for path in files)
