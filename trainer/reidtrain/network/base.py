"""What the trainer and a stored model ask of a network."""

from abc import ABC, abstractmethod
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidtrain.network.inputs import Inputs
from reidtrain.recipes.schema import ModelRecipe

type Layers = list[list[nn.Parameter]]


class Network(nn.Module, ABC):
    """A named batch to a feature for each head.

    Attributes:
        recipe: The model's settings, among them the input's size.
        widths: The length of each head's feature.
        necks: For each head, the layer that its feature passes on its way to the classifier and the embedding.
    """

    recipe: ModelRecipe
    widths: list[int]
    necks: nn.ModuleList

    @abstractmethod
    def forward(self, inputs: Inputs) -> list[Tensor]:
        """A feature for each head, N x its width."""

    @abstractmethod
    def backbone_layers(self) -> list[Layers]:
        """For each backbone, the image's first, its parameters by depth. They learn at `optimiser.backbone_rate`."""

    def place_on(self, device: torch.device) -> Self:
        """Move to `device`, in whichever layout suits the network."""
        return self.to(device)

    def through_necks(self, features: list[Tensor]) -> list[Tensor]:
        """Each head's feature after its neck."""
        return [neck(feature) for neck, feature in zip(self.necks, features, strict=True)]

    def embed(self, inputs: Inputs) -> Tensor:
        """One unit vector for each image, N x the sum of `widths`."""
        return joined(self.through_necks(self(inputs)))


def joined(heads: list[Tensor]) -> Tensor:
    """Every head with equal weight, as one unit vector."""
    return F.normalize(torch.cat([F.normalize(head) for head in heads], 1))
