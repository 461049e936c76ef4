"""Recipes: small YAML files that say how they differ from the defaults, or from a `base` recipe."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from reidprep.support.errors import UserError
from reidprep.support.files import AnyPath, as_path
from reidprep.support.validation import assign, merge, parse_yaml
from reidtrain.recipes.schema import Recipe
from reidtrain.runs.migration import current_recipe, refuse_retired

BUILT_IN = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.yaml"))}
STORED_NAME = "recipe.yaml"
MARKS_OF_A_RUN = ("origin.json", "model.safetensors")


def load_recipe(name: AnyPath, assignments: Iterable[str] = ()) -> Recipe:
    """A recipe with `KEY=VALUE` changes."""
    return changed(read_recipe(name), assign({}, assignments))


def read_recipe(name: AnyPath) -> Recipe:
    """A built-in recipe, a YAML file, or the recipe that a run of this release or an earlier one recorded."""
    file = BUILT_IN.get(str(name)) or as_path(name, "recipe")
    values = _read(file)
    is_of_a_run = file.name == STORED_NAME and any(file.with_name(name).exists() for name in MARKS_OF_A_RUN)
    if not is_of_a_run:
        refuse_retired(values)
    return Recipe.checked(current_recipe(values) if is_of_a_run else values, f"The recipe {name} has a mistake")


def changed(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """`recipe` with nested `changes`, such as `{"model": {"efem": False}}`."""
    refuse_retired(changes)
    return Recipe.checked(merge(recipe.model_dump(), changes), "The settings have a mistake")


def _read(file: Path) -> dict[str, Any]:
    if not file.is_file():
        raise UserError(f"There is no recipe '{file}'. Give a YAML file, or one of {', '.join(BUILT_IN)}.")
    values = parse_yaml(file.read_bytes(), str(file))
    if not values:
        raise UserError(f"{file} is empty. It must hold settings such as 'base: compact' and 'epochs: 20'.")
    if not isinstance(values, dict):
        raise UserError(f"{file} must hold settings such as 'epochs: 20'.")
    base = values.pop("base", None)
    if base is None:
        return values
    if str(base) not in BUILT_IN:
        raise UserError(f"In {file}, base must be one of {', '.join(BUILT_IN)}.")
    return merge(_read(BUILT_IN[base]), values)
