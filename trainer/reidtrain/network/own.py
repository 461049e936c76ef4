"""A researcher's own module, in the place of the paper's network."""

from collections.abc import Mapping
from typing import Any, override

import torch
from torch import Tensor, nn

from reidprep.support.errors import UserError
from reidprep.support.precision import mixed_precision
from reidtrain.network.base import Layers, Network
from reidtrain.network.inputs import Inputs, blanked
from reidtrain.recipes.schema import ModelRecipe


class OwnNetwork(Network):
    """Gives each feature that `module` returns a batch norm, and so makes it a head.

    Args:
        module: Takes `Inputs`, and returns an N x D tensor, or a list or dict of them.
        parts: How many part boxes each image has.
    """

    def __init__(self, module: nn.Module, recipe: ModelRecipe, parts: int) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise UserError(f"network must be an instance of torch.nn.Module, and is {module!r}.")
        self.module, self.recipe = module, recipe
        self.widths = self._widths(parts)
        self.necks = nn.ModuleList(nn.BatchNorm1d(width) for width in self.widths)

    @override
    def forward(self, inputs: Inputs) -> list[Tensor]:
        inputs = Inputs(*(tensor.contiguous() for tensor in inputs))  # so that `view` works as its author expects
        with mixed_precision(inputs.images.device, enabled=self.training):
            features = _as_list(self.module(inputs))
        return [feature.float() for feature in features]

    @override
    def backbone_layers(self) -> list[Layers]:
        return [[list(self.module.parameters())]]

    @torch.no_grad()
    def _widths(self, parts: int) -> list[int]:
        device = next(self.module.parameters(), torch.empty(0)).device
        images = torch.zeros(2, 3, *self.recipe.size, device=device)
        sample = blanked(Inputs(images, images[:, :1], images[:, :1], torch.zeros(2, parts, 4, device=device)))
        contract = (
            f"{type(self.module).__name__} must take one batch, with the fields images, masks, edges and boxes, and "
            "return an N x D tensor, or a list or dict of them"
        )
        try:
            features = _as_list(self.module.eval()(Inputs(*(tensor.contiguous() for tensor in sample))))
        except Exception as error:
            raise UserError(f"{contract}. On a sample of {list(images.shape)}, it raised: {error}") from error
        if not features or not all(isinstance(each, Tensor) and each.shape[:-1] == (2,) for each in features):
            returned = [list(each.shape) if isinstance(each, Tensor) else type(each).__name__ for each in features]
            raise UserError(f"{contract}. For 2 images, it returned {returned}.")
        return [feature.shape[1] for feature in features]


def _as_list(output: Any) -> list[Any]:
    if isinstance(output, Mapping):
        return list(output.values())
    return list(output) if isinstance(output, list | tuple) else [output]
