"""Runs every check over what the agents load, and ranks what they find."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from scrimp.audit.bill import Context
from scrimp.audit.documents import Document, blanked
from scrimp.audit.duplicates import repeats
from scrimp.audit.hidden import hidden_characters, hidden_orders
from scrimp.audit.loading import Loaded
from scrimp.audit.records import Finding, Rule, Severity
from scrimp.audit.stale import Staleness
from scrimp.audit.trees import MAX_BYTES, Tree
from scrimp.core.formats import plural
from scrimp.core.subjects import plain_name
from scrimp.pricing.rates import usd
from scrimp.shrink.redaction import Redactor

LEAST_CONVERSATIONS = 5  # before a skill that none of them used is called unused
MAX_STAND_IN = 120  # bytes. A real private key may hold anything.
MAX_GLOBS = 8  # that a message quotes

SEVERITIES: dict[Rule, Severity] = {
    "secret": "error",
    "hidden": "error",
    "stale": "warning",
    "dead": "warning",
    "duplicate": "warning",
    "unused": "note",
}
_SUPPRESSION = re.compile(r"scrimp-ignore(-file)?:((?: *,? *(?:{}))+)".format("|".join(SEVERITIES)))
_ONLY_A_COMMENT = re.compile(r'<!--[^>]*-->|(?:#|//|"\$comment").*')
#: Such as `testpass` or `postgres`, which instructions give for a local database.
_PLAIN_WORD = re.compile(rb"[a-z_-]{1,24}\d{0,3}")
_GUESSED = ("secret", "password", "url-password")
#: What stands in for a key, and the public token of a README's badge.
_STAND_IN = re.compile(
    rb"(?i:x{8})|0{12}|\*{4}|\.\.\.\Z|EXAMPLE(?:KEY)?\Z|(?i:change[_-]?(?:me|this|in[_-]prod))"
)
_BADGE = re.compile(rb"badge\.svg\?(?:[\w=]+&)*token=\Z")

_Readers = dict[str, dict[str, Loaded]]  # by path, and then by agent


def check(contexts: list[Context], tree: Tree, redactor: Redactor) -> list[Finding]:
    """One for each agent that it concerns."""
    loaded = [(c.loader.adapter.id, each) for c in contexts for each in c.loader.loaded]
    documents = {each.item.path: each.document for _, each in loaded if each.document}
    # A file that is linked under several names is reported under one, and if possible its own.
    names: dict[str | None, str] = {}
    readers: _Readers = {}
    for agent, each in loaded:
        if each.document:
            real = each.tree.real(each.document.path)
            name = names.setdefault(real, real if real and real in documents else each.item.path)
            agents = readers.setdefault(name, {})
            agents |= {} if each.item.loading == "never" and not each.broken else {agent: each}
    found = []
    for context in contexts:
        for finding in (*_duplicates(context), *_dead(context, tree), *_unused(context)):
            finding.agents = [context.loader.adapter.id]
            found.append(finding)
    for finding in (*_stale(readers, documents, tree), *_unsafe(readers, documents, redactor)):
        finding.agents = list(readers.get(finding.path, ()))
        found.append(finding)
    waivers = {path: _waivers(documents[path]) for path in {f.path for f in found} & {*documents}}
    for finding in found:
        waived = waivers.get(finding.path, set())
        finding.suppressed = (finding.rule, 0) in waived or (finding.rule, finding.line) in waived
    return found


def ranked(found: list[Finding]) -> list[Finding]:
    """Agents' findings of one fault become one. Errors come first, then dollars, then tokens."""
    merged: dict[tuple[str, str, int, str], Finding] = {}
    for each in found:
        key = each.rule, each.path, each.line, each.message
        first = merged.setdefault(key, Finding(each.rule, each.severity, *key[1:]))
        first.agents = list(dict.fromkeys(first.agents + each.agents))
        first.tokens, first.suppressed = max(first.tokens, each.tokens), each.suppressed
        if each.monthly_usd is not None:
            first.monthly_usd = (first.monthly_usd or 0) + each.monthly_usd
    return sorted(
        merged.values(),
        key=lambda f: (f.severity != "error", -(f.monthly_usd or 0), -f.tokens, f.path, f.line),
    )


def _finding(rule: Rule, path: str, line: int, message: str, tokens: int = 0) -> Finding:
    return Finding(rule, SEVERITIES[rule], path, line, message, tokens=tokens)


def _waivers(document: Document) -> set[tuple[str, int]]:
    """Each rule and line that is suppressed. Line 0 is the whole file."""
    waived = set()
    for found in _SUPPRESSION.finditer(blanked(document.text, document.code_spans)):
        line = document.line(found.start())
        alone = _ONLY_A_COMMENT.fullmatch(document.lines[line - 1][:300].strip())
        # Formatters put an empty line after a comment.
        below = line + 1 + (document.lines[line : line + 1] == [""])
        lines = [0] if found[1] else [line, below] if alone else [line]
        waived |= {(rule, each) for rule in re.findall(r"\w+", found[2]) for each in lines}
    return waived


def _duplicates(context: Context) -> Iterator[Finding]:
    for entry, start, end, first, first_start in repeats(context.loader.loaded):
        if entry.document and first.document:
            line, last = entry.document.line(start), entry.document.line(end - 1)
            where = f"{first.item.path}:{first.document.line(first_start)}"
            message = f"repeats {where}, for {plural(last - line + 1, 'line')}"
            if first is not entry and first.item.path == entry.item.path:
                message = f"is imported again, by {entry.item.imported_by}"
            tokens = context.loader.tokens(entry.text[start:end])
            finding = _finding("duplicate", entry.item.path, line, message, tokens)
            if entry.item.loading == "always":
                finding.monthly_usd = context.use.dollars(tokens)
            yield finding


def _dead(context: Context, tree: Tree) -> Iterator[Finding]:
    loader = context.loader
    sent = {each.item.sha256 for each in loader.loaded if each.item.loading != "never"}
    paths = {each.item.path for each in loader.loaded}
    for entry in loader.loaded:
        item, document = entry.item, entry.document
        if document is None:
            continue
        if entry.hidden_by and item.sha256 not in sent and document.text.strip():
            message = f"is never read: {item.reason}"
            yield _finding("dead", item.path, 1, message, loader.tokens(document.text))
        if entry.broken:
            yield _finding("dead", item.path, 1, "cannot be parsed, so none of its servers load")
        if document.too_large and item.loading == "always" and not item.cut_from_line:
            message = f"is over {MAX_BYTES >> 20} MB, which no context holds, and was not checked"
            yield _finding("dead", item.path, 1, message)
        if item.cut_from_line:
            lost = loader.tokens(document.text[len(entry.text) :])
            message = f"is not read from here on: {item.reason.rpartition('; ')[2]}"
            yield _finding("dead", item.path, item.cut_from_line, message, lost)
        globs = [glob for glob in item.globs if glob[0] != "!" and item.origin == "repository"]
        may_match = tree.any_match, tree.ignored, tree.in_submodule
        if globs and not any(test(glob) for glob in globs for test in may_match):
            message = f"never loads: no file matches {', '.join(globs[:MAX_GLOBS])}"
            yield _finding("dead", item.path, document.line_of(globs[0]), message, item.tokens or 0)
        for path, line in entry.too_deep:
            if entry.tree.prefix + path not in paths:
                yield _finding("dead", item.path, line, f"imports {path}, too deep to be loaded")


def _unused(context: Context) -> Iterator[Finding]:
    use = context.use
    for entry in context.loader.loaded:
        item, name = entry.item, plain_name(entry.item.name)
        if (item.kind, name) in use.called or not item.always_tokens:
            continue
        if item.kind == "mcp":
            line = entry.document.line_of("erver", item.name) if entry.document else 1
            message = f"MCP server {item.name} is in every request, and was not called here"
            finding = _finding("unused", item.path, line, message, item.always_tokens)
            finding.monthly_usd = None if use.rent is None else usd(use.servers[name].cost)
            yield finding
        elif item.kind == "skill" and _had_its_chance(entry, context):
            message = f"skill {item.name} is described in every request, and was not used here"
            finding = _finding("unused", item.path, 1, message, item.always_tokens)
            finding.monthly_usd = use.dollars(item.always_tokens)
            yield finding


def _had_its_chance(skill: Loaded, context: Context) -> bool:
    """Only Claude Code names every skill that it uses. The others may read one as any file."""
    with suppress(OSError):
        path = skill.tree.root / skill.item.path.removeprefix(skill.tree.prefix)
        since = [at for at in context.use.starts if at > os.path.getmtime(path) * 1000]
        return context.loader.adapter.id == "claude" and len(since) >= LEAST_CONVERSATIONS
    return False


def _stale(readers: _Readers, documents: dict[str, Document], tree: Tree) -> Iterator[Finding]:
    staleness = Staleness(tree)
    for path, entries in readers.items():
        first = next(iter(entries.values()), None)
        if not first or first.item.origin != "repository" or first.item.kind == "mcp":
            continue
        for each in entries.values():
            for written, line in each.missing:
                staleness.add_import(path, written, line)
        rules = first.item.kind == "instructions" or (
            first.item.kind == "import" and path.endswith(".md")
        )
        if rules or first.item.kind != "import":
            staleness.add(path, documents[path], generic=not rules)
        for line, message in staleness.commands(documents[path]) if rules else ():
            yield _finding("stale", path, line, message)
    for path, line, message in staleness.paths():
        yield _finding("stale", path, line, message)


def _unsafe(
    readers: _Readers, documents: dict[str, Document], redactor: Redactor
) -> Iterator[Finding]:
    for path, agents in readers.items():
        document, entries = documents[path], agents.values()
        settings = next((each for each in entries if each.item.kind == "mcp"), None)
        if settings and (settings.item.origin == "user" or settings.tree.kept_out_of_git(path)):
            continue  # A key belongs there.
        content = document.text.encode()
        line = position = 0
        for start, end, kind in redactor.find(content):
            if _is_harmless(content, start, end, kind):
                continue
            line, position = line + content.count(b"\n", position, start), start
            yield _finding("secret", path, line + 1, f"holds a secret ({kind})")
        orders = {found for each in entries for found in hidden_orders(document, each.text)}
        for line, message in (*hidden_characters(document), *sorted(orders)):
            yield _finding("hidden", path, line, message)


def _is_harmless(content: bytes, start: int, end: int, kind: str) -> bool:
    value = content[start:end]
    if kind in _GUESSED and _PLAIN_WORD.fullmatch(value):
        return True
    stand_in = len(value) <= MAX_STAND_IN and _STAND_IN.search(value)
    return bool(stand_in or _BADGE.search(content, max(start - 100, 0), start))
