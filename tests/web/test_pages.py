import json
import re
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from scrimp.core.turn import Entry, Findings, Payer, Quota, Thread, Turn, Usage
from scrimp.ledger.database import open_ledger, transaction
from scrimp.ledger.writer import record
from scrimp.pricing.catalogue import Catalogue
from support import claude_logs
from support.browser import chromium, dashboard, settle, visit
from support.proxy import serving
from support.turns import store, turn

DAY_MS = 86_400_000
MARKUP = """<img src=x onerror=alert(1)></script><!--"'&amp;$nonce"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


def ago(days=0):
    return int(time.time() * 1000) - 1000 - days * DAY_MS


def converse(model="claude-sonnet-4-6", name="github", project="/srv/shop", billing="api"):
    """Three requests, the last after the cache has expired. `name` names all that can be named."""
    thread, tool, payer = Thread("claude", name, project), f"mcp__{name}__{name}", Payer(billing)
    opening = [Entry("system", 30_000), Entry("tools", 600_000, f"unused {name}")]
    steps = [
        (20, Usage(3, 210_000, 0, 50), [*opening, Entry("user", 90), Entry("call", 99, tool)]),
        (19, Usage(3, 9000, 210_000, 50), [Entry("result", 27_000, tool), Entry("reply", 99)]),
        (0, Usage(3, 222_000, 0, 50), [Entry("result", 9000, name, name), Entry("reply", 99)]),
    ]
    turns = [
        Turn(f"{name}{minutes}", ago() - minutes * 60_000, thread, model, usage, "", entries, payer)
        for minutes, usage, entries in steps
    ]
    windows = [(300, 62, 2 * 3_600_000), (10_080, 18, 3 * DAY_MS)] * (billing == "subscription")
    quotas = [Quota("claude", payer, size, ago(), used, ago() + to) for size, used, to in windows]
    labels = [(thread, f"About {name}")]
    with open_ledger() as db, transaction(db):
        record(db, Findings(turns, quotas=quotas, labels=labels), Catalogue())


def figures(page):
    return page.locator("#totals .figure")


def focused(page):
    return page.evaluate("document.activeElement.dataset.key")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_demo_fills_every_view_in_light_dark_and_on_a_phone(home, browser):
    spent = json.loads(home.scrimp("--demo", "--json").stdout)["last_30_days"]["cost_usd"]
    backgrounds = set()
    with dashboard(home, "--demo") as address:
        for scheme, width in (("light", 1280), ("dark", 340)):
            screen = {"color_scheme": scheme, "viewport": {"width": width, "height": 800}}
            with visit(browser, address, **screen) as page:
                expect(figures(page).first).to_have_text(f"${spent:,.2f}")
                expect(page.locator(".badge")).to_have_text("Sample data")
                expect(page.locator(".advice li")).to_have_count(3)
                assert page.locator("section").count() == 7 and fits(page)
                assert page.locator(".nothing").count() == 0
                costs = page.locator("#layers td:nth-child(5)").all_inner_texts()
                assert sum(float(c[1:]) for c in costs if c[0] == "$") == pytest.approx(spent, 0.01)
                backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))

                page.locator("#conversations a").first.click()
                expect(page.locator("#context .plot")).to_have_count(2)
                settle(page)
                assert page.locator("section").count() == 6 and fits(page)
    assert len(backgrounds) == 2


def test_every_view_says_so_when_it_is_empty(home, browser):
    with dashboard(home) as address, visit(browser, address) as page:
        expect(page.locator(".welcome")).to_contain_text(str(home.path / ".claude" / "projects"))
        store(turn(ago(400)))
        expect(figures(page)).to_have_text(["$0.00", "0", "–", "0"])  # noqa: RUF001
        settle(page)
        assert page.locator(".nothing").count() == 5 and page.locator(".day.tier-0").count() == 365
        page.goto(f"{address}#session=gone")
        expect(page.locator("h1")).to_have_text("No such conversation")
        settle(page)
        assert page.locator(".nothing").count() == 4


def test_unpriced_requests_are_never_free(home, browser):
    store(turn(ago(), model="homemade", session="own"))
    with dashboard(home) as address, visit(browser, address) as page:
        expect(figures(page).first).to_have_text("unpriced")
        assert "$0.00" not in page.locator("main").inner_text()
        store(turn(ago()))
        expect(figures(page).first).to_have_text(">$0.30")
        expect(page.locator("#totals .notice")).to_contain_text("1 unpriced request (homemade)")


def test_an_unpriced_rebuild_beside_priced_requests_is_not_free(home, browser):
    written = Usage(cache_write=50_000)
    own = [turn(ago() - n * 600_000, model="homemade", session="own") for n in (1, 2)]
    store(turn(ago()), *(replace(each, usage=written) for each in own))
    with dashboard(home) as address, visit(browser, address) as page:
        expect(page.locator("#rebuilds td:last-child")).to_have_text(["unpriced"] * 2)
        expect(page.locator("#layers tr", has_text="Cache rebuilds")).to_contain_text("unpriced")


def test_a_subscriber_sees_the_windows_first(home, browser):
    converse(billing="subscription")
    with dashboard(home) as address, visit(browser, address) as page:
        windows = page.locator("section").first.locator(".card")
        expect(windows.locator(".figure")).to_have_text(["62%", "18%"])
        expect(windows.first).to_contain_text(re.compile(r"Five-hour.*Resets .*, in 1h 5\dm"))
        expect(windows.locator("tbody tr")).to_have_text(
            ["About githubshop62.0%", "About githubshop18.0%"]
        )
        expect(page.locator("#totals dt").first).to_have_text("API-equivalent")


def test_the_calendar_has_quartiles_of_the_active_days(home, browser):
    store(*(turn(ago(n), tokens=n * 100_000) for n in range(1, 9)))
    with dashboard(home) as address, visit(browser, address) as page:
        counts = [page.locator(f".day.tier-{tier}").count() for tier in range(5)]
        assert counts == [357, 2, 2, 2, 2]
        limits = ["None", "≤ 200K", "≤ 400K", "≤ 600K", "≤ 800K"]
        expect(page.locator("#calendar .legend li")).to_have_text(limits)
        page.locator(".day.tier-1").last.hover()
        expect(page.locator("#tip b")).to_have_text(["$0.30", "100,000", "0.0%", "1"])
        page.locator(".day.tier-1").last.click()
        expect(figures(page).first).to_have_text("$0.30")
        assert f"since={datetime.fromtimestamp(ago(1) / 1000, UTC):%F}" in page.url


def test_filters_are_kept_in_the_address(home, browser):
    store(turn(ago()), turn(ago(60)), turn(ago(60), project="/srv/a&b #1", session="two"))
    with dashboard(home) as address, visit(browser, address) as page:
        page.get_by_role("button", name="90 days").click()
        expect(figures(page).first).to_have_text("$0.90")
        page.get_by_label("Project", exact=True).select_option(label="a&b #1")
        expect(figures(page).first).to_have_text("$0.30")
        page.reload()
        expect(page.locator("#conversations a")).to_have_text(["two"])
        page.go_back()
        expect(figures(page).first).to_have_text("$0.90")
        expect(page.locator("select :checked")).to_have_text("All projects")


def test_it_works_by_keyboard(home, browser):
    converse()
    store(turn(ago(7), session="last week"))
    with dashboard(home) as address, visit(browser, address) as page:
        tip = page.locator("#tip")

        def tab_to(key):
            assert any(page.keyboard.press("Tab") or focused(page) == key for _ in range(40)), key

        def press(*keys):
            for key in keys:
                page.keyboard.press(key)

        tab_to("trend-chart")
        press("Home", "End", *["ArrowLeft"] * 7)
        expect(tip).to_contain_text("claude-sonnet-4-6$0.30")
        tab_to("treemap")
        expect(tip).to_contain_text("Tool definitions")
        press("Enter")
        expect(page.locator("#layers tbody .name")).to_have_text(["unused github"])
        press("Shift+Tab", "Enter")
        expect(page.locator(".crumbs")).to_have_count(0)
        tab_to("year")
        press("ArrowLeft")
        expect(tip).to_contain_text("Tokens100,000")
        press("Escape")
        expect(tip).to_be_empty()
        tab_to("list claude github")
        press("Enter")
        expect(page.locator("h1")).to_have_text("About github")
        expect(page.locator("h1")).to_be_focused()
        expect(page.locator(".plot .mark")).to_have_count(1)
        tab_to("context-chart")
        expect(tip).to_contain_text("Cache rebuilt: idle past the lifetime")
        press("Home")
        expect(tip).to_contain_text("Request 1 ")


def test_a_new_request_appears_without_moving_focus_or_scroll(home, browser):
    claude_logs.transcript(home, [claude_logs.user(0), claude_logs.reply(1)])
    with serving(home) as proxy, visit(browser, f"{proxy.url}/dashboard#period=all") as page:
        expect(figures(page).last).to_have_text("1")
        page.locator("#conversations a").focus()
        page.evaluate("scrollTo(0, 300)")
        top = page.locator("#trend").bounding_box()["y"]
        claude_logs.transcript(home, [claude_logs.reply(2, session="s2")], "s2")
        expect(figures(page).last).to_have_text("2")
        expect(page.locator("#conversations a")).to_have_count(2)
        assert focused(page) == "list claude s1"
        assert page.locator("#trend").bounding_box()["y"] == top


def test_a_slow_panel_says_why_and_holds_up_no_other(home, browser):
    converse()
    with dashboard(home) as address, browser.new_page() as page:
        held = []
        page.route("**/api/layers?*", lambda route: held.append(route))
        page.goto(address)
        expect(page.locator("#layers").get_by_role("status")).to_contain_text("Analysing each")
        expect(page.locator("[aria-busy=true]")).to_have_count(1)
        page.unroute_all()
        settle(page)
        expect(page.locator(".patience")).to_have_count(0)


def test_it_says_when_the_server_has_gone(home, browser):
    store(turn(ago()))
    with browser.new_page() as page:
        with dashboard(home) as address:
            page.goto(address)
            settle(page)
        expect(page.get_by_role("alert").first).to_contain_text("scrimp has stopped")
        expect(figures(page).first).to_have_text("$0.30")


def stays_text(page, *panels):
    for panel in panels:
        expect(page.locator(panel)).to_contain_text(MARKUP.partition("/")[0])
    assert page.locator("main img, main script, #tip img").count() == 0 and fits(page)


def walk_through_markup(page):
    stays_text(page, "#quota", "#totals", "#advice", "#trend", "#conversations")
    page.get_by_role("button", name="By project").click()
    stays_text(page, "#trend")
    page.keyboard.press("Tab")
    stays_text(page, "#tip")
    page.get_by_role("button", name="MCP results").click()
    stays_text(page, "#layers table", ".treemap")
    page.locator("#conversations a", has_text="About").click()
    expect(page.locator("h1")).to_have_text(f"About {MARKUP}")
    settle(page)
    stays_text(page, ".facts", "#calls")


def test_markup_in_names_stays_text_served_and_saved(home, browser):
    project = f"/srv/{MARKUP.replace('/', '')}"
    converse(name=MARKUP, project=project, billing="subscription")
    store(turn(ago(), model=MARKUP, project=project, session="__proto__", billing="subscription"))
    with dashboard(home) as address, visit(browser, address) as page:
        walk_through_markup(page)

    saved = home.scrimp("dashboard", "--html", "out.html").stdout.strip()
    assert (home.path / "out.html").stat().st_mode & 0o777 == 0o600
    with visit(browser, saved) as page:
        walk_through_markup(page)


def test_layers_can_be_saved_for_a_conversation_or_a_period(home, browser):
    store(turn("2026-01-01T00:00Z"))
    converse(name=MARKUP)
    for args, panel in (((), "#context"), (("--since", "2020-01-01"), ".dates")):
        home.scrimp("layers", "--html", "layers.html", *args)
        with visit(browser, (home.path / "layers.html").as_uri()) as page:
            expect(page.locator(panel)).to_be_visible()
            stays_text(page, "#calls")
            assert page.locator(".nothing").count() == 0


def test_one_account_is_shown_until_it_is_dropped(home, browser):
    work = turn(ago(), 1_000_000)
    work.payer = Payer("api", "abcd1234")
    store(work, turn(ago(), 2_000_000, session="two"))
    with dashboard(home, "--account", "abc") as address, visit(browser, address) as page:
        expect(page.locator("#totals")).to_contain_text("$3.00")
        page.get_by_text("Account abcd1234").click()
        expect(page.locator("#totals")).to_contain_text("$9.00")


@pytest.mark.parametrize("zone", ["", "Homemade"])
def test_days_keep_their_dates_for_a_reader_in_another_zone(home, browser, zone):
    """The page is saved in Tokyo, under no zone's name or an unknown one, and read in UTC."""
    tokyo = home.write("zones/Homemade", Path("/usr/share/zoneinfo/Asia/Tokyo").read_bytes())
    env = {"TZ": "Asia/Tokyo", "PYTHONTZPATH": str(tokyo.parent), "SCRIMP_TIMEZONE": zone}
    store(turn("2026-10-01T12:00Z"))
    days = ("--since", "2026-10-01", "--until", "2026-10-03")
    saved = home.scrimp("dashboard", "--html", "out.html", *days, env=env).stdout.strip()
    with visit(browser, saved) as page:
        expect(page.locator("#trend .axis span")).to_have_text(["Oct 1", "Oct 2", "Oct 3"])


def test_a_client_of_no_known_name_leaves_no_gap_in_the_list(home, browser):
    store(turn(agent="", session="sdk"), turn("2026-10-01T11:00Z"))
    with dashboard(home) as address, visit(browser, f"{address}#period=all") as page:
        details = ["shop · Oct 1, 12:00", "shop · claude · Oct 1, 11:00"]
        expect(page.locator("#conversations td .note")).to_have_text(details)


def test_a_cause_that_cost_under_a_cent_is_not_free(home, browser):
    written = Usage(cache_write=1200)
    store(*(replace(turn(ago() - n * 600_000), usage=written) for n in (1, 2)))
    with dashboard(home) as address, visit(browser, address) as page:
        expect(page.locator("#rebuilds td:last-child")).to_have_text(["<$0.01"] * 2)
