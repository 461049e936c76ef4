"""The edge-enhanced feature extraction module (section 4.3)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from reidprep.tensors import normalise, resize
from reidtrain.network.attention import HybridAttention
from reidtrain.network.branch import Branch
from reidtrain.network.inputs import Inputs
from reidtrain.recipes.schema import ModelRecipe


class Maps(NamedTuple):
    """The last stage's features, each N x C x h x w."""

    attended: Tensor
    plain: Tensor  # before the last attention, whose channel gate would tell every part about the whole image
    edges: list[Tensor]  # one map, or none with the module off


class EFEM(nn.Module):
    """An image branch, steered after each stage by an edge branch. Switched off, it is the image branch."""

    def __init__(self, recipe: ModelRecipe, pretrained: bool) -> None:
        super().__init__()
        self.recipe = recipe
        self.image = Branch(recipe.backbone, 4, recipe.stages, pretrained)
        self.edge = Branch(recipe.edge_backbone, 1, recipe.stages, pretrained) if recipe.efem else None
        widths = zip(self.image.widths, self.edge.widths, strict=True) if self.edge else ()
        self.attention = nn.ModuleList(HybridAttention(*pair, recipe.attention) for pair in widths)

    def forward(self, inputs: Inputs) -> Maps:
        fourth = inputs.masks if self.recipe.fourth_channel == "mask" else inputs.edges
        x = torch.cat([normalise(inputs.images), fourth], 1).contiguous(memory_format=torch.channels_last)
        x, edge_maps = self.image.stem(x), self._edge_maps(inputs.edges)
        for index, stage in enumerate(self.image.stages):
            plain = stage(x)
            x = self.attention[index](plain, edge_maps[index]) if edge_maps else plain
        return Maps(x, plain, edge_maps[-1:])

    def _edge_maps(self, edges: Tensor) -> list[Tensor]:
        if self.edge is None:
            return []
        height, width = (int(side * self.recipe.edge_scale) for side in self.recipe.size)
        x = self.edge.stem(resize(edges, (height, width)))
        return [x := stage(x) for stage in self.edge.stages]
