"""npm's commands on Windows are batch files, and cmd.exe would read their arguments as code."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from scrimp.core.errors import ScrimpError

_SCRIPT = re.compile(r'"%(?:dp0%|~dp0)\\([^"%]+)" +%\*')
_SPECIAL = re.compile(r'[%!^&|<>()"\r\n]')


def without_batch_file(argv: Sequence[str]) -> list[str]:
    """Runs a shim's script with node directly. Any other batch file gets only plain arguments."""
    program = Path(argv[0])
    if program.suffix.lower() not in (".cmd", ".bat"):
        return list(argv)
    beside = program.with_name("node.exe")
    node = str(beside) if beside.exists() else shutil.which("node")
    if node and (script := _script(program)) and script.is_file():
        return [node, str(script), *argv[1:]]
    if unsafe := next((word for word in argv[1:] if _SPECIAL.search(word)), None):
        raise ScrimpError(
            f"{program.name} is a batch file, so cmd.exe would interpret the argument {unsafe!r}. "
            "Name the program that it starts instead."
        )
    return list(argv)


def _script(shim: Path) -> Path | None:
    name = shim.stem.lower()
    own = shim.parent / "node_modules" / "npm" / "bin" / f"{name}-cli.js"
    if name in ("npm", "npx") and own.exists():
        return own
    text = shim.read_text(errors="replace")
    found = _SCRIPT.search(text) if "node.exe" in text else None
    return shim.parent.joinpath(*found[1].split("\\")) if found else None
