"""Reduces a model's name on a cloud or a gateway to its maker's name."""

import re

_BEDROCK = re.compile(r"(?:([a-z-]+)\.)?anthropic\.(claude-.+?)(?:-v\d+(?::\w+)*)?")
_VERSION = re.compile(r"(?<![\d.])\d{1,2}(?:[.-]\d{1,2})?(?!\d)")
#: After a listed name, these make it another model, a free route to it, or one of Ollama's copies.
_ANOTHER = re.compile(r"-(?:lite|image|live|audio|distill)\b|:(?:free|latest|[\d.]+b)\b")
_RUN_LOCALLY = ("ollama/", "ollama_chat/", "lmstudio/", "lm_studio/", "hosted_vllm/", "local/")


def without_window(model: str) -> str:
    """Claude Code adds `[1m]` to ask for the long window, and providers never echo it."""
    return model.removesuffix("[1m]")


def plain_name(model: str) -> tuple[str, list[str]]:
    """The maker's name for a model, and the tiers that the longer name implied."""
    name, tiers = without_window(model.lower()), []
    if name.startswith(_RUN_LOCALLY):
        return name, []
    name = name.rpartition("/")[2].removeprefix("anthropic:")
    if bedrock := _BEDROCK.fullmatch(name):
        region, name = bedrock.groups()
        if region != "global":
            tiers.append("gov" if region == "us-gov" else "regional")
    if name.startswith("claude-"):
        name = name.removesuffix("@default").removesuffix("@latest").replace("@", "-")
        if name.endswith("-fast"):
            name = name.removesuffix("-fast")
            tiers.append("fast")
    return name, tiers


def same_model(name: str, listed: str) -> bool:
    """The catalogue matches by prefix, which would price `claude-opus-4-10` as Opus 4.1."""

    def version(text: str) -> str | None:
        found = _VERSION.search(text)
        return found and found[0].replace(".", "-").removesuffix("-0")

    if name.startswith(listed) and _ANOTHER.search(name, len(listed)):
        return False
    return not name.startswith("claude-") or version(name) in (None, version(listed))
