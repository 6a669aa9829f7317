"""`scrimp skeleton`"""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from functools import partial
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
from scrimp.system.cores import usable_cores
from scrimp.system.trees import project_files

FILES_PER_WORKER = 12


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
    files = list(_files(paths))
    work = partial(_row, line_numbers, docstrings, class_attrs)
    with closing(_each(work, files)) as made:
        for path, row in zip(files, made, strict=True):
            if isinstance(row, str):
                if path in paths:
                    raise ScrimpError(row)
                warn(f"{row} It is left out.")
            elif as_json:
                rows.append(row)
            else:
                lines = _shown(row.skeleton.removesuffix("\n")).split("\n")
                print_lines([f"==> {row.path} <==", *lines, ""] if titled else lines)
    if as_json:
        print_json({"files": rows})


def _download(setting: str, allowed: bool) -> None:
    from scrimp.system.embeddings import MODEL, download_model

    if not allowed:
        raise ScrimpError(f"This fetches {MODEL} (24 MB) from Hugging Face. Add --allow-network.")
    warn(f"{MODEL} is in {download_model(setting)}, and the proxy will use it from its next start.")


def _files(paths: tuple[Path, ...]) -> Iterator[Path]:
    for given in paths:
        if not given.is_dir():
            yield given
        elif files := [path for path in project_files(given) if language_of(path.suffix)]:
            yield from files
        else:
            warn(f"{given} has no source file in a known language. See docs/skeletons.md.")


def _each(work: Callable[[Path], Row | str], files: list[Path]) -> Generator[Row | str]:
    """In order, and on all the cores if there are enough files to pay for starting them."""
    workers = min(usable_cores(), len(files) // FILES_PER_WORKER)
    if workers < 2:
        yield from map(work, files)
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    from scrimp.system.children import follow_parent, starter

    pool = ProcessPoolExecutor(workers, starter(), follow_parent)
    try:
        yield from pool.map(work, files, chunksize=min(len(files) // (workers * 8), 16))
    except BrokenProcessPool:
        raise ScrimpError("A parser crashed. Name fewer files to find the one at fault.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _row(line_numbers: bool, docstrings: bool, class_attrs: bool, path: Path) -> Row | str:
    """Or why the file cannot be read."""
    try:
        text = numbered(_read(path)) if line_numbers else _read(path)
    except ScrimpError as error:
        return str(error)
    short = skeleton(text, path.suffix, docstrings, class_attrs)
    return Row(printable(str(path)), language_of(path.suffix), len(text), len(short), short)


def _read(path: Path) -> str:
    name = printable(str(path))
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CHARACTERS + 1)
        if len(content) > MAX_CHARACTERS:
            raise ScrimpError(f"{name} is over the 2 MB limit for a skeleton.")
        if b"\0" not in content:
            with suppress(UnicodeDecodeError):
                return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise ScrimpError(f"Cannot read {name}: {error.strerror}.") from None
    raise ScrimpError(f"{name} is not UTF-8 text.")


def _shown(text: str) -> str:
    return re.sub(r"[^\t\n -~]+", lambda found: printable(found[0]), text)
