"""The loss term of adapting. It holds the current groups, so they are saved and resumed with the weights."""

from typing import override

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from reidtrain.adaptation.grouping import centres_of
from reidtrain.recipes.schema import LossRecipe
from reidtrain.training.objective import Outputs, Term
from reidtrain.training.rows import LEFT_OUT

SCALE = 16


class Centres(Term):
    """Cross-entropy over the cosines to the groups' centres, which stay fixed for an epoch.

    An image competes only with the groups that share a camera with its own. Any other may be the same person.

    Attributes:
        epoch: The epoch that the groups were found for.
        labels: Each row's group, or `LEFT_OUT`.
        memory: Each row in the grouping space, averaged over the epochs so far.
    """

    epoch: Tensor
    labels: Tensor
    memory: Tensor
    centres: Tensor
    seen_by: Tensor

    def __init__(self, recipe: LossRecipe, widths: list[int], groups: int, cameras: int, memory: Tensor) -> None:
        super().__init__("identity", recipe.identity)
        self.widths, self.smoothing, self.margin = widths, recipe.smoothing, recipe.cosine_margin or 0
        self.register_buffer("epoch", torch.tensor(0))
        self.register_buffer("labels", torch.full((len(memory),), LEFT_OUT))
        self.register_buffer("memory", memory)
        self.register_buffer("centres", torch.zeros(groups, sum(widths)))
        self.register_buffer("seen_by", torch.zeros(groups, cameras))

    def hold(self, epoch: int, labels: np.ndarray, vectors: np.ndarray, cameras: np.ndarray) -> None:
        """Take an epoch's groups, given each row's label, embedding and camera."""
        centres = torch.from_numpy(centres_of(vectors, labels))
        is_grouped = labels != LEFT_OUT
        self.epoch.fill_(epoch)
        self.labels.copy_(torch.from_numpy(labels))
        self.centres[: len(centres)] = centres
        self.seen_by.zero_()
        self.seen_by[labels[is_grouped], cameras[is_grouped]] = 1

    @override
    def forward(self, outputs: Outputs, labels: Tensor) -> Tensor:
        competes = self.seen_by[labels] @ self.seen_by.T > 0  # N x groups
        is_own = labels[:, None] == torch.arange(len(self.centres), device=labels.device)
        targets = (1 - self.smoothing) * is_own + self.smoothing * competes / competes.sum(1, keepdim=True)
        losses = []
        for features, centres in zip(outputs.after_necks, self.centres.split(self.widths, 1), strict=True):
            cosines = F.linear(F.normalize(features), F.normalize(centres))
            scores = SCALE * (cosines - self.margin * is_own)
            losses.append(F.cross_entropy(scores.masked_fill(~competes, -1e4), targets))
        return torch.stack(losses).mean()
