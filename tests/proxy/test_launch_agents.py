"""Where each agent's key would have gone, and so where the proxy sends it."""

import json
import sys
from importlib import import_module
from pathlib import Path

import pytest

from scrimp.proxy.launch import claude
from scrimp.proxy.launch.plan import Launch, Unproxied
from support.clients import chatgpt_login

GATEWAY = "https://gateway.test/v1"
CUSTOM = f'model_provider = "corp"\n[model_providers.corp]\nbase_url = "{GATEWAY}"\n'
BUILT_IN = f'openai_base_url = "{GATEWAY}"\n'
GEMINI_URL = "GOOGLE_GEMINI_BASE_URL"


def signed_in(method):
    return json.dumps({"security": {"auth": {"selectedType": method}}})


def provider(name, base):
    return json.dumps({"provider": {name: {"options": {"baseURL": base}}}})


@pytest.fixture
def planned(home, monkeypatch):
    """The upstreams of a command line, and how it is launched."""
    monkeypatch.chdir(home.repository())

    def planned(line, files=None, **env):
        for name, content in (files or {}).items():
            home.write(name, content)
        argv = line.split()
        plan = import_module(f"scrimp.proxy.launch.{argv[0]}").plan(Launch(argv, env))
        launch = plan.launch({name: f"ours/{name}" for name in plan.bases}, Path())
        return {name: base for name, base in plan.bases.items() if base}, launch

    return planned


@pytest.mark.parametrize(
    ("line", "files", "override"),
    [
        ("codex", {".codex/config.toml": "\ufeff" + BUILT_IN}, "openai_base_url"),
        ("codex", {".codex/config.toml": CUSTOM}, "model_providers.corp.base_url"),
        ("codex exec -pwork", {".codex/work.config.toml": CUSTOM}, "model_providers.corp.base_url"),
        (
            "codex --profile=w",
            {".codex/config.toml": f"[profiles.w]\n{BUILT_IN}"},
            "openai_base_url",
        ),
        (f"codex -copenai_base_url='{GATEWAY}'", {}, "openai_base_url"),
        (
            f"codex -c model_provider=openai exec --config openai_base_url={GATEWAY}",
            {".codex/config.toml": CUSTOM},
            "openai_base_url",
        ),
    ],
)
def test_codexs_own_base_url_becomes_the_upstream(planned, line, files, override):
    bases, launch = planned(line, files)
    assert bases == {"openai": GATEWAY}
    assert [word for word in launch.argv if "base_url=" in word][-1] == f"{override}=ours/openai"


def test_codex_reads_only_the_settings_that_it_would_use(planned, home):
    files = {".codex/config.toml": CUSTOM, "moved/config.toml": 'openai_base_url = "http://moved"'}
    assert planned("codex", files, CODEX_HOME=str(home.path / "moved"))[0] == {
        "openai": "http://moved"
    }
    bases, launch = planned("codex exec --ignore-user-config -- --oss")
    assert (bases, launch.argv[2]) == ({}, "openai_base_url=ours/openai/backend-api/codex")
    assert planned(f"codex -C {home.path}")[0] == {"openai": GATEWAY}


def test_a_chatgpt_workspace_that_may_have_a_data_region_runs_direct(planned, home):
    chatgpt_login(home, "enterprise")
    with pytest.raises(Unproxied, match="data region"):
        planned("codex")
    assert planned("codex exec hi", CODEX_API_KEY="k")[0] == {}


@pytest.mark.parametrize(
    ("line", "files", "reason"),
    [
        ("codex", {"project/.codex/config.toml": BUILT_IN}, "config.toml sets openai_base_url"),
        ("codex --cd ../other", {"other/.codex/config.toml": CUSTOM}, "sets model_provider"),
        ("codex", {".codex/config.toml": "model_provider ="}, "cannot be read"),
        ("codex -c model_provider=amazon-bedrock", {}, "Bedrock"),
        ("codex -c model_provider=ollama", {}, "provider ollama"),
        ("codex -c cli_auth_credentials_store=keyring", {}, "keyring"),
        ("codex exec --oss", {}, "local model"),
        ("gemini", {".gemini/settings.json": signed_in("oauth-personal")}, "Google login"),
        ("gemini", {"project/.gemini/settings.json": signed_in("vertex-ai")}, "Vertex"),
        ("gemini", {".env": "GOOGLE_GENAI_USE_VERTEXAI=true"}, "Vertex"),
        ("gemini", {"project/.env": f"{GEMINI_URL}={GATEWAY}"}, f".env sets {GEMINI_URL}"),
        ("gemini", {"project/.gemini/.env": "https_proxy=http://x"}, "sets HTTPS_PROXY"),
        ("gemini", {".gemini/.env": f"{GEMINI_URL}: {GATEWAY}"}, "cannot be read"),
        ("gemini", {".gemini/settings.json": "{"}, "cannot be read"),
        ("gemini -s", {}, "sandbox"),
        (f"aider --openai-api-base {GATEWAY}", {}, "command line sets openai-api-base"),
        ("aider", {".aider.conf.yml": f"openai-api-base: {GATEWAY}"}, "sets openai-api-base"),
        ("aider", {"project/.env": f"ANTHROPIC_API_BASE={GATEWAY}"}, "sets ANTHROPIC_API_BASE"),
        ("opencode", {"project/opencode.json": provider("openai", GATEWAY)}, "sets baseURL"),
        ("opencode", {".config/opencode/opencode.json": "{"}, "cannot be read"),
    ],
)
def test_an_agent_that_cannot_safely_be_redirected_runs_direct(planned, line, files, reason):
    with pytest.raises(Unproxied, match=reason):
        planned(line, files, GEMINI_API_KEY="k")


def test_gemini_takes_its_base_url_from_the_one_file_that_it_loads(planned):
    own = {".gemini/.env": f"\ufeffGEMINI_API_KEY=k\r\n{GEMINI_URL} = '{GATEWAY}'\r\n"}
    bases, launch = planned("gemini", own)
    assert (bases, launch.env[GEMINI_URL]) == ({"gemini": GATEWAY}, "ours/gemini")
    assert planned("gemini", **{GEMINI_URL: "http://set"})[0] == {"gemini": "http://set"}
    assert planned("gemini", {"project/.env": "GEMINI_API_KEY=googles"})[0] == {}
    assert planned("gemini --ignore-env")[0] == {"gemini": GATEWAY}


def test_aider_gets_only_variables_that_its_own_files_would_beat(planned):
    bases, launch = planned("aider", {".aider.conf.yml": "#openai-api-base: xxx"})
    assert (bases, launch.env) == (
        {},
        {
            "ANTHROPIC_BASE_URL": "ours/anthropic",
            "OPENAI_API_BASE": "ours/openai",
            "GEMINI_API_BASE": "ours/gemini/v1beta",
        },
    )
    own = {"ANTHROPIC_API_BASE": f"{GATEWAY}/messages", "GEMINI_API_BASE": GATEWAY}
    bases, launch = planned("aider", **own)
    assert bases == {"anthropic": "https://gateway.test", "gemini": GATEWAY}
    assert [launch.env[name] for name in own] == ["ours/anthropic", "ours/gemini"]


def test_each_of_opencodes_own_providers_gets_an_upstream_of_its_own(planned):
    written = "// mine\n" + provider("corp", "{env:HOST}/v1").replace("}}}", "},}}")
    inline = {"OPENCODE_CONFIG_CONTENT": '{"model": "corp/m"}', "HOST": "https://corp.test"}
    bases, launch = planned("opencode", {".config/opencode/opencode.jsonc": written}, **inline)
    assert bases == {"opencode-0": "https://corp.test"}
    assert json.loads(launch.env["OPENCODE_CONFIG_CONTENT"]) == {
        "model": "corp/m",
        **json.loads(provider("corp", "ours/opencode-0/v1")),
    }


@pytest.mark.parametrize(
    ("line", "file", "text"),
    [
        ("command x.py", "project/.env", f"KEY=1\r\nexport OPENAI_BASE_URL='{GATEWAY}'\r\n"),
        ("command x.py", "project/.env.local", f"\ufeffANTHROPIC_BASE_URL = {GATEWAY}"),
        ("command x.py", ".env", f"OPENAI_API_BASE={GATEWAY}"),
        ("command app/src/x.py", "project/app/.env", f"{GEMINI_URL}={GATEWAY}"),
        ("command --env-file=conf/prod.env x.js", "project/conf/prod.env", "https_proxy=http://p"),
        ("opencode", "project/.env", f"OPENAI_BASE_URL={GATEWAY}"),
    ],
)
def test_a_gateway_in_a_programs_env_file_is_never_overridden(planned, line, file, text):
    with pytest.raises(Unproxied, match=f"{Path(file).name} sets"):
        planned(line, {file: text})


def test_an_env_file_that_cannot_redirect_a_program_changes_nothing(planned):
    files = {
        "project/.env": f'#{GEMINI_URL}=http://a\nANTHROPIC_BASE_URL=""\nOPENAI_BASE_URL=http://b',
        "project/.env.example": f"ANTHROPIC_BASE_URL={GATEWAY}",
    }
    line = f"command x.py {'long' * 2000}/a"
    assert planned(line, files, OPENAI_BASE_URL=GATEWAY)[0] == {"openai": GATEWAY}


def test_a_gateway_in_openais_older_variable_is_not_hidden_by_the_newer(planned):
    bases, launch = planned("command x.py", OPENAI_API_BASE=GATEWAY)
    assert (bases, launch.env["OPENAI_API_BASE"]) == ({"openai": GATEWAY}, "ours/openai")
    assert "OPENAI_BASE_URL" not in launch.env


@pytest.mark.parametrize(
    ("env", "search"), [({}, "true"), ({"ENABLE_TOOL_SEARCH": "auto"}, "auto")]
)
def test_our_base_url_does_not_cost_claude_code_its_tool_search(planned, env, search):
    """Headroom 746."""
    assert planned("claude", **env)[1].env["ENABLE_TOOL_SEARCH"] == search


@pytest.mark.parametrize("name", ["managed-settings.json", "managed-settings.d/10.json"])
def test_claude_is_given_no_base_url_that_its_policy_forbids(planned, home, monkeypatch, name):
    monkeypatch.setitem(claude._MANAGED, sys.platform, str(home.path / "admin"))
    assert planned("claude", {f"admin/{name}": '{"model": "opus"}'})[1].env["ANTHROPIC_BASE_URL"]
    with pytest.raises(Unproxied, match="allowedProviders"):
        planned("claude", {f"admin/{name}": '{"allowedProviders": ["anthropic"]}'})


def test_server_managed_settings_matter_only_where_claude_would_apply_them(planned):
    assert planned("claude", {".claude/remote-settings.json": "{}"})[0] == {}
    files = {".claude/remote-settings.json": '{"permissions": {"deny": ["Bash"]}}'}
    assert planned("claude", files, ANTHROPIC_BASE_URL=GATEWAY)[0] == {"anthropic": GATEWAY}
    with pytest.raises(Unproxied, match=r"organisation.*--ssl avoids once ANTHROPIC_BASE_URL"):
        planned("claude", files, ANTHROPIC_BASE_URL="https://api.anthropic.com/")
