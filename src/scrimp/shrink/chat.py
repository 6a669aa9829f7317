"""In a plain chat message, turns the files that the request is not about into skeletons."""

import re
from collections.abc import Sequence
from itertools import product

from scrimp.core.subjects import MAX_NAME
from scrimp.shrink.fences import Block, split_fences
from scrimp.shrink.languages import language_of, languages
from scrimp.shrink.relevance import File, Ranker, base_name, lexical
from scrimp.shrink.skeleton import Skeleton, skeleton

MAX_CHARACTERS = 8_000_000
MAX_FILES = 1000

_NOTE = (
    "{comment} [scrimp: a skeleton; marked lines are left out. To read or edit them, ask for"
    " {path} by name.]"
)
_SUPPLIED = "\n\n[scrimp: the whole text of what was shown as a skeleton.]\n"
#: Aider says this of the files that it may edit, and does not always name itself in a header.
_AIDERS = "*added these files to the chat*"
_EDIT = re.compile(r"^[ \t]*(?:<{5,9} SEARCH|@@ |\*\*\* Update File:)", re.M).search
_EVERY_FILE = re.compile(
    r"\b(?:all|each|every|both|other)(?: of)?(?: the| these| those| my| our)?(?: \w+)?"
    r" (?:file|module)s?\b|\b(?:(?:which|any|all|each) of (?:these|them)|everywhere|"
    r"(?:whole|entire) (?:project|repo|code))",
    re.I,
).search


def shrink_chat(
    text: str,
    context: Sequence[str],
    ranker: Ranker | None = None,
    docstrings: bool = False,
    class_attrs: bool = True,
    skeleton: Skeleton = skeleton,
) -> str:
    """`context` is the other user and system messages, oldest first, with or without their fences.

    The request is the prose of `text` and of the last of `context`. What `ranker` finds relevant
    to it stays whole, beside what lexical ranking finds.
    """
    if len(text) > MAX_CHARACTERS or any(_AIDERS in each for each in (text, *context)):
        return text
    prose, blocks = split_fences(text)
    blocks = [block for block in blocks if _is_file(text, block)]
    if not 0 < len(blocks) <= MAX_FILES:
        return text
    files = [File(block.path, text[block.start : block.stop]) for block in blocks]
    requests = [prose, *(split_fences(message)[0] for message in context[-1:])]
    if any(map(_EVERY_FILE, requests)):
        return text
    whole = _named([*context, text])
    for rank, request in product(filter(None, (lexical, ranker)), requests):
        whole |= {files[place].path for place in rank(request, files)}
    if not whole:
        return text
    pieces, done = [], 0
    for block, file in zip(blocks, files, strict=True):
        if file.path not in whole:
            short = _marked(file, block.tag, skeleton, docstrings, class_attrs)
            pieces += [text[done : block.start], short]
            done = block.stop
    return "".join([*pieces, text[done:]])


def cut_files(given: str, sent: str) -> list[tuple[str, int, int]]:
    """The path of each file that `shrink_chat` made a skeleton, and its bytes before and after."""

    def sizes(text: str) -> list[tuple[str, int]]:
        blocks = split_fences(text)[1]
        return [(b.path, len(text[b.start : b.stop].encode(errors="replace"))) for b in blocks]

    pairs = zip(sizes(given), sizes(sent), strict=False)
    return [(path[:MAX_NAME], old, new) for (path, old), (_, new) in pairs if new < old]


def asked_for(asking: Sequence[str], given: Sequence[str], sent: Sequence[str]) -> str:
    """What to add to a message, so that the model has all of the files that `asking` names.

    `given` is all that the user has said, and `sent` is the same as the model has it.
    """
    shown = {text[b.start : b.stop] for text in sent for b in split_fences(text)[1]}
    latest = {
        block.path: text[block.start : block.stop]
        for text in given
        for block in split_fences(text)[1]
        if _is_file(text, block)
    }
    said = "\n".join(asking).lower()
    every = any(_EVERY_FILE(split_fences(text)[0]) for text in asking)
    files = ""
    for path, code in latest.items():
        if code not in shown and (every or _is_named(path, said)):
            fence = "`" + max(["``", *re.findall("`+", code)], key=len)
            files += f"\n{path}\n{fence}\n{code}{fence}\n"
    return files and _SUPPLIED + files


def _is_file(text: str, block: Block) -> bool:
    is_edit = block.tag in ("diff", "patch") or _EDIT(text, block.start, block.stop)
    return bool(block.path) and not is_edit


def _named(messages: Sequence[str]) -> set[str]:
    """The files that anything but a file names: prose, an edit or a pasted traceback."""
    paths, pieces = set(), []
    for message in messages:
        prose, blocks = split_fences(message)
        pieces.append(prose)
        for block in blocks:
            if _is_file(message, block):
                paths.add(block.path)
            else:
                pieces += [block.path, message[block.start : block.stop]]
    said = "\n".join(pieces).lower()
    return {path for path in paths if _is_named(path, said)}


def _is_named(path: str, said: str) -> bool:
    name = re.escape(base_name(path).lower())
    # Chinese and Japanese put no space around a name, so only ASCII can continue one.
    return bool(re.search(rf"{name}(?<![a-z0-9_-]{name})(?![a-z0-9_])", said))


def _marked(file: File, tag: str, skeleton: Skeleton, docstrings: bool, class_attrs: bool) -> str:
    if not (language := language_of(file.path) or language_of(tag)):
        return file.text
    note = _NOTE.format(comment=languages()[language].comment, path=file.path)
    if file.text.startswith(note):
        return file.text
    ending = "\r\n" if file.text.endswith("\r\n") else "\n"
    short = note + ending + skeleton(file.text, language, docstrings, class_attrs)
    return short if len(short.encode(errors="replace")) < len(file.text) else file.text
