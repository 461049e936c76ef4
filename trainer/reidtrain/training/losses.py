"""The losses (equations 12 to 16)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidtrain.network.inputs import Inputs
from reidtrain.network.network import Network
from reidtrain.recipes.schema import LossRecipe

READINGS = ("loss", "identity", "triplet", "spread")


def batch_hard_triplet(features: Tensor, labels: Tensor, margin: float) -> Tensor:
    """Equation 15: each image's farthest positive should be `margin` closer than its nearest negative."""
    features = features.float()
    lengths = features.square().sum(1)
    squared = lengths[:, None] + lengths - 2 * features @ features.T
    distances = squared.clamp_min(1e-12).sqrt()
    same = labels[:, None] == labels
    farthest_positive = distances.masked_fill(~same, 0).amax(1)
    nearest_negative = distances.masked_fill(same, torch.inf).amin(1)
    return (farthest_positive - nearest_negative + margin).relu().mean()


class Objective(nn.Module):
    """The network with a classifier on each head. The classifiers serve training only."""

    def __init__(self, network: Network, people: int, recipe: LossRecipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe
        self.classifiers = nn.ModuleList(nn.Linear(width, people, bias=False) for width in network.widths)
        for weight in self.classifiers.parameters():
            nn.init.normal_(weight, std=0.001)

    def forward(self, inputs: Inputs, labels: Tensor) -> tuple[Tensor, Tensor]:
        features = self.network(inputs)
        heads = zip(features, self.network.necks, self.classifiers, strict=True)
        identity = torch.stack(
            [F.cross_entropy(c(n(f)), labels, label_smoothing=self.recipe.smoothing) for f, n, c in heads]
        ).mean()
        triplet = torch.stack([batch_hard_triplet(f, labels, self.recipe.margin) for f in features]).mean()
        loss = self.recipe.identity * identity + self.recipe.triplet * triplet
        spread = F.normalize(features[0]).var(0).sum()
        return loss, torch.stack([loss, identity, triplet, spread]).detach()
