"""The whole network (the paper's figure 2)."""

from typing import override

import torch
from torch import Tensor, nn

from reidprep.support.precision import mixed_precision
from reidtrain.backbones.backbone import Backbone
from reidtrain.network.base import BuiltInNetwork, Layers
from reidtrain.network.efem import EFEM, Maps
from reidtrain.network.fusion import Fusion
from reidtrain.network.inputs import Inputs, blanked
from reidtrain.network.irem import IREM, pool_parts
from reidtrain.network.local_heads import LocalHeads
from reidtrain.network.pooling import generalised_mean
from reidtrain.recipes.schema import ModelRecipe


class PaperNetwork(BuiltInNetwork):
    """EFEM, IREM and their fusion, with the heads that `recipe` asks for.

    With IREM off, the whole image's feature stands in for the parts, so the heads keep their widths.
    """

    def __init__(self, recipe: ModelRecipe, pretrained: bool = False) -> None:
        super().__init__()
        self.recipe = recipe
        self.reads_edges = recipe.efem or recipe.fourth_channel == "edges"
        self.efem = EFEM(recipe, pretrained)
        channels = self.efem.image.widths[-1]
        edge_channels = self.efem.edge.widths[-1] if self.efem.edge else 0
        relation = 2 * recipe.gru_width
        reads_in_order = recipe.irem and recipe.gru
        self.relation = (
            IREM(channels, recipe.gru_width) if reads_in_order else nn.Linear(channels, relation, bias=False)
        )
        self.edge_gate: nn.Parameter | float = 1
        if recipe.efem and recipe.attention == "gentle":  # the edge feature is weak, so it has to earn its way in
            self.edge_gate = nn.Parameter(torch.zeros(edge_channels))
        self.enhance = Fusion(channels + edge_channels, recipe.width, recipe.dropout)
        self.fuse = Fusion(recipe.width + relation, recipe.width, dropout=0)

        if recipe.heads == "fused":
            self.widths = [recipe.width]
            self.necks = nn.ModuleList([nn.Dropout(recipe.dropout)])  # after the fusion, where it hides no collapse
        else:
            self.local = LocalHeads(channels, recipe.local_width, recipe.local_heads)
            self.widths = [recipe.width, channels, relation, *[recipe.local_width] * recipe.local_heads]
            self.necks = nn.ModuleList(nn.BatchNorm1d(width) for width in self.widths)

    def maps(self, inputs: Inputs) -> Maps:
        """The last stage's features, from what this network is meant to see."""
        with mixed_precision(inputs.images.device, enabled=self.training):
            return self.efem(self._seen(inputs))

    def forward(self, inputs: Inputs) -> list[Tensor]:
        """A feature for each head, the fused one first."""
        maps, inputs = self.maps(inputs), self._seen(inputs)
        pooled = generalised_mean(maps.attended, self.recipe.pooling_power)
        whole = pooled if maps.summary is None else maps.summary.float()
        if maps.edges is None:
            enhanced = self.enhance(pooled)
        else:
            enhanced = self.enhance(pooled, self.edge_gate * generalised_mean(maps.edges, 1))

        parts = pool_parts(maps.plain, inputs.masks, inputs.boxes) if self.recipe.irem else whole[:, None]
        relation = self.relation(parts if isinstance(self.relation, IREM) else parts.mean(1))

        fused = self.fuse(enhanced, relation)
        return [fused] if self.recipe.heads == "fused" else [fused, whole, relation, *self.local(parts)]

    @override
    def backbone_layers(self) -> list[Layers]:
        return [backbone.layers() for backbone in (self.efem.image, self.efem.edge) if backbone]

    @property
    @override
    def backbone(self) -> Backbone:
        return self.efem.image

    @override
    def last_map(self, inputs: Inputs) -> Tensor:
        return self.maps(inputs).attended

    def _seen(self, inputs: Inputs) -> Inputs:
        return blanked(inputs) if self.recipe.blank_inputs else inputs
