"""The `scrimp` command."""

import gc
import sys


def main() -> None:
    # Start-up makes many objects and no garbage. Commands that stay running turn this back on.
    gc.disable()
    if sys.argv[1:] in (["statusline"], ["statusline", "--json"]):
        from scrimp.agent.statusline import run

        run(as_json=len(sys.argv) > 2)
    if sys.argv[1:2] == ["hook"]:
        from scrimp.agent.hooks import entry

        entry.run(sys.argv[2:])
    if sys.argv[1:3] == ["wrap", "--"] and sys.argv[3:]:
        from scrimp.agent.wrapping import wrap

        wrap(sys.argv[3:], "default")
    from scrimp.cli.main import cli

    try:
        cli(prog_name="scrimp")
    finally:
        gc.freeze()  # Python would otherwise look through every object as it exits.


if __name__ == "__main__":
    main()
