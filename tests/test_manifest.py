import shutil
import sys
import tarfile

import pytest

from support.home import ROOT

SOURCES = ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "scripts/manifest.py")


def build(home, tree):
    home.execute(sys.executable, "-m", "hatchling", "build", "-t", "sdist", cwd=tree)
    (archive,) = tree.glob("dist/*.tar.gz")
    return archive


def check(home, *path, script=ROOT / "scripts/manifest.py"):
    """With no site-packages, as on a machine that has only Python."""
    done = home.execute(sys.executable, "-S", script, *path, check=False)
    return done.returncode, (done.stdout + done.stderr).splitlines()


@pytest.fixture
def archive(home):
    for name in (*SOURCES, "src/scrimp/__init__.py"):
        home.write(f"checkout/{name}", (ROOT / name).read_bytes())
    home.write("checkout/docs/two  spaces é.md", "Text.")
    home.write("checkout/.venv/left-out", "")
    return build(home, home.path / "checkout")


@pytest.fixture
def tree(home, archive):
    with tarfile.open(archive) as opened:
        opened.extractall(home.path / "unpacked", filter="data")
    (top,) = (home.path / "unpacked").iterdir()
    return top


def test_a_release_matches_its_manifest_and_leaves_none_in_the_checkout(home, archive, tree):
    matching = (0, ["7 files match SOURCE-MANIFEST.sha256."])
    assert check(home, archive) == matching
    home.write(tree / ".venv/installed", "")
    home.write(tree / "src/scrimp/__pycache__/a.pyc", "")
    assert check(home, script=tree / "scripts/manifest.py") == matching
    assert check(home, build(home, tree)) == matching
    code, (said,) = check(home, home.path / "checkout")
    assert code == 1 and "has no SOURCE-MANIFEST.sha256" in said


def test_drift_is_named_in_a_tree_and_in_an_archive(home, tree):
    (tree / "LICENSE").unlink()
    home.write(tree / "README.md", "More.", append=True)
    home.write(tree / "src/dist/new.py", "")
    expected = (1, ["missing: LICENSE", "changed: README.md", "added: src/dist/new.py"])
    assert check(home, tree) == expected
    assert check(home, shutil.make_archive("again", "gztar", tree.parent, tree.name)) == expected


def test_a_cut_archive_gets_one_line(home, archive):
    archive.write_bytes(archive.read_bytes()[:2000])
    code, (said,) = check(home, archive)
    assert code == 1 and said.startswith("Cannot read")
