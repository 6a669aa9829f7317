"""compress, wrap, benchmark and receipts, as installed commands."""

import hashlib
import json
import os
import re
import select
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.agent.filtering import Channel
from scrimp.agent.screening import Screen
from scrimp.core.errors import ScrimpError
from scrimp.shrink.hunks import REFUSAL
from scrimp.shrink.redaction import Redactor
from scrimp.system import receipts
from scrimp.system.shims import without_batch_file
from support.home import SCRIMP

FIXTURES = Path(__file__).parents[1] / "shrink/fixtures/outputs"
PYTEST = (FIXTURES / "pytest-verbose.txt").read_text()
TOKEN = "ghp" + "_" + "a1B2c3D4e5F6" * 3


def python(code):
    return "wrap", "--", sys.executable, "-c", code


def read_until(process, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([process.stdout], [], [], 30)[0], seen
        more = os.read(process.stdout.fileno(), 4096)
        assert more, seen
        seen += more
    return seen


def test_report_8_marks_are_in_place_and_the_last_line_gets_the_whole_text(home):
    shown = home.scrimp("compress", input=PYTEST + f"token {TOKEN}\n").stdout
    assert shown.startswith("[scrimp: 13 passed, 3 reported below]\n=== FAILURES ===")
    command = re.search(r"\n\[scrimp: full text: scrimp (receipts \w+)\]\n\Z", shown)[1].split()
    full = home.scrimp(*command).stdout
    assert full == PYTEST + "token [redacted:github-token]\n"

    [manifest] = json.loads(home.scrimp("receipts", "--json").stdout)["receipts"]
    assert manifest["transforms"] == ["redaction", "pytest"]
    assert manifest["stored_sha256"] == hashlib.sha256(full.encode()).hexdigest()
    assert command[1] in home.scrimp("receipts").stdout
    for path in (receipts.receipts_folder(), *receipts.receipts_folder().iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_a_cut_too_small_to_pay_for_the_last_line_is_not_made(home):
    text = "".join(f"ok  \tshop/orders/p{n}\t0.01s\n" for n in range(3))
    assert home.scrimp("compress", input=text).stdout == text


def test_unknown_bytes_pass_through(home):
    data = b"caf\xe9 au lait\r\n" + "é".encode() * 100_000 + bytes(range(256))
    assert home.start("compress", stdin=PIPE, stdout=PIPE).communicate(data)[0] == data


def test_a_failed_receipt_fails_nothing_and_is_not_named(home):
    home.write("file", "")
    done = home.scrimp("compress", input=PYTEST, env={"XDG_DATA_HOME": str(home.path / "file/x")})
    assert "3 failed" in done.stdout
    assert "receipts" not in done.stdout + done.stderr
    assert done.stdout.count("PASSED") == PYTEST.count("PASSED") > 0


def test_a_pause_in_a_non_blocking_pipe_is_not_its_end(home):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    os.write(writing, b"first\n")
    process = home.start("compress", stdin=reading, stdout=PIPE)
    assert process.stdout.readline() == b"first\n"
    os.write(writing, b"second\n")
    os.close(writing)
    os.close(reading)
    assert process.communicate()[0] == b"second\n"


def test_report_16_wrap_keeps_status_stderr_stdin_and_arguments(home):
    code = "import sys; print(input(), sys.argv[1]); print('oops', file=sys.stderr); sys.exit(7)"
    done = home.scrimp(*python(code), "$HOME; *", input="typed\n", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (7, "typed $HOME; *\n", "oops\n")


def test_secrets_reach_neither_stream_nor_the_receipt(home):
    home.configure("redact = ['acme_[0-9]{6}']")
    code = f"import sys; print('{TOKEN}'); print('acme_123456', file=sys.stderr)"
    done = home.scrimp("wrap", "--mode", "safe", *python(code)[1:])
    stored = "".join(path.read_text() for path in receipts.receipts_folder().iterdir())
    assert (done.stdout, done.stderr) == ("[redacted:github-token]\n", "[redacted:custom]\n")
    assert TOKEN not in stored
    assert "acme_123456" not in stored


def test_streams_that_share_a_target_keep_their_order(home):
    code = "import os\nfor n in range(200): os.write(1 + n % 2, b'%d\\n' % n)"
    shown = home.start(*python(code), stdout=PIPE, stderr=STDOUT).communicate()[0]
    assert shown.split() == [b"%d" % n for n in range(200)]


def test_a_signal_reaches_the_command_and_ends_wrap_too(home):
    process = home.start(
        *python("import time; print('up', flush=True); time.sleep(60)"), stdout=PIPE
    )
    read_until(process, b"up")
    process.terminate()
    assert process.wait(30) == -signal.SIGTERM


def test_a_prompt_is_shown_before_its_answer(home):
    process = home.start(*python("print(input('Go on? [y/N] '))"), stdin=PIPE, stdout=PIPE)
    assert read_until(process, b"N] ") == b"Go on? [y/N] "
    assert process.communicate(b"y\n")[0] == b"y\n"


@pytest.mark.parametrize("line", [f"key {TOKEN} ok\n", "at postgres://app:s3cretpass@db/x\n"])
def test_a_pause_inside_a_secret_shows_none_of_it(line):
    for cut in range(len(line)):
        stream = Redactor().stream()
        shown = stream.feed(line[:cut].encode()) + stream.pause() + stream.feed(line[cut:].encode())
        assert b"a1B2" not in shown
        assert b"s3c" not in shown
        assert shown.endswith(line[-4:].encode())


def test_a_reader_that_leaves_ends_the_command(home):
    process = home.start("wrap", "--", "seq", "inf", stdout=PIPE, stderr=PIPE)
    read_until(process, b"1\n")
    process.stdout.close()
    assert process.wait(30) == -signal.SIGPIPE
    assert process.stderr.read() == b""


def test_wrap_does_not_wait_for_what_the_command_left_running(home):
    code = "import subprocess as s; print(s.Popen(['sleep', '60']).pid)"
    os.kill(int(home.scrimp(*python(code), timeout=40).stdout), signal.SIGTERM)


def test_a_missing_command_exits_as_in_a_shell(home):
    done = home.scrimp("wrap", "--", "no-such-program", check=False)
    assert done.returncode == 127
    assert done.stderr.startswith("scrimp: Cannot find 'no-such-program'")


@pytest.mark.parametrize(
    ("pipeline", "secret"),
    [("> ../p && git apply -R ../p", TOKEN), ("| git apply -R", "")],
    ids=["file", "pipe"],
)
def test_report_17_a_wrapped_diff_still_applies(home, pipeline, secret):
    repository = home.repository()
    home.write("project/log.txt", "before\n")
    home.execute("git", "add", ".", cwd=repository)
    noise = "the same line again\n" * 9 + "\x1b[31mred\x1b[0m\n1%\r2%\r\n"
    home.write("project/log.txt", PYTEST + noise + secret + "\n")
    home.execute("sh", "-c", f'"$0" wrap -- git diff {pipeline}', SCRIMP, cwd=repository)
    assert (repository / "log.txt").read_text() == "before\n"
    assert TOKEN.encode() not in receipts.read_receipt(receipts.list_receipts()[0].id)[1]


PATCH = f"--- a/env\n+++ b/env\n@@ -1,2 +1,3 @@\n one\n+key {TOKEN}\n two\n"


@pytest.mark.parametrize("start", ["", "--- FAIL: TestLogin\n", f"commit {'a' * 40}\n"])
def test_only_a_patchs_hunks_reach_a_file_unredacted(home, start):
    around = f"token {TOKEN}\n"
    home.write("text", start + around + PATCH + around)
    done = home.execute("sh", "-c", '"$0" wrap -- cat text > copy', SCRIMP)
    around = "token [redacted:github-token]\n"
    assert (home.path / "copy").read_text() == start + around + PATCH + around
    assert "Redacted 2 secrets" in done.stderr and "The file holds 1 secret" in done.stderr
    assert TOKEN.encode() not in receipts.read_receipt(receipts.list_receipts()[0].id)[1]


@pytest.mark.parametrize("last", ["password: |", "-----BEGIN RSA PRIVATE" + " KEY-----"])
def test_a_hunk_that_ends_just_before_a_secret_leaves_the_next_header_whole(last):
    path = "src/main/java/com/example/shop/orders/CheckoutService.java"
    patch = f"@@ -1,2 +1,2 @@\n-a\n+b\n {last}\ndiff --git a/{path} b/{path}\n--- a/{path}\n"
    assert Screen(Redactor(), True).feed(patch.encode()) == (patch.encode(),) * 2


def test_binary_data_reaches_a_file_exactly(home):
    data = home.write("data", b"\x1b[0m\0\xff " + TOKEN.encode()).read_bytes()
    home.execute("sh", "-c", '"$0" wrap -- cat data > copy', SCRIMP)
    assert (home.path / "copy").read_bytes() == data


@pytest.mark.parametrize("temporary", [tempfile.TemporaryFile, tempfile.NamedTemporaryFile])
def test_a_patch_captured_in_temporary_files_is_redacted(home, temporary):
    with temporary() as out, temporary() as err:
        home.start("wrap", "--", "cat", home.write("p", PATCH), stdout=out, stderr=err).wait()
        out.seek(0)
        assert b"+key [redacted:github-token]\n" in out.read()


@pytest.mark.parametrize("redirect", ["> copy", "> copy 2> errors", ">> copy 2>> errors"])
def test_a_shells_redirection_is_exact_even_when_the_shell_is_captured(home, redirect):
    home.write("p", PATCH)
    argv = "sh", "-c", f'umask 077; "$0" wrap -- cat p {redirect}', SCRIMP
    with tempfile.NamedTemporaryFile() as out, tempfile.NamedTemporaryFile() as err:
        subprocess.run(argv, stdout=out, stderr=err, check=True)
    assert (home.path / "copy").read_text() == PATCH


def test_a_program_that_saves_a_patch_through_a_temporary_file_gets_it_exactly(home):
    with tempfile.NamedTemporaryFile() as out, open("errors", "w") as err:
        home.start("wrap", "--", "cat", home.write("p", PATCH), stdout=out, stderr=err).wait()
        out.seek(0)
        assert out.read() == PATCH.encode()


@pytest.mark.parametrize("source", ['"$0" wrap -- cat p', '"$0" compress < p'])
@pytest.mark.parametrize("tool", ["git apply", "patch -fp1"])
def test_a_redacted_patch_never_writes_its_placeholder(home, source, tool):
    if not shutil.which(tool.split()[0]):
        pytest.skip(f"{tool} is not installed")
    home.write("p", PATCH)
    path = home.write("env", "one\ntwo\n")
    done = home.execute("sh", "-c", f"{source} | {tool}", SCRIMP, check=False)
    assert done.returncode and path.read_text() == "one\ntwo\n"


@given(st.lists(st.integers(0, 300), max_size=12), st.booleans())
def test_splitting_a_patch_changes_neither_its_copy_nor_its_redaction(cuts, to_file):
    data = f"{PATCH}x {TOKEN}\n{PATCH}".rstrip().encode()
    screen = Screen(Redactor(), to_file)
    parts = [screen.feed(data[a:b]) for a, b in pairwise([0, *sorted(cuts), 400])]
    stored, passed = map(b"".join, zip(*parts, screen.close(), strict=True))
    refusal = f"{REFUSAL}\n".encode()
    assert stored.replace(refusal, b"") == Redactor().data(data)
    assert stored.count(refusal) == (not to_file)
    exact = data.replace(f"x {TOKEN}".encode(), b"x [redacted:github-token]")
    assert passed == (exact if to_file else stored)


def test_output_sent_to_a_file_keeps_its_lines_and_says_when_it_was_redacted(home):
    text = "".join(f"src/shop/orders/checkout/{n}.py\n" for n in range(20)) + "a \x1b[0mline\n" * 9
    home.write("list", text + TOKEN)
    done = home.execute("sh", "-c", '"$0" wrap -- cat list > copy', SCRIMP)
    assert (home.path / "copy").read_text() == text + "[redacted:github-token]"
    assert "Redacted 1 secret" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_pipeline_is_noticed_even_when_its_shell_is_captured_by_pipes(home):
    text = "".join(f"src/shop/orders/checkout/{n}.py\n" for n in range(20))
    home.write("list", text)
    assert home.execute("sh", "-c", '"$0" wrap -- cat list | cat', SCRIMP).stdout == text
    assert "20 lines in" in home.execute("sh", "-c", '"$0" wrap -- cat list; :', SCRIMP).stdout


def test_benchmark_counts_what_compress_prints(home):
    path = home.write("test.log", PYTEST)
    rows = json.loads(home.scrimp("benchmark", "--file", path, ".", "--json").stdout)["rows"]
    assert receipts.list_receipts() == []
    shown = home.scrimp("compress", input=PYTEST).stdout
    assert [row["bytes"] for row in rows] == [len(PYTEST), len(PYTEST), len(shown)]
    assert rows[2]["family"] == "pytest"


@pytest.mark.parametrize("id", ["../ledger", "abcd1234"])
def test_an_unknown_receipt_gets_one_line(home, id):
    done = home.scrimp("receipts", id, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)


def test_receipts_are_pruned_by_age_and_by_size(monkeypatch):
    monkeypatch.setattr(receipts, "_PRUNE_EVERY_BYTES", 0)
    monkeypatch.setattr(receipts, "MAX_TOTAL_BYTES", 250_000)
    for id, age in (("aaaa", 31 * 86_400), ("bbbb", 20), ("cccc", 10), ("dddd", 0)):
        path = receipts.save_receipt(id, b"x" * (1 if id == "aaaa" else 100_000), "test", [])
        assert "aaaa" not in [m.id for m in receipts.list_receipts()] or id == "aaaa"
        os.utime(path, (time.time() - age,) * 2)
    assert [manifest.id for manifest in receipts.list_receipts()] == ["dddd", "cccc"]


def test_a_receipt_past_its_limit_says_so(monkeypatch):
    monkeypatch.setattr(receipts, "MAX_BYTES", 4)
    receipts.save_receipt("abcd", b"123456", "test", [])
    manifest, text = receipts.read_receipt("abcd")
    assert (text, manifest.stored_bytes, manifest.full_bytes) == (b"1234", 4, 6)


def test_windows_shims_never_hand_arguments_to_cmd(home):
    node = home.write("bin/node.exe", "")
    npm = home.write("bin/node_modules/npm/bin/npm-cli.js", "")
    jest = home.write("bin/node_modules/jest/jest.js", "")
    shim = 'IF EXIST "%dp0%\\node.exe" (\n)\n"%_prog%"  "%dp0%\\node_modules\\jest\\jest.js" %*\n'
    for name, text, script in (("npm.cmd", "", npm), ("jest.CMD", shim, jest)):
        argv = [str(home.write(f"bin/{name}", text)), "a&b"]
        assert without_batch_file(argv) == [str(node), str(script), "a&b"]
    other = str(home.write("bin/gradlew.bat", "java %*"))
    assert without_batch_file([other, "test"]) == [other, "test"]
    with pytest.raises(ScrimpError, match="batch file"):
        without_batch_file([other, "a&b"])


@given(st.sampled_from(sorted(FIXTURES.glob("*.txt"))), st.lists(st.integers(0, 5000), max_size=6))
def test_pauses_anywhere_lose_no_failure(path, cuts):
    data, channel, parts = path.read_bytes(), Channel(Redactor(), "default"), []
    for start, end in pairwise([0, *sorted(cuts), len(data) + 5000]):
        parts += [channel.feed(data[start:end]), channel.pause()]
    redacted, shown = map(b"".join, zip(*parts, channel.close(), strict=True))
    assert redacted == data
    assert len(shown) <= len(data)
    for line in re.findall(rb"(?m)^(?:E +\S.*|\w+Error: .*|panic: .*)", data):
        assert line in shown


@pytest.mark.parametrize("redirect", ["2>&-", ">&-", "<&- >&- 2>&-", ">/dev/full", "2>/dev/full"])
def test_the_exit_code_stays_when_a_stream_is_closed_or_full(home, redirect):
    line = f"scrimp wrap -- sh -c 'echo out; echo err >&2; exit 3' {redirect}"
    done = home.execute("sh", "-c", line, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (3, False)


def test_output_that_could_not_be_written_is_a_failure(home):
    done = home.execute("sh", "-c", "scrimp wrap -- echo out >/dev/full", check=False)
    assert done.returncode == 1
    assert done.stderr == "scrimp: Cannot write the output: No space left on device.\n"
