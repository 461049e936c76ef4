"""The whole network (the paper's figure 2)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidprep.tensors import mixed_precision
from reidtrain.network.efem import EFEM
from reidtrain.network.fusion import Fusion
from reidtrain.network.inputs import Inputs, blanked
from reidtrain.network.irem import IREM, pool_parts
from reidtrain.recipes.schema import ModelRecipe


class Network(nn.Module):
    def __init__(self, recipe: ModelRecipe, pretrained: bool = False) -> None:
        super().__init__()
        self.recipe = recipe
        self.efem = EFEM(recipe, pretrained)
        channels = self.efem.image.widths[-1]
        relation = 2 * recipe.gru_width
        self.irem = IREM(channels, recipe.gru_width) if recipe.irem else nn.Linear(channels, relation)
        edge = self.efem.edge.widths[-1] if self.efem.edge else 0
        self.enhance = Fusion(channels + edge, recipe.width, recipe.dropout)
        self.fuse = Fusion(recipe.width + relation, recipe.width, recipe.dropout)
        self.widths = [recipe.width]
        if recipe.heads == "all":
            self.parts = nn.ModuleList(nn.Linear(channels, 256, bias=False) for _ in range(recipe.part_heads))
            self.widths += [channels, relation] + [256] * recipe.part_heads
        self.embedding_width = sum(self.widths)
        self.necks = nn.ModuleList(nn.BatchNorm1d(w) if recipe.heads == "all" else nn.Identity() for w in self.widths)

    def forward(self, inputs: Inputs) -> list[Tensor]:
        if self.recipe.blank_inputs:
            inputs = blanked(inputs)
        with mixed_precision(inputs.images.device, self.training):
            maps, edge_maps = self.efem(inputs)
        whole = maps[-1].float().mean((2, 3))
        enhanced = self.enhance(whole, *(e.float().mean((2, 3)) for e in edge_maps[-1:]))
        parts = pool_parts(maps[-1], inputs.masks, inputs.boxes) if self.recipe.irem else None
        relation = self.irem(whole if parts is None else parts)
        fused = self.fuse(enhanced, relation)
        if self.recipe.heads == "fused":
            return [fused]
        groups = (
            [whole] * len(self.parts) if parts is None else [g.mean(1) for g in parts.tensor_split(len(self.parts), 1)]
        )
        return [fused, whole, relation, *(head(g) for head, g in zip(self.parts, groups))]

    def embed(self, inputs: Inputs) -> Tensor:
        return F.normalize(torch.cat([F.normalize(neck(f)) for neck, f in zip(self.necks, self(inputs))], 1))
