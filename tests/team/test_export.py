"""One person's machines, merged without a server."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from scrimp.core.errors import ScrimpError
from scrimp.core.turn import Exchange
from scrimp.imports.importer import import_paths
from scrimp.ledger.database import open_ledger
from scrimp.team import archive
from scrimp.team.projects import remote_name, shared_names
from scrimp.team.tiers import DAY, month_core, pieces
from support.claude_logs import cost_state, reply, transcript, user
from support.home import Home
from support.repositories import commit, git, plant
from support.turns import store, turn


def export(path):
    with open_ledger() as db:
        archive.export(db, path)
    return path


def test_machines_merge_once_with_their_layers_and_remainders(home, tmp_path):
    laptop, shared = Home(tmp_path / "laptop"), [user(0), reply(1)]
    transcript(home, shared)
    whole = [*shared, user(2), reply(3), cost_state(900, 90)]
    transcript(laptop, whole)
    laptop.scrimp("team", "export", file := tmp_path / "laptop.jsonl")
    assert "added      2 requests" in home.scrimp("import", file).stdout
    assert import_paths([file], False, False)[0].added == 0
    assert home.scrimp("layers", "-j").stdout == laptop.scrimp("layers", "-j").stdout
    transcript(home, whole)
    assert home.report() == laptop.report()


def test_requests_that_were_logged_as_one_sum_are_exported(home, tmp_path, monkeypatch):
    store(turn(agent="copilot", source="remainder", requests=3))
    before, file = home.spend(), export(tmp_path / "export")
    monkeypatch.setenv("SCRIMP_HOME", str(tmp_path / "other"))
    import_paths([file, file], False, False)
    assert home.spend() == before and before.requests == 3


def test_a_remainder_gives_way_to_the_request_that_another_machine_has(home, tmp_path):
    laptop, start, end = Home(tmp_path / "laptop"), [user(0), reply(1)], cost_state(900, 90)
    transcript(laptop, [*start, user(4), end])
    transcript(home, [*start, user(2), reply(3), user(4), end])
    before = home.report()
    laptop.scrimp("team", "export", file := tmp_path / "laptop.jsonl")
    home.scrimp("import", file)
    assert home.report() == before


def test_a_request_that_was_paired_between_two_exports_counts_once(home, tmp_path, monkeypatch):
    live = turn(source="proxy", anonymous=True, exchange=Exchange(status=200))
    store(live)
    early = export(tmp_path / "early")
    store(replace(live, key="logged", source="log", at=live.at + 900, exchange=None))
    late = export(tmp_path / "late")
    for name, files in {"a": [early, late, early], "b": [late, early]}.items():
        monkeypatch.setenv("SCRIMP_HOME", str(tmp_path / name))
        import_paths(files, False, False)
        assert home.spend().requests == 1


@pytest.mark.parametrize(
    "damage", [b"", b"[1]\n", b"\xff\n", b'["turn", 1', b'["total",[["a","b"],-1,1,{}]]\n["end"]']
)
def test_a_damaged_export_gives_nothing(home, tmp_path, monkeypatch, damage):
    store(turn())
    file = export(tmp_path / "export")
    file.write_bytes(file.read_bytes().removesuffix(b'["end"]\n') + damage)
    monkeypatch.setenv("SCRIMP_HOME", str(tmp_path / "other"))
    with pytest.raises(ScrimpError, match="is damaged"):
        import_paths([file], False, False)
    assert home.spend().requests == 0


def test_an_export_replaces_no_other_file(home):
    with pytest.raises(ScrimpError, match="not an export"):
        export(notes := home.write("notes.txt", "mine"))
    assert notes.read_text() == "mine"


def test_a_repository_is_one_project_wherever_it_lies(home, tmp_path, monkeypatch):
    first, second = plant(home, {"src/a.py": ""}), tmp_path / "clone"
    commit(home)
    git(home, "clone", "-q", ".", second)
    names = set(shared_names(map(str, (first, first / "src", second))).values())
    assert len(names) == 1 and names.pop().startswith("commit-")
    store(turn(project=str(second)))
    file = export(tmp_path / "export")
    monkeypatch.setenv("SCRIMP_HOME", str(tmp_path / "other"))
    store(turn(session="two", project=str(first)))
    import_paths([file], False, False)
    assert home.sql("SELECT DISTINCT project FROM sessions") == [(str(first),)]
    git(home, "remote", "add", "origin", "https://ann:secret@example.test/acme/shop.git")
    assert shared_names([str(first)]) == {str(first): "example.test/acme/shop"}
    first.rename(tmp_path / "gone")
    assert shared_names([str(first)]) == {str(first): "example.test/acme/shop"}


@pytest.mark.parametrize(
    "url",
    [
        "git@example.test:acme/shop.git",
        "ssh://git@example.test:2222/acme/shop.git/",
        "https://ann:p@s/s@Example.test/Acme/shop?token=secret",
    ],
)
def test_a_remote_is_named_without_its_credentials(url):
    assert remote_name(url) == "example.test/acme/shop"


@pytest.mark.parametrize("url", ["/srv/shop", "../shop", "file:///srv/shop", r"C:\shop", "C:/shop"])
def test_a_local_remote_has_no_name(url):
    assert remote_name(url) == ""


@given(st.integers(1_900_000, 2_100_000), st.integers(0, 200 * DAY))
def test_pieces_cover_a_span_exactly_with_whole_rows(start, length):
    reached = start
    for tier, first, last in pieces(start, start + length):
        assert reached == first < last
        assert tier != 1 or first % DAY == last % DAY == 0
        assert tier != 2 or (first, last) == month_core(first)
        reached = last
    assert reached == start + length


def test_a_repository_goes_to_its_top_and_not_to_a_folder_in_it(home, tmp_path, monkeypatch):
    top, clone = plant(home, {"src/a.py": ""}), tmp_path / "clone"
    commit(home)
    git(home, "clone", "-q", ".", clone)
    store(turn(project=str(clone)))
    file = export(tmp_path / "export")
    monkeypatch.setenv("SCRIMP_HOME", str(tmp_path / "other"))
    store(turn(session="top", project=str(top)), turn(session="part", project=str(top / "src")))
    import_paths([file], False, False)
    assert home.sql("SELECT project FROM sessions WHERE name = 'one'") == [(str(top),)]


def test_an_export_goes_through_a_link(home):
    synced = export(home.write("synced/laptop.jsonl", ""))
    (link := home.path / "link").symlink_to(synced)
    store(turn())
    assert export(link).is_symlink() and b'["turn"' in synced.read_bytes()
