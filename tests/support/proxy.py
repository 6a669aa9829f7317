"""A real `scrimp serve` on a free port, and a plain client for it."""

import http.client
import json
import re
import subprocess
import time
from contextlib import contextmanager

ANTHROPIC_HEADERS = {
    "content-type": "application/json",
    "anthropic-version": "2023-06-01",
    "x-api-key": "sk-ant-made-up",
}


def message_request(text="hi", **fields):
    messages = [{"role": "user", "content": text}]
    body = {"model": "claude-opus-5-6", "max_tokens": 9, "stream": True, "messages": messages}
    return json.dumps(body | fields).encode()


def eventually(probe, seconds=20):
    """The first true value of `probe()`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Sender:
    port = 0

    def open(self, body=None, path="/v1/messages", headers=ANTHROPIC_HEADERS, method="POST"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        body = message_request() if body is None and method == "POST" else body
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        response.connection = connection
        return response

    def send(self, *args, **options):
        """The response, with all of its `body`."""
        response = self.open(*args, **options)
        response.body = response.read()
        response.connection.close()
        return response


class Served(Sender):
    def __init__(self, process):
        self.process = process
        said = process.stderr.readline()
        found = re.search(r"listening on (http://\S+:(\d+))", said)
        assert found, said + process.stderr.read()
        self.url, self.port = found[1], int(found[2])

    def stop(self):
        """It drains, so afterwards everything is in the ledger."""
        self.process.terminate()
        _, self.stderr = self.process.communicate(timeout=60)


@contextmanager
def serving(home, *args, env=None, **upstreams):
    flags = [f"--upstream={name}={url}" for name, url in upstreams.items()]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    process = home.start("serve", "--port", "0", *flags, *args, env=env, **quiet)
    try:
        served = Served(process)
        yield served
        if process.returncode is None:
            served.stop()
        assert (process.returncode, "Traceback" in served.stderr) == (0, False), served.stderr
    finally:
        process.kill()
        process.wait()


def exchanges(home):
    """What the proxy noted of each request, in order."""
    rows = home.sql("SELECT exchange FROM observations WHERE exchange != '' ORDER BY id")
    return [json.loads(exchange) for (exchange,) in rows]


def entry_names(home):
    """The kind, name and detail of everything that entered any context."""
    rows = home.sql("SELECT entries FROM turns")
    return {(e[0], e[2], e[3]) for (entries,) in rows for e in json.loads(entries)}
