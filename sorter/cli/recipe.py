"""`sorter recipe`: which recipe is in force, and changing it."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.control import Config
from sorter.cli.output import Json, show, warn
from sorter.core.names import is_recipe_file, recipe_name

if TYPE_CHECKING:
    from sorter.ipc.client import StatusReply
    from sorter.recipes.client import Recipes

_MOST_SHOWN = 10

app = typer.Typer(
    help="Choose, preview, undo and remove recipes.\n\nExample: sorter recipe use beans", no_args_is_help=True
)

Which = Annotated[str, typer.Argument(metavar="RECIPE", help="A name from `sorter recipe list`, or a .toml file.")]


def _recipes(line: Path) -> "Recipes":
    from sorter.config.line import load_line
    from sorter.recipes.client import Recipes

    return Recipes(load_line(line))


def _conclude(status: "StatusReply", as_json: bool) -> None:
    warn(status["change_warnings"])
    recipe = status["recipe"]
    assert recipe
    where = "" if recipe["from_mm"] is None else f", from {recipe['from_mm']:.0f} mm of belt"
    show(as_json, status, [f'The recipe is "{recipe["name"]}", with the model {recipe["model"]}{where}.'])


@app.command("list")
def list_recipes(config: Config, as_json: Json = False) -> None:
    """List the recipes beside the line file, and the shipped ones. A star marks the one in force.

    Example: sorter recipe list
    """
    from sorter.core.errors import Fault, InputError

    recipes, current = _recipes(config), None
    try:
        current = recipes.in_force().name
    except (InputError, Fault) as error:
        warn([str(error)])
    rows = [
        {"name": name, "path": str(choice.path), "in_force": name == current}
        for name, choice in recipes.library.recipes().items()
    ]
    show(as_json, rows, (f"{'*' if row['in_force'] else ' '} {row['name']:<20} {row['path']}" for row in rows))


@app.command("show")
def show_recipe(
    config: Config,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="By default, the one in force.")] = None,
    as_json: Json = False,
) -> None:
    """Print a recipe, or the one in force as the daemon read it.

    Example: sorter recipe show > tighter.toml
    """
    recipes = _recipes(config)
    choice = recipes.in_force() if name is None else recipes.library.find(recipe_name(name))
    text = recipes.library.portable(choice)
    show(as_json, {"name": choice.name, "path": str(choice.path), "text": text}, [text.rstrip("\n")], verbatim=True)


@app.command()
def use(config: Config, which: Which, as_json: Json = False) -> None:
    """Put a recipe in force, while the line runs or not. A bad one is refused, and the old one stays.

    Example: sorter recipe use runs/beans/recipe.toml
    """
    recipes = _recipes(config)
    _conclude(
        recipes.use(*recipes.bring_in(Path(which))) if is_recipe_file(which) else recipes.use(recipe_name(which)),
        as_json,
    )


@app.command()
def undo(config: Config, as_json: Json = False) -> None:
    """Go back to the recipe before the last change. Each further undo goes back one more.

    Example: sorter recipe undo
    """
    _conclude(_recipes(config).undo(), as_json)


@app.command()
def remove(
    config: Config,
    name: Annotated[str, typer.Argument(metavar="NAME", help="A name from `sorter recipe list`.")],
    as_json: Json = False,
) -> None:
    """Remove a recipe that is not in force. It is left as NAME.toml.bak.

    Example: sorter recipe remove last-year
    """
    choice = _recipes(config).remove(recipe_name(name))
    show(as_json, {"name": choice.name, "path": str(choice.path)}, [f'The recipe "{choice.name}" is removed.'])


@app.command()
def preview(config: Config, which: Which, as_json: Json = False) -> None:
    """Say what a recipe would have done to the last few thousand items. It changes nothing.

    Example: sorter recipe preview tighter.toml
    """
    from sorter.grade.library import read_choice

    recipes = _recipes(config)
    found = recipes.preview(
        read_choice(Path(which)) if is_recipe_file(which) else recipes.library.find(recipe_name(which))
    )
    more = found.more_ejected_percent
    lines = [
        f"Of the last {found.items} items, this would eject {abs(more):.1f} % {'fewer' if more < 0 else 'more'}. "
        f"{len(found.changed)} would go elsewhere.",
        *(
            f"  {each['was'] or 'accept'} -> {each['outlet'] or 'accept'}: {each['reason']}"
            for each in found.changed[:_MOST_SHOWN]
        ),
    ]
    show(as_json, asdict(found), lines if found.items else ["No items have been seen yet. Run some product first."])
