"""Which commands count as validation, and so run unasked."""

import os
import re
import shlex

from scrimp.core.errors import ScrimpError

#: What a shell would act on. Single quotes hide all of it, and double quotes most.
_QUOTED = re.compile(r"""'[^'\n]*'|"[^"$`\\\n]*\"""")
_SHELL = re.compile(r"""[;&|<>()$`*?\[\]{}~!#%^'"\r\n]""").search
_SCRIPT = r"(?:test|tests|lint|check|typecheck|type-check|build|verify)(?:[:-][\w:-]+)?"
_RECOGNISED = re.compile(
    rf"""(?:(?:uv|poetry|pdm|pipenv)\ run\ |bundle\ exec\ |npx\ |pnpm\ exec\ )?
    (?:(?:(?:python[\d.]*|py)\ -m\ )?
        (?:pytest|unittest|mypy|pyright|flake8|pylint|tox|nox|ruff\ check|ruff\ format\ --check)
      |jest|vitest|mocha|eslint|tsc|rspec|rubocop|phpunit|ctest|shellcheck|node\ --test
      |(?:npm|pnpm|yarn|bun)\ (?:run\ )?{_SCRIPT}
      |cargo\ (?:test|check|clippy|build|nextest\ run|fmt\ --check)|go\ (?:test|vet|build)
      |golangci-lint\ run|(?:dotnet|swift|bazel)\ (?:test|build)|(?:deno|mix|dart|flutter)\ test
    )(?:\ .*)?
    # Any further word would be another target.
    |(?:make|just|rake|mvnw?|gradlew?|sbt)(?:\ -(?:j\d*|q|s|k|B))*(?:\ {_SCRIPT})+
    """,
    re.X,
).fullmatch
#: Options that name another program to run, or that rewrite the source.
_OVERREACH = re.compile(r"--?(?:exec|toolexec|vettool|script-shell|fix|write)(?:=|$)").match
_REMEDY = "Add --force to run it in a shell, with your permissions."


def words_of(command: str) -> list[str]:
    """Of one recognised command, to be run with no shell. Anything else is refused."""
    command = command.strip()
    if found := _SHELL(_QUOTED.sub("", command)):
        raise ScrimpError(f"The command has shell syntax ({found[0]!r}). {_REMEDY}")
    try:
        words = shlex.split(command.replace("\\", "/") if os.name == "nt" else command)
    except ValueError:
        words = []
    program = re.sub(r"\.(exe|cmd|bat)$", "", os.path.basename(words[0])) if words else ""
    plain = " ".join(word.replace(" ", "_") for word in (program, *words[1:]))
    if not _RECOGNISED(plain) or "=" in "".join(words[:1]) or any(map(_OVERREACH, words)):
        raise ScrimpError(f"That is not a test, lint or build command that scrimp knows. {_REMEDY}")
    return words


def in_shell(command: str) -> list[str]:
    return ["cmd", "/d", "/c", command] if os.name == "nt" else ["sh", "-c", command]
