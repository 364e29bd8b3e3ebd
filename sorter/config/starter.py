"""A first recipe for a new model, from the names of its classes."""

import re
from collections.abc import Sequence

import tomlkit

from sorter.config.line import ACCEPT

_GOOD = frozenset({"accept", "good", "healthy", "normal", "ok", "pass", "sound"})
_OF_A_GRADE = frozenset({"class", "grade", "item", "items", "product", "quality"})


def is_good_name(name: str) -> bool:
    """Such as "good", "Good_Quality" or "1-ok", and not "not_good" or "good but small"."""
    words = set(re.findall(r"[^\W\d_]+", name.casefold())) - _OF_A_GRADE
    return bool(words) and words <= _GOOD


def starter_text(model: str, names: Sequence[str], reject: str, good: Sequence[str] | None = None) -> str:
    """Without `good`, the names say which classes are."""
    good = [name for name in names if is_good_name(name)] if good is None else good
    classes = {name: ACCEPT if name in good else reject for name in names}
    head = '# Made from the names of the classes. Each goes to "accept", or to an outlet of the line.\n'
    return head + tomlkit.dumps({"model": model, "classes": classes})
