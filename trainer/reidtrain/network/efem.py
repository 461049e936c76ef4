"""The edge-enhanced feature extraction module (section 4.3)."""

import torch
from torch import Tensor, nn

from reidprep.tensors import normalise, resize
from reidtrain.network.attention import HybridAttention
from reidtrain.network.branch import Branch
from reidtrain.network.inputs import Inputs
from reidtrain.recipes.schema import ModelRecipe


class EFEM(nn.Module):
    """An image branch, steered after each stage by an edge branch. Switched off, it is the image branch."""

    def __init__(self, recipe: ModelRecipe, pretrained: bool) -> None:
        super().__init__()
        self.recipe = recipe
        self.image = Branch(recipe.backbone, 4, pretrained)
        self.edge = Branch(recipe.edge_backbone, 1, pretrained) if recipe.efem else None
        widths = zip(self.image.widths, self.edge.widths, strict=True) if self.edge else ()
        self.attention = nn.ModuleList(HybridAttention(*pair, recipe.attention == "centred") for pair in widths)

    def forward(self, inputs: Inputs) -> tuple[list[Tensor], list[Tensor]]:
        """The feature maps after each stage: of the image branch, and of the edge branch."""
        fourth = inputs.masks if self.recipe.fourth_channel == "mask" else inputs.edges
        x = torch.cat([normalise(inputs.images), fourth], 1).contiguous(memory_format=torch.channels_last)
        x, maps, edge_maps = self.image.stem(x), [], self._edge_maps(inputs.edges)
        for index, stage in enumerate(self.image.stages):
            x = stage(x)
            if edge_maps:
                x = self.attention[index](x, edge_maps[index])
            maps.append(x)
        return maps, edge_maps

    def _edge_maps(self, edges: Tensor) -> list[Tensor]:
        if self.edge is None:
            return []
        height, width = (int(side * self.recipe.edge_scale) for side in self.recipe.size)
        x = self.edge.stem(resize(edges, (height, width)))
        return [x := stage(x) for stage in self.edge.stages]
