"""The optimiser and its learning-rate schedule (equation 17)."""

import math

import torch
from torch import nn

from reidtrain.network.branch import Branch
from reidtrain.recipes.schema import OptimiserRecipe


def build_optimiser(module: nn.Module, recipe: OptimiserRecipe) -> torch.optim.Optimizer:
    """Pretrained backbones learn at one rate, and new layers at another."""
    pretrained = {value for part in module.modules() if isinstance(part, Branch) for value in part.parameters()}
    groups = [
        {
            "params": [value for value in module.parameters() if (value in pretrained) == backbone],
            "peak_rate": rate,
        }
        for backbone, rate in ((False, recipe.rate), (True, recipe.backbone_rate))
    ]
    if recipe.name == "sgd":
        return torch.optim.SGD(groups, momentum=0.9, weight_decay=recipe.weight_decay, fused=True)
    return torch.optim.Adam(groups, weight_decay=recipe.weight_decay, fused=True)


def rate_factor(epoch: float, epochs: int, recipe: OptimiserRecipe) -> float:
    """The share of the peak rate after `epoch` epochs: a linear warm-up, then a cosine down to zero."""
    warmup = min(recipe.warmup_epochs, epochs / 2)
    if epoch < warmup:
        return epoch / warmup
    cosine = math.cos(math.pi / 2 * (epoch - warmup) / (epochs - warmup))
    return cosine if recipe.decay == "quarter_cosine" else cosine**2
