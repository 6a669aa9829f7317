"""Before a tool: warns of reading a large file whole, or refuses it."""

import os

from scrimp.agent.hooks.event import Answer, Event
from scrimp.agent.hooks.wishes import wishes
from scrimp.agent.status_sources import stamp

_READERS = ("Read", "read_file")
_RANGES = ("limit", "end_line", "pages")
#: Only a file of this many bytes a token is looked into. Dense data comes close to it.
_LEAST_BYTES_PER_TOKEN = 1.5


def handle(event: Event) -> Answer | None:
    given = event.table("tool_input")
    if event.text("tool_name") not in _READERS or any(map(given.get, _RANGES)):
        return None
    path = os.path.join(event.text("cwd"), os.path.expanduser(str(given.get("file_path"))))
    if not (found := stamp(path)):
        return None
    if not 0 < wishes().read_warn_tokens * _LEAST_BYTES_PER_TOKEN <= found[1]:
        return None

    from scrimp.agent.hooks.read_cost import judge_read

    return judge_read(event, path, found[1])
