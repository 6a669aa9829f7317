"""The `scrimp` command."""

import gc
import sys


def main() -> None:
    # Start-up makes many objects and no garbage. Commands that stay running turn this back on.
    gc.disable()
    if sys.argv[1:] in (["statusline"], ["statusline", "--json"]):
        from scrimp.agent.statusline import run

        run(as_json=len(sys.argv) > 2)
    from scrimp.cli.main import cli

    cli(prog_name="scrimp")


if __name__ == "__main__":
    main()
