"""A network and its loss terms: everything that a step differentiates."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidtrain.network.base import Network
from reidtrain.network.inputs import Inputs


class Outputs(NamedTuple):
    """What a network made of a batch. The lists have an N x width tensor for each head."""

    inputs: Inputs
    rows: Tensor  # N: where in the run's rows each image came from
    features: list[Tensor]
    after_necks: list[Tensor]


class Term(nn.Module, ABC):
    """One part of the loss, which is logged under its `name`. Any parameters of its own are trained."""

    def __init__(self, name: str, weight: float = 1) -> None:
        super().__init__()
        self.name, self.weight = name, weight

    @abstractmethod
    def forward(self, outputs: Outputs, labels: Tensor) -> Tensor:
        """One number. `labels` numbers the batch's people from 0."""


class Objective(nn.Module):
    """Equation 16: the weighted sum of the terms.

    Attributes:
        readings: The names of what `forward` reports: the loss, each term, and the spread.
    """

    def __init__(self, network: Network, terms: list[Term]) -> None:
        super().__init__()
        self.network, self.terms = network, nn.ModuleList(terms)
        self.readings = ["loss", *(term.name for term in terms), "spread"]

    def forward(self, inputs: Inputs, labels: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The loss, and a value for each of `readings`. The spread falls to 0 if any head's features coincide."""
        features = self.network(inputs)
        outputs = Outputs(inputs, rows, features, self.network.through_necks(features))
        values = [term(outputs, labels) for term in self.terms]
        loss = torch.stack([term.weight * value for term, value in zip(self.terms, values, strict=True)]).sum()
        spreads = [F.normalize(feature.detach()).var(0).sum() for feature in features]
        return loss, torch.stack([loss, *values, torch.stack(spreads).min()]).detach()
