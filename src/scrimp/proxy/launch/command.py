"""Points any program at the proxy, through the variables that the official SDKs read."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scrimp.proxy.launch.files import read_text
from scrimp.proxy.launch.plan import Launch, Plan, Unproxied

#: For each upstream, the variables that name its base URL. The first that is set is the user's.
VARIABLES: dict[str, tuple[str, ...]] = {
    "anthropic": ("ANTHROPIC_BASE_URL",),
    "openai": ("OPENAI_BASE_URL",),
    "gemini": ("GOOGLE_GEMINI_BASE_URL",),
}
#: LiteLLM and LangChain read this too, and `OPENAI_BASE_URL` would hide it from some of them.
_OLDER = "OPENAI_API_BASE"
_REDIRECTS = re.compile(
    r"^[ \t]*(?:export\s+)?"
    rf"((?:ANTHROPIC|OPENAI|GOOGLE_GEMINI)_BASE_URL|{_OLDER}|(?:HTTPS?|ALL)_PROXY)"
    r"""[ \t]*[=:][ \t]*["']?[^\s"'#]""",
    re.I | re.M,
).findall
_TEMPLATES = (".example", ".sample", ".template", ".dist")


def plan(given: Launch) -> Plan:
    check_env_files(given)
    older = given.env.get(_OLDER) and not given.env.get("OPENAI_BASE_URL")
    return by_variables(given, VARIABLES | {"openai": (_OLDER,)} if older else VARIABLES)


def check_env_files(given: Launch) -> None:
    """Our variables would beat such a file, and take a gateway's key to the provider.

    Nothing says whether the program loads the file, so its host cannot become the upstream either.
    """
    for path in _env_files(given.argv):
        for name in _REDIRECTS(read_text(path)):
            if name.upper() not in given.env and name not in given.env:
                reason = f"{path} sets {name}. Export it to have the requests metered"
                raise Unproxied(reason, *VARIABLES)


def _env_files(argv: list[str]) -> Iterator[Path]:
    """Those on the command line, and in or above the working folder and the script's."""
    named = [Path(word.rpartition("=")[2]).absolute() for word in argv]
    yield from (path for path in named if ".env" in path.name)
    starts = [Path.cwd(), *(path.parent for path in named)]
    for folder in dict.fromkeys(f for start in starts for f in (start, *start.parents)):
        with suppress(OSError):
            yield from (path for path in folder.glob(".env*") if path.suffix not in _TEMPLATES)


def by_variables(given: Launch, variables: dict[str, tuple[str, ...]]) -> Plan:
    def launch(urls: dict[str, str], _folder: Path) -> Launch:
        ours = {
            name: urls[upstream]
            for upstream, names in variables.items()
            for name in names
            if name == names[-1] or given.env.get(name)
        }
        return Launch(given.argv, given.env | ours)

    bases = {
        upstream: next(filter(None, map(given.env.get, names)), "")
        for upstream, names in variables.items()
    }
    return Plan(bases, launch)
