"""What one launched agent asks of the shared proxy."""

from msgspec import Struct

from scrimp.config.upstreams import Upstream
from scrimp.core.choices import Choices
from scrimp.system.processes import Process

#: The variables that say how to reach the internet, which each terminal brings with it.
CA_FILE_VARIABLES = (
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CODEX_CA_CERTIFICATE",
)
_PROXY_VARIABLES = ("https_proxy", "http_proxy", "all_proxy", "no_proxy")
#: Under `--ssl`, HTTPS_PROXY names this user, and this variable keeps the proxy that it replaced.
PROXY_USER, OUTER_PROXY = "scrimp-ssl", "SCRIMP_OUTER_PROXY"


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


def network_variables(env: dict[str, str]) -> dict[str, str]:
    proxies = {name: env.get(name) or env.get(name.upper(), "") for name in _PROXY_VARIABLES}
    if proxies["https_proxy"].startswith(f"http://{PROXY_USER}:"):  # We would call ourselves.
        proxies["https_proxy"] = env.get(OUTER_PROXY, "")
    trust = {name: env.get(name, "") for name in (*CA_FILE_VARIABLES, "SSL_CERT_DIR")}
    return {name: value for name, value in (proxies | trust).items() if value}
