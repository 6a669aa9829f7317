"""A stand-in agent: for each line of input it sends a request, and prints the reply's status."""

import http.client
import json
import os
import sys
from urllib.parse import urlsplit

base = urlsplit(os.environ.get("ANTHROPIC_BASE_URL", ""))
print(json.dumps({"pid": os.getpid(), "port": base.port, "env": dict(os.environ)}), flush=True)
for text in sys.stdin:
    body = {"model": "claude-opus-5-6", "messages": [{"role": "user", "content": text}]}
    try:
        connection = http.client.HTTPConnection(base.hostname, base.port)
        connection.request("POST", f"{base.path}/v1/messages", json.dumps(body), {"x-api-key": "k"})
        response = connection.getresponse()
        response.read()
        print(response.status, flush=True)
    except OSError:
        print(0, flush=True)
