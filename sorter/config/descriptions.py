"""A key is described by the docstring below it. Error messages quote that, and docs/reference is made from it.

They are read from the source only when asked for. Pydantic's `use_attribute_docstrings` would parse it at every start.
"""

import ast
import inspect
import re
from functools import cache
from itertools import pairwise
from types import ModuleType


@cache
def docstrings(owner: type | ModuleType) -> dict[str, str]:
    """Of the names that a class or a module itself assigns."""
    body = ast.parse(inspect.getsource(inspect.getmodule(owner) or owner)).body
    if isinstance(owner, type):
        body = next(each.body for each in body if isinstance(each, ast.ClassDef) and each.name == owner.__name__)
    found = {}
    for statement, below in pairwise(body):
        match statement, below:
            case (
                ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = inspect.cleandoc(text)
    return found


def description(table: type, key: str) -> str:
    """A table that gives an inherited key no description of its own has its parent's."""
    owners = (each for each in table.__mro__ if key in inspect.get_annotations(each))
    return next((docstrings(each)[key] for each in owners if key in docstrings(each)), "")


def hint(table: type, key: str) -> str:
    """For the end of an error message. So write each description's first sentence to follow "It is"."""
    sentence = re.split(r"(?<=\.) ", " ".join(description(table, key).replace("`", "").split()))[0]
    return f" It is {sentence[0].lower()}{sentence[1:]}" if sentence else ""
