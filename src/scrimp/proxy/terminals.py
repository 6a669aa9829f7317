"""What one launched agent asks of the shared proxy."""

from msgspec import Struct

from scrimp.config.upstreams import Upstream
from scrimp.core.choices import Choices
from scrimp.system.processes import Process


class Terminal(Struct):
    """Its id is a secret, and stands in its base URL: `/t/<id>/<upstream>`.

    Requests that name no terminal get one made from the proxy's own settings.
    """

    id: str = ""
    upstreams: dict[str, Upstream] = {}
    network: dict[str, str] = {}
    agent: str = ""
    project: str = ""
    label: str = ""
    processes: list[Process] = []  # it has left when none of these is alive
    choices: Choices = Choices()
    intercepted: dict[str, Upstream] = {}  # with `--ssl`, where the providers' own hosts lead
