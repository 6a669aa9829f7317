import ast
import json
import re
import sysconfig
import textwrap
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scrimp.shrink.languages import grammar, languages
from scrimp.shrink.parsing import parse
from scrimp.shrink.skeleton import MAX_CHARACTERS, numbered, skeleton

STDLIB = Path(sysconfig.get_path("stdlib"))
WORK = 'record("GONE: a long first step, with a brace } in its text")'


def braces(before, signature, after="", end=";", attribute=""):
    doc = "  /** DOC: what this does, said at some length. */\n"
    attribute = attribute and f"  {attribute.replace('NAME', 'ATTRIBUTE' + '_long' * 7)}\n"
    body = f"    {WORK}{end}\n    // GONE too\n    {WORK}{end}\n"
    return f"{before}\n{attribute}{doc}  {signature} {{\n{body}  }}\n{after}"


SCRIPT = 'import a from "a";\nclass Cart {'
SAMPLES = {
    "python": (
        f"import os\nclass Cart:\n    ATTRIBUTE{'_long' * 7} = 1\n    @cached\n"
        '    def total(self,\n              tax: int) -> int:\n        """DOC: what it does."""\n'
        f"        {WORK}\n        # GONE too\n"
    ),
    "ruby": (
        f'require "set"\nclass Cart\n  ATTRIBUTE{"_long" * 7} = 1\n'
        f"  # DOC: what this does, said at some length.\n  def total(tax)\n    {WORK}\n"
        "    puts <<~TEXT\n      GONE\n    TEXT\n  end\nend\n"
    ),
    "javascript": braces(SCRIPT, "async total(tax)", "}\n", attribute="NAME = 1;"),
    "typescript": braces(SCRIPT, "total<T>(tax: T): T", "}\n", attribute="NAME: number = 1;"),
    "tsx": braces("type P = { a: 1 };", "const Cart = (p: P) =>", "const x = <Cart />;\n"),
    "go": braces('package cart\nimport "os"', "func (c *Cart) Total(tax int) int", end=""),
    "rust": braces("use std::io;\nimpl Cart {", "pub fn total(&self) -> u32", "}\n"),
    "java": braces("import a.B;\nclass Cart {", "int total()", "}\n", attribute="int NAME;"),
    "c": braces("#include <stdio.h>", "static char *total(int tax)"),
    "cpp": braces("#include <map>\nclass Cart {", "int &total()", "};\n", attribute="int NAME;"),
    "csharp": braces("using A;\nclass Cart {", "int Total()", "}\n", attribute="int NAME;"),
    "php": braces("<?php\nclass Cart {", "function total()", "}\n", attribute="public $NAME;"),
    "kotlin": braces("import a.B\nclass Cart {", "fun total(): Int", "}\n", "", "val NAME = 1"),
    "swift": braces("import A\nclass Cart {", "func total() -> Int", "}\n", "", "let NAME = 1"),
    "scala": braces("import a.B\nclass Cart {", "def total(): Int =", "}\n", "", "val NAME = 1"),
}
each_language = pytest.mark.parametrize("language", languages())


def kept(text):
    return [line for line in text.splitlines() if "[scrimp:" not in line]


def assert_accounted(text, short):
    """Each line is either there, exactly and in its place, or counted by a mark."""
    lines, row = text.split("\n"), 0
    for line in short.split("\n"):
        if mark := re.search(r"\[scrimp: ([\d,]+) lines?\]", line):
            row += int(mark[1].replace(",", ""))
        else:
            assert line == lines[row]
            row += 1
    assert row == len(lines)


@each_language
def test_bodies_and_docs_go_and_all_else_stays(language):
    text = SAMPLES[language]
    short = skeleton(text, language)
    going = ("GONE", "DOC", "TEXT")
    assert kept(short) == [line for line in text.splitlines() if not any(w in line for w in going)]
    assert_accounted(text, short)
    assert not parse(short.encode(), language, lambda *_: False).has_error
    assert skeleton(short, language) == short
    assert skeleton(text.replace("\n", "\r\n"), language) == short.replace("\n", "\r\n")
    assert skeleton("\ufeff" + text, language) == "\ufeff" + short


@each_language
def test_options(language):
    text = SAMPLES[language]
    documented = skeleton(text, language, docstrings=True)
    assert "DOC" in documented and "GONE" not in documented
    bare = skeleton(text, language, class_attrs=False)
    assert kept(bare) == [line for line in kept(skeleton(text, language)) if "ATTRIB" not in line]


@each_language
@pytest.mark.parametrize("gutter", ["{}\t", "{:>6}\t", "{:>6}→"])
def test_a_ranged_read_keeps_true_numbers_and_what_surrounds_it(language, gutter):
    lines = SAMPLES[language].splitlines()
    listing = "".join(f"{gutter.format(n)}{line}\n" for n, line in enumerate(lines, 96))
    reminder = "\n<system-reminder>\n# Whenever you read a file, consider this.\n</system-reminder>"
    text = f"Here is the file:\n{listing}{reminder}"
    short = skeleton(text, language)
    assert "GONE" not in short and short.endswith(reminder)
    assert_accounted(text, short)


def test_tokentamer_defect_2_line_numbered_python_is_compressed():
    text = "1\tdef f(a):\n2\t    " + WORK + "\n3\t    return a\n4\t\n5\tx = 1"
    expected = "1\tdef f(a):\n\t    ... # [scrimp: 2 lines]\n4\t\n5\tx = 1"
    assert skeleton(text, "C:\\src\\a.PY") == expected


def test_tokentamer_defect_4_the_closing_brace_stays_and_the_mark_is_a_comment():
    expected = "function f(a) {\n  // [scrimp: 1 line]\n}\n"
    assert skeleton(f"function f(a) {{\n  {WORK};\n}}\n", "a.js") == expected


@pytest.mark.parametrize("text", ["x = 1\n", "def f():\n    return 1\n", "", "\n", "7"])
def test_tokentamer_defect_5_small_code_does_not_grow(text):
    assert skeleton(text, "python") == text


def test_a_read_that_starts_and_ends_inside_methods():
    source = (STDLIB / "shlex.py").read_text("utf-8")
    text = "".join(numbered(source).splitlines(keepends=True)[73:150])
    short = skeleton(text, "shlex.py")
    assert len(short) < len(text) / 2
    assert re.findall(r".*def .*", short) == re.findall(r".*def .*", text)
    assert_accounted(text, short)


def test_braces_stay_balanced_when_a_statement_shares_a_line_with_one():
    text = f"function f() {{ if (a) {{\n  g();\n}}\n{WORK};\nif (b) {{\n  h();\n}} }}\n"
    assert skeleton(text, "js") == text.replace(f"{WORK};", "// [scrimp: 1 line]")


def test_definitions_inside_a_wrapper_function_stay():
    text = f"(function () {{\n{WORK};\nexports.total = function (tax) {{\n{WORK};\n}};\n}})();\n"
    assert skeleton(text, "js") == text.replace(f"{WORK};", "// [scrimp: 1 line]")


NESTED = {
    "python": ["if a:\n  def kept(): pass", "with a:\n  class kept: pass"],
    "ruby": ["a do\n def kept; end\nend", "a { class Kept; end }", "a { alias kept b }"],
    "javascript": ["a({ kept() {} });", "a(b.kept = c => d);", "a(class Kept {});"],
    "typescript": ["if (a) { type Kept = 1; }", "a(function kept() {});"],
    "go": ["if a { type kept int }"],
    "rust": ["{ fn kept() {} }", "{ struct Kept; }", "{ type Kept = u8; }", "{ impl Kept {} }"],
    "java": ["a(new B() { void kept() {} });", "if (a) { record Kept() {} }"],
    "c": ["extern char *kept(void);", "if (a) { typedef int kept; }", "struct kept { int a; } b;"],
    "cpp": ["int &kept(int a);", "if (a) { using Kept = int; }"],
    "csharp": ["if (a) { int Kept() => 1; }", "switch (a) { case 1: int Kept() => 1; }"],
    "php": ["if ($a) { FUNCTION kept() {} }", "a(new class { function kept() {} });"],
    "kotlin": ["a(object : B {\n fun kept() = 1\n})", "if (a) {\n class Kept\n}"],
    "swift": ["if a { func kept() {} }", "if a { struct Kept {} }", "do { typealias Kept = A }"],
    "scala": ["a(new B { def kept = 1 })", "if (a) { object Kept }", "a { type Kept = B }"],
}


@pytest.mark.parametrize(("language", "code"), [(k, c) for k, v in NESTED.items() for c in v])
def test_a_definition_deep_in_a_body_stays(language, code):
    lines = SAMPLES[language].splitlines(keepends=True)
    row = next(n for n, line in enumerate(lines) if WORK in line)
    nested = textwrap.indent(code + "\n", lines[row].partition("record")[0])
    short = skeleton("".join([*lines[:row], nested, *lines[row:]]), language)
    assert nested in short and "GONE" not in short


def test_a_definition_below_the_depth_limit_stays():
    nested = "a(" * 450 + "function kept() {}" + ")" * 450
    assert nested in skeleton(f"function f() {{\n{WORK};\n{nested};\n}}\n", "js")


@each_language
def test_every_selector_names_nodes_that_a_grammar_has(language):
    it = languages()[language]
    texts = it.bodies + it.definitions + it.comments + it.docstrings + it.attributes + it.wrappers
    related = {"c": "cpp", "javascript": "typescript"}.get(language, language)
    family = [grammar(name) for name in (language, related, "javascript")]
    for name in re.findall(r"\w+", " ".join(texts)):
        assert any(each.id_for_node_kind(name, True) for each in family), name


def test_without_attributes_a_class_keeps_its_docs_and_its_methods_declarations():
    assert "DOC" in skeleton(SAMPLES["javascript"], "js", docstrings=True, class_attrs=False)
    text = "class Cart {\n  int total_with_a_name_long_enough_to_cut(int tax) const;\n};\n"
    assert skeleton(text, "cpp", class_attrs=False) == text


def test_only_the_definition_that_does_not_parse_stays_whole():
    broken = (
        "int odd() {\n  // A comment that is long enough to be cut.\n  FOR_EACH(x) y z ( ;\n}\n"
    )
    exported = "class API Cart {\n  int first_field_with_a_long_name;\n  int second_field;\n};\n"
    short = skeleton(f"int fine() {{\n  {WORK};\n}}\n{exported}{broken}", "a.cpp")
    assert short == f"int fine() {{\n  // [scrimp: 1 line]\n}}\n{exported}{broken}"


def test_both_branches_of_a_conditional_signature_stay():
    body = "        Work(first, first, first, first, first);\n" * 3
    split = "#if OLD\n    void F(int a)\n    {\n#else\n    void F(int a, int b)\n    {\n#endif\n"
    inner = f"    void G()\n    {{\n#if OLD\n{body}#endif\n    }}\n"
    short = skeleton(f"class A {{\n{split}{body}    }}\n{inner}}}\n", "csharp")
    assert split in short
    assert short.count("#if") == short.count("#endif") == 1


def test_what_cgo_reads_in_comments_stays():
    head = "package a\n\n/*\n#include <stdlib.h>\nint add(int first, int second);\n*/\n"
    head += 'import "C"\n\n//export CallbackWithALongEnoughName\nfunc F(a int) int {\n'
    short = skeleton(head + "\ta = work(a, a, a, a)\n" * 5 + "}\n", "go")
    assert short.startswith(head) and "work" not in short


def test_directives_stay():
    text = "//go:build linux && (amd64 || arm64 || riscv64)\n\npackage a\n"
    assert skeleton(text, "a.go") == text


WHOLE = {
    "unknown language": ("notes.txt", SAMPLES["python"]),
    "prose": ("py", "# A heading that is long enough to be cut\nIt isn't code, you see.\n"),
    "too large": ("py", SAMPLES["python"] + " " * MAX_CHARACTERS),
    "deep indents": ("py", "".join(" " * n + "def f():\n" for n in range(600)) + " " * 600 + "''"),
    "stars": ("py", "/*\n" * 30_000),
    "unclosed comments": ("js", "/*\n" * 30_000),
    "deep brackets": ("swift", "{\n" * 30_000),
    "here-documents": ("rb", "x(" + f"<<{'A' * 200}, " * 4 + f"<<{'B' * 199})\n"),
    "final annotation": ("kt", "val x = 1\n@Test"),
}


@pytest.mark.parametrize("case", WHOLE)
def test_what_cannot_be_parsed_within_the_limits_stays_whole(case):
    language, text = WHOLE[case]
    assert skeleton(text, language) == text


@each_language
@settings(max_examples=40)
@given(data=st.data())
def test_damaged_source_never_grows_and_every_line_is_accounted_for(language, data):
    text = SAMPLES[language] * 2
    start, stop = sorted(data.draw(st.integers(0, len(text))) for _ in "ab")
    text = (
        text[:start] + data.draw(st.text("{}()\"'#/*@<\\\n\r\0 é\ud83d", max_size=4)) + text[stop:]
    )
    short = skeleton(text, language, data.draw(st.booleans()), data.draw(st.booleans()))
    assert len(short) <= len(text)
    assert_accounted(text, short)


def signatures(source):
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            fields = {name: value for name, value in ast.iter_fields(node) if name != "body"}
            found.append(ast.dump(type(node)(**fields, body=[])))
    return sorted(found)


@pytest.mark.parametrize("class_attrs", [True, False])
def test_the_standard_library_stays_valid_python_with_every_signature(class_attrs):
    for path in [*(STDLIB / "asyncio").glob("*.py"), STDLIB / "functools.py"]:
        source = path.read_text("utf-8")
        short = skeleton(source, path.name, class_attrs=class_attrs)
        assert signatures(short) == signatures(source), path


def test_the_command_follows_gits_ignore_rules_and_the_settings(home):
    home.repository()
    for name in ("a.py", "lib/b.py", "build/c.py", "notes.txt"):
        home.write(f"project/{name}", SAMPLES["python"])
    home.write("project/.gitignore", "build/\n")
    home.write("project/bad.py", b"\xff\xfe")
    (home.path / "project/link.py").symlink_to(home.write("outside.py", "secret = 1\n"))
    home.configure("keep_docstrings = true")
    done = home.scrimp("skeleton", "project", "--json")
    rows = json.loads(done.stdout)["files"]
    assert [Path(row["path"]).as_posix() for row in rows] == ["project/a.py", "project/lib/b.py"]
    assert rows[0]["skeleton"] == skeleton(SAMPLES["python"], "py", docstrings=True)
    assert "bad.py is not UTF-8 text" in done.stderr
    shown = home.scrimp("skeleton", "project/a.py", "-n", "--no-docstrings").stdout
    assert shown == skeleton(numbered(SAMPLES["python"]), "py")


def test_the_command_keeps_the_order_of_many_files(home):
    texts = [f"x = {n}\n{SAMPLES['python']}" for n in range(60)]
    for number, text in enumerate(texts):
        home.write(f"code/{number:02}.py", text)
    home.write("code/30a.py", b"\xff")
    done = home.scrimp("skeleton", "code", "--json")
    shown = [row["skeleton"] for row in json.loads(done.stdout)["files"]]
    assert shown == [skeleton(text, "py") for text in texts]
    assert "30a.py is not UTF-8 text" in done.stderr


def test_the_command_outside_a_repository(home):
    home.write("code/a.py", "x = '\x1b[2J'\r\n")
    home.write("code/node_modules/b.js", "b\n")
    home.write("code/.venv/c.py", "c\n")
    shown = home.scrimp("skeleton", "code").stdout
    assert shown == f"==> {Path('code/a.py')} <==\nx = '\\x1b[2J'\n\n"


@pytest.mark.parametrize(
    ("args", "message"),
    [([], "Name a file"), (["no.py"], "does not exist"), (["--download-model"], "--allow-network")],
)
def test_the_commands_mistakes(home, args, message):
    done = home.scrimp("skeleton", *args, check=False)
    assert done.returncode and message in done.stderr and done.stderr.count("\n") == 1


def test_workers_that_are_not_forked_run_no_file_of_the_repository(home):
    thread = "import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()"
    env = {"PYTHONPATH": str(home.write("site/sitecustomize.py", thread).parent)}
    for name in ("signal", *(f"m{n}" for n in range(40))):
        home.write(f"code/{name}.py", "open('ran', 'w')\n")
    done = home.scrimp("skeleton", ".", "--json", env=env, cwd=home.path / "code")
    assert len(json.loads(done.stdout)["files"]) == 41
    assert not (home.path / "code/ran").exists()


def test_a_missing_extra_is_named_with_the_python_that_it_needs(home):
    hide = "import sys; sys.modules['onnxruntime'] = None"
    env = {"PYTHONPATH": str(home.write("site/sitecustomize.py", hide).parent)}
    done = home.scrimp("skeleton", "--download-model", "--allow-network", env=env, check=False)
    assert done.returncode == 1 and "install '.[semantic]' on Python 3.14" in done.stderr


def test_tokentamers_options_are_imported(home):
    home.write("config.yaml", "skeletonizer:\n  keep_docstrings: true\n  keep_class_attrs: false\n")
    home.scrimp("import", "config.yaml")
    shown = home.scrimp("skeleton", home.write("a.py", SAMPLES["python"])).stdout
    assert "DOC" in shown and "ATTRIBUTE" not in shown
