import json
import runpy

from jsonschema import Draft202012Validator

from support.home import ROOT


def test_the_published_schemas_are_those_of_the_types():
    generated = runpy.run_path(str(ROOT / "scripts/schemas.py"))["schemas"]()
    published = {path.name: path.read_text("utf-8") for path in (ROOT / "schemas").glob("*.json")}
    assert published == generated, "run `python scripts/schemas.py`"
    for text in published.values():
        Draft202012Validator.check_schema(json.loads(text))
