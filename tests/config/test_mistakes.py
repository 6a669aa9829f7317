"""A mistake in a file that was written by hand is placed, and its remedy named."""

import pytest

from scrimp.agent.json_text import JsonText
from scrimp.config.adapters import repository_adapters
from scrimp.config.calibration import read_samples
from scrimp.config.settings import load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.jsonish import json_with_comments
from scrimp.providers.definitions import read_definition


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ('profile = "LEAN"', "choose from lean, observe, safe"),
        ('[guard]\nblock = ["days"]', "choose from conversation, day,"),
        ("keep-warm = true", "the nearest is `keep_warm`"),
        ('[[prices]]\nmodel = "a"\nInput = 1', "the nearest is `input`"),
        ('[[prices]]\nmodel = "a"\nsince = 2026-10-02\nuntil = 2026-10-01', "since is after until"),
        ('[[agents.adapters]]\nid = "a"\nsession = { dir = "a", format = "csv" }', "json, jsonl"),
        ('[[agents.adapters]]\nid = "My agent"', "Expected a lower-case letter or digit, then"),
        ('[[agents.adapters]]\nid = "a"\nresume.file = "../a.md"', "Expected a bare file name"),
    ],
)
def test_in_the_settings(home, toml, said):
    home.configure(toml)
    with pytest.raises(ScrimpError, match=said):
        load_settings()


@pytest.mark.parametrize(
    ("text", "said"),
    [('\ufeff{\r\n"url": "é",\r\n// why\r\n}', "on line 3"), (" \n", "it is empty")],
)
def test_in_json(home, text, said):
    path = home.write("project/.scrimp/config.json", text)
    with pytest.raises(ScrimpError, match=said):
        repository_adapters(path.parents[1])
    with pytest.raises(ScrimpError, match=said):
        read_definition(str(path))


@pytest.mark.parametrize("text", ['"\\' * 300_000, "/* " * 300_000, "{} /* never closed"], ids=len)
def test_what_is_never_closed_is_refused_after_one_pass(text):
    with pytest.raises(ValueError):
        json_with_comments(text)
    with pytest.raises(ValueError):
        JsonText(text, comments=True)


def test_a_key_of_endless_parts_and_a_file_of_endless_lines(home):
    home.configure("a" + ' . "b".c' * 100_000 + " = 1")
    with pytest.raises(ScrimpError, match="nested too deeply"):
        load_settings()
    with pytest.raises(ScrimpError, match="200,000 lines"):
        read_samples(home.write("samples.jsonl", "x\r" * 200_001))
