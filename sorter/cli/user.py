"""`sorter user`: who may log in at the console."""

import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.control import Config
from sorter.cli.output import Json, show
from sorter.console.users import Role, User, key_of, load_users, new_user, save_users, users_path
from sorter.core.errors import InputError, choose_from

app = typer.Typer(
    help="Who may log in at the console. A running daemon follows within a second.\n\nExample: sorter user list",
    no_args_is_help=True,
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]


class RoleName(str, Enum):
    viewer = "viewer"
    operator = "operator"
    technician = "technician"


def _users_of(line: Path) -> dict[str, User]:
    if not line.is_file():
        raise InputError(f"{line}: does not exist. Name the line file with --config.")
    return load_users(users_path(line))


def _show(users: dict[str, User], as_json: bool) -> None:
    rows = [{"name": user.name, "role": user.role.name} for user in users.values()]
    show(as_json, rows, [f"{row['role']:<11} {row['name']}" for row in rows] or ["There are no users."])


@app.command()
def add(
    name: Name,
    config: Config,
    role: Annotated[RoleName, typer.Option(case_sensitive=False, help="What this user may do.")] = RoleName.operator,
    as_json: Json = False,
) -> None:
    """Add a user, or change one's role and password. The password is asked for, or read from standard input.

    Example: sorter user add anna --role technician
    """
    _users_of(config)
    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        password = sys.stdin.buffer.readline(4096).decode("utf-8-sig", "replace").rstrip("\r\n")
    users = {key_of(name): new_user(name, Role[role.value], password)}
    save_users(users_path(config), users := _users_of(config) | users)
    _show(users, as_json)


@app.command()
def remove(name: Name, config: Config, as_json: Json = False) -> None:
    """Remove a user, which logs them out.

    Example: sorter user remove anna
    """
    if not (users := _users_of(config)).pop(key_of(name), None):
        known = [user.name for user in users.values()]
        raise InputError(f'There is no user "{name}". {choose_from(name, known) if known else "There are none."}')
    save_users(users_path(config), users)
    _show(users, as_json)


@app.command("list")
def list_users(config: Config, as_json: Json = False) -> None:
    """List the users and their roles.

    Example: sorter user list
    """
    _show(_users_of(config), as_json)
