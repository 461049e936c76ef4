"""A network that needs only pixels, so that neither the FCN nor Canny runs when it is used."""

from typing import override

from torch import Tensor, nn
from torch.nn import functional as F

from reidprep.support.precision import mixed_precision
from reidtrain.backbones.backbone import Backbone, Features
from reidtrain.network.base import BuiltInNetwork, Layers
from reidtrain.network.efem import image_backbone
from reidtrain.network.inputs import Inputs
from reidtrain.network.local_heads import LocalHeads
from reidtrain.network.pooling import generalised_mean
from reidtrain.recipes.schema import ModelRecipe


class PixelNetwork(BuiltInNetwork):
    """A backbone, with one head on the whole image and one on each of a few even stripes."""

    reads_masks = reads_edges = False

    def __init__(self, recipe: ModelRecipe, pretrained: bool = False) -> None:
        super().__init__()
        self.recipe = recipe
        self.image = image_backbone(recipe, pretrained)
        channels = self.image.widths[-1]
        self.local = LocalHeads(channels, recipe.local_width, recipe.local_heads)
        self.widths = [channels, *[recipe.local_width] * recipe.local_heads]
        self.necks = nn.ModuleList(nn.BatchNorm1d(width) for width in self.widths)

    @override
    def forward(self, inputs: Inputs) -> list[Tensor]:
        features = self._features(inputs)
        last = features.maps[-1]  # N x C x h x w
        whole = generalised_mean(last, self.recipe.pooling_power) if features.summary is None else features.summary
        lines = F.avg_pool2d(last, (1, last.shape[3])).flatten(2).mT  # N x h x C
        return [whole.float(), *self.local(lines.float())]

    @property
    @override
    def backbone(self) -> Backbone:
        return self.image

    @override
    def last_map(self, inputs: Inputs) -> Tensor:
        return self._features(inputs).maps[-1]

    @override
    def backbone_layers(self) -> list[Layers]:
        return [self.image.layers()]

    def _features(self, inputs: Inputs) -> Features:
        with mixed_precision(inputs.images.device, enabled=self.training):
            return self.image(inputs.images)
