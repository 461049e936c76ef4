"""Recipes: small YAML files that say how they differ from the defaults, or from a `base` recipe."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from reidprep.errors import UserError
from reidprep.validation import assign, merge, parse_yaml
from reidtrain.migration import current_recipe
from reidtrain.recipes.schema import Recipe

BUILT_IN = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.yaml"))}


def load_recipe(name: str | Path, assignments: Iterable[str] = ()) -> Recipe:
    """A built-in recipe or a YAML file, with `KEY=VALUE` changes."""
    return Recipe.checked(assign(_read(str(name)), assignments), f"The recipe {name} has a mistake")


def load_stored_recipe(file: Path, assignments: Iterable[str] = ()) -> Recipe:
    """The recipe that a run recorded, in this release or an earlier one, with `KEY=VALUE` changes."""
    return Recipe.checked(assign(current_recipe(_read(str(file))), assignments), f"The recipe {file} has a mistake")


def _read(name: str) -> dict[str, Any]:
    file = BUILT_IN.get(name, Path(name))
    if not file.is_file():
        raise UserError(f"There is no recipe '{name}'. Give a YAML file, or one of {', '.join(BUILT_IN)}.")
    values = parse_yaml(file.read_bytes(), str(file))
    if not values:
        raise UserError(f"{file} is empty. It must hold settings such as 'base: compact' and 'epochs: 20'.")
    if not isinstance(values, dict):
        raise UserError(f"{file} must hold settings such as 'epochs: 20'.")
    if (base := values.pop("base", None)) is None:
        return values
    if str(base) not in BUILT_IN:
        raise UserError(f"In {file}, base must be one of {', '.join(BUILT_IN)}.")
    return merge(_read(base), values)
