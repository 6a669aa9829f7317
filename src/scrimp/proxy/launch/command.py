"""Points any program at the proxy, through the variables that the official SDKs read."""

from pathlib import Path

from scrimp.proxy.launch.plan import Launch, Plan

#: For each upstream, the variables that name its base URL. The first that is set is the user's.
VARIABLES: dict[str, tuple[str, ...]] = {
    "anthropic": ("ANTHROPIC_BASE_URL",),
    "openai": ("OPENAI_BASE_URL",),
    "gemini": ("GOOGLE_GEMINI_BASE_URL",),
}


def plan(given: Launch, variables: dict[str, tuple[str, ...]] = VARIABLES) -> Plan:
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
