"""A repository in the scratch home, and its bill and audit made in this process."""

import time

from scrimp.config.settings import load_settings
from scrimp.ledger.calendar import Calendar
from scrimp.ledger.database import open_ledger
from scrimp.reports.repository import Repository


def plant(home, files):
    for name, content in files.items():
        home.write(f"project/{name}", content)
    return home.repository()


def git(home, *args):
    author = "-c", "user.name=Test", "-c", "user.email=test@example.test"
    home.execute("git", *author, *args, cwd=home.path / "project")


def commit(home):
    git(home, "add", "-A")
    git(home, "commit", "-qm", "Change")


def ask(question, path, *args, **options):
    with open_ledger() as db:
        now = round(time.time() * 1000)
        return question(Repository(db, Calendar(), now, load_settings(), path, **options), *args)


def items(path, agent, **options):
    [bill] = ask(Repository.bill, path, agents=[agent], **options).agents
    return bill.items


def loading(path, agent, **options):
    return {item.path: item.loading for item in items(path, agent, **options)}


def findings(path, **options):
    return ask(Repository.audit, path, **options).findings


def faults(path, **options):
    found = findings(path, **options)
    return sorted((each.rule, each.path, each.line) for each in found if not each.suppressed)
