"""Each case is a home folder of logs, written from a public bug report, and its right totals."""

import json
import shutil
from pathlib import Path

import pytest

from support.home import billed

CASES = sorted(path.parent for path in Path(__file__).with_name("cases").glob("*/expected.json"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_report_is_right_and_stays_so(home, case):
    expected = json.loads((case / "expected.json").read_text())
    shutil.copytree(case / "home", home.path, dirs_exist_ok=True)
    report = home.report("daily", "--timezone", expected["timezone"])
    assert home.report("daily", "--timezone", expected["timezone"]) == report

    assert billed(report["totals"]) == billed(expected["totals"])
    if "cost_usd" in expected:
        assert report["totals"]["cost_usd"] == pytest.approx(expected["cost_usd"], abs=1e-9)
    if "days" in expected:
        assert {row["period"]: row["total_tokens"] for row in report["rows"]} == expected["days"]
