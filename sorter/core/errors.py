"""The two errors that reach a person. Each message gives the fact and the remedy."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
"""A full disk, a quota, or a limit on the size of files."""


class InputError(Exception):
    """A file, a frame or an argument is wrong. A command ends with status 2."""


class Fault(Exception):
    """A check or the engine failed, or the line cannot go on. A command ends with status 1."""


class Absent(Fault):
    """A device is not there, or not ready. It may come by itself, as when it boots more slowly than the computer."""


def choose_from(wrong: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not one of `known`."""
    names = list(known)
    by_folded = {name.casefold(): name for name in names}
    if close := get_close_matches(wrong.casefold(), by_folded, n=1, cutoff=0.7):
        return f'Did you mean "{by_folded[close[0]]}"?'
    return f"Use one of: {', '.join(names)}."
