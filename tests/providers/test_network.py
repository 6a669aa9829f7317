"""The resolver and the connector are fakes throughout, so no packet leaves."""

import io
import json
import socket

import pytest
from click.testing import CliRunner

from scrimp.cli.main import cli
from scrimp.core.errors import ScrimpError
from scrimp.system import network
from scrimp.system.network import Client
from support.catalogues import ACME

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nhi"
PRIVATE = ["127.0.0.1", "::1", "10.1.2.3", "192.168.0.9", "100.64.0.1", "fd12::1", "fec0::1"]
FORBIDDEN = [
    *("169.254.169.254", "169.254.0.1", "fe80::1", "fd00:ec2::254", "100.100.100.200"),
    *("168.63.129.16", "0.0.0.0", "::", "224.0.0.1", "255.255.255.255", "::169.254.169.254"),
    *("::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::", "fd00:ec2::254%1"),
]


def redirect(to):
    return b"HTTP/1.1 307 Moved\r\nlocation: %s\r\n\r\n" % to.encode()


class FakeNetwork:
    """Gives the next answer to each lookup, and the next reply to each connection."""

    def __init__(self, *answers, replies=()):
        self.answers, self.replies = list(answers), list(replies)
        self.asked, self.dialled, self.sent = [], [], b""

    def client(self, allow=True, private=True):
        return Client(allow, private, self.resolve, self.connect)

    def resolve(self, host, port):
        self.asked.append(host)
        return self.answers.pop(0)

    def connect(self, address, port):
        self.dialled.append((address, port))
        if not self.replies:
            raise ConnectionRefusedError("nobody is there")
        return self

    def sendall(self, data):
        self.sent += data

    def makefile(self, mode):
        return io.BufferedReader(io.BytesIO(self.replies.pop(0)))

    def settimeout(self, seconds):
        pass

    def close(self):
        pass


def refusal(client, url="https://api.example.test/v1"):
    with pytest.raises(ScrimpError) as raised:
        client.get(url, 5)
    return str(raised.value)


def test_without_the_flag_not_even_a_name_is_looked_up():
    fake = FakeNetwork()
    assert "--allow-network" in refusal(fake.client(allow=False)) and not fake.asked


@pytest.mark.parametrize("address", [*PRIVATE, "::ffff:10.0.0.1", "64:ff9b::10.0.0.1"])
def test_a_private_address_needs_the_second_flag(address):
    fake = FakeNetwork(["93.184.216.34", address], [address])
    assert "--allow-private-network" in refusal(fake.client(private=False)) and not fake.dialled
    assert "nobody is there" in refusal(fake.client()) and fake.dialled == [(address, 443)]


@pytest.mark.parametrize("address", FORBIDDEN)
def test_no_flag_permits_link_local_or_metadata_addresses(address):
    fake = FakeNetwork(["93.184.216.34", address])
    literal = f"[{address}]" if ":" in address else address
    for url in ("https://api.example.test/", f"https://{literal}/"):
        assert "never calls" in refusal(fake.client(), url)
    assert not fake.dialled


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("http://api.example.test/", "needs https"),
        ("http://10.0.0.1/", "needs https"),
        ("http://localhost/", "needs https"),  # here it does not resolve to loopback
        ("https://Metadata.Google.Internal./", "never calls"),
        ("https://me:pw@api.example.test/", "user name"),
        ("file:///etc/hosts", "must start with https"),
        ("https://api.example.test/a\r\nb: c", "percent-encoded"),
        ("https://api.example.test:99999/", "Refused"),
    ],
)
def test_a_url_is_refused(url, why):
    fake = FakeNetwork(["10.0.0.1"])
    assert why in refusal(fake.client(), url) and not fake.dialled


def test_the_addresses_that_were_judged_are_the_ones_dialled():
    fake = FakeNetwork(["2606:2800::1", "93.184.216.34"], ["169.254.169.254"])
    refusal(fake.client(private=False))
    assert fake.dialled == [("2606:2800::1", 443), ("93.184.216.34", 443)] and len(fake.asked) == 1


def test_a_name_is_judged_before_a_proxy_is_asked_for_it(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy.example.test:3128")
    fake = FakeNetwork(["10.0.0.1"])
    assert "--allow-private-network" in refusal(fake.client(private=False)) and not fake.dialled


def test_each_redirect_is_judged_and_their_number_is_limited():
    here = ["127.0.0.1"]
    fake = FakeNetwork(here, here, replies=[redirect("/b?c=d"), OK])
    assert fake.client().get("http://localhost/a", 5).body == b"hi" and b"GET /b?c=d " in fake.sent
    fake = FakeNetwork(here, ["169.254.169.254"], replies=[redirect("https://x.example.test/")])
    assert "never calls" in refusal(fake.client(), "http://localhost/") and len(fake.dialled) == 1
    fake = FakeNetwork(*[here] * 9, replies=[redirect("/")] * 9)
    assert "over 3 times" in refusal(fake.client(), "http://localhost/")


def test_a_credential_never_follows_a_redirect():
    fake = FakeNetwork(["127.0.0.1"], ["127.0.0.1"], replies=[redirect("/elsewhere"), OK])
    with pytest.raises(ScrimpError, match="never followed"):
        fake.client().post("http://localhost/", {"x-api-key": "made-up"}, b"{}", 5)
    assert fake.sent.count(b"made-up") == len(fake.dialled) == 1


@pytest.mark.parametrize(
    ("reply", "why"),
    [(OK[:-1], "incomplete"), (b"hello", "broken"), (b"HTTP/1.0 200 OK\r\n\r\n123456", "limit")],
)
def test_a_bad_reply_is_one_line(reply, why, monkeypatch):
    monkeypatch.setattr(network, "MAX_REPLY_BYTES", 5)
    assert why in refusal(FakeNetwork(["::1"], replies=[reply]).client(), "http://localhost/")


@pytest.mark.parametrize(
    "words",
    [
        *(["prices", name] for name in ("check", "update", "discover")),
        ["invoke", "--definition", json.dumps(ACME), "--model", "frontier-x", "--prompt", "hi"],
    ],
)
def test_every_live_command_needs_each_flag(words, monkeypatch):
    fake = FakeNetwork()
    monkeypatch.setenv("ACME_API_KEY", "made-up")
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", ("10.0.0.1", 443))])
    monkeypatch.setattr(socket, "create_connection", fake.connect)
    for given, missing in (
        ("--allow-private-network", "--allow-network"),
        ("--allow-network", "--allow-private-network"),
    ):
        result = CliRunner().invoke(cli, [*words, given])
        assert result.exit_code == 1 and f"Add {missing} " in result.stderr
    assert not fake.dialled
