"""A client's side of `--ssl`: the variables that send it to the proxy, and make it trust ours."""

import os
import re
import secrets
import shlex
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from xxhash import xxh3_64_hexdigest

from scrimp.config.upstreams import OFFICIAL
from scrimp.core.errors import ScrimpError
from scrimp.system.company import (
    CA_FILE_VARIABLES,
    OUTER_PROXY,
    PROXY_USER,
    covers,
    network_variables,
    no_proxy_entries,
)
from scrimp.system.files import file_lock, write_atomically
from scrimp.system.folders import data_folder

#: The only hosts whose traffic is read, each with the name of its upstream.
HOSTS = {urlsplit(url).netloc: name for name, url in OFFICIAL.items()}

_TRUST_VARIABLES = (*CA_FILE_VARIABLES, "CURL_CA_BUNDLE")
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def ssl_folder() -> Path:
    return data_folder() / "ssl"


@contextmanager
def ssl_files() -> Iterator[None]:
    """One process at a time may change them."""
    try:
        with file_lock(ssl_folder() / "lock"):
            yield
    except OSError as error:
        raise ScrimpError(f"--ssl cannot use {ssl_folder()}: {error.strerror}.") from None


def own_password() -> str:
    """For a `serve` that has no token. It is kept, so that clients outlive a restart."""
    path = ssl_folder() / "password"
    with ssl_files():
        if not path.exists() or not path.stat().st_size:
            write_atomically(path, secrets.token_hex(16).encode())
        return path.read_text().strip()


def instructions(proxy_url: str, token: str) -> str:
    """Lines for a shell. A service's output is logged, so they hold no secret of the user's."""
    variables = client_variables(proxy_url, "TOKEN" if token else own_password(), dict(os.environ))
    if "@" in variables.get(OUTER_PROXY, ""):
        del variables[OUTER_PROXY]
    lines = [
        "$env:{} = '{}'".format(name, value.replace("'", "''"))
        if os.name == "nt"
        else f"export {name}={shlex.quote(value)}"
        for name, value in variables.items()
    ]
    hint = ", with your token in place of TOKEN" if token else ""
    return "\n".join([f"# Set these where the client runs{hint}:", *lines])


def client_variables(proxy_url: str, password: str, env: dict[str, str]) -> dict[str, str]:
    """What to add to `env`."""
    bundle = _write_bundle(
        [os.path.abspath(env[name]) for name in _TRUST_VARIABLES if env.get(name)]
    )
    network = network_variables(env)
    # The proxy still obeys the user's whole list, so a provider on it is still reached directly.
    direct = [
        entry
        for entry in no_proxy_entries(network)
        if not any(covers(entry, host, 443) for host in HOSTS)
    ]
    proxies = {
        "HTTPS_PROXY": proxy_url.replace("//", f"//{PROXY_USER}:{password}@"),
        "NO_PROXY": ",".join(dict.fromkeys([*direct, "localhost", "127.0.0.1"])),
    }
    return {
        **proxies,
        **{name.lower(): value for name, value in proxies.items()},
        **({OUTER_PROXY: network["https_proxy"]} if "https_proxy" in network else {}),
        "NODE_USE_ENV_PROXY": "1",
        **dict.fromkeys(_TRUST_VARIABLES, str(bundle)),
    }


def _write_bundle(own_files: list[str]) -> Path:
    """Most of the variables replace what a client trusts, so the bundle holds everything."""
    import certifi

    from scrimp.proxy.authority import Authority

    system = ssl.create_default_context()
    texts = [Authority().certificate, *map(ssl.DER_cert_to_PEM_cert, system.get_ca_certs(True))]
    for file in dict.fromkeys((certifi.where(), *_SYSTEM_BUNDLES, *own_files)):
        with suppress(OSError):
            if file in own_files:  # One damaged certificate makes a client drop the whole bundle.
                system.load_verify_locations(file)
            texts.append(Path(file).read_text("latin-1"))
    certificates = dict.fromkeys(_CERTIFICATE.findall("".join(texts)))
    path = ssl_folder() / f"bundle-{xxh3_64_hexdigest(ascii(own_files).encode())[:8]}.pem"
    with ssl_files():
        write_atomically(path, "".join(f"{text}\n" for text in certificates).encode())
    return path
