"""Made-up secrets go in by every door, and then every byte that scrimp wrote is searched."""

import json
import re
import uuid

from aiohttp import web

from scrimp.system.secret_names import redacted_name
from support.anthropic_api import AnthropicApi
from support.catalogues import ALLOW, Answering, acme_at
from support.claude_logs import reply, transcript, user
from support.dialects import ChatTalk, GeminiTalk, ResponsesTalk, Talk
from support.proxy import ANTHROPIC_HEADERS, message_request, serving
from support.tool_texts import TESTS
from support.worktree import Worktree

PLANTED = re.compile(rb"Zq7x([A-Za-z]{3,20})9", re.I)


def opaque(door):
    """A credential that only its place gives away."""
    return f"Zq7x{door}9k2Lm4"


def secret(door):
    """One that redaction knows by its form."""
    return "ghp_" + f"Zq7x{door}9".ljust(36, "R")


def calls(door):
    """Tools and their arguments."""
    return [
        ("Bash", {"command": f"TOKEN={secret(door + 'Env')} go test ./..."}),
        ("Bash", {"command": f"{secret(door + 'Program')} --now"}),
        ("Bash", {"command": f"git {secret(door + 'Verb')}"}),
        ("Bash", {"command": f"curl https://ann:{opaque(door + 'Curl')}@example.test/"}),
        ("Edit", {"file_path": "a.py", "new_string": opaque(door + "New")}),
        ("WebFetch", {"url": f"https://a:{opaque(door + 'Login')}@a.test/?k={opaque(door + 'Q')}"}),
        ("Grep", {"pattern": opaque(door + "Pattern")}),
    ]


def named_calls(door):
    """Those whose secret is in a name, which the ledger keeps."""
    return [
        ("Read", {"file_path": f"/srv/{secret(door + 'Path')}/a.py"}),
        ("Read", {"file_path": f"https://ann:{opaque(door + 'Address')}@a.test/"}),
        ("Skill", {"skill": secret(door + "Skill")}),
        ("Task", {"subagent_type": secret(door + "Role"), "prompt": opaque(door + "Brief")}),
        (f"mcp__{secret(door + 'Server')}__get", {}),
    ]


def through_the_proxy(home):
    named = {
        "x-scrimp-label": secret("Label"),
        "x-scrimp-project": f"/srv/{secret('Project')}",
        "x-session-id": secret("Session"),
        "cookie": opaque("Cookie"),
    }
    env = {"SCRIMP_PROFILE": "lean", "OTHER_KEY": opaque("Variable")}
    for dialect, name in [
        (Talk, "anthropic"),
        (ChatTalk, "openai"),
        (ResponsesTalk, "openai"),
        (GeminiTalk, "gemini"),
    ]:
        with dialect.Api() as api, serving(home, env=env, **{name: api.url}) as proxy:
            talk = dialect(api, headers=named)
            for header in talk.headers.keys() & {"x-api-key", "x-goog-api-key", "authorization"}:
                talk.headers[header] += opaque("Key")
            talk.items = [talk.said(f"{opaque('Prompt')} {secret('Prompt')}")]
            for tool, arguments in calls("Wire") + named_calls("Wire"):
                talk.use(proxy, tool, f"{TESTS}{secret('Result')}\n", **arguments)
            assert b"scrimp receipts" in api.received[-1].body


def through_errors(home):
    keys = {"x-api-key": opaque("EchoedKey"), "cf-aig-authorization": f"Bearer {opaque('Gate')}"}

    async def refuse(request, received):
        heard = f"{request.raw_path} {' '.join(map(request.headers.get, keys))} {secret('Error')}"
        error = {"type": "authentication_error", "message": f"Refused: {heard}"}
        return web.json_response({"type": "error", "error": error}, status=401)

    headers = ANTHROPIC_HEADERS | keys
    with AnthropicApi(refuse) as api:
        upstream = api.url.replace("//", f"//ann:{opaque('Upstream')}@")
        for url, status in (
            (api.url, 401),
            (upstream, 401),
            (upstream.replace("http:", "https:"), 502),
        ):
            with serving(home, anthropic=url) as proxy:
                path, body = f"/v1/messages?key={opaque('Query')}", message_request()
                assert proxy.send(body, path, headers).status == status
                body = message_request(model=secret("Model"))
                assert proxy.send(body, headers=headers).status == status


def through_a_log(home, tree):
    lines = [user(0, f"Deploy with {secret('Goal')}"), reply(0, 1)]
    for n, (tool, arguments) in enumerate(calls("Log") + named_calls("Log"), 1):
        call = {"type": "tool_use", "id": f"toolu_{n}", "name": tool, "input": arguments}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": secret("Output")}
        lines += [reply(n, 2 * n, message={"content": [call]})]
        lines += [user(2 * n + 1, [result | {"is_error": tool == "Bash"}])]
    words = [{"type": "text", "text": secret("Reply")}]
    lines += [reply(90, message={"content": words}), user(91, secret("Later")), reply(92)]
    lines += [
        {"type": "ai-title", "aiTitle": secret("Title")},
        reply(93, usage={"input_tokens": secret("Bad")}),
    ]
    return transcript(home, [line | {"cwd": str(tree.root)} for line in lines])


def through_hooks(tree, log):
    failed = {"stdout": TESTS + secret("HookResult"), "stderr": "", "interrupted": False}
    command = {"tool_name": "Bash", "tool_input": {"command": f"go test {secret('HookCall')}"}}
    for name, fields in [
        ("UserPromptSubmit", {"prompt": secret("HookPrompt")}),
        *[("PreToolUse", command | {"tool_use_id": uuid.uuid4().hex}) for _ in range(6)],
        ("PostToolUse", command | {"tool_response": failed}),
        ("PreCompact", {}),
        ("Stop", {"last_assistant_message": secret("HookReply")}),
        ("Stop", {"cwd": [secret("HookFault")]}),
    ]:
        event = {"session_id": "s1", "cwd": str(tree.root), "transcript_path": str(log)}
        given = json.dumps(event | {"hook_event_name": name} | fields)
        tree.scrimp("hook", "claude-code", input=given, env={"SCRIMP_PROFILE": "lean"})


def through_commands(tree):
    tree.git("remote", "add", "origin", f"https://ann:{opaque('Remote')}@example.test/shop.git")
    tree.git("checkout", "-qb", secret("Branch"))
    tree.scrimp("task", "start", secret("Task"), "--acceptance", secret("Acceptance"))
    tree.scrimp("decision", "add", secret("Decision"))
    tree.scrimp("next", "add", secret("Next"))
    tree.scrimp("validate", "run", "--force", "--command", f"echo {secret('Validate')}")
    tree.scrimp("wrap", "--", "echo", secret("Wrap"))
    tree.scrimp("compress", input=TESTS + secret("Compress"))
    tree.scrimp("handoff")
    tree.scrimp("resume")
    with Answering({"model": secret("Answer")}) as server:
        given = "--definition", json.dumps(acme_at(server)), "--model", "frontier-x", *ALLOW
        env = {"ACME_API_KEY": opaque("InvokeKey")}
        tree.scrimp("invoke", *given, "--prompt", opaque("Question"), env=env)


def test_no_secret_is_in_anything_that_scrimp_wrote(home):
    tree = Worktree(home).commit(**{"a.py": "a = 1\n"})
    through_the_proxy(home)
    through_errors(home)
    log = through_a_log(home, tree)
    through_hooks(tree, log)
    through_commands(tree)
    tree.scrimp("team", "export", home.path / "export.jsonl")
    tree.scrimp("dashboard", "--html", home.path / "page.html")
    for n, words in enumerate(["team push --dry-run", "report session --csv", "doctor", "replay"]):
        home.write(f"printed-{n}", tree.scrimp(*words.split(), check=False).stdout)

    files = {path for path in home.path.rglob("*") if path.is_file() and ".git" not in path.parts}
    assert {"ledger.db", "cuts.db", "handoff.json", "latest.json"} <= {f.name for f in files}
    found = {
        str(path.relative_to(home.path)): sorted({each.decode() for each in doors})
        for path in files - {log}
        if (doors := PLANTED.findall(path.read_bytes()))
    }
    assert not found, json.dumps(found, indent=1)


def test_the_users_patterns_leave_a_conversation_the_id_that_hooks_find_it_by(home):
    home.configure("redact = ['[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}']")
    session = "5b1c0e7a-1111-4222-8333-123456789abc"
    transcript(home, [user(0, session=session), reply(1, session=session)], session)
    home.report()
    assert home.sql("SELECT name FROM sessions") == [(session,)]


def test_a_redacted_name_stays_the_same_when_it_is_read_again():
    for n in range(100):
        once = redacted_name(f"/srv/{n:04}/a.py", ("[0-9]{4}",))
        assert once.startswith("/srv/[redacted:") and redacted_name(once, ("[0-9]{4}",)) == once
