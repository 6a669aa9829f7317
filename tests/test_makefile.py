import shutil
import sys

from support.home import ROOT


def test_an_environment_of_an_older_python_is_replaced(home):
    for name in ("Makefile", "pyproject.toml", "requirements-dev.txt"):
        shutil.copy(ROOT / name, home.path)
    home.write(".venv/bin/python", "#!/bin/sh\necho older\n").chmod(0o700)
    # With no such BIN, it stops before it installs anything.
    home.execute("make", "run", f"PYTHON={sys.executable}", "BIN=absent", check=False)
    printed = home.execute(".venv/bin/python", "-c", "import sys; print(sys.version)").stdout
    assert printed == f"{sys.version}\n"
