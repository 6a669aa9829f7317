"""The fixtures are real tools' output on tiny projects. dotnet's ran a minimal test adapter."""

import json
import re
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.shrink.output import Shortener, shorten, shortener
from scrimp.shrink.search import grouped

FIXTURES = Path(__file__).with_name("fixtures") / "outputs"
OUTPUTS = {path.stem: path.read_bytes().decode() for path in sorted(FIXTURES.glob("*.txt"))}

#: The family, what must stay, and what must go.
EXPECTED = {
    "pytest-verbose": (
        "pytest",
        [
            "FAILED test_cart.py::test_diff",
            '>       assert basket == {"apples": 2, "pears": 4}',
            "E         {'pears': 3} != {'pears': 4}",
            "test_cart.py:28: AssertionError",
            "before the check",
            "prices = [1, 'two']",
            ">           subtotal += price",
            "test_cart.py:22: DeprecationWarning: coupons are going away",
            "3 failed, 13 passed, 1 warning",
        ],
        ["test_adds", "rootdir", "Adds up the prices"],
    ),
    "pytest-short-colour": ("pytest", ["in total\n    subtotal += price\nE   TypeError"], ["\x1b"]),
    "pytest-prints": ("pytest", ["test_prints basket is [1, 2]", "coupons"], ["test_adds"]),
    "unittest": (
        "unittest",
        ["FAIL: test_lists", "line 4, in test_lists", "- [1, 2, 3]\n?        ^", "errors=1"],
        ["test_adds", "in loads"],
    ),
    "go": (
        "go",
        [
            "=== RUN   TestLogs\n    c_test.go:4: basket is [1 2]",
            "c_test.go:5: total differs:\n         got: 3\n        want: 4",
            "--- FAIL: TestTotal/two",
            "--- SKIP: TestSlow",
            "panic: runtime error: index out of range [3] with length 0",
            "crash/t_test.go:3",
            "FAIL\tshop/cart",
        ],
        ["TestAdds", "tRunner"],
    ),
    "cargo": (
        "cargo",
        ["unused variable", "src/lib.rs:10:22:", "  left: 3\n right: 4", "8 passed; 1 failed"],
        ["adds_case", "core::panicking"],
    ),
    "jest": (
        "jest",
        ["basket is", "● cart › totals", '-   "pears": 4,', "> 3 |", "1 failed, 10 passed"],  # noqa: RUF001
        ["adds case 3"],
    ),
    "vitest": (
        "vitest",
        ["basket is", "cart > totals", '+   "pears": 3,', "cart.test.js:3:30", "1 failed | 10"],
        ["adds case 3"],
    ),
    "node": (
        "node",
        [
            "total is 3",
            "✖ totals its items",
            "# SKIP",
            "# TODO",
            "  +   total: 3\n  -   total: 4",
            "cart.test.js:5:68",
            "TypeError [Error]: no price\n  ✔ quoted (1ms)",
            "pass 15",
        ],
        ["adds item 3", "holds 2", "runInAsyncScope"],
    ),
    "tsc": (
        "tsc",
        ["name, price, stock", "stock\n[scrimp: also at 3:7, 4:7]", "TS2322: Type"],
        [],
    ),
    "eslint": ("eslint", ["2:1 error 'missing' is not defined no-undef", "5 problems"], []),
    "npm": ("npm", ["added 12 packages"], ["fetch GET"]),
    "pip": ("pip", ["Successfully installed certifi"], ["Downloading", "━"]),
    "maven-unresolved": ("maven", ["BUILD FAILURE", "could not be resolved"], ["Scanning"]),
    "maven": (
        "maven",
        ["expected:<4> but was:<3>", "CartTest.java:9", "Tests run: 7, Failures: 1", "basket is"],
        ["TaxTest", "org.junit"],
    ),
    "gradle": (
        "gradle",
        ["totals FAILED", "expected:<4>", "CartTest.java:9", "> There were failing tests"],
        ["NO-SOURCE", "--scan", "PASSED", "org.junit", "Daemon"],
    ),
    "dotnet": (
        "dotnet",
        ["warning CS0219", "Expected: 4\nActual:   3", "CartTests.cs:line 6", "Failed: 2"],
        ["TaxTests", "Invoke", "restore"],
    ),
}


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_failures_stay_and_noise_goes(name, ending):
    family, kept, gone = EXPECTED[name]
    short = shorten(OUTPUTS[name].replace("\n", ending))
    assert short.family == family
    assert [text for text in kept if text.replace("\n", ending) not in short.text] == []
    assert [text for text in gone if text in short.text] == []
    assert len(short.text) < len(OUTPUTS[name])


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_agents_wrapper_stays(name):
    before = "Chunk ID: 0a1b2c\nProcess exited with code 1\nOutput:\n"
    alone = shorten(OUTPUTS[name]).text
    assert shorten(before + OUTPUTS[name]).text == before + alone


@pytest.mark.parametrize("name", OUTPUTS)
def test_what_quotes_output_is_never_filtered(name):
    text = OUTPUTS[name].replace("`", "'")
    lines = text.splitlines(keepends=True)
    quoting = [
        f'EXPECTED = """\n{text}"""\n',
        f"const want = `\n{text}`\n",
        f"Run it:\n\n```\n{text}```\n",
        f"cat <<'EOF'\n{text}EOF\n",
        f"/*\n{text}*/\n",
        json.dumps({"output": text, "lines": lines}, indent=1),
        f"--- a/x\n+++ b/x\n@@ -1,{len(lines)} +1,{len(lines)} @@\n " + " ".join(lines),
    ]
    if "\x1b" not in text:
        quoting.append("".join(f"{n:6}\t{line}" for n, line in enumerate(lines, 1)))
    for source in quoting:
        assert shorten(source) == (source, "", [], 0)


def test_this_projects_own_source_is_unchanged():
    for path in (Path(__file__).parents[2] / "src/scrimp/shrink").rglob("*.py"):
        assert shorten(path.read_text()) == (path.read_text(), "", [], 0)


def test_only_the_recognised_stretches_of_several_tools_are_filtered():
    between = "On branch main\n\n\nChanges:   none\n"
    short = shorten(OUTPUTS["pytest-verbose"] + between + OUTPUTS["go"] + between)
    assert short.transforms == ["pytest", "go"]
    assert short.text.count(between) == 2


def test_node_takes_only_its_own_ticks_and_gives_way_after_its_failures():
    ticks = "✔ migrated 0 of 5 tables (12ms)\n✔ GET /orders 200, 0 rows (8412.2ms)\n" * 2
    assert shorten(ticks).text == ticks
    assert ticks in shorten(OUTPUTS["node"].replace("✖ cart", ticks + "✖ cart")).text
    assert shorten(OUTPUTS["node"] + OUTPUTS["go"]).text.endswith(shorten(OUTPUTS["go"]).text)


def test_a_file_printed_after_a_report_that_was_cut_off_stays_exact():
    source = "class Cart:\n" + "".join(f"    size_{n}  =  {n}\n\n" for n in range(30))
    for name in ("pytest-verbose", "go", "unittest", "jest", "node", "maven", "gradle", "dotnet"):
        lines = OUTPUTS[name].splitlines(keepends=True)
        for cut in range(len(lines)):
            assert source in shorten("".join(lines[:cut]) + source).text, (name, cut)


def test_report_15_errors_and_odd_runs_never_become_no_tests():
    broken = shorten(OUTPUTS["pytest-import-error"]).text
    assert "E   ModuleNotFoundError: No module named 'no_such_module'" in broken
    assert "1 error during collection" in broken
    assert "16 deselected / 0 selected" in shorten(OUTPUTS["pytest-no-tests"]).text
    for name in ("pytest-collect-only", "ruff"):
        assert shorten(OUTPUTS[name]).text == OUTPUTS[name]


def test_a_run_that_timed_out_shows_its_failures_and_where_it_was():
    start = OUTPUTS["pytest-verbose"].partition("test_cart.py::test_library")[0]
    short = shorten(start + "test_cart.py::test_library \nCommand timed out").text
    assert "test_raises FAILED" in short
    assert short.endswith("test_cart.py::test_library \nCommand timed out")

    passes = "".join(f"=== RUN   TestN{n}\n--- PASS: TestN{n} (0.00s)\n" for n in range(9))
    assert "no result for TestHangs" in shorten("=== RUN   TestHangs\n" + passes).text
    assert shorten(passes + "=== RUN   TestHangs\n").text.endswith("=== RUN   TestHangs\n")


def test_failures_share_an_ending_only_when_the_whole_message_is_the_same():
    def failure(name, got):
        message = (
            f"E       - {got}\nE       + the very same long line that both failures expected\n"
        )
        return f"___ {name} ___\n>       check()\n{message}\nhelpers/checks.py:9: AssertionError\n"

    report = "=== FAILURES ===\n" + failure("a", 1) + failure("b", 2) + failure("c", 2)
    short = shorten(report + "=== 3 failed in 0.1s ===\n").text
    assert short.count("both failures expected") == 2
    assert "___ c ___\n[scrimp: ends as the failure above]" in short


def test_a_failure_may_end_as_any_earlier_one():
    def failure(name, got):
        return f"___ {name} ___\n>       check()\nE       {got * 90}\n\nchecks.py:9: KeyError\n"

    report = "=== FAILURES ===\n" + failure("one", "a") + failure("two", "b") + failure("3", "a")
    short = shorten(report + "=== 3 failed in 0.1s ===\n").text
    assert "___ 3 ___\n[scrimp: ends as one]\n" in short


@pytest.mark.parametrize("messages", ["aba", "baa", "baca"])
def test_a_name_that_two_files_share_never_points_to_the_wrong_message(messages):
    names = ["test_init", "test_init", "test_c", "test_d"]
    report = "=== FAILURES ===\n" + "".join(
        f"___ {name} ___\n>       check()\nE       {got * 90}\n\nchecks.py:9: KeyError\n"
        for name, got in zip(names, messages, strict=False)
    )
    short = shorten(report + "=== 3 failed in 0.1s ===\n").text
    last = short.rpartition(" ___\n")[2]
    assert ("ends as the failure above" if messages == "baa" else "a" * 90) in last


def test_only_deprecations_inside_libraries_are_counted():
    library = "  /env/site-packages/old/__init__.py:6: "
    kept = [
        f"{library}RuntimeWarning: overflow in a sum",
        "  /srv/shop/cart.py:2: DeprecationWarning: old.total is going away",
    ]
    gone = f"{library}DeprecationWarning: the package that this one imports is deprecated"
    lines = ["=== warnings summary ===", gone, "", *kept, "=== 3 warnings in 0.1s ===", ""]
    short = shorten("\n".join(lines)).text.split("\n")
    assert short[1:4] == [*kept, "[scrimp: 1 deprecation inside a library]"]


def test_a_compilers_message_is_said_once_with_all_its_places():
    places = ["cart.go:3:1", "cart.go:5:2", "cart.go:9:4", "tax.go:2:7", "tax.go:8:1"]
    names = ["total", "other", "total", "total", "total"]
    text = "".join(f"shop/{p}: undefined: {n}\n" for p, n in zip(places, names, strict=True))
    assert shorten(text).text == (
        "shop/cart.go:3:1: undefined: total\n[scrimp: also at 9:4, shop/tax.go:2:7, 8:1]\n"
        "shop/cart.go:5:2: undefined: other\n"
    )


def test_a_verbose_go_failure_is_named_once_above_its_log():
    log = "    cart_test.go:5: got 3\n"
    passed = f"=== RUN   TestLogs\n{log}--- PASS: TestLogs (0.00s)\n"
    text = f"=== RUN   TestTotal\n{log}--- FAIL: TestTotal (0.00s)\n{passed}"
    assert shorten(text).text == f"--- FAIL: TestTotal\n{log}{passed}"


@pytest.mark.parametrize(
    "trouble",
    [
        "Error: row 30 has no price",
        "Segmentation fault",
        "sh: 1: frob: not found",
        "ls: prices.csv: No such file or directory",
        "Killed",
    ],
)
def test_long_captured_output_keeps_its_ends_and_its_trouble(trouble):
    rows = [f"loaded row {n} of the catalogue" for n in range(60)]
    rows[30] = trouble
    short = shorten("ok  \tshop/tax\t0.1s\n" + "\n".join(rows) + "\n--- FAIL: TestLoad (0.00s)\n")
    assert all(rows[n] + "\n" in short.text for n in (0, 30, 59))
    assert "[scrimp: 51 more printed lines]" in short.text


def test_an_installers_failure_keeps_the_name_of_its_package():
    fine = "".join(f"Collecting p{n}\n  Downloading p{n}-1.0.whl (5 kB)\n" for n in range(9))
    failed = (
        "Collecting broken\n  Downloading broken-1.0.tar.gz (1 kB)\n"
        "  Preparing metadata (setup.py): started\n  error: subprocess-exited-with-error\n"
    )
    assert shorten(fine + failed).text == f"[scrimp: 18 lines]\n{failed}"
    fine = "".join(f"Get:{n} http://mirror/debian stable/main p{n} 1.0\n" for n in range(9))
    failed = "Processing triggers for initramfs-tools (0.142) ...\nupdate-initramfs: failed\n"
    assert shorten(fine + failed).text == f"[scrimp: 9 downloads]\n{failed}"


def test_an_error_that_was_drawn_over_stays_and_a_count_of_none_goes():
    errors = "error: 3/4 shards failed\rretrying\nFAILED at 50%: disk full\rDone\n"
    assert shorten(errors, "safe").text == errors
    assert shorten("1/3, 0 failed\r2/3, errors: 0\rDone\n", "safe").text == "Done\n"


def test_safe_mode_removes_only_noise():
    assert shorten(OUTPUTS["pytest-verbose"], "safe").text == OUTPUTS["pytest-verbose"]
    noisy = "\x1b[32mready\x1b[0m\n 10%\r 50%\r100% done\n" + "waiting for the lock\n" * 5
    short = shorten(noisy, "safe")
    assert short.text == (
        "ready\n100% done\nwaiting for the lock\n[scrimp: that line 5 times in all]\n"
    )
    assert short[1:] == ("", ["colour", "redraws", "repeats"], 4)


@pytest.mark.parametrize(
    "text",
    [
        "one\rtwo\rthree\r",
        "ann,12,paid\n" * 20,
        "    0, 0, 0,\n" * 20,
        "a\0\x1b[0m\r1%\r",
        "\udcff\n",
    ],
)
def test_data_is_not_noise(text):
    assert shorten(text).text == text


_LINES = sorted({line for text in OUTPUTS.values() for line in text.split("\n")})
_MIXED = st.lists(st.sampled_from(_LINES) | st.text("a/:1-\r\x1b[m ", max_size=8), max_size=60).map(
    "\n".join
)


@given(_MIXED, st.integers(1, 200), st.sampled_from(["default", "safe"]))
def test_nothing_grows_and_splitting_makes_no_difference(text, size, mode):
    whole = shorten(text, mode)
    assert len(whole.text) <= len(text)
    assert not whole.omitted_lines or "[scrimp:" in whole.text
    stream = Shortener(mode)
    parts = [stream.feed(text[at : at + size]) for at in range(0, len(text), size)]
    assert "".join(parts) + stream.close() == whole.text


@given(st.lists(_MIXED.map(lambda text: "\n".join(text.split("\n")[:3]) + "\n"), max_size=20))
def test_passing_many_lines_at_once_makes_no_difference(parts):
    expected = shorten("".join(parts)).text
    with patch.object(shortener, "MANY", 1):
        stream = Shortener()
        assert "".join(map(stream.feed, parts)) + stream.close() == expected


@pytest.mark.parametrize(
    "opening",
    ['a = """', "a = '''", "f(`", "~~~", "cat <<END", 'r#"', 'a = @"', 'a = "\\', 'R"x(', "<pre>"],
)
def test_each_way_to_open_a_string_keeps_what_follows(opening):
    text = f"{opening}\n" + "waiting for the lock\n" * 200
    assert shorten(text).text == text


def restored(text):
    lines, out = iter(text.split("\n")), []
    for line in lines:
        if not (mark := re.fullmatch(r"\[scrimp: (\d+) lines in (.*)\]", line)):
            out.append(line)
            continue
        for _ in range(int(mark[1])):
            rest = next(lines)
            joint = "" if mark[2].endswith("/") else rest.lstrip("0123456789")[:1]
            out.append(rest if rest == "--" else mark[2] + joint + rest)
    return "\n".join(out)


_PATHS = st.sampled_from(
    ["src/shop/orders/cart.py", "src/shop/orders/2024-01-tax.py", "src/shop/web/a.js", "Makefile"]
)
_RESULTS = st.builds(
    lambda path, joint, number, text: f"{path}{joint}{number}{joint}{text}",
    _PATHS,
    st.sampled_from(":-"),
    st.integers(1, 99),
    st.text("a1:- ", max_size=6),
)


@given(st.lists(_RESULTS | _PATHS | st.sampled_from(["--", "", "Found 3 files"]), max_size=30))
def test_report_7_search_lines_keep_their_numbers_and_are_never_fused(lines):
    text = "\n".join(lines)
    assert restored(grouped(text)) == text
    assert restored(shorten(text).text) == text or "repeats" in shorten(text).transforms
    assert len(grouped(text)) <= len(text)


def test_search_results_and_paths_are_grouped_but_diagnostics_are_not():
    path = "src/shop/orders/checkout/cart.py"
    found = "".join(f"{path}:{n}:total = {n}\n" for n in (3, 8, 9))
    short = f"[scrimp: 3 lines in {path}]\n3:total = 3\n8:total = 8\n9:total = 9\n"
    assert grouped(found) == short
    assert shorten(found) == (short, "search", ["search"], 0)
    listed = "".join(f"src/shop/orders/checkout/{name}.py\n" for name in "abc")
    assert grouped(listed) == "[scrimp: 3 lines in src/shop/orders/checkout/]\na.py\nb.py\nc.py\n"
    for form in ("{}:4:2: F401 unused import\n", "{}:4: error: Name is not defined\n"):
        assert grouped(form.format(path) * 5) == form.format(path) * 5
