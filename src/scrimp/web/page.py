"""Puts the files of `static` together as one page that needs no other."""

import json
import secrets
from base64 import b64encode
from pathlib import Path
from string import Template

_STATIC = Path(__file__).with_name("static")


def page(saved: bytes | None = None, view: str = "overview") -> str:
    """With `saved` answers, as JSON, it asks no server for anything."""
    modules = {
        f"scrimp/{path.relative_to(_STATIC).as_posix()}": _data_url(path, "text/javascript")
        for path in sorted(_STATIC.rglob("*.js"))
    }
    return Template((_STATIC / "page.html").read_text("utf-8")).substitute(
        view=view,
        nonce=secrets.token_urlsafe(16),
        connect="'none'" if saved else "'self'",
        icon=_data_url(_STATIC / "icon.svg", "image/svg+xml"),
        styles="\n".join(path.read_text("utf-8") for path in sorted(_STATIC.glob("*.css"))),
        modules=json.dumps({"imports": modules}),
        # Only a "<" can end a script element, and in JSON it stands only inside a string.
        saved=saved.decode().replace("<", "\\u003c") if saved else "null",
    )


def _data_url(path: Path, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(path.read_bytes()).decode()}"
