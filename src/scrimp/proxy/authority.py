"""The local certificate authority of `--ssl`. It can vouch only for the providers' hosts."""

import ssl
import tempfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_network
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from scrimp.proxy.interception import HOSTS, ssl_files, ssl_folder
from scrimp.system.files import write_atomically

LIFETIME = timedelta(days=3 * 365)
RENEW_WITH = timedelta(days=2 * 365)  # so much, because a running server keeps what it handed out
HOST_LIFETIME = timedelta(days=30)

Key = ec.EllipticCurvePrivateKey

_PEM = serialization.Encoding.PEM
_NAME = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "scrimp local authority")])
_FOR_SERVERS = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
_CONSTRAINTS = x509.NameConstraints(
    [x509.DNSName(host) for host in HOSTS],
    [x509.IPAddress(ip_network(every)) for every in ("0.0.0.0/0", "::/0")],
)


class Authority:
    """Loads it, and makes or renews it first if need be."""

    def __init__(self, now: datetime | None = None) -> None:
        self._now = now or datetime.now(UTC)
        path = ssl_folder() / "authority.pem"
        with ssl_files():
            key = certificate = None
            with suppress(FileNotFoundError, ValueError):
                key = serialization.load_pem_private_key(saved := path.read_bytes(), None)
                certificate = x509.load_pem_x509_certificate(saved)
            # A renewal keeps the key, so agents that hold the older certificate carry on.
            self._key = key if isinstance(key, Key) else _new_key()
            if not certificate or not self._will_do(certificate):
                certificate = self._own_certificate()
                write_atomically(path, _private(self._key) + certificate.public_bytes(_PEM))
        self.certificate = certificate.public_bytes(_PEM).decode()

    def server_context(self, host: str) -> ssl.SSLContext:
        key = _new_key()
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        certificate = (
            self._draft(key, HOST_LIFETIME)
            .subject_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, host)]))
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
            .add_extension(issuer, critical=False)
            .sign(self._key, hashes.SHA256())
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        with tempfile.TemporaryDirectory(dir=ssl_folder()) as folder:  # `ssl` reads only files.
            path = Path(folder, "host.pem")
            write_atomically(path, _private(key) + certificate.public_bytes(_PEM))
            context.load_cert_chain(path)
        return context

    def _will_do(self, certificate: x509.Certificate) -> bool:
        begins, ends = certificate.not_valid_before_utc, certificate.not_valid_after_utc
        constrained = any(extension.value == _CONSTRAINTS for extension in certificate.extensions)
        return constrained and begins <= self._now <= ends - RENEW_WITH

    def _own_certificate(self) -> x509.Certificate:
        signs_certificates = x509.KeyUsage(*[False] * 5, True, True, False, False)  # type: ignore[call-arg]
        return (
            self._draft(self._key, LIFETIME)
            .subject_name(_NAME)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signs_certificates, critical=True)
            .add_extension(_CONSTRAINTS, critical=True)
            .sign(self._key, hashes.SHA256())
        )

    def _draft(self, key: Key, lifetime: timedelta) -> x509.CertificateBuilder:
        identifier = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        return (
            x509.CertificateBuilder()
            .issuer_name(_NAME)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(self._now - timedelta(days=1))
            .not_valid_after(self._now + lifetime)
            .add_extension(identifier, critical=False)
            .add_extension(_FOR_SERVERS, critical=False)
        )


def _new_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


def _private(key: Key) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
