"""Reads any JSON or JSONL store, through the field aliases that someone declared for it."""

import os
from typing import Any, Self

import msgspec
from xxhash import xxh3_64_hexdigest

from scrimp.config.adapters import FIELDS, MAX_DEPTH, Field
from scrimp.core.jsonish import decode
from scrimp.core.subjects import MAX_NAME
from scrimp.core.turn import Count, Findings, Thread, Turn, Usage
from scrimp.logs.reader import EARLIEST, LATEST, LogReader, milliseconds, uncompressed_name

MAX_RECORD_BYTES = 32_000_000

_COUNTS: tuple[Field, ...] = FIELDS[:5]
#: What a header, or the document around a list of requests, says for those that follow.
_INHERITED: tuple[Field, ...] = ("model", "timestamp", "sessionId", "project")
_ANY = msgspec.json.Decoder()


class Reader(LogReader):
    agent: str = ""
    name: str = ""  # the file's path in the store, without its extension
    document: bool = False
    paths: dict[str, list[str]] = {}
    path: bytes = b""
    seen: int = 0  # requests so far
    header: dict[str, str] = {}

    @classmethod
    def start(cls, path: str, agent: str = "", aliases: str = "{}", store: str = "") -> Self:
        given = msgspec.json.decode(aliases, type=dict[str, str])
        paths: dict[str, list[str]] = {f: given.get(f, f).split(".") for f in FIELDS}
        plain = uncompressed_name(path)
        name = os.path.splitext(os.path.relpath(plain, store))[0].replace(os.sep, "/")
        return cls(agent, name, cls.is_document(plain), paths, os.fsencode(path))

    @staticmethod
    def is_document(path: str) -> bool:
        return path.endswith(".json")

    def read(self, record: bytes, found: Findings) -> None:
        if len(record) > MAX_RECORD_BYTES:
            raise ValueError("it is over the limit of 32 MB")
        value, problems = decode(_ANY, record), list[str]()
        self.header = self._walk(value, self.header, found, problems, 0)
        if problems:
            raise ValueError(problems[0])

    def _walk(
        self, value: Any, outer: dict[str, str], found: Findings, problems: list[str], depth: int
    ) -> dict[str, str]:
        """Returns what the next line inherits, which a request never changes."""
        if depth > MAX_DEPTH:
            problems.append(f"it is nested more than {MAX_DEPTH} deep")
        elif isinstance(value, list):
            for item in value:
                outer = self._walk(item, outer, found, problems, depth + 1)
        elif isinstance(value, dict):
            fields = {f: v for f in FIELDS if (v := _at(value, self.paths[f])) not in (None, "")}
            plain = {f: v for f, v in fields.items() if not isinstance(v, dict | list)}
            known = outer | {f: str(plain[f])[:MAX_NAME] for f in _INHERITED if f in plain}
            if any(field in fields for field in _COUNTS):
                self.seen += 1
                try:
                    found.turns += self._turns(fields, known)
                except ValueError as error:
                    problems.append(f"request {self.seen}: " * self.document + str(error))
                return outer
            for items in value.values() if self.document else ():
                if isinstance(items, list):
                    self._walk(items, known, found, problems, depth + 1)
            return known
        return outer

    def _turns(self, fields: dict[Field, Any], known: dict[str, str]) -> list[Turn]:
        if nested := next((f for f, v in fields.items() if isinstance(v, dict | list)), None):
            raise ValueError(f"its {nested} holds several values; give it an alias for one")
        fresh, prompt, output, read, written = (_count(f, fields.get(f, 0)) for f in _COUNTS)
        if "inputTokens" not in fields and "promptTokens" in fields:
            fresh = prompt - read - written
        if fresh < 0:
            raise ValueError("its promptTokens are fewer than its cached tokens")
        usage, model = Usage(fresh, written, read, output), known.get("model", "")
        session, stamp = known.get("sessionId", self.name), known.get("timestamp")
        at = _moment(stamp) if stamp else os.stat(self.path).st_mtime_ns // 10**6
        # A document is rewritten with larger counts. A rewritten log holds other requests.
        content = "" if self.document else xxh3_64_hexdigest(f"{usage} {stamp}".encode())
        key = f"{self.agent} {session} {fields.get('requestId', (self.name, self.seen, content))}"
        thread = Thread(self.agent, session, known.get("project", ""))
        turn = Turn(key, at, thread, model, usage, anonymous=True, evidence="declared")
        return [turn] if usage.total else []


def _at(value: Any, path: list[str]) -> Any:
    """A key may itself hold dots, and a number picks from a list."""
    for position, key in enumerate(path):
        if isinstance(value, dict):
            if key not in value:
                return value.get(".".join(path[position:]))
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return None
    return value


def _count(field: Field, value: Any) -> int:
    try:
        count: int = msgspec.convert(value, Count, strict=False)
    except msgspec.ValidationError:
        raise ValueError(f"its {field} is not a whole number from 0 to 100,000,000") from None
    return count


def _moment(stamp: str) -> int:
    """ISO 8601, or seconds or milliseconds since the epoch."""
    if stamp.replace(".", "", 1).isdecimal():
        for scale in (1000, 1):
            if EARLIEST <= float(stamp) * scale < LATEST:
                return round(float(stamp) * scale)
    return milliseconds(stamp)
