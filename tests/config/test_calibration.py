import json
import shutil

import pytest
from msgspec.structs import asdict, replace

from scrimp.config.calibration import Identity, calibrated_estimator, calibration_factor, fit
from scrimp.core.errors import ScrimpError
from scrimp.core.tokens import estimate_text
from scrimp.system.repository import find_root, read_state, write_state

ACME = Identity("acme-http", "frontier-x", "acme-v1", "output")
TEXT = "Some words that the model wrote. " * 30


def rows(count, factor=2, identity=ACME):
    texts = [TEXT * n for n in range(1, count + 1)]
    counts = [estimate_text(text, identity.model) * factor for text in texts]
    return [
        {"text": t, "outputTokens": n, **asdict(identity)}
        for t, n in zip(texts, counts, strict=True)
    ]


def calibrate(home, samples, repository, *flags):
    file = home.write("samples.jsonl", samples)
    words = ("calibrate", ".", "--source", "canonical", "--file", file, *flags)
    return home.scrimp(*words, cwd=repository, check=False)


def test_a_factor_applies_to_one_identity_in_one_repository(home):
    here, elsewhere = home.repository(), home.repository("other")
    (here / "src").mkdir()
    few = replace(ACME, scope="input")
    said = calibrate(home, rows(10) + rows(9, 3, few), here / "src").stdout
    assert "factor 2 from 10 clean samples" in said and "9 clean samples, and needs 10" in said
    assert home.execute("git", "status", "--porcelain", cwd=here).stdout == ""

    plain = estimate_text(TEXT, ACME.model)
    assert calibrated_estimator(here, ACME)(TEXT) == 2 * plain
    for other in (few, *(replace(ACME, **{name: "other"}) for name in asdict(ACME))):
        assert calibrated_estimator(here, other)(TEXT) == plain
    shutil.copytree(here / ".scrimp", elsewhere / ".scrimp")
    assert calibration_factor(elsewhere, ACME) is None

    found = json.loads(calibrate(home, rows(10, 3, few), here, "--json").stdout)
    assert found["identities"][0]["factor"] == 3
    assert [calibration_factor(here, each) for each in (ACME, few)] == [2, 3]


def test_bad_rows_are_named_and_do_not_count(home):
    here, [good] = home.repository(), rows(1)
    bad = [good | {"outputTokens": 0}, good | {"text": " "}, good | {"tokenizer": "unknown"}, {}, 7]
    done = calibrate(home, rows(9) + bad, here)
    assert done.returncode == 1 and "has 9 clean samples, and needs 10" in done.stderr
    assert all(f"line {number} is left out" in done.stderr for number in range(10, 15))
    assert not (here / ".scrimp").exists()


def test_one_wild_count_does_not_move_the_factor():
    [found], problems = fit(map(json.dumps, rows(10) + rows(1, 500)))
    assert (found.factor, problems) == (2, {})


def test_an_ignore_file_is_never_replaced(home):
    mine = home.write("project/.scrimp/.gitignore", "mine\n")
    write_state(home.repository(), "state.json", b"{}")
    assert mine.read_text() == "mine\n"


def test_planted_links_are_not_followed(home):
    here, outside = home.repository(), home.write("outside/state.json", "theirs")
    (here / ".scrimp").symlink_to(outside.parent)
    with pytest.raises(ScrimpError, match="is a link"):
        write_state(find_root(here), "state.json", b"{}")

    (here / ".scrimp").unlink()
    (here / ".scrimp").mkdir()
    (here / ".scrimp/.gitignore").symlink_to(outside.with_name("absent"))
    (here / ".scrimp/state.json").symlink_to(outside)
    with pytest.raises(ScrimpError, match="is a link"):
        read_state(here, "state.json")
    write_state(here, "state.json", b"{}")
    assert [path.read_text() for path in outside.parent.iterdir()] == ["theirs"]


def test_benchmark_counts_with_the_factor_of_exactly_the_identity_named(home):
    here = home.repository()
    calibrate(home, rows(10), here)
    asking = "benchmark", here, "--file", home.write("log", TEXT), "--json", "--identity"
    printed = json.loads(home.scrimp(*asking, *asdict(ACME).values()).stdout)
    assert printed["rows"][0]["tokens"] == 2 * estimate_text(TEXT, ACME.model)
    other = home.scrimp(*asking, *asdict(replace(ACME, scope="input")).values(), check=False)
    assert (other.returncode, other.stdout) == (1, "") and "has no factor" in other.stderr
