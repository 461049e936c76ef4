"""The losses (equations 12 to 16)."""

import math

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


class Classifier(nn.Module):
    """Equation 12's scores. With a `cosine_margin` they are scaled cosines, less the margin for the true class."""

    def __init__(self, width: int, people: int, cosine_margin: float | None) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.001 * torch.randn(people, width))
        self.cosine_margin = cosine_margin
        self.scale = max(16, 3.2 * math.log(people))  # more classes need sharper scores

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        if self.cosine_margin is None:
            return F.linear(features, self.weight)
        true = labels[:, None] == torch.arange(len(self.weight), device=labels.device)
        return self.scale * (F.linear(F.normalize(features), F.normalize(self.weight)) - self.cosine_margin * true)


class Objective(nn.Module):
    """Equation 16, averaged over the network's heads. The classifiers serve training only."""

    def __init__(self, network: Network, people: int, recipe: LossRecipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe
        self.classifiers = nn.ModuleList(Classifier(width, people, recipe.cosine_margin) for width in network.widths)

    def forward(self, inputs: Inputs, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The loss, and a value for each of `READINGS`. Spread falls to 0 if any head's features coincide."""
        heads = zip(self.network(inputs), self.network.necks, self.classifiers, strict=True)
        terms = []
        for features, neck, classifier in heads:
            scores, unit = classifier(neck(features), labels), F.normalize(features)
            identity = F.cross_entropy(scores, labels, label_smoothing=self.recipe.smoothing)
            triplet = batch_hard_triplet(unit, labels, self.recipe.margin)
            terms.append(torch.stack([identity, triplet, unit.detach().var(0).sum()]))
        identities, triplets, spreads = torch.stack(terms).unbind(1)
        identity, triplet, spread = identities.mean(), triplets.mean(), spreads.min()
        loss = self.recipe.identity * identity + self.recipe.triplet * triplet
        return loss, torch.stack([loss, identity, triplet, spread]).detach()
