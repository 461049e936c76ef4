"""What the trainer and a stored model ask of a network."""

from abc import ABC, abstractmethod
from typing import Self, override

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidtrain.backbones.backbone import Backbone
from reidtrain.backbones.transformer import Transformer
from reidtrain.network.inputs import Inputs
from reidtrain.recipes.schema import ModelRecipe

type Layers = list[list[nn.Parameter]]


class Network(nn.Module, ABC):
    """A named batch to a feature for each head.

    Attributes:
        recipe: The model's settings, among them the input's size.
        widths: The length of each head's feature.
        necks: For each head, the layer that its feature passes on its way to the classifier and the embedding.
        reads_masks: Whether it looks at masks, edges or boxes, which then have to be made for every new image.
        reads_edges: Whether the edges are among those.
    """

    recipe: ModelRecipe
    widths: list[int]
    necks: nn.ModuleList
    reads_masks = reads_edges = True

    @abstractmethod
    def forward(self, inputs: Inputs) -> list[Tensor]:
        """A feature for each head, N x its width."""

    @abstractmethod
    def backbone_layers(self) -> list[Layers]:
        """For each backbone, the image's first, its parameters by depth. They learn at `optimiser.backbone_rate`."""

    def place_on(self, device: torch.device) -> Self:
        """Move to `device`, in whichever layout suits the network."""
        return self.to(device)

    def compute_coarsely(self) -> None:
        """Evaluate at the precision of training, which is about twice as fast, until the mode is next set."""
        self.eval()
        self.training = True  # a network takes its precision from its own mode, and its layers keep theirs

    def through_necks(self, features: list[Tensor]) -> list[Tensor]:
        """Each head's feature after its neck."""
        return [neck(feature) for neck, feature in zip(self.necks, features, strict=True)]

    def embed(self, inputs: Inputs) -> Tensor:
        """One unit vector for each image, N x the sum of `widths`."""
        return joined(self.through_necks(self(inputs)))


class BuiltInNetwork(Network):
    """One of reidtrain's own networks, which a model file is enough to build again."""

    @property
    @abstractmethod
    def backbone(self) -> Backbone:
        """The backbone that reads the image."""

    @abstractmethod
    def last_map(self, inputs: Inputs) -> Tensor:
        """What the heads are pooled from, N x C x h x w."""

    @override
    def place_on(self, device: torch.device) -> Self:
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def is_on_a_transformer(network: Network) -> bool:
    """Whether it is one of reidtrain's own networks, with a plain transformer for its backbone."""
    return isinstance(network, BuiltInNetwork) and isinstance(network.backbone, Transformer)


def joined(heads: list[Tensor]) -> Tensor:
    """Every head with equal weight, as one unit vector."""
    return F.normalize(torch.cat([F.normalize(head) for head in heads], 1))
