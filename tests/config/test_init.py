"""`scrimp init`, and the descriptions that it shares with the manual."""

import json
import re
import tomllib

import msgspec
import pytest

from scrimp.config.reference import described, template
from scrimp.config.settings import Settings, load_settings
from scrimp.system.folders import config_file
from support.anthropic_api import AnthropicApi
from support.home import need_client
from support.loopback import free_port
from support.proxy import serving


def test_every_setting_is_in_the_file_with_its_default_or_an_example():
    assert {setting.name for setting in described()} == set(Settings.__struct_fields__)
    for setting in described():
        assert setting.description, f"Give {setting.name} a Meta(description=...)."
        assert re.search(rf"^# {setting.name} = ", template(), re.M), "It needs an example."
        default = f"{setting.name} = {setting.default}" if setting.default else ""
        assert msgspec.toml.decode(default, type=Settings) == Settings()
        for example in setting.examples:
            assert list(tomllib.loads(example)) == [setting.name]
            assert msgspec.toml.decode(example, type=Settings) != Settings()


def test_init_writes_once_and_changes_nothing_else(home):
    home.env["PATH"] = home.linked_path()
    assert '"command": "scrimp statusline"' in home.scrimp("init").stdout
    assert [path for path in home.path.rglob("*") if path.is_file()] == [config_file()]
    assert (load_settings(), config_file().stat().st_mode & 0o777) == (Settings(), 0o600)

    mine = 'port = 8123\ntoken = "a-token-of-some-length"\n'
    home.configure(mine)
    said = home.scrimp("init").stdout
    assert config_file().read_text() == mine
    assert "http://127.0.0.1:8123/k/TOKEN/anthropic" in said
    assert "some-length" not in said


def test_init_writes_the_file_that_is_named_or_says_why_not(home):
    home.scrimp("init", env={"SCRIMP_CONFIG": "~/dot/scrimp.toml"})
    assert (home.path / "dot/scrimp.toml").read_text() == template()
    failed = home.scrimp("init", env={"SCRIMP_HOME": "~/dot/scrimp.toml"}, check=False)
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)


def test_the_printed_settings_send_real_claude_code_through_serve(home):
    need_client("claude")
    port = str(free_port())
    printed = json.loads(home.scrimp("init", "--json", env={"SCRIMP_PORT": port}).stdout)
    home.write(".claude/settings.json", json.dumps(printed["agents"]["claude"]))
    env = {"ANTHROPIC_API_KEY": "sk-ant-made-up", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    with AnthropicApi() as api, serving(home, "--port", port, anthropic=api.url):
        home.execute("claude", "-p", "hi", env=env, cwd=home.repository())
    assert home.sql("SELECT source FROM turns") == [("proxy",)]


@pytest.mark.parametrize(
    "content", [b"\xef\xbb\xbfport = 81\r\n", b'port = "81"', b"\tport=81 # x"]
)
def test_the_file_as_people_save_it(home, content):
    home.configure(content)
    assert load_settings().port == 81
