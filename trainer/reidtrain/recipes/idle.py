"""Settings that a recipe's other settings leave with nothing to do."""

from collections.abc import Iterator
from operator import attrgetter

from reidtrain.recipes.schema import ModelRecipe, Recipe


def idle_settings(base: Recipe, recipe: Recipe, has_own_network: bool = False) -> Iterator[str]:
    """A line for each setting that was changed from `base`, and that has no effect in `recipe`."""
    reasons: dict[str, str] = {}
    for applies, reason, keys in _rules(recipe, has_own_network):
        for key in keys if applies else ():
            reasons.setdefault(key, reason)
    for key, reason in reasons.items():
        if attrgetter(key)(recipe) != attrgetter(key)(base):
            yield f"{key} has no effect, because {reason}."


def _rules(recipe: Recipe, has_own_network: bool) -> list[tuple[bool, str, list[str]]]:
    model, loss = recipe.model, recipe.loss
    of_the_papers_network = [f"model.{name}" for name in ModelRecipe.model_fields if name not in ("size", "precision")]
    of_efem = ["model.edge_backbone", "model.edge_scale", "model.attention", "model.attended_stages"]
    of_the_modules = ["efem", "irem", "gru", "gru_width", "width", "dropout", "heads"]
    of_the_masks = [f"model.{name}" for name in ("fourth_channel", "patch_share", "blank_inputs", *of_the_modules)]
    return [
        (has_own_network, "the network is your own", [*of_the_papers_network, "optimiser.layer_decay"]),
        (model.pixels_only, "model.pixels_only is true", [*of_the_masks, *of_efem]),
        (not model.efem, "model.efem is false", of_efem),
        (not model.irem, "model.irem is false", ["model.gru"]),
        (model.heads == "fused", "model.heads is fused", ["model.local_heads", "model.local_width"]),
        (not model.local_heads, "model.local_heads is 0", ["model.local_width"]),
        (bool(recipe.init), "the weights come from init", ["model.pretrained", "model.backbone_weights"]),
        (bool(model.backbone_weights) and not model.efem, "model.backbone_weights is set", ["model.pretrained"]),
        (not loss.identity, "loss.identity is 0", ["loss.smoothing", "loss.cosine_margin"]),
        (not recipe.teacher, "there is no teacher", ["loss.teacher", "loss.live_teacher"]),
        (not loss.triplet, "loss.triplet is 0", ["loss.margin"]),
        (not recipe.optimiser.backbone_rate, "optimiser.backbone_rate is 0", ["optimiser.layer_decay"]),
    ]
