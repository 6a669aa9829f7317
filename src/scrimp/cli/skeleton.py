"""`scrimp skeleton`"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click
from msgspec import Struct

from scrimp.cli import options
from scrimp.cli.output import print_json, print_lines, warn
from scrimp.config.settings import load_settings
from scrimp.core.errors import ScrimpError
from scrimp.core.formats import printable
from scrimp.shrink.languages import language_of
from scrimp.shrink.skeleton import MAX_CHARACTERS, numbered, skeleton
from scrimp.system.trees import project_files


class Row(Struct):
    path: str
    language: str | None
    characters: int
    skeleton_characters: int
    skeleton: str


@click.command("skeleton", short_help="Print source files without their function bodies.")
@click.argument("paths", metavar="PATH...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("-n", "--line-numbers", is_flag=True, help="Number the lines as in the file.")
@click.option("--docstrings/--no-docstrings", default=None, help="Keep docstrings and comments.")
@click.option("--class-attrs/--no-class-attrs", default=None, help="Keep class attributes.")
@options.as_json
@click.option("--download-model", is_flag=True, help="Fetch the model that finds active files.")
@click.option("--allow-network", is_flag=True, help="Let --download-model reach Hugging Face.")
def command(
    paths: tuple[Path, ...],
    line_numbers: bool,
    docstrings: bool | None,
    class_attrs: bool | None,
    as_json: bool,
    download_model: bool,
    allow_network: bool,
) -> None:
    """Prints the imports, types and signatures of each file, and marks what it leaves out.

    A folder stands for its source files, except those that git ignores.
    """
    settings = load_settings()
    if download_model:
        _download(settings.semantic_model, allow_network)
    elif not paths:
        raise click.UsageError("Name a file or a folder")
    docstrings = settings.keep_docstrings if docstrings is None else docstrings
    class_attrs = settings.keep_class_attrs if class_attrs is None else class_attrs
    rows, titled = [], len(paths) > 1 or any(path.is_dir() for path in paths)
    for path, text in _sources(paths):
        text = numbered(text) if line_numbers else text
        short = skeleton(text, path.suffix, docstrings, class_attrs)
        name = printable(str(path))
        if as_json:
            rows.append(Row(name, language_of(path.suffix), len(text), len(short), short))
        else:
            lines = _shown(short.removesuffix("\n")).split("\n")
            print_lines([f"==> {name} <==", *lines, ""] if titled else lines)
    if as_json:
        print_json({"files": rows})


def _download(setting: str, allowed: bool) -> None:
    from scrimp.system.embeddings import MODEL, download_model

    if not allowed:
        raise ScrimpError(f"This fetches {MODEL} (24 MB) from Hugging Face. Add --allow-network.")
    warn(f"{MODEL} is in {download_model(setting)}, and the proxy will use it from its next start.")


def _sources(paths: tuple[Path, ...]) -> Iterator[tuple[Path, str]]:
    for given in paths:
        if not given.is_dir():
            yield given, _read(given)
            continue
        if not (files := [path for path in project_files(given) if language_of(path.suffix)]):
            warn(f"{given} has no source file in a known language. See docs/skeletons.md.")
        for path in files:
            try:
                yield path, _read(path)
            except ScrimpError as error:
                warn(f"{error} It is left out.")


def _read(path: Path) -> str:
    name = printable(str(path))
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CHARACTERS + 1)
        if len(content) > MAX_CHARACTERS:
            raise ScrimpError(f"{name} is over the 2 MB limit for a skeleton.")
        if b"\0" not in content:
            with suppress(UnicodeDecodeError):
                return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    except OSError as error:
        raise ScrimpError(f"Cannot read {name}: {error.strerror}.") from None
    raise ScrimpError(f"{name} is not UTF-8 text.")


def _shown(text: str) -> str:
    return re.sub(r"[^\t\n -~]+", lambda found: printable(found[0]), text)
