"""Ends each command's help with its examples, which are read only when help is shown."""

from textwrap import indent

import click

from scrimp import data


def examples_of(path: str) -> list[str]:
    """The lines for a command such as `scrimp task`. A group shows its commands' first too."""
    import tomllib

    known: dict[str, str] = tomllib.loads(data.read("examples.toml").decode())
    lines = known.get(path, "").splitlines()
    if " " in path:
        lines += [
            text.splitlines()[0] for name, text in known.items() if name.startswith(f"{path} ")
        ]
    return _aligned(lines)


def _aligned(lines: list[str]) -> list[str]:
    """Puts the comments in one column."""
    parts = [(line.partition("  # ")[0].rstrip(), line.partition("  # ")[2]) for line in lines]
    column = max((len(command) for command, comment in parts if comment), default=0)
    return [f"{command:<{column}}   # {said}" if said else command for command, said in parts]


class WithExamples(click.Context):
    def get_help(self) -> str:
        examples = indent("\n".join(examples_of(self.command_path)), "  ")
        return f"{super().get_help()}\n\nExamples:\n{examples}"


def add_examples(command: click.Command) -> click.Command:
    command.context_class = WithExamples
    for each in getattr(command, "commands", {}).values():
        add_examples(each)
    return command
