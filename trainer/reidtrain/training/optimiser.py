"""The optimiser and its learning-rate schedule (equation 17)."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from reidprep.support.errors import UserError
from reidprep.support.precision import loss_scaler
from reidtrain.network.base import Layers
from reidtrain.recipes.schema import OptimiserRecipe


class Optimiser:
    """Turns a loss into a change of `module`'s weights, with loss scaling and clipping where they are needed."""

    def __init__(
        self, module: nn.Module, backbones: list[Layers], recipe: OptimiserRecipe, device: torch.device
    ) -> None:
        self.recipe, self.scaler = recipe, loss_scaler(device)
        groups = _groups(module, backbones, recipe)
        self.parameters = [value for group in groups for value in group["params"]]
        self.rule: torch.optim.Optimizer
        if recipe.name == "sgd":
            self.rule = torch.optim.SGD(groups, momentum=0.9, weight_decay=recipe.weight_decay, fused=True)
        else:
            self.rule = torch.optim.Adam(groups, weight_decay=recipe.weight_decay, fused=True)

    def step(self, loss: Tensor, rate_factor: float) -> None:
        """One step at `rate_factor` times the peak rates. Nothing here waits for the device."""
        self.rule.zero_grad()
        self.scaler.scale(loss).backward()
        if self.recipe.max_gradient_norm:
            self.scaler.unscale_(self.rule)
            nn.utils.clip_grad_norm_(self.parameters, self.recipe.max_gradient_norm)
        for group in self.rule.param_groups:
            group["lr"] = group["peak_rate"] * rate_factor
        self.scaler.step(self.rule)
        self.scaler.update()


def rate_factor(epoch: float, epochs: int, recipe: OptimiserRecipe) -> float:
    """The share of the peak rate after `epoch` epochs: a linear warm-up, then a cosine down to zero."""
    warmup = min(recipe.warmup_epochs, epochs / 2)
    if epoch < warmup:
        return epoch / warmup
    cosine = math.cos(math.pi / 2 * (epoch - warmup) / (epochs - warmup))
    return cosine if recipe.decay == "quarter_cosine" else cosine**2


def _groups(module: nn.Module, backbones: list[Layers], recipe: OptimiserRecipe) -> list[dict[str, Any]]:
    """New layers learn at one rate. A backbone's last layer learns at another, and its earlier layers more slowly."""
    _freeze(backbones[0], recipe.frozen_layers)
    groups: list[dict[str, Any]] = []
    for layers in backbones:
        for depth, layer in enumerate(layers):
            layers_after = len(layers) - 1 - depth
            groups.append({"params": layer, "peak_rate": recipe.backbone_rate * recipe.layer_decay**layers_after})
    in_backbones = {value for group in groups for value in group["params"]}
    new = [value for value in module.parameters() if value not in in_backbones]
    return [{"params": new, "peak_rate": recipe.rate}, *groups]


def _freeze(layers: Layers, count: int) -> None:
    if count > len(layers):
        raise UserError(f"optimiser.frozen_layers is {count}, but the backbone has only {len(layers)} layers.")
    for layer in layers[:count]:
        for value in layer:
            value.requires_grad_(False)
