"""Reads a reply as the proxy does, whole or in pieces."""

import gzip
import json
from compression import zstd
from itertools import pairwise

import brotli
from hypothesis import strategies as st

from scrimp.proxy.terminals import Terminal
from scrimp.wire.stream import ReplyReader

ENCODINGS = {"": bytes, "gzip": gzip.compress, "br": brotli.compress, "zstd": zstd.compress}
_SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


def read(api, *chunks, encoding=""):
    reader = ReplyReader(meter := api.meter({}), encoding)
    for chunk in chunks:
        reader.feed(chunk)
    reader.close()
    return meter


def facts(meter):
    return {name: value for name, value in vars(meter).items() if not name.startswith("_")}


def names(entries):
    return [(entry.kind, entry.name, entry.detail) for entry in entries]


def assert_any_split_agrees(api, body, data):
    encoding = data.draw(st.sampled_from(list(ENCODINGS)))
    sent = ENCODINGS[encoding](body)
    cuts = data.draw(st.lists(st.integers(0, len(sent))) | st.just(range(len(sent))))
    pieces = [sent[start:end] for start, end in pairwise([0, *sorted(cuts), len(sent)])]
    assert facts(read(api, *pieces, encoding=encoding)) == facts(read(api, body))


@st.composite
def damaged(draw, value):
    """A copy of a JSON value, with one part at any depth replaced by something else."""
    if not isinstance(value, dict | list) or not value or not draw(st.integers(0, 5)):
        return draw(_SCALARS | st.lists(_SCALARS, max_size=2) | st.just({}))
    copy = json.loads(json.dumps(value))
    key = draw(st.sampled_from(list(copy if isinstance(copy, dict) else range(len(copy)))))
    copy[key] = draw(damaged(copy[key]))
    return copy


def follow(conversations, api, body, headers=None, path="/"):
    """The thread of a request that succeeded, and the names of what it added."""
    asked = api.ask(path, headers or {}, json.dumps(body).encode())
    conversation, entries = conversations.follow(api, asked, Terminal(), "")
    conversations.answered(conversation, "last")
    return conversation.thread, names(entries)
