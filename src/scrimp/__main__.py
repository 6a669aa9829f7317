"""The `scrimp` command."""

import gc


def main() -> None:
    # Start-up makes many objects and no garbage. Commands that stay running turn this back on.
    gc.disable()
    from scrimp.cli.main import cli

    cli(prog_name="scrimp")


if __name__ == "__main__":
    main()
