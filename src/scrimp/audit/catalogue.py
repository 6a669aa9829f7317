"""The agents that a repository is audited for."""

from collections.abc import Collection, Sequence

import msgspec

from scrimp import data
from scrimp.audit.trees import Tree
from scrimp.config.adapters import Adapter, repository_adapters
from scrimp.core.errors import ScrimpError


def catalogue(tree: Tree, users: Sequence[Adapter]) -> list[Adapter]:
    """The user's adapter replaces a built-in one of its name. A repository's replaces none."""
    built_in = msgspec.json.decode(data.read("instructions.json"), type=list[Adapter])
    known = {each.id: each for each in (*built_in, *users) if each.instruction_files}
    added = [each for each in repository_adapters(tree.root) if each.id not in known]
    return [*known.values(), *(each for each in added if each.instruction_files)]


def chosen(
    adapters: list[Adapter], tree: Tree, named: Sequence[str] | None, used: Collection[str]
) -> list[Adapter]:
    """Those that are named, or else those that the ledger or the repository shows to be in use."""
    if not named:
        return [each for each in adapters if each.id in used or _detected(each, tree)]
    known = [each.id for each in adapters]
    if unknown := [name for name in named if name not in (*known, "all")]:
        raise ScrimpError(f"Unknown agent {unknown[0]!r}. Choose from all, {', '.join(known)}.")
    return [each for each in adapters if each.id in named or "all" in named]


def _detected(adapter: Adapter, tree: Tree) -> bool:
    signs = adapter.detect or [row.pattern for row in adapter.instruction_files]
    return any(tree.matching(sign.replace("\\", "/").removeprefix("./")) for sign in signs)
