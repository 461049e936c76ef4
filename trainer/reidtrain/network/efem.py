"""The edge-enhanced feature extraction module (section 4.3)."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from reidprep.support.images import Size
from reidprep.support.tensors import resize
from reidtrain.backbones.backbone import Backbone
from reidtrain.backbones.create import Blueprint, create_backbone
from reidtrain.network.attention import HybridAttention
from reidtrain.network.inputs import Inputs
from reidtrain.recipes.schema import ModelRecipe


class Maps(NamedTuple):
    """The last stage's features. Each map is N x C x h x w."""

    attended: Tensor
    plain: Tensor  # before the last attention, whose channel gate would tell every part about the whole image
    edges: Tensor | None  # None with the module off
    summary: Tensor | None  # N x C: the class token, if the backbone has one


def image_backbone(recipe: ModelRecipe, pretrained: bool) -> Backbone:
    """The backbone that reads the image. Its weights are random unless `pretrained`, and the recipe names some."""
    blueprint = Blueprint(recipe.backbone, recipe.size, stages=recipe.stages, drop_path=recipe.drop_path)
    if not recipe.pixels_only:
        channels = 3 if recipe.fourth_channel == "none" else 4
        blueprint = replace(blueprint, channels=channels, patch_share=recipe.patch_share)
    weights_file = Path(recipe.backbone_weights) if pretrained and recipe.backbone_weights else None
    return create_backbone(blueprint, pretrained and recipe.pretrained, weights_file)


class EFEM(nn.Module):
    """An image branch, steered after its stages by an edge branch. Switched off, it is the image branch."""

    def __init__(self, recipe: ModelRecipe, pretrained: bool) -> None:
        super().__init__()
        self.recipe = recipe
        self.image = image_backbone(recipe, pretrained)
        edge = Blueprint(recipe.edge_backbone, self.edge_size, 1, recipe.stages)
        self.edge = create_backbone(edge, pretrained and recipe.pretrained) if recipe.efem else None
        self.attention = nn.ModuleDict()
        if self.edge is None:
            return
        last = len(self.image.widths) - 1
        for stage in [*self.image.steerable, last]:
            if last - stage < recipe.attended_stages:
                edge_width = self.edge.widths[self._edge_stage(stage)]
                self.attention[str(stage)] = HybridAttention(self.image.widths[stage], edge_width, recipe.attention)

    @property
    def edge_size(self) -> Size:
        """The height and width that the edge branch reads."""
        height, width = self.recipe.size
        return int(height * self.recipe.edge_scale), int(width * self.recipe.edge_scale)

    def forward(self, inputs: Inputs) -> Maps:
        """Run both branches."""
        pixels = self._with_fourth_channel(inputs)
        if self.edge is None:
            features = self.image(pixels, masks=inputs.masks)
            return Maps(features.maps[-1], features.maps[-1], None, features.summary)
        edge_maps = self.edge(resize(inputs.edges, self.edge_size)).maps
        steer = partial(self._attend, edge_maps)
        features = self.image(pixels, steer, inputs.masks)
        plain = features.maps[-1]
        attended = steer(len(features.maps) - 1, plain)
        return Maps(attended, plain, edge_maps[-1], features.summary)

    def _with_fourth_channel(self, inputs: Inputs) -> Tensor:
        if self.recipe.fourth_channel == "none":
            return inputs.images
        fourth = inputs.masks if self.recipe.fourth_channel == "mask" else inputs.edges
        channels_last = [maps.permute(0, 2, 3, 1) for maps in (inputs.images, fourth)]
        return torch.cat(channels_last, 3).permute(0, 3, 1, 2)

    def _attend(self, edge_maps: list[Tensor], stage: int, features: Tensor) -> Tensor:
        if str(stage) not in self.attention:
            return features
        return self.attention[str(stage)](features, edge_maps[self._edge_stage(stage)])

    def _edge_stage(self, stage: int) -> int:
        """The branches' stages are paired from the last, since one may have fewer."""
        assert self.edge is not None
        return max(0, stage + len(self.edge.widths) - len(self.image.widths))
