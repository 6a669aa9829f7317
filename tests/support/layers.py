"""Reads `scrimp layers --json`."""

import json


def layers(home, *args, **options):
    return json.loads(home.scrimp("layers", *args, "--json", **options).stdout)


def node(view, *names):
    """The node that these names lead to."""
    children = view["layers"]
    for name in names:
        by_name = {child["name"]: child for child in children}
        assert name in by_name, f"{name} is not among {list(by_name)}"
        children = by_name[name]["children"]
    return by_name[name]
