"""Where a run starts from: its recipe and its first weights."""

import os
from pathlib import Path
from typing import Any

import torch
from torch import nn

from reidprep.cache.reader import Cache
from reidprep.support.console import say, warn
from reidprep.support.errors import UserError, bullets
from reidprep.support.files import AnyPath
from reidprep.support.validation import differences
from reidtrain.batches.joined import JoinedRows
from reidtrain.network.base import Network
from reidtrain.recipes import changed, read_recipe
from reidtrain.recipes.idle import idle_settings
from reidtrain.recipes.schema import Recipe
from reidtrain.runs.folder import Run, find_run
from reidtrain.runs.model_file import Seen, build_network, read_model, short_hashes

FREE_IN_FINE_TUNING = {"pretrained", "backbone_weights", "size", "dropout", "drop_path", "patch_share", "precision"}


def choose_recipe(
    name: AnyPath | None, settings: dict[str, Any], to_resume: Path | None, has_own_network: bool = False
) -> Recipe:
    """The recipe that is named, or else that of the run resumed or fine-tuned, with `settings` changed."""
    for key in ("init", "teacher"):
        if isinstance(settings.get(key), os.PathLike):
            settings = settings | {key: os.fspath(settings[key])}
    init = settings.get("init")
    can_resume = to_resume is not None and Run(to_resume).recipe_file.exists()
    if to_resume and not can_resume:
        if not (name or init):
            raise UserError(f"There is no run to resume in {to_resume}. Check --out, or name a --recipe to start one.")
        say(f"There is no run to resume in {to_resume}, so a new one starts.")

    if name is None and to_resume and can_resume:
        name = Run(to_resume).recipe_file
    if name is None and isinstance(init, str) and find_run(init).recipe_file.exists():
        base = changed(find_run(init).read_recipe(), {"teacher": None})  # that one taught other people
    else:
        base = read_recipe(name or "default")
    recipe = changed(base, settings)
    for line in idle_settings(base, recipe, has_own_network):
        warn(line)
    return recipe


def first_network(recipe: Recipe, cache: Cache, own: nn.Module | None, resuming: bool) -> Network:
    """With the weights of `recipe.init` or of the pretrained backbones, unless a saved state is about to be loaded."""
    torch.manual_seed(recipe.seed)
    parts = cache.provenance["preprocessing"]["parts"]
    network = build_network(recipe.model, parts, own, pretrained=not resuming and not recipe.init)
    if recipe.init and not resuming:
        earlier = read_model(find_run(recipe.init))
        earlier.require_network(own)
        shape_before = earlier.recipe.model_dump(exclude=FREE_IN_FINE_TUNING)
        shape_now = recipe.model.model_dump(exclude=FREE_IN_FINE_TUNING)
        if changes := list(differences(shape_before, shape_now, (f"in {recipe.init}", "now"))):
            raise UserError(f"Fine-tuning keeps the network's shape. Undo this:{bullets(changes)}")
        earlier.fill(network)
    return network


def images_seen(source: JoinedRows, recipe: Recipe) -> Seen:
    """The training images, and those of any model that was fine-tuned or that taught."""
    seen = Seen(trained_on=short_hashes(source.hashes), adapted_on=short_hashes([]))
    earlier_runs = [find_run(name) for name in (recipe.init, recipe.teacher) if name]
    for run in earlier_runs:
        if run.model_file.exists():
            seen = seen.joined(read_model(run).seen)
    return seen
