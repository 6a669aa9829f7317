"""Skeletons' speed, size and completeness: python bench/skeleton.py [FOLDER...]

With no folder, it reads the standard library. Definitions are found independently: by `ast` for
Python, by their keywords for Kotlin, Swift and Scala, and otherwise by Universal Ctags.
"""

import ast
import re
import subprocess
import sys
import sysconfig
from collections import defaultdict
from functools import partial
from pathlib import Path
from time import process_time
from timeit import Timer

from tree_sitter import Parser

from scrimp.shrink.languages import compiled, language_of
from scrimp.shrink.skeleton import numbered, skeleton

MOST_BYTES = 2_000_000  # of each language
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
    argv = ["ctags", "-x", "--_xformat=%K\t%n\t%N\t%F", "--map-TypeScript=+.tsx", "-L", "-"]
    argv += ["--kinds-C=+p", "--kinds-C++=+p", "--extras=-{anonymous}", "--sort=no"]
    listed = subprocess.check_output(
        argv, input="\n".join(texts), errors="replace", stderr=subprocess.DEVNULL
    )
    tags = (line.split("\t") for line in listed.split("\n"))
    kinds = KINDS - {"class"} if language == "javascript" else KINDS  # It calls any object a class.
    return {(t[-1], int(t[1])) for t in tags if t[0] in kinds and t[2] != "<lambda>"}


def sources(folders):
    found, sizes = defaultdict(dict), defaultdict(int)
    for path in (path for folder in folders for path in sorted(folder.rglob("*.*"))):
        language = language_of(path.name)
        if language and path.is_file() and sizes[language] < MOST_BYTES:
            found[language][str(path)] = path.read_bytes().decode("utf-8-sig", "replace")
            sizes[language] += path.stat().st_size
    return found


def seconds(work, texts):
    """Of processor time, taking the better of two runs on each file."""
    timers = (Timer(partial(work, text), "gc.enable()", process_time) for text in texts.values())
    return sum(min(timer.repeat(2, 1)) for timer in timers)


def measure(language, texts):
    parser = Parser(compiled(language)[0])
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
    print(
        f"{language:<11}{len(texts):>5} files{size / 1e6:5.1f} MB  cut {1 - short / size:4.0%}"
        f"{speed:6.1f} MB/s {'met' if speed >= TARGET else 'MISSED':<7}"
        f"(parsing alone {parsing:4.1f})  "
        f"{len(expected & kept):,} of {len(expected):,} definitions kept"
    )
    for path, number in sorted(expected - kept)[:20]:
        line = texts[path].split("\n")[number - 1].strip()
        print(f"    {Path(path).name}:{number}: {line[:80]}")


if __name__ == "__main__":
    folders = [Path(name) for name in sys.argv[1:] or [sysconfig.get_path("stdlib")]]
    for language, texts in sorted(sources(folders).items()):
        if sys.argv[1:] or language == "python":
            measure(language, texts)
