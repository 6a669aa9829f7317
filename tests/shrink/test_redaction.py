import base64
import json
import random
import string
import subprocess
import sys
import tracemalloc
from itertools import pairwise
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scrimp.config.settings import load_settings
from scrimp.core.errors import ScrimpError
from scrimp.shrink import redaction
from scrimp.shrink.output import shorten
from scrimp.shrink.redaction import OVERLAP, WINDOW, Redactor
from scrimp.shrink.secret_rules import matches_through_colour

REDACTOR = Redactor()
HEX = "0123456789abcdef"


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def streamed(data, cuts, redactor=REDACTOR):
    stream = redactor.stream()
    edges = [0, *sorted(cuts), len(data)]
    return b"".join(stream.feed(data[a:b]) for a, b in pairwise(edges)) + stream.close()


GITHUB = "ghp" + "_" + noise(36)
KEYS = [
    ("anthropic-key", "sk-ant" + "-api03-" + noise(93) + "-_AA"),
    ("openai-key", "sk" + "-proj-" + noise(120)),
    ("openai-key", "sk" + "-" + noise(48)),
    ("openrouter-key", "sk-or" + "-v1-" + noise(64, HEX)),
    ("google-key", "AI" + "za" + noise(35)),
    ("google-key", "ya29" + "." + noise(100)),
    ("aws-key", "AK" + "IA" + noise(16, string.ascii_uppercase)),
    ("github-token", GITHUB),
    ("github-token", "github" + "_pat_11" + noise(20) + "_" + noise(59)),
    ("gitlab-token", "gl" + "pat-" + noise(20)),
    ("slack-token", "xox" + "b-1234567890-" + noise(24)),
    ("stripe-key", "sk" + "_live_" + noise(24)),
    ("npm-token", "npm" + "_" + noise(36)),
    ("pypi-token", "pypi" + "-AgEI" + noise(150)),
    ("huggingface-token", "hf" + "_" + noise(34)),
    ("model-provider-key", "gsk" + "_" + noise(52)),
    ("cloud-token", "dop" + "_v1_" + noise(64, HEX)),
    ("service-token", "SG" + "." + noise(22) + "." + noise(43)),
    ("private-key", "AGE-SECRET" + "-KEY-1" + noise(58).upper()),
    ("jwt", "ey" + "J" + noise(30) + ".ey" + "J" + noise(50) + "." + noise(43)),
]
ANY_VALUE = [
    "postgres://app:§@db:5432/app",
    "redis://:§@cache",
    "https://host/a?x=1&access_token=§&y=2",
    "Authorization: Bearer §",
    '{"authorization": "Basic §"}',
    "curl -s -u admin:§ https://host",
    "mysql -u root -p§ app",
    "docker login -u me -p § host",
    "tool --password § --verbose",
    "tool --api-key=§ run",
    "tool --token '§'",
    "export DB_PASSWORD=§",
    "CI_TOKEN=§ make",
    "USER=me\0DB_PASSWORD=§\0",
    'CI_TOKEN="§" make',
    "Server=db;Password=§;Pooling=true",
    "host=db password=§ user=app",
    "spring.datasource.password=§",
    '{"clientSecret": "§", "id": 1}',
    r'"{\"password\": \"§\"}"',
    "connect(password='§')",
    'password: str = "§"',
    "db:\r\n  password: §\r\n  port: 1",
    "compose.yml:7:  POSTGRES_PASSWORD: § # local",
    "7:  password: §",
    "7-  password: §",
    "deploy/v.yml:  password: §",
    "v.yml-7-  password: §",
    "7:password = §",
    "a.ini:password = §",
    "   - name: DB_PASSWORD\n-    valueFrom:\n-      secretKeyRef: db\n+    value: §",
    "<password>§</password>",
    '<add key="DbPassword" value="§" />',
    "define('DB_PASSWORD', '§');",
    "ENV DB_PASSWORD §",
    "aws configure set aws_secret_access_key §",
    "[pypi]\npassword = §\nusername = me",
    "env:\r\n  - name: DB_PASSWORD\r\n    value: §\r\n  - name: PORT\r\n    value: 5432",
    '  "name": "CI_TOKEN",\n  "value": "§"',
    '[{"name":"DB_PASSWORD","value":"§"}]',
    "db:\n  password: |-\n    §\n  port: 1",
    "+password: >\n+ §\n port: 1",
    "machine host login me password §",
    "machine host\n  login me\n  password §",
    "CREATE USER app WITH PASSWORD '§';",
]
RANDOM_VALUE = [
    "aws_secret_access_key = §",
    "curl -H 'x-api-key: §'",
    "rejected Bearer § today",
    "token: §",
    '{"token":"§"}',
    "https://host/v1/models?key=§",
    "https://hooks.slack" + ".com/services/§",
    "DefaultEndpointsProtocol=https;AccountKey=§;",
]
HARMLESS = [
    "token = get_token()",
    "require('DB_PASSWORD', 'API_KEY_ID')",
    "ENV DB_PASSWORD $FROM_BUILD",
    "-  - name: DB_PASSWORD\n-    valueFrom: db\n-  - name: LOG_LEVEL\n-    value: debug",
    "password = stored_password",
    "    password = answer",
    'log("password=",user.password,"done")',
    "a.yml:3:  password: |\nFound 1 match in src/deploy.yml",
    "  password: |\n    {{ .Values.db.password }}",
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:",
    "    password: str",
    "    password: Optional[str] = None",
    "  password: string;",
    "    pub secret: Vec<u8>,",
    "max_tokens=4096 MAX_TOKENS=4096 input_tokens: 1234567",
    "connect(user=user, password=password)",
    "Client(api_key=settings.key, secret=pw)",
    'api_key = os.environ["API_KEY"]',
    'if password == "":',
    "proxy_auth = base64.b64encode(pair)",
    "TimeStampToken = rfc3161.TimeStampToken",
    "    private_key: ed25519.Ed25519PrivateKey,",
    "this.accessToken = credentials3;",
    "generateAccessToken: https://host/v1/docs",
    'input("Password: ", end="")',
    '{"password": "Enter your password"}',
    'token = "IDENTIFIER"',
    "token = self.base64_token_reader",
    "PASSWORD=$DB_PASSWORD API_KEY=${KEY} PWD=/srv/app OLDPWD=/srv",
    "  password: ${{ secrets.PASSWORD }}",
    'f"https://{user}:{password}@host" http://host:80/a@b git@host:a/b.git',
    "  --password PASSWORD  the password, or --password-stdin",
    "FAILED tests/test_token.py::test_password[password=short] - assert 1 == 2",
    "--- FAIL: TestLogin/password=empty (0.00s)",
    "test secret::tests::rotates ... ok",
    "test_password: FAILED",
    "error: unexpected token: IDENTIFIER",
    "invalid password: too short",
    "Bearer authentication failed for task-scheduler-background-worker",
    "commit " + noise(40, HEX) + " sha512-" + noise(86) + "==",
]


def private_key(label="RSA PRIVATE KEY", size=1190):
    body = base64.encodebytes(random.Random(size).randbytes(size)).decode().split()
    return [f"-----BEGIN {label}-----", *body, f"-----END {label}-----"]


@pytest.mark.parametrize(("kind", "key"), KEYS, ids=[kind for kind, _ in KEYS])
@pytest.mark.parametrize("form", ["§", "é (§).", r'"a\n§\n"', "API_KEY=§", "https://§@host"])
def test_a_key_is_replaced_and_named(kind, key, form):
    expected = form.replace("§", f"[redacted:{kind}]")
    assert REDACTOR.text(form.replace("§", key)) == expected
    assert REDACTOR.text(expected) == expected


@pytest.mark.parametrize(
    ("form", "value"),
    [(form, value) for form in ANY_VALUE for value in ("hunter2", "swordfish", noise(32))]
    + [(form, noise(40)) for form in RANDOM_VALUE]
    + [
        ("mysql://app:§@db/app", "p@ss:w0rd!"),
        ('password = "§"', r"two \"quoted\" wörds"),
        ('"password": "§"', ";x9$Lq2vPw"),
        ("PASSWORD=§", "a,b;c&d)é"),
        ("PASSWORD=§", "Ro(3Jr!nMph"),
        ("  password: §", "*jeEg)UcXF7"),
        ('"password": "§"', "{XGpyb*g#I7u"),
        ("api_key = §", "HOP_" + noise(28)),
        ("token: §", "xQ_" + noise(28, string.ascii_letters)),
        ("> Cookie: §", "theme=dark; id=" + noise(20)),
        ("sent Cookie: § but got 403", "id=" + noise(20)),
    ],
)
def test_only_the_value_goes(form, value):
    data = form.replace("§", value).encode()
    assert [data[start:end] for start, end, _ in REDACTOR.find(data)] == [value.encode()]
    assert REDACTOR.find(REDACTOR.data(data)) == []


@pytest.mark.parametrize("text", HARMLESS)
def test_code_and_diagnostics_stay_whole(text):
    assert REDACTOR.text(text) == text


def test_bytes_that_are_not_utf8():
    assert REDACTOR.data(b"\xff password='caf\xe9s'") == b"\xff password='[redacted:secret]'"
    assert REDACTOR.text("\ud800 " + GITHUB) == "? [redacted:github-token]"


def test_colour_codes_may_split_a_secret_anywhere():
    for cut in range(1, len(GITHUB)):
        text = f"a\x1b[01;31m\x1b[K{GITHUB[:cut]}\x1b[m{GITHUB[cut:]}\x1b[0m b"
        assert REDACTOR.text(text) == "a\x1b[01;31m\x1b[K[redacted:github-token]\x1b[m\x1b[0m b"


@pytest.mark.parametrize("label", ["PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"])
@pytest.mark.parametrize("form", ["§\n", "§\r\n", "-§\n", "id.pem:12:§\n", '  "§\\n" +\n'])
def test_private_key_keeps_its_lines(label, form):
    first, *body, last = private_key(label)
    text = "".join(form.replace("§", row) for row in (first, *body, last))
    rows = (first, *["[redacted:private-key]"] * len(body), last)
    assert REDACTOR.text(text) == "".join(form.replace("§", row) for row in rows)
    assert streamed(text.encode(), range(len(text))) == REDACTOR.data(text.encode())


def test_private_key_in_json_leaves_valid_json():
    rows = private_key()
    text = json.dumps({"pem": "\n".join(rows)})
    expected = {"pem": f"{rows[0]}\n[redacted:private-key]\n{rows[-1]}"}
    assert json.loads(REDACTOR.text(text)) == expected
    assert json.loads(REDACTOR.text(text.replace("/", "\\/"))) == expected
    assert json.loads(json.loads(REDACTOR.text(json.dumps(text)))) == expected


def test_output_after_an_unfinished_key_stays():
    first, row, *_ = private_key()
    rest = "FAILED test_load - bad key\n" * 30 + noise(64)
    assert REDACTOR.text(f"{first}\n{row}\n{rest}") == f"{first}\n[redacted:private-key]\n{rest}"
    certificate = "\n".join(private_key("CERTIFICATE"))
    assert REDACTOR.text(certificate) == certificate


def test_kinds_come_once_in_order():
    data = f"{GITHUB} PASSWORD=hunter2\n{GITHUB}".encode()
    assert REDACTOR.kinds(data) == ["github-token", "secret"]


def test_a_line_comes_back_when_it_ends():
    stream = REDACTOR.stream()
    assert stream.feed(b"one\n10%\r" + GITHUB[:9].encode()) == b"one\n10%\r"
    assert stream.feed(GITHUB[9:].encode()) == b""
    assert stream.close() == b"[redacted:github-token]"


@pytest.mark.parametrize("edge", [WINDOW - 2 * OVERLAP, WINDOW - OVERLAP, WINDOW])
def test_secrets_at_the_edges_of_a_long_line(edge):
    for secret in (GITHUB, "password='hunter2'", "\\n".join(private_key())):
        for back in (0, 5, 12, len(secret) - 1, len(secret)):
            before, after = b" " * (edge - back), b" " * WINDOW + b"\nend"
            data = before + secret.encode() + after
            expected = before + REDACTOR.data(secret.encode()) + after
            assert REDACTOR.data(data) == expected
            assert streamed(data, range(0, len(data), 50_001)) == expected


def test_an_endless_line_needs_bounded_memory():
    stream, chunk = REDACTOR.stream(), b"word " * 10_000
    stream.feed(b"\n")
    tracemalloc.start()
    size = sum(len(stream.feed(chunk)) for _ in range(400)) + len(stream.close())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size == 400 * len(chunk)
    assert peak < 8 * WINDOW


FRAGMENTS = st.sampled_from(
    [key for _, key in KEYS]
    + [form.replace("§", noise(24)) for form in ANY_VALUE + RANDOM_VALUE]
    + HARMLESS
    + private_key(size=70) * 8
    + ["  password: |", "    a row", "-    value: old", "-  gone", "name: A_SECRET"] * 6
    + ["\x1b[31m", "\x1b", "é", '"', "'", "\\n", "[redacted:jwt]", "id-42", "." * 500] * 2
)
TEXTS = st.lists(st.tuples(FRAGMENTS, st.sampled_from([" ", "\n", "\r\n"])), max_size=12).map(
    lambda pairs: "".join(map("".join, pairs)).encode()
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TEXTS, st.lists(st.integers(0, 1500), max_size=30))
def test_splitting_and_repeating_change_nothing(data, cuts):
    redactor = Redactor([r"^id-\d+$", "redacted"])
    once = redactor.data(data)
    assert streamed(data, cuts, redactor) == once
    assert redactor.data(once) == once


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TEXTS, st.lists(st.integers(0, 600), max_size=40))
def test_the_shortcuts_for_long_coloured_output_miss_nothing(data, places):
    for place in sorted(places, reverse=True):
        data = data[:place] + b"\x1b[1;32m" + data[place:]
    expected = REDACTOR.data(data)
    with patch.multiple(redaction, MUCH_COLOUR=0, PIECE=1):
        assert REDACTOR.data(data) == expected


@pytest.mark.parametrize("code", ["\x1b[m", "\x1b(B\x1b[m", "\x1b[01;31m\x1b[K"])
def test_every_rule_reads_through_colour_codes(code):
    secrets = [key for _, key in KEYS] + private_key()[:1]
    for text in secrets + [form.replace("§", noise(24)) for form in ANY_VALUE + RANDOM_VALUE]:
        text = text.replace("\r", "")
        assert matches_through_colour(code.join(["", *text, ""]).encode()), text


def test_a_pause_does_not_forget_the_name_on_the_line_before():
    stream = REDACTOR.stream()
    shown = stream.feed(b"name: DB_PASSWORD\n  value: ") + stream.pause() + stream.feed(b"x9y\n")
    assert shown == b"name: DB_PASSWORD\n  value: [redacted:secret]\n"


def test_the_users_patterns():
    redactor = Redactor([r"(?i)ünit-\d+", r"^pin (?P<secret>\S+)$"])
    expected = "[redacted:custom]\r\npin [redacted:custom]\r\n"
    assert redactor.text("ÜNIT-7\r\npin 1234\r\n") == expected
    assert redactor.text(expected) == expected


@pytest.mark.parametrize("pattern", ["(", "(?<=a)b", r"(a)\1", "a*", "", r"\Aa", "\bid"])
def test_a_bad_pattern_in_the_settings_is_named(pattern, tmp_path, monkeypatch, capfd):
    path = tmp_path / "config.toml"
    path.write_text(f"redact = ['fine', {json.dumps(pattern)}]")
    monkeypatch.setenv("SCRIMP_CONFIG", str(path))
    with pytest.raises(ScrimpError, match="Pattern 2 of the `redact` setting"):
        load_settings()
    assert capfd.readouterr().err == ""


def test_the_variable_holds_one_pattern_a_line(monkeypatch):
    monkeypatch.setenv("SCRIMP_REDACT", "a{2,3}\nb")
    assert load_settings().redact == ["a{2,3}", "b"]


def test_construction_loads_no_engine():
    code = "import sys, scrimp.shrink.redaction as r; r.Redactor(); print('re2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"False"


@pytest.mark.parametrize(
    "form",
    [
        "passphrase: |\n  §\nport: 1\n",
        "db:\n  password: |\n    §\n\n      §\n    §\n  user: app\n  port: 1\n",
        "9:  password: |\n10-    §\n11-    §\n12-  user: app\n",
        "a.yml:9:  password: |\na.yml-10-    §\nconfig/b.yml:2:    user: app\n",
        '   "name": "DB_PASSWORD",\n-  "value": "§"\n+  "value": "§"\n }\n',
        "secret: |\n  §\nFAILED test_a.py::test_x  assertion failed\n",
        "secret: |\n  {{ .Values.first }}\n  §\n",
        "secret: |\n  §\nport: 5432  # the primary\n",
        '   - name: DB_PASSWORD\n-    value: "§"\n+    value: §\n',
        "   password: |\n-    §\n+    §\n   user: app\n",
        "   - name: DB_PASSWORD\n-    value: §\n+    value: §\n   - name: A\n     value: shown\n",
    ],
)
def test_every_row_of_a_block_goes_and_both_sides_of_a_diff(form):
    data = form.replace("§", "correct horse battery staple").encode()
    expected = form.replace("§", "[redacted:secret]").encode()
    assert REDACTOR.data(data) == streamed(data, range(len(data))) == expected


def test_a_row_of_a_block_may_hold_quotes():
    clean = REDACTOR.text('private_key: |\n  {"id": "hunter2"}\n  second\\row\n')
    assert clean == "private_key: |\n" + "  [redacted:secret]\n" * 2


@pytest.mark.parametrize("code", ["\x1b(B\x1b[m", "\x1b[?25h", "\x1b[1C", "\x1b]8;;\x1b\\"])
@pytest.mark.parametrize("form", ["API_KEY{}=§\n", "wait{}\x1b[1Gpassword: §\n"])
def test_no_code_that_a_filter_strips_hides_a_secret(code, form):
    text = form.format(code).replace("§", secret := noise(16))
    for much in (0, 1 << 30):
        with patch.object(redaction, "MUCH_COLOUR", much):
            assert secret not in shorten(REDACTOR.text(text)).text
