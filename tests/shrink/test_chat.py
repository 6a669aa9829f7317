import sysconfig
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrimp.core.errors import ScrimpError
from scrimp.shrink.chat import shrink_chat
from scrimp.system.embeddings import load_ranker
from support.home import ROOT

NAMES = "shlex csv heapq textwrap fnmatch tempfile gzip queue sched netrc"
STDLIB = Path(sysconfig.get_path("stdlib"))
FILES = {name: (STDLIB / f"{name}.py").read_text("utf-8") for name in NAMES.split()}
AIDER = "lib/{name}.py\n```\n{code}```\n"
SYSTEM = (
    "Act as an expert software developer. Always use best practices when coding. Respect the"
    " conventions and libraries that are already present. Take requests for changes to the supplied"
    " code. If the request is ambiguous, ask questions."
)


def message(form=AIDER):
    return "\n".join(form.format(name=name, code=code) for name, code in FILES.items())


def whole(short):
    return {name for name, code in FILES.items() if code in short}


@pytest.mark.parametrize(
    "form",
    [
        AIDER,
        "### `lib/{name}.py`\n\n````python\n{code}````\n",
        "# File: lib/{name}.py\n```python\n{code}```\n",
        "**File:** `C:\\My Code\\{name}.py`\n~~~\n{code}~~~\n",
        "<!-- File: {name}.py -->\n```\n{code}```\n",
        "```python\n# File: {name}.py\n{code}```\n",
        "```python\n# Module: lib.{name}\n{code}```\n",
        "```lib/{name}.py\n{code}```\n",
        "```python:lib/{name}.py\n{code}```\n",
        '```py title="{name}.py"\n{code}```\n',
    ],
)
def test_one_active_file_among_ten_shrinks_by_60_percent(form):
    text = message(form)
    short = shrink_chat(text, [SYSTEM, "Please fix CSV.py."])
    assert whole(short) == {"csv"}
    assert len(short) <= 0.4 * len(text)
    assert short.count("[scrimp: a skeleton") == 9 and "def heappush(heap, item):" in short


def test_the_note_names_the_file_and_naming_it_keeps_it_whole():
    assert "ask for lib/gzip.py by name" in shrink_chat(message(), ["Fix csv.py"])
    assert whole(shrink_chat(message(), ["Fix csv.py", "and lib/gzip.py"])) == {"csv", "gzip"}


@pytest.mark.parametrize(
    "said",
    [
        "修复queue.py里的错误",
        'It fails:\n```\n  File "/srv/lib/queue.py", line 3\n```',
        "lib/queue.py\n```python\n<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n```",
        "```diff\n--- a/lib/queue.py\n+++ b/lib/queue.py\n@@ -1 +1 @@\n```",
        "make task_done raise a clearer error",
    ],
)
def test_a_file_is_active_if_named_edited_or_relevant(said):
    assert whole(shrink_chat(message(), [said])) == {"queue"}
    assert whole(shrink_chat(f"{message()}\n{said}", [SYSTEM])) == {"queue"}


@pytest.mark.parametrize(
    "said",
    [
        "",
        SYSTEM,
        "Review this code",
        "Please add type hints and docstrings",
        "Fix myzzqueue.py",
        "Which of these uses the most memory?",
        "Use the style of csv.py in all the other files",
    ],
)
def test_a_request_about_no_file_or_every_file_changes_nothing(said):
    assert shrink_chat(message(), [said]) == message()


def test_files_in_other_messages_count_but_their_labels_name_nothing():
    first, second = (AIDER.format(name=name, code=FILES[name]) for name in ("csv", "gzip"))
    assert shrink_chat(second, [first, second, "Thanks"]) == second
    assert "[scrimp:" in shrink_chat(second, [first, "Fix csv.py"])


def test_unlabelled_unclosed_small_and_other_blocks_stay_whole():
    code = FILES["gzip"]
    rest = (
        f"Look:\n```python\n{code}```\nnotes.md\n```\n{code}```\n"
        f"tiny.py\n```\nx = 1\n```\nopen.py\n```\n{code}"
    )
    assert shrink_chat(message() + rest, ["Fix csv.py"]).endswith(rest)


def test_crlf_and_a_second_pass():
    short = shrink_chat(message(), ["Fix csv.py"])
    assert shrink_chat(message().replace("\n", "\r\n"), ["Fix csv.py"]) == short.replace(
        "\n", "\r\n"
    )
    assert shrink_chat(short, ["Fix csv.py"]) == short


@given(
    st.lists(st.sampled_from(["```", "~~~", "a.py", "b.py", "File: ", "\n", " ", FILES["netrc"]]))
)
def test_no_message_grows(pieces):
    text = "\n".join(pieces)
    assert len(shrink_chat(text, ["a.py\n```\n```\nFix a.py"])) <= len(text)


def test_the_real_model_finds_a_file_that_shares_no_word_with_the_request():
    pytest.importorskip("onnxruntime")
    if not (folder := ROOT / ".models" / "model").exists():
        pytest.skip("needs the embedding model: run `make model`")
    ranker, request = load_ranker(str(folder)), ["unzipping an archive is slow \ud83d"]
    assert shrink_chat(message(), request) == message()
    assert whole(shrink_chat(message(), request, ranker)) == {"gzip"}
    assert shrink_chat(message(), ["Any bugs here?"], ranker) == message()


def test_no_model_is_fetched_unasked(home):
    assert load_ranker("") is None
    with pytest.raises(ScrimpError, match="--download-model"):
        load_ranker(str(home.path / "absent"))
