"""Providers and catalogues of models, in TokenCops' format. The presets are written in it too."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, unquote

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from scrimp import data
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.core.jsonish import BAD_DATA, problem_of, shaped
from scrimp.pricing.rules import Dollars
from scrimp.shrink.redaction import Redactor
from scrimp.system.network import checked_url

MAX_BYTES = 1_000_000
MAX_DEPTH = 16
PLACEHOLDERS = ("$model", "$messages", "$prompt", "$max_tokens")

Tier = Literal["small", "standard", "frontier"]
_Id = Annotated[
    str,
    shaped(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", "a letter or digit, then up to 63 of those and ._-"),
]
_Header = Annotated[
    str, shaped(r"[A-Za-z0-9_-]{1,64}", "a name of up to 64 letters, digits and _-")
]
_Value = Annotated[str, shaped(r"[ -~]{0,1024}", "up to 1,024 printable ASCII characters")]
_Path = Annotated[str, shaped(r"[^.]{1,64}(\.[^.]{1,64}){0,15}", "up to 16 keys joined by dots")]
_Counted = Literal["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"]

#: How the name of a header, a query parameter or a field ends when it holds a credential.
_SECRET_NAME = re.compile(
    r"(?:^key|(?:api|access|secret|private|auth)key"
    r"|(?<!bos)(?<!eos)(?<!pad)(?<!stop)token"
    r"|secret|passw(?:or)?d|^sig|signature|credentials?|authori[sz]ation|auth|cookie|bearer)$"
)
_CONNECTION = ("host", "content-length", "transfer-encoding", "connection", "accept-encoding")
_USE_ENV = "Keep the key in the variable that `credential.env` names"


class Pricing(Struct, forbid_unknown_fields=True, frozen=True):
    """Dollars per million tokens. None is unknown, which is not free."""

    input: Dollars | None = None
    output: Dollars | None = None
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class Model(Struct, forbid_unknown_fields=True, frozen=True):
    id: Annotated[
        str,
        shaped(
            r"[A-Za-z0-9@][!-~]{0,199}",
            "a letter, digit or @, then up to 199 ASCII characters but no space",
        ),
    ]
    provider: _Id | None = None  # a definition's models have its id
    tier: Tier | None = None
    window: Annotated[int, Meta(gt=0, le=10**9)] | None = None
    capabilities: Annotated[list[_Id], Meta(max_length=32)] = []
    pricing: Pricing | None = None

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"


Models = Annotated[list[Model], Meta(max_length=5000)]


class Credential(Struct, forbid_unknown_fields=True, frozen=True):
    env: Annotated[str, shaped(r"[A-Z_][A-Z0-9_]{0,127}", "a variable's name, in capitals")]
    header: _Header = "authorization"
    prefix: Annotated[str, shaped(r"[A-Za-z =-]{0,16}", "up to 16 letters, spaces and =-")] = ""


class Response(Struct, forbid_unknown_fields=True, frozen=True):
    """Where things are in a reply: keys joined by dots, with `*` for every item of a list."""

    text: _Path | None = None
    usage: dict[_Counted, _Path] = {}


class Definition(Struct, forbid_unknown_fields=True, frozen=True):
    """How to call one provider. docs/providers.md describes each field."""

    id: _Id
    url: Annotated[str, Meta(max_length=2048)]
    body: dict[str, Any]
    credential: Credential | None = None
    headers: Annotated[dict[_Header, _Value], Meta(max_length=32)] = {}
    models: Models = []
    response: Response = Response()

    def __post_init__(self) -> None:
        parts = checked_url(self.url)
        if re.search("[{}]", parts.netloc + self.url.replace("{model}", "")):
            raise ValueError("`url` may hold only the placeholder {model}, after its host")
        for name in (*self.headers, self.credential.header if self.credential else ""):
            if name.lower() in _CONNECTION:
                raise ValueError(f"the header {name} is set by scrimp")
        query = dict(parse_qsl(parts.query, keep_blank_values=True))
        redactor = Redactor()
        fields = {"url": [unquote(self.url), query], "headers": self.headers, "body": self.body}
        for field, value in fields.items():
            for name, text in _texts(value, "", 0):
                letters = re.sub("[^a-z]", "", name.lower())
                named = _SECRET_NAME.search(letters) or (field != "body" and letters[-3:] == "key")
                if named or redactor.text(text) != text or re.match("(?i)bearer \\S+$", text):
                    raise ValueError(f"`{field}` holds a credential. {_USE_ENV}")
                if re.fullmatch(r"\$[a-zA-Z_]+", text) and text not in PLACEHOLDERS:
                    raise ValueError(f"{text[:40]} is not one of {', '.join(PLACEHOLDERS)}")
        if not {"$messages", "$prompt"} & {text for _, text in _texts(self.body, "", 0)}:
            raise ValueError("`body` must hold the value $messages or $prompt")
        if any(model.provider not in (None, self.id) for model in self.models):
            raise ValueError("a model names another provider")
        check_catalogue(self.catalogue())

    def catalogue(self) -> list[Model]:
        return [replace(model, provider=self.id) for model in self.models]


def _texts(value: object, name: str, depth: int) -> Iterator[tuple[str, str]]:
    """Every string in a JSON value, with the key that it stands under."""
    if depth > MAX_DEPTH:
        raise ValueError(f"`body` is nested more than {MAX_DEPTH} deep")
    if isinstance(value, str):
        yield name, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, key, depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, name, depth + 1)


def check_catalogue(models: Sequence[Model]) -> None:
    """Raises ValueError."""
    seen = set()
    for model in models:
        if not model.provider:
            raise ValueError(f"{model.id} needs a `provider`")
        if model.name in seen:
            raise ValueError(f"{model.name} is listed twice")
        seen.add(model.name)


def presets() -> list[Definition]:
    return msgspec.json.decode(data.read("providers.json"), type=list[Definition])


def read_definition(given: str) -> Definition:
    """`given` is JSON, or the name of a file of it."""
    return _read(given, Definition, "--definition")


def read_models(given: str) -> list[Model]:
    models: list[Model] = _read(given, Models, "--models")
    try:
        check_catalogue(models)
    except ValueError as error:
        raise _invalid("--models", str(error)) from None
    return models


def _read[T](given: str, kind: type[T], flag: str) -> T:
    inline = given.lstrip("\ufeff \t\r\n").startswith(("{", "["))
    content = os.fsencode(given) if inline else _file(given, flag)
    try:
        if len(content) > MAX_BYTES:
            raise ValueError("it is over the limit of 1 MB")
        return msgspec.json.decode(content.decode("utf-8-sig"), type=kind, strict=False)
    except BAD_DATA as error:
        raise _invalid(flag, problem_of(error, content, kind)) from None


def _file(name: str, flag: str) -> bytes:
    try:
        with open(name, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:  # It may be misquoted JSON with a key in it, so it is not repeated.
        raise ScrimpError(
            f"{flag} is neither JSON nor a readable file: {error.strerror}."
        ) from None


def _invalid(flag: str, problem: str) -> ScrimpError:
    return ScrimpError(printable(f"{flag}: {problem}. See docs/providers.md."))


def find_model(models: Sequence[Model], name: str, remedy: str = "") -> Model:
    """By `provider/id`, or by an id that only one provider has."""
    found = [m for m in models if m.name == name] or [m for m in models if m.id == name]
    if len(found) > 1:
        choices = " or ".join(model.name for model in found[:5])
        raise ScrimpError(f"Several providers have {name}. Name one, as in {choices}.")
    if not found:
        known = ", ".join(model.name for model in models[:12]) or "no models"
        problem = f"No model is named {name!r}. The catalogue has {known}."
        raise ScrimpError(printable(problem + remedy))
    return found[0]
