"""Checks the journal, and that files have their schema's form and the origin that they claim."""

import hashlib
import json
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from msgspec import Struct

from scrimp.audit.records import Bill
from scrimp.audit.trees import Home, Tree
from scrimp.config.adapters import repository_adapters
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import plural, printable, well_formed
from scrimp.core.jsonish import BAD_DATA, problem_of
from scrimp.govern.schemas import TYPES, schema_text
from scrimp.handoff import store
from scrimp.handoff.records import Artifact
from scrimp.ledger import journal, queries
from scrimp.ledger.database import Ledger
from scrimp.providers.definitions import check_catalogue
from scrimp.system import receipts
from scrimp.system.repository import STATE, read_state

MAX_BYTES = 20_000_000
_MAX_ERRORS = 20
#: A field that tells each format from those after it.
_TELLS = {
    "cbom": {"working_folder"},
    "audit": {"findings"},
    "receipt": {"stored_sha256"},
    "journal": {"previous"},
    "plugin": {"trust"},
    "handoff": {"conversation"},
    "validations": {"runs"},
    "task": {"task"},
    "provider": {"url", "body", "credential"},
    "adapter": {"id", "detect", "instruction_files", "session"},
}


class Checked(Struct):
    subject: str
    summary: str
    problems: list[str]


class Verifier:
    def __init__(self, db: Ledger, root: Path) -> None:
        self._db, self._root = db, root
        self._receipts: set[str] | None = None

    def journal(self, head: str | None) -> Checked:
        """`head` is one that was noted earlier, and must still be in the chain."""
        journal.collect(self._db)
        with queries.snapshot(self._db):
            chain = journal.check(self._db)
            problems = [_broken(each) for each in chain.breaks]
            if head is not None and not journal.holds(self._db, well_formed(head).strip().lower()):
                problems.append("no entry has the hash given with --head")
        count = f"{chain.entries:,} {'entry' if chain.entries == 1 else 'entries'}"
        return Checked("journal", f"{count}, head {chain.head}" if chain.head else count, problems)

    def all_receipts(self) -> Checked:
        paths = sorted(receipts.receipts_folder().glob("*.json"))
        problems = []
        for path in paths:
            try:
                found = list(self._receipt(receipts.read_receipt(path.stem)[0]))
            except ScrimpError:
                found = ["its manifest or its text cannot be read"]
            if found and path.exists():  # Or it has just been pruned.
                problems += [f"{path.stem}: {problem}" for problem in found]
        return Checked("receipts", plural(len(paths), "receipt"), problems)

    def repository(self) -> Iterator[Checked]:
        for kind, of in TYPES.items():
            if (name := store.NAMES.get(of)) and os.path.lexists(self._root / STATE / name):
                try:
                    content = read_state(self._root, name) or b""
                    yield self._document(f"{STATE}/{name}", content, kind)
                except ScrimpError as error:
                    yield Checked(f"{STATE}/{name}", kind, [str(error)])
        try:
            if adapters := repository_adapters(self._root):
                yield Checked(f"{STATE}/config.json", plural(len(adapters), "adapter"), [])
        except ScrimpError as error:
            yield Checked(f"{STATE}/config.json", "adapters", [str(error)])

    def file(self, path: Path, kind: str | None) -> Checked:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ScrimpError(f"{printable(str(path))} is over the limit of 20 MB.")
        return self._document(str(path), content, kind)

    def _document(self, subject: str, content: bytes, kind: str | None) -> Checked:
        try:
            text = content.decode("utf-8-sig")
            value = msgspec.json.decode(text)
            if (kind := kind or _kind_of(value)) is None:
                return Checked(subject, "unknown", ["its format is unknown; name one with --as"])
            problems = _against_schema(value, kind) or list(
                self._provenance(msgspec.json.decode(text, type=TYPES[kind]))
            )
        except BAD_DATA as error:  # A type has rules that its schema cannot state.
            problems = [problem_of(error)]
        except ScrimpError as error:
            problems = [str(error)]
        return Checked(subject, kind or "unknown", problems)

    def _provenance(self, value: object) -> Iterator[str]:
        if isinstance(value, receipts.Manifest):
            yield from self._receipt(value)
        elif isinstance(value, list):
            check_catalogue(value)
        elif isinstance(value, Bill):
            yield from dict.fromkeys(self._bill(value))
        elif isinstance(value, Artifact):
            if value.hash != store.hash_of(value):
                yield "its content does not have its hash"
            elif not store.is_trusted(value):
                yield "this user's scrimp has no record of writing it"

    def _receipt(self, manifest: receipts.Manifest) -> Iterator[str]:
        hash = receipts.manifest_hash(manifest)
        if self._receipts is None:
            journal.collect(self._db)
            entries = journal.entries(self._db, "receipt")
            self._receipts = {entry.data["manifest_sha256"] for entry in entries}
        if hash not in self._receipts:
            yield "the journal has no receipt with this origin and hash"
        text = receipts.read_receipt(manifest.id)[1]
        if hashlib.sha256(text).hexdigest() != manifest.stored_sha256:
            yield "its text does not have its hash"

    def _bill(self, bill: Bill) -> Iterator[str]:
        trees = {"repository": Tree(self._root), "user": Home(Path.home())}
        for item in (item for agent in bill.agents for item in agent.items if item.sha256):
            tree = trees.get(item.origin)
            content = tree.read(item.path.removeprefix(tree.prefix)) if tree else None
            if content is None:
                yield f"{item.path} is not at its origin, the {item.origin}"
            elif hashlib.sha256(content).hexdigest() != item.sha256:
                yield f"{item.path} no longer has its hash"


def _broken(found: journal.Break) -> str:
    if found.first == found.last:
        return f"entry {found.first} was {found.problem}"
    return f"entries {found.first} to {found.last} were {found.problem}"


def _kind_of(value: Any) -> str | None:
    if not isinstance(value, dict):
        return "models" if isinstance(value, list) else None
    return next((kind for kind, fields in _TELLS.items() if fields & value.keys()), None)


def _against_schema(value: Any, kind: str) -> list[str]:
    """No value is repeated, since one may be a credential."""
    validator = Draft202012Validator(json.loads(schema_text(kind)))
    problems = []
    for each in islice(validator.iter_errors(value), _MAX_ERRORS):
        error = best_match([each])
        problem = f"must meet the schema's `{error.validator}`"
        if error.validator in ("required", "additionalProperties"):
            problem = error.message
        elif error.validator != "anyOf":
            problem += f", {json.dumps(error.validator_value)}"
        problems.append(f"{error.json_path}: {problem}"[:300])
    return problems
