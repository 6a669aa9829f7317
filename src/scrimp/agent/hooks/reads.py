"""Before a tool: warns of reading a large file whole, or refuses it."""

from scrimp.agent.hooks.event import Answer, Event
from scrimp.agent.hooks.wishes import wishes
from scrimp.guard.excerpts import to_read
from scrimp.system.folders import stamp

_RANGES = ("limit", "end_line", "pages")
#: Only a file of this many bytes a token is looked into. Dense data comes close to it.
_LEAST_BYTES_PER_TOKEN = 1.5


def handle(event: Event) -> Answer | None:
    if not (read := to_read(event.fields)) or not (found := stamp(read.path)):
        return None
    if any(map(event.table("tool_input").get, _RANGES)):
        return None
    if not 0 < wishes().read_warn_tokens * _LEAST_BYTES_PER_TOKEN <= found[1]:
        return None

    from scrimp.agent.hooks.read_cost import judge_read

    return judge_read(event, read, found[1])
