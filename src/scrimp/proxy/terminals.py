"""What one launched agent asks of the shared proxy."""

from msgspec import Struct

from scrimp.config.upstreams import Upstream
from scrimp.core.choices import Choices
from scrimp.system.processes import Process

#: Stands in a base URL for the terminal that is made from the proxy's own settings.
DEFAULT_ID = "_"


class Terminal(Struct):
    """Its id is a secret, and stands in its base URL: `/t/<id>/<upstream>`.

    Requests that name no terminal get one made from the proxy's own settings. After
    `/t/<id>/t/<other>`, the other says where a request goes, and the first still says whose it is.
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
