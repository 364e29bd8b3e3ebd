"""`sorter language`: the catalogues of the console and its reports."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.control import Config
from sorter.cli.output import Json, show
from sorter.core.errors import InputError, choose_from
from sorter.core.files import read_text, write_whole

if TYPE_CHECKING:
    from sorter.core.catalogues import Languages
    from sorter.core.language import Language

app = typer.Typer(help="The languages of the console.\n\nExample: sorter language add fr", no_args_is_help=True)


def _checked_languages(line: Path) -> "Languages":
    from sorter.core.catalogues import Languages

    read_text(line)
    languages = Languages(line)
    if languages.problems:
        raise InputError("\n".join(languages.problems))
    return languages


def language_named(code: str, line: Path) -> "Language":
    languages = _checked_languages(line)
    language = languages.choose([code])
    if not code.lower().startswith(language.code.partition("-")[0]):
        raise InputError(f'There is no catalogue for "{code}". {choose_from(code, languages.by_code)}')
    return language


@app.command("list")
def list_languages(config: Config, as_json: Json = False) -> None:
    """Check every catalogue, and count its messages.

    Example: sorter language list
    """
    rows = [
        {"code": each.code, "name": each.name, "messages": len(each.texts) + len(each.line_messages)}
        for each in _checked_languages(config).by_code.values()
    ]
    show(as_json, rows, (f"{row['code']:<11} {row['messages'] or '':>5}  {row['name']}" for row in rows))


@app.command()
def add(
    code: Annotated[str, typer.Argument(metavar="CODE", help="The language's code, such as fr or pt_BR.")],
    config: Config,
    as_json: Json = False,
) -> None:
    """Write a blank catalogue beside the line file.

    Fill it in to translate the console, or only to change some of its words.

    Example: sorter language add pt_BR
    """
    from sorter.core.catalogues import blank_catalogue, own_catalogues

    read_text(config)
    name, text = blank_catalogue(code)
    path = own_catalogues(config) / name
    if path.exists():
        raise InputError(f"{path}: exists already. Edit that, or move it away.")
    write_whole(path, text, like=config)
    show(as_json, {"path": str(path)}, [f"Fill in {path}, check it with `sorter language list`, and restart."])
