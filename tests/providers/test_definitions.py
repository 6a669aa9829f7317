import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import validate

from scrimp import data
from scrimp.core.errors import ScrimpError
from scrimp.providers.definitions import presets, read_definition, read_models
from support.catalogues import ACME
from support.home import ROOT

KEY = "sk-ant-api03-" + "aB3dE6gH9k" * 9 + "xyzAA"
URL = "https://models.example.test/"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


def test_a_listed_preset_is_a_valid_definition(home):
    schema = json.loads((ROOT / "schemas/provider.schema.json").read_text())
    listed = json.loads(home.scrimp("providers", "list", "--json").stdout)["providers"]
    assert [read_definition(json.dumps(each)) for each in listed] == presets()
    for definition in (ACME, *listed, *json.loads(data.read("providers.json"))):
        validate(definition, schema)


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"headers": {"Authorization": "Basic abc"}}, "`headers` holds a credential"),
        ({"headers": {"X-Acme-Key": "abc"}}, "`headers` holds a credential"),
        ({"headers": {"Cookie": "a=b"}}, "`headers` holds a credential"),
        ({"headers": {"x-note": KEY}}, "`headers` holds a credential"),
        ({"headers": {"x-note": "a\r\nb: c"}}, "headers"),
        ({"headers": {"Host": "other"}}, "set by scrimp"),
        ({"url": f"{URL}?key=abc"}, "`url` holds a credential"),
        ({"url": f"{URL}?v=1&access%5Ftoken=abc"}, "`url` holds a credential"),
        ({"url": f"{URL}{KEY}"}, "`url` holds a credential"),
        ({"url": "https://{model}.example.test/"}, "after its host"),
        ({"url": "http://models.example.test/"}, "needs https"),
        ({"body": {"q": "$prompt", "a": [{"api_key": "abc"}]}}, "`body` holds a credential"),
        ({"body": {"q": "$prompts"}}, "is not one of"),
        ({"body": {"q": "hello"}}, "must hold the value"),
        ({"body": json.loads('{"a":' * 20 + '"$prompt"' + "}" * 20)}, "nested"),
        ({"body": {"q": "x" * 10**6}}, "1 MB"),
        ({"credential": {"env": KEY}}, "credential.env"),
        ({"credential": {"env": "A", "value": KEY}}, "unknown field `value`"),
        ({"credential": {"env": "A", "prefix": KEY}}, "credential.prefix"),
        ({"render": "() => 1"}, "unknown field `render`"),
        ({"models": [{"id": "a"}, {"id": "a"}]}, "listed twice"),
        ({"models": [{"id": "a", "tier": "huge"}]}, "frontier, small, standard"),
    ],
)
def test_a_definition_is_refused_without_repeating_a_key(fields, why):
    with pytest.raises(ScrimpError) as raised:
        read_definition(json.dumps(ACME | fields))
    assert why in str(raised.value) and KEY[:20] not in str(raised.value)


def test_ordinary_fields_are_not_taken_for_credentials():
    body = {"q": "$prompt", "max_tokens": "$max_tokens", "prompt_cache_key": "a", "author": "me"}
    fields = {"url": f"{URL}?api-version=2026-10-01", "body": body | {"pad_token": "<pad>"}}
    assert read_definition(json.dumps(ACME | fields)).body.items() >= body.items()


def test_a_file_from_windows_is_the_same_definition(home):
    text = "\ufeff" + json.dumps(ACME, indent=2).replace("\n", "\r\n")
    assert read_definition(str(home.write("a.json", text))) == read_definition(json.dumps(ACME))
    with pytest.raises(ScrimpError, match="UTF-8"):
        read_definition(str(home.write("a.json", text.encode("utf-16"))))
    with pytest.raises(ScrimpError, match="needs a `provider`"):
        read_models('[{"id": "a"}]')


@given(st.sampled_from([*ACME, "response"]), JSON)
def test_any_value_is_taken_or_refused_in_one_line(field, value):
    with suppress(ScrimpError):
        assert read_definition(json.dumps(ACME | {field: value})).url.startswith("https://")
