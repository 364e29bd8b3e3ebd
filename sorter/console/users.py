"""The console's users, in a file beside the line file. It holds no password, only scrypt's hash of each."""

import hashlib
import hmac
import json
import os
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from sorter.core.errors import InputError
from sorter.core.files import read_text, write_whole

SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 200
LONGEST_NAME = 32

_VERSION = 1
_SALT_BYTES, _HASH_BYTES = 16, 32
_ONLY_OWNER_AND_GROUP = 0o027


class Role(IntEnum):
    """Each may do all that those below it may."""

    none = 0
    viewer = 1
    operator = 2
    technician = 3


class User(NamedTuple):
    name: str
    role: Role
    secret: bytes
    """The salt, and then the hash."""

    def has_password(self, password: str) -> bool:
        return hmac.compare_digest(_hashed(password, self.secret[:_SALT_BYTES]), self.secret)


NOBODY = User("", Role.none, bytes(_SALT_BYTES + _HASH_BYTES))
"""Stands in for a name that is not known, so that its refusal takes as long as any other."""


def users_path(line: Path) -> Path:
    return line.with_name("users.json")


def key_of(name: str) -> str:
    return normalize("NFKC", name).strip().casefold()


def new_user(name: str, role: Role, password: str) -> User:
    name = normalize("NFC", name).strip()
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable() or ":" in key_of(name):
        raise InputError(f"{name!r} cannot name a user. Use 1 to {LONGEST_NAME} characters, with no colon.")
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise InputError(f"A password must have {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters.")
    return User(name, role, _hashed(password, os.urandom(_SALT_BYTES)))


def _hashed(password: str, salt: bytes) -> bytes:
    """The work is spread over ten passes, so that it takes only 8 MB of the line's memory."""
    text = normalize("NFKC", password).encode(errors="replace")
    return salt + hashlib.scrypt(text, salt=salt, n=2**13, r=8, p=10, dklen=_HASH_BYTES)


def load_users(path: Path) -> dict[str, User]:
    """By `key_of` their names."""
    if not os.path.lexists(path):
        return {}
    try:
        document = json.loads(read_text(path))
        if document["version"] > _VERSION:
            raise InputError(f"{path}: is from a newer version of sorter. Upgrade this one.")
        rows = document["users"]
        users = [User(row["name"], Role[row["role"]], bytes.fromhex(row["scrypt"])) for row in rows]
        return {key_of(user.name): user for user in users}
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{path}: is damaged. Remove it, and add each user again with `sorter user add`.") from None


def save_users(path: Path, users: dict[str, User]) -> None:
    rows = [{"name": user.name, "role": user.role.name, "scrypt": user.secret.hex()} for user in users.values()]
    usual = os.umask(_ONLY_OWNER_AND_GROUP)
    try:
        write_whole(path, json.dumps({"version": _VERSION, "users": rows}, indent=1).encode())
    finally:
        os.umask(usual)
    if os.geteuid() == 0:  # The daemon is not root, and must read it.
        os.chown(path, (folder := path.parent.stat()).st_uid, folder.st_gid)
