"""`scrimp import` of the predecessors' config files."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.config.settings import load_settings
from scrimp.config.upstreams import all_upstreams
from scrimp.core.errors import ScrimpError
from scrimp.imports.importer import import_paths
from scrimp.system.folders import config_file

BRIDGE = {"upstreamCommand": "npx antigravity-claude-proxy@latest start", "upstreamPort": 8085}
TAMER = """
proxy: {host: 0.0.0.0, port: 8000}
upstream:
  openai_url: https://gateway.test/openai
  anthropic_url: https://api.anthropic.com
api_keys: {openai: made-up-secret, anthropic: ""}
context: {repo_path: /srv/shop}
pricing:
  gpt-4o: {input: 2.5, output: 10}
  house-1.5: {input: 1, output: 2}
  default: {input: 3, output: 15}
"""


def take(path, keys=False):
    (imported,) = import_paths([path], dry_run=False, with_keys=keys)
    return {outcome.option: outcome for outcome in imported.options}


def test_with_no_path_it_takes_the_home_files_and_never_the_repositorys(home):
    options = {"listenPort": 4000, "harnessCommand": "claude -c", "warnPct": 50, "critPct": 900}
    home.write(".tokensniff/config.json", json.dumps(options | BRIDGE))
    repository = home.write("project/config.yaml", TAMER).parent
    home.write("project/.tokensniff/config.json", '{"harnessCommand": "theirs"}')

    assert "dry run" in home.scrimp("import", "--dry-run", cwd=repository).stdout
    assert "2 unusable" in home.scrimp("import", ".", cwd=repository).stdout
    assert not config_file().exists()
    said = home.scrimp("import", cwd=repository).stdout
    assert "risks a ban" in said
    assert "critPct: its value is not valid" in said
    settings, once = load_settings(), config_file().read_text()
    assert (settings.port, settings.agent, settings.warn_pct) == (4000, "claude -c", 50)
    assert not settings.upstreams

    (again,) = json.loads(home.scrimp("import", home.path / ".tokensniff", "-j").stdout)["sources"]
    assert {option["result"] for option in again["options"]} == {"unchanged", "left out"}
    assert config_file().read_text() == once


@pytest.mark.parametrize(
    ("options", "url"),
    [
        (BRIDGE | {"upstreamPort": 9000}, None),
        ({"upstreamHost": "localhost", "upstreamCommand": ""}, None),
        ({"upstreamHost": "api.anthropic.com", "upstreamPort": 443}, None),
        ({"upstreamHost": "gateway.test", "upstreamPort": 443}, "https://gateway.test"),
        ({"upstreamHost": "::1", "upstreamCommand": "my-bridge"}, "http://[::1]:8085"),
    ],
)
def test_tokensniffs_upstream_is_taken_unless_it_is_the_bridge(home, options, url):
    take(home.write("sniff.json", json.dumps(options)))
    upstream = load_settings().upstreams.get("anthropic")
    assert (upstream and upstream.url) == url


@pytest.mark.parametrize(
    "mine",
    [
        "# mine\nport = 9 # odd\n",
        "\ufeffport = 9\r\n[upstreams]\r\n# local\r\na = 'http://a.test'\r\n",
        "upstreams.a = 'http://a.test'\nport = 9\nupstreams.b = 'http://b.test'",
        "port = 9\nupstreams = {}\nprices = []\n",
        "port = 9\nprices = [{ model = 'x', input = 1.0 }] # x\n[upstreams.a]\nurl = 'http://a.test'",
        "port = 9\n[upstreams.a]\nurl = 'http://a.test'\n[[prices]]\nmodel = '*'\nfactor = 0.5\n"
        "[upstreams.openai]\nurl = 'https://gateway.test/openai/v1'",
        "port = 9\nupstreams.openai = 'https://gateway.test/openai/v1'\n",
    ],
)
def test_tokentamers_config_joins_the_users_file_however_it_is_laid_out(home, mine):
    linked = home.write("dotfiles/scrimp.toml", mine)
    config_file().parent.mkdir(parents=True)
    config_file().symlink_to(linked)
    before, path = load_settings(), home.write("config.yaml", TAMER)

    outcomes = take(path)
    left_out = {name for name, outcome in outcomes.items() if outcome.result == "left out"}
    assert left_out >= {"proxy.host", "proxy.port", "api_keys.openai", "context.repo_path"}
    assert "made-up-secret" not in linked.read_text()
    assert "made-up-secret" not in str(take(path, keys=True))
    take(home.write("sniff.json", '{"maxSessions": 7}'))

    after, text = load_settings(), linked.read_text()
    openai = all_upstreams(after.upstreams)["openai"]
    assert (openai.url, openai.key) == ("https://gateway.test/openai/v1", "made-up-secret")
    assert (after.port, after.host, after.max_sessions) == (9, "127.0.0.1", 7)
    assert after.upstreams.keys() == {*before.upstreams, "openai"}
    assert [rule.model for rule in after.prices] == ["house-1.5", *(r.model for r in before.prices)]
    assert text.count("#") == mine.count("#")
    assert "added" not in {outcome.result for outcome in take(path, keys=True).values()}


def test_a_key_never_goes_to_a_host_that_it_was_not_for(home):
    home.configure("upstreams.openai = 'https://other.test'")
    assert take(home.write("config.yaml", TAMER), keys=True)["api_keys.openai"].result == "left out"
    assert "made-up-secret" not in config_file().read_text()


def test_an_empty_option_keeps_the_default(home):
    take(home.write("sniff.json", '{"harnessCommand": "", "listenPort": null}'))
    assert not config_file().exists()


def test_tokencops_options_are_listed(home):
    path = home.write("config.json", '{"version": 1, "agents": {"adapters": [{"id": "orbit"}]}}')
    assert ".scrimp/config.json" in take(path)["agents.adapters"].detail


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("api_keys:\n  openai: 'made-up-secret\n", "bad YAML on line 3"),
        ("proxy: !!python/name:os.getcwd ''", "bad YAML"),
        ("a: &a [1]\nproxy: [" + "*a, " * 30 + "]", "aliases"),
        ("proxy:\n  " + "- " * 3000, "nested too deeply"),
        ("#" * 200_000, "too large"),
        ("", "not a config file"),
        (b"proxy: \xff", "not UTF-8"),
    ],
    ids=range(7),
)
def test_a_bad_file_gets_one_line_and_nothing_is_taken(home, content, cause):
    good, bad = home.write("good.json", '{"listenPort": 1}'), home.write("bad.yaml", content)
    with pytest.raises(ScrimpError, match=cause) as raised:
        import_paths([good, bad], dry_run=False, with_keys=False)
    assert "made-up-secret" not in str(raised.value)
    assert not config_file().exists()


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["port", "openai", "openai_url", "input", "model"]), inner
        )
    ),
    max_leaves=4,
)
SNIFF = ["listenPort", "listenHost", "harnessCommand", "color", "upstreamHost", "upstreamCommand"]
SECTIONS = ["proxy", "upstream", "api_keys", "pricing"]


@given(
    st.dictionaries(st.sampled_from(SNIFF), VALUES, min_size=1)
    | st.dictionaries(st.sampled_from(SECTIONS), VALUES, min_size=1)
)
def test_no_config_leaves_the_settings_unreadable(home, options):
    home.configure("timezone = 'UTC'")
    take(home.write("any.json", json.dumps(options)), keys=True)
    assert all_upstreams(load_settings().upstreams)
