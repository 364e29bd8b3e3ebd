"""Reads a label file's XML, with the line of each element and no entities."""

from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from sorter.core.errors import InputError
from sorter.core.files import read_text

_LINE = " line"  # No attribute can have this name.


def read_xml(file: Path, limit_mb: int) -> Element:
    """Tags are in lower case."""
    builder, parser = TreeBuilder(), expat.ParserCreate()

    def start(tag: str, attributes: dict[str, str]) -> None:
        builder.start(tag.lower(), attributes | {_LINE: str(parser.CurrentLineNumber)})

    def refuse(*_: object) -> None:
        raise InputError(f"{file}:{parser.CurrentLineNumber}: declares an entity, which labels never need. Remove it.")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: builder.end(tag.lower())
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse
    try:
        parser.Parse(read_text(file, limit_mb), True)
    except expat.ExpatError as error:
        raise InputError(
            f"{file}:{error.lineno}: is not valid XML: {expat.ErrorString(error.code)}. Correct it."
        ) from None
    return builder.close()


def place_of(file: Path, element: Element) -> str:
    return f"{file}:{element.get(_LINE)}"


def opening_of(file: Path) -> bytes:
    """Enough to tell its format by, in lower case, whatever its encoding."""
    with file.open("rb") as opened:
        return opened.read(4096).lower().replace(b"\0", b"")
