"""Skeletons' speed, size and completeness: python bench/skeleton.py [FOLDER...]

With no folder, it reads the languages that are installed: in the standard library, the virtual
environment and .clients. Definitions are found independently: by `ast` for Python, by their
keywords for Kotlin, Swift and Scala, and otherwise by Universal Ctags, if it is there.
"""

import ast
import re
import shutil
import subprocess
import sys
import sysconfig
from collections import defaultdict
from functools import partial
from pathlib import Path
from time import process_time
from timeit import Timer

from harness import ROOT, SCRIMP, run, scratch_home
from tree_sitter import Parser

from scrimp.shrink.languages import grammar, language_of, languages
from scrimp.shrink.skeleton import MAX_CHARACTERS, numbered, skeleton

MOST_BYTES = 2_000_000  # of each language
LEAST_BYTES = 20_000
TREE_BYTES = 10_000_000  # of copies, for the command
TARGET = 3
KINDS = {
    *("function", "func", "method", "singletonMethod", "methodSpec", "prototype", "generator"),
    *("getter", "setter", "class", "struct", "union", "enum", "interface", "trait", "typedef"),
    *("type", "alias", "talias", "typealias", "object", "module", "namespace", "implementation"),
}
KEYWORD = re.compile(
    r"\s*(?:[@\w\[\]()]+ +)*?(?:func? |def |init[?(<]|(?:class|struct|enum|protocol|extension|trait"
    r"|interface|object|typealias|type) +[A-Z])"
).match


def definitions(language, texts):
    """The path and line number of each."""
    if language == "python":
        kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
        trees = ((path, ast.walk(ast.parse(text))) for path, text in texts.items())
        return {(path, n.lineno) for path, nodes in trees for n in nodes if isinstance(n, kinds)}
    if language in ("kotlin", "swift", "scala"):
        lines = ((path, enumerate(text.split("\n"), 1)) for path, text in texts.items())
        return {(path, number) for path, rows in lines for number, row in rows if KEYWORD(row)}
    if not shutil.which("ctags"):
        return set()
    argv = ["ctags", "-x", "--_xformat=%K\t%n\t%N\t%F", "--map-TypeScript=+.tsx", "-L", "-"]
    argv += ["--kinds-C=+p", "--kinds-C++=+p", "--extras=-{anonymous}", "--sort=no"]
    listed = subprocess.check_output(
        argv, input="\n".join(texts), errors="replace", stderr=subprocess.DEVNULL
    )
    tags = (line.split("\t") for line in listed.split("\n"))
    kinds = KINDS - {"class"} if language == "javascript" else KINDS  # It calls any object a class.
    return {(t[-1], int(t[1])) for t in tags if t[0] in kinds and t[2] != "<lambda>"}


def files_in(folder):
    """Without the packages that happen to be installed beside the standard library."""
    return sorted(
        p for p in folder.rglob("*.*") if p.relative_to(folder).parts[0] != "site-packages"
    )


def sources(folders):
    found, sizes = defaultdict(dict), defaultdict(int)
    for path in (path for folder in folders for path in files_in(folder)):
        language = language_of(path.name)
        wanted = language and sizes[language] < MOST_BYTES and path.is_file()
        if wanted and (size := path.stat().st_size) <= MAX_CHARACTERS / 4:  # not a bundle
            text = path.read_bytes().replace(b"\0", b" ")  # or the command would leave it out
            found[language][str(path)] = text.decode("utf-8-sig", "replace")
            sizes[language] += size
    return {language: texts for language, texts in found.items() if sizes[language] >= LEAST_BYTES}


def seconds(work, texts):
    """Of processor time, taking the better of two runs on each file."""
    timers = (Timer(partial(work, text), "gc.enable()", process_time) for text in texts.values())
    return sum(min(timer.repeat(2, 1)) for timer in timers)


def command_speed(texts, size):
    """MB per second of wall time, start-up included, in the better of two runs."""
    copies = -(-TREE_BYTES // size)
    with scratch_home() as home:
        (home / "tree").mkdir()
        for number, (path, text) in enumerate([*texts.items()] * copies):
            (home / f"tree/{number}{Path(path).suffix}").write_text(text, "utf-8")
        wall = min(run([SCRIMP, "skeleton", "tree"], home).wall for _ in range(2))
    return size * copies / 1e6 / wall


def measure(language, texts):
    parser = Parser(grammar(language))
    size = sum(map(len, texts.values()))
    short = sum(len(skeleton(text, language)) for text in texts.values())
    speed = size / 1e6 / seconds(lambda text: skeleton(text, language), texts)
    parsing = size / 1e6 / seconds(lambda text: parser.parse(text.encode()), texts)
    kept = {
        (path, int(number))
        for path, text in texts.items()
        for number in re.findall(r"^\d+", skeleton(numbered(text), language), re.M)
    }
    expected = definitions(language, texts)
    counted = f"{len(expected & kept):,} of {len(expected):,} definitions kept"
    print(
        f"{language:<11}{len(texts):>5} files{size / 1e6:5.1f} MB  cut {1 - short / size:4.0%}"
        f"  command {verdict(command_speed(texts, size))} one core {verdict(speed)}"
        f" parsing alone {parsing:4.1f}  {counted if expected else 'definitions not counted'}",
        flush=True,
    )
    for path, number in sorted(expected - kept)[:20]:
        line = texts[path].split("\n")[number - 1].strip()
        print(f"    {Path(path).name}:{number}: {line[:80]}")


def verdict(speed):
    return f"{speed:4.1f} {'met' if speed >= TARGET else 'MISSED':<6}"


if __name__ == "__main__":
    installed = [sysconfig.get_path("stdlib"), sys.prefix, ROOT / ".clients"]
    found = sources([Path(name) for name in sys.argv[1:] or installed])
    print(f"Speeds are in MB/s, and the target is {TARGET}.")
    for language, texts in sorted(found.items()):
        measure(language, texts)
    if missing := sorted(set(languages()) - set(found)):
        print(f"No source was found for {', '.join(missing)}. Name folders that have some.")
