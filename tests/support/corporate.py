"""A company's network on loopback: its own certificate authority, and its CONNECT proxy."""

import selectors
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import suppress

import pytest


class PrivateAuthority:
    def __init__(self, folder):
        self.folder, self.file = folder, folder / "company.pem"
        self._issue("company", "-addext", "keyUsage=critical,keyCertSign")

    def server_context(self, *hosts):
        names = ",".join(f"{'IP' if host[0].isdigit() else 'DNS'}:{host}" for host in hosts)
        signer = ("-CA", "company.pem", "-CAkey", "company.key")
        extensions = ("-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE")
        self._issue("host", *signer, *extensions)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "host.pem", self.folder / "host.key")
        return context

    def _issue(self, name, *more):
        argv = ("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
        files = ("-nodes", "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem")
        try:
            subprocess.run([*argv, *files, *more], cwd=self.folder, check=True, capture_output=True)
        except FileNotFoundError:
            pytest.skip("needs openssl")


class CorporateProxy(socketserver.ThreadingTCPServer):
    """Leads each name in `ports` to a loopback port, and answers 403 for any other."""

    daemon_threads = True

    def __init__(self, ports):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.ports, self.asked, self.logins = ports, [], []
        self.url = f"http://127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        target = self.rfile.readline().decode().split()[1]
        self.server.asked.append(target)
        while line := self.rfile.readline().decode().strip():
            if line.lower().startswith("proxy-authorization:"):
                self.server.logins.append(line.split()[-1])
        if not (port := self.server.ports.get(target.rpartition(":")[0])):
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n")
            return
        with (
            socket.create_connection(("127.0.0.1", port)) as far,
            selectors.DefaultSelector() as selector,
            suppress(OSError),
        ):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            selector.register(far, selectors.EVENT_READ, self.connection)
            selector.register(self.connection, selectors.EVENT_READ, far)
            while data := (ready := selector.select()[0][0]).fileobj.recv(65536):
                ready.data.sendall(data)
