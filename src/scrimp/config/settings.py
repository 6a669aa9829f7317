"""Every setting, and how the user's file and variables become them."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from scrimp.config.adapters import Adapters
from scrimp.config.guard import Limits
from scrimp.config.upstreams import Upstream
from scrimp.core.choices import Choices, Profile
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.core.jsonish import BAD_DATA, problem_of, toml_table
from scrimp.pricing.catalogue import Catalogue
from scrimp.pricing.refreshed import FILE_NAME
from scrimp.pricing.rules import Prices
from scrimp.system.folders import config_file, data_folder_name

MAX_FILE_BYTES = 1_000_000


class Settings(Prices, forbid_unknown_fields=True, frozen=True):
    """`scrimp init` and docs/settings.md show each description, and each example as TOML."""

    sources: Annotated[
        list[str] | None,
        Meta(
            description="The agents whose logs are read. All of them, if left out.",
            examples=['sources = ["claude", "codex"]'],
        ),
    ] = None
    log_folders: Annotated[
        dict[str, list[str]],
        Meta(
            description="More folders of logs to read, by agent.",
            examples=['log_folders.codex = ["~/backup/codex/sessions"]'],
        ),
    ] = {}
    agents: Annotated[
        dict[Literal["adapters"], Adapters],
        Meta(
            description="Other agents, described as data. See docs/sessions.md.",
            examples=['agents.adapters = [{ id = "orbit", session.dir = "~/.orbit/sessions" }]'],
        ),
    ] = {}
    refresh_prices: Annotated[
        bool, Meta(description="Let the proxy fetch prices when it meets a model that has none.")
    ] = False
    prices_url: Annotated[
        str, Meta(description="The live catalogue of prices, in OpenRouter's format.")
    ] = "https://openrouter.ai/api/v1/models"
    prices_private: Annotated[
        bool, Meta(description="Let the proxy fetch it from a private or loopback address.")
    ] = False
    timezone: Annotated[
        str,
        Meta(
            description="The zone that days are cut in, such as Asia/Tokyo. Empty is the machine's."
        ),
    ] = ""
    port: Annotated[
        int, Meta(ge=0, le=65535, description="The proxy's port. 0 takes any free one.")
    ] = 7277
    host: Annotated[
        str,
        Meta(description="The address that `serve` listens on. Any but loopback needs a token."),
    ] = "127.0.0.1"
    token: Annotated[
        str,
        Meta(description="A secret that the proxy's clients must send, of 16 characters or more."),
    ] = ""
    ssl: Annotated[
        bool, Meta(description="Also reach clients that take no base URL, as their HTTPS_PROXY.")
    ] = False
    upstreams: Annotated[
        dict[str, str | Upstream],
        Meta(
            description="Gateways and local models, by name. The providers' own APIs are built in.",
            examples=['upstreams.ollama = "http://127.0.0.1:11434/v1"'],
        ),
    ] = {}
    agent: Annotated[
        str, Meta(description="The command that `scrimp run` starts when given none.")
    ] = "claude"
    profile: Annotated[
        Profile,
        Meta(
            description="What may change: `observe` nothing, `safe` cache markers, `lean` text too."
        ),
    ] = "safe"
    cache_markers: Annotated[
        bool, Meta(description="Let the proxy add cache markers and lengthen their lifetime.")
    ] = True
    tool_compression: Annotated[
        bool, Meta(description="Under `lean`, shorten and clear tool results.")
    ] = True
    keep_docstrings: Annotated[
        bool, Meta(description="Skeletons keep docstrings, and comments outside bodies.")
    ] = False
    keep_class_attrs: Annotated[bool, Meta(description="Skeletons keep class attributes.")] = True
    semantic_model: Annotated[
        str,
        Meta(description="The folder of a model that finds active files. See docs/skeletons.md."),
    ] = ""
    keep_warm: Annotated[
        bool, Meta(description="With an API key, pay to refresh an idle cache while that pays.")
    ] = False
    read_warn_tokens: Annotated[
        int, Meta(ge=0, description="A hook warns of reading a file this large whole. 0 is never.")
    ] = 10_000
    read_block: Annotated[
        bool, Meta(description="Refuse such a read instead. A range of lines can still be read.")
    ] = False
    expired_warn_tokens: Annotated[
        int, Meta(ge=0, description="A hook says when a cache this large has expired. 0 is never.")
    ] = 50_000
    auto_handoff: Annotated[
        bool, Meta(description="Hooks save a handoff before a compaction, and offer it at a start.")
    ] = True
    redact: Annotated[
        list[str],
        Meta(
            description="RE2 patterns of your own secrets, redacted beside the built-in ones.",
            examples=["redact = ['acme_[0-9a-f]{32}']"],
        ),
    ] = []
    guard: Annotated[
        Limits,
        Meta(
            description="Budgets and other limits, and which of them block. See docs/guard.md.",
            examples=['guard = { day_usd = 25, block = ["day", "secret"] }'],
        ),
    ] = Limits()
    team_url: Annotated[
        str, Meta(description="The team ledger, as a postgresql:// address. See docs/team.md.")
    ] = ""
    team_auto_push: Annotated[
        bool, Meta(description="The stop hook pushes to the team ledger, in the background.")
    ] = False
    warn_pct: Annotated[
        float, Meta(ge=0, le=100, description="Context and quota turn yellow from this percentage.")
    ] = 60
    crit_pct: Annotated[
        float, Meta(ge=0, le=100, description="Context and quota turn red above this percentage.")
    ] = 80
    color: Annotated[
        bool, Meta(description="Colour in the status line. NO_COLOR also turns it off.")
    ] = True
    stale_after_s: Annotated[
        int,
        Meta(
            ge=0,
            description="After this many seconds, the status line says how long it has been idle.",
        ),
    ] = 120
    status_dirs: Annotated[
        list[str] | None,
        Meta(
            description="Folders for the status files. `status` in the data folder, if left out.",
            examples=['status_dirs = ["~/.tokensniff/status"]'],
        ),
    ] = None
    max_sessions: Annotated[
        int, Meta(ge=1, le=10_000, description="How many conversations totals.json lists.")
    ] = 50

    def __post_init__(self) -> None:
        if self.redact:
            from scrimp.shrink.secret_rules import user_rules

            user_rules(self.redact)

    def choices(self) -> Choices:
        return Choices(*(getattr(self, name) for name in Choices.__struct_fields__))

    def catalogue(self) -> Catalogue:
        return Catalogue(
            Prices(self.prices, self.aliases), os.path.join(data_folder_name(), FILE_NAME)
        )


_TABLES = ("agents", "guard", "prices", "aliases", "log_folders", "upstreams")
_LISTS = ("sources", "status_dirs")


def load_settings() -> Settings:
    values = _from_file()
    if values:
        checked_settings(values, str(config_file()))
    for name, value in _from_variables(os.environ).items():
        checked_settings({name: value}, f"SCRIMP_{name.upper()}")
        values[name] = value
    return checked_settings(values, "settings") if values else Settings()


def checked_settings(values: dict[str, Any], origin: str) -> Settings:
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        problem = printable(problem_of(error, kind=Settings))
        raise ScrimpError(f"{origin}: {problem}. See docs/settings.md.") from None


def _from_variables(environ: Mapping[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name in Settings.__struct_fields__:
        if name not in _TABLES and (text := environ.get(f"SCRIMP_{name.upper()}")):
            words = [word.strip() for word in text.split(",") if word.strip()]
            values[name] = words if name in _LISTS else text
            if name == "redact":  # a pattern may hold commas
                values[name] = [line for line in text.splitlines() if line]
    return values


def _from_file() -> dict[str, Any]:
    path = config_file()
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not os.environ.get("SCRIMP_CONFIG"):
            return {}
        raise ScrimpError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise ScrimpError(f"{path} is over the 1 MB limit for a settings file.")
    try:
        return toml_table(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ScrimpError(f"{path} is not UTF-8. Save it as UTF-8, as TOML requires.") from None
    except BAD_DATA as error:
        foreign = path.suffix.lower() in (".json", ".yaml", ".yml")
        remedy = " `scrimp import FILE` converts tokensniff's and TokenTamer's." * foreign
        raise ScrimpError(f"{path} is not valid TOML: {error}.{remedy}") from None
