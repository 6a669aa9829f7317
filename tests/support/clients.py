"""Sets up the real Codex and Gemini CLI in a scratch home, and runs them with made-up keys."""

import base64
import json
from datetime import UTC, datetime

from .home import CLIENTS, need_client

CODEX_ENV = {"OPENAI_API_KEY": "sk-made-up", "CODEX_API_KEY": "sk-made-up"}
#: With no network, Codex would wait five seconds for its analytics as it exits.
NO_ANALYTICS = "analytics.enabled=false"
GEMINI_ENV = {"GEMINI_API_KEY": "made-up", "GEMINI_CLI_TRUST_WORKSPACE": "true"}


def configure_codex(home, url, built_in=False, more=""):
    """The built-in provider speaks WebSocket, and a custom one SSE. `more` is TOML."""
    need_client("codex")
    top = f'openai_base_url = "{url}/v1"' if built_in else 'model_provider = "loopback"'
    home.write(
        ".codex/config.toml",
        f'{top}\n{NO_ANALYTICS}\napproval_policy = "never"\nsandbox_mode = "workspace-write"\n'
        # Or its sandbox puts a .git in /tmp, which other tests' clients take for a repository.
        f"sandbox_workspace_write.exclude_slash_tmp = true\n{more}\n"
        f'[model_providers.loopback]\nname = "loopback"\nbase_url = "{url}/v1"\n'
        'env_key = "OPENAI_API_KEY"\nwire_api = "responses"\n',
    )


def codex(home, *args):
    """Runs `codex exec`, and returns the id of its thread."""
    argv = CLIENTS / "codex", "exec", "--json", *args
    done = home.execute(*argv, env=CODEX_ENV, cwd=home.repository())
    return json.loads(done.stdout.splitlines()[0])["thread_id"]


def configure_gemini(home, **settings):
    need_client("gemini")
    settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
    settings["privacy"] = {"usageStatisticsEnabled": False}
    home.write(".gemini/settings.json", json.dumps(settings))


def gemini(home, url, prompt, *args):
    """Runs one prompt, and returns the id of its session."""
    argv = CLIENTS / "gemini", "--yolo", "-o", "json", *args, "-p", prompt
    env = GEMINI_ENV | {"GOOGLE_GEMINI_BASE_URL": url}
    return json.loads(home.execute(*argv, env=env, cwd=home.repository()).stdout)["session_id"]


def chatgpt_login(home, plan="plus"):
    """Writes the file of a made-up ChatGPT login."""
    account = {"chatgpt_plan_type": plan, "chatgpt_account_id": "made-up-account"}
    claims = json.dumps({"exp": 4_000_000_000, "https://api.openai.com/auth": account})
    token = f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.c2ln"
    tokens = dict.fromkeys(("id_token", "access_token", "refresh_token"), token)
    login = {"auth_mode": "chatgpt", "last_refresh": datetime.now(UTC).isoformat()}
    login["tokens"] = tokens | {"account_id": "made-up-account"}
    home.write(".codex/auth.json", json.dumps(login))
