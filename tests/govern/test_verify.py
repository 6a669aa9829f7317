"""`verify` on receipts, handoffs, bills of materials and definitions, and `plugins list`."""

import json

import pytest

from scrimp import data
from scrimp.handoff import store
from scrimp.handoff.records import Handoff, TaskState, Validations
from scrimp.system.receipts import save_receipt

PROVIDER = {"id": "acme", "url": "https://api.acme.test/v1", "body": {"messages": "$messages"}}


def problems(home, *args, **options):
    done = home.scrimp("verify", "--json", *args, check=False, **options)
    checks = json.loads(done.stdout)["checks"]
    found = [f"{c['subject']}: {problem}" for c in checks for problem in c["problems"]]
    assert done.returncode == (3 if found else 0)
    return found


def test_a_receipt_with_another_text_or_origin_is_named(home):
    paths = [save_receipt(f"aaa{n}", b"text", "wrap -- make", []) for n in range(4)]
    paths[1].write_text("other")
    manifest = paths[2].with_suffix(".json")
    manifest.write_text(manifest.read_text().replace("make", "true"))
    paths[3].unlink()
    assert problems(home) == [
        "receipts: aaa1: its text does not have its hash",
        "receipts: aaa2: the journal has no receipt with this origin and hash",
        "receipts: aaa3: its manifest or its text cannot be read",
    ]


def test_a_handoff_must_have_its_hash_and_have_been_written_here(home):
    root = home.repository()
    *_, path = (store.save(root, kind(), "cli") for kind in (TaskState, Validations, Handoff))
    assert problems(home, cwd=root) == []
    elsewhere = {"SCRIMP_HOME": str(home.path / "another")}
    assert "no record of writing it" in problems(home, path, env=elsewhere)[0]
    path.write_text(path.read_text().replace('"cli"', '"mcp"'))
    assert problems(home, cwd=root) == [
        ".scrimp/handoffs/handoff.json: its content does not have its hash"
    ]


def test_a_bill_of_materials_is_checked_against_its_files(home):
    root = home.repository()
    for name in ("project/CLAUDE.md", "project/notes.md", ".claude/CLAUDE.md"):
        home.write(name, f"See @notes.md for {len(name)} things.\n")
    bill = home.write("bill.json", home.scrimp("cbom", "--json", "--user", cwd=root).stdout)
    assert problems(home, bill, cwd=root) == []
    home.write(".claude/CLAUDE.md", "Changed.")
    (root / "notes.md").unlink()
    assert sorted(each.partition(": ")[2] for each in problems(home, bill, cwd=root)) == [
        "notes.md is not at its origin, the repository",
        "~/.claude/CLAUDE.md no longer has its hash",
    ]


def test_the_built_in_definitions_and_adapters_meet_their_schemas(home):
    built_in = [
        *json.loads(data.read("providers.json")),
        *json.loads(data.read("instructions.json")),
    ]
    files = [home.write(f"{n}.json", "\ufeff" + json.dumps(v)) for n, v in enumerate(built_in)]
    assert problems(home, *files) == []


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (PROVIDER | {"run": "x"}, "'run' was unexpected"),
        (PROVIDER | {"credential": {"env": "sk-hunter2"}}, "$.credential.env"),
        (PROVIDER | {"headers": {"x-api-key": "hunter2"}}, "holds a credential"),
        ({"id": "orbit", "detect": ["../up"]}, "inside the repository"),
        ({"detect": []}, "'id' is a required property"),
        ([{"id": "a"}], "needs a `provider`"),
        ([{"id": "a", "provider": "b"}] * 2, "listed twice"),
        ({"what": 1}, "--as"),
        (b"\xff\xfe{", "UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_explained_without_repeating_its_values(home, content, problem):
    path = home.write("file.json", content if isinstance(content, bytes) else json.dumps(content))
    (found,) = problems(home, path)
    assert problem in found
    assert "hunter2" not in found


def test_plugins_are_listed_as_untrusted_and_nothing_is_run_or_followed(home):
    root = home.repository()
    claims = {"name": "a\x1b[2J", "trust": "trusted", "signature": "abc", "main": "run.sh"}
    home.write("project/.scrimp/plugins/a/plugin.json", json.dumps(claims))
    home.write("project/.scrimp/plugins/a/run.sh", f"#!/bin/sh\ntouch {root}/ran").chmod(0o755)
    home.write("project/b/.claude-plugin/plugin.json", '{"name": "b", "version": "1.0"}')
    home.write("project/c/gemini-extension.json", " " * 300_000)
    home.write("project/d/.codex-plugin/plugin.json", "{")
    outside = home.write("outside/.claude-plugin/plugin.json", '{"name": "outside"}')
    (root / "gemini-extension.json").symlink_to(outside)
    (root / "linked").symlink_to(home.path / "outside")
    found = json.loads(home.scrimp("plugins", "list", "--json", cwd=root).stdout)["plugins"]
    assert [(p["name"], p["signature"], bool(p["problem"])) for p in found] == [
        ("a\x1b[2J", "unverified", False),
        ("b", "none", False),
        *[("", "none", True)] * 3,
    ]
    assert {plugin["trust"] for plugin in found} == {"untrusted"}
    assert "\x1b" not in home.scrimp("plugins", "list", cwd=root).stdout
    assert not (root / "ran").exists()
