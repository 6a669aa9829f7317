"""The proxy inside the test's own process, where its clock can be moved."""

import time
from contextlib import contextmanager

import scrimp
from scrimp.config.settings import Settings

from .proxy import Sender


class Clock:
    def __init__(self, monkeypatch):
        self.ahead, real = 0, time.time
        monkeypatch.setattr(time, "time", lambda: real() + self.ahead)

    def pause(self, minutes):
        self.ahead += minutes * 60


@contextmanager
def proxying(api, **settings):
    upstreams = dict.fromkeys(("anthropic", "openai", "chatgpt", "gemini"), api.url)
    with scrimp.start_proxy(upstreams=upstreams, settings=Settings(**settings)) as proxy:
        sender = Sender()
        sender.port = int(proxy.url.rpartition(":")[2])
        yield sender
