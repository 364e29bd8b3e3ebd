"""The names of `sorter.__all__`."""

import inspect

import sorter
from tests.reference.markdown import blocks, names, prose


def parts():
    first = ["Sorter", "SortRun", "Item", "Verdict"]
    rest = sorted(set(sorter.__all__) - set(first), key=lambda name: (_is_an_error(name), name))
    return {"names": blocks(*map(_public, first + rest))}


def _is_an_error(name):
    return issubclass(getattr(sorter, name), Exception)


def _public(name):
    kind = getattr(sorter, name)
    about = prose(kind.__doc__, name)
    if kind is not sorter.Sorter:
        return blocks(f"## `{name}`", about, hasattr(kind, "_fields") and f"Its fields are {names(kind._fields)}.")
    sections = [f"## `{name}`", _call(name, kind), about]
    for title, member in vars(kind).items():
        if not title.startswith("_"):
            call = _call(title, member) if inspect.isfunction(member) else ""
            sections += [f"### `{name}.{title}`", call, prose(member.__doc__, title)]
    return blocks(*sections)


def _call(name, function):
    """With no annotations, as each release of Python prints them in its own way."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"```python\n{name}{inspect.Signature(bare)}\n```"
