"""Mends genicam and harvesters where they refuse a producer that works. It belongs to the adapter in gentl.py."""

import re
from collections.abc import Callable
from types import BuiltinFunctionType, ModuleType
from typing import Any

from genicam import gentl

from sorter.camera.features import LIBRARY_ERRORS

DESCRIPTION_ERRORS = (*LIBRARY_ERRORS, ValueError, NotImplementedError)
"""The last two are harvesters' answer to an XML file's address that it cannot follow."""


def mend(harvesters: ModuleType) -> None:
    for name, call in list(vars(gentl._gentl).items()):
        if isinstance(call, BuiltinFunctionType):
            setattr(gentl._gentl, name, _with_readable_errors(call))
    # Only the camera and its stream have features that are used, and only new buffers are waited for.
    for module in (harvesters.System, harvesters.Interface, harvesters.Device):
        module._create_node_map = _no_node_map
    for module in (harvesters.System, harvesters.Interface, harvesters.Device, harvesters.RemoteDevice):
        module.register_event = _no_events
    harvesters.DataStream._create_node_map = _if_it_has_one(harvesters.Module._create_node_map)


def _with_readable_errors(call: Callable[..., Any]) -> Callable[..., Any]:
    """From Python 3.11 on, an error whose text is not UTF-8, as Hikrobot's are, loses its type on the way."""

    def mended(*arguments: Any) -> Any:
        try:
            return call(*arguments)
        except UnicodeDecodeError as error:
            raise _error_of(error.object.decode(errors="replace")) from None  # Guard: a producer's error is not UTF-8.

    return mended


def _error_of(text: str) -> Exception:
    """Its text ends in its code, and GC_ERR_NOT_AVAILABLE is a NotAvailableException."""
    found = re.search(r"\(ID: (-\d+)\)\s*$", text)
    names = {str(each.value): each.name for each in gentl.GC_ERROR_LIST}
    words = names.get(found[1] if found else "", "").removeprefix("GC_ERR_")
    error: Exception = getattr(gentl, words.title().replace("_", "") + "Exception", gentl.GenericException)(text)
    return error


def _no_node_map(module: object, **options: object) -> None:
    return None


def _no_events(module: object, event: object) -> None:
    raise gentl.NotImplementedException("unused")  # The one refusal that every version of harvesters passes over.


def _if_it_has_one(create: Callable[..., Any]) -> Callable[..., Any]:
    def mended(module: object, **options: object) -> Any:
        try:
            node_map = create(module, **options)
            return node_map if node_map.nodes else None
        except DESCRIPTION_ERRORS:
            return None

    return mended
