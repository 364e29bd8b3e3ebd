"""What vision has learned, as plain data.

Each stage keeps all that it carries from one frame to the next in a dataclass, whose field names are the keys of stored
flights. Its other attributes are scratch, or follow from files. An inspector lists those dataclasses by name.
"""

from collections import deque
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

PlainState = dict[str, Any]
"""Nested dicts and lists of None, booleans, numbers, text and numpy arrays. Every key is text."""

_WITH_ARRAYS = ConfigDict(arbitrary_types_allowed=True, extra="forbid")
_PLAIN = (type(None), bool, int, float, str, np.ndarray)


class UnfitState(Exception):
    """It is damaged, or is of another version of vision."""


def as_plain(value: Any) -> Any:
    """Arrays are not copied."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, list | tuple | deque):
        return [as_plain(each) for each in value]
    if isinstance(value, dict):
        return {str(key): as_plain(each) for key, each in value.items()}
    if is_dataclass(value):
        return {field.name: as_plain(getattr(value, field.name)) for field in fields(value)}
    return value.value if isinstance(value, Enum) else value.item()


def restore_into(states: Mapping[str, Any], plain: PlainState) -> None:
    """Fills each dataclass of `states` from a copy of what `as_plain` made of it."""
    if not isinstance(plain, dict) or plain.keys() != states.keys():
        raise UnfitState
    for name, state in states.items():
        kind: Any = type(state)
        try:
            (restored,) = TypeAdapter(list[kind], config=_WITH_ARRAYS).validate_python([deepcopy(plain[name])])
        except ValidationError as error:
            raise UnfitState from error
        if plain[name].keys() != vars(state).keys():
            raise UnfitState
        vars(state).update(vars(restored))
