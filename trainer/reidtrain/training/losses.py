"""The loss terms: the paper's (equations 12 to 15), each averaged over the heads, and a researcher's own."""

import math
from collections.abc import Callable, Mapping
from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidprep.support.errors import UserError
from reidtrain.network.base import joined
from reidtrain.recipes.schema import LossRecipe
from reidtrain.runs.folder import OTHER_COLUMNS
from reidtrain.training.objective import Outputs, Term

type Loss = Callable[[Tensor, Tensor], Tensor]

RESERVED_NAMES = ("loss", "teacher", *OTHER_COLUMNS)


def loss_terms(recipe: LossRecipe, widths: list[int], people: int, own: Mapping[str, Loss] | None = None) -> list[Term]:
    """The recipe's two terms and any `own` ones. One of those takes the place of a term with the same name."""
    terms: list[Term] = [Identity(recipe, widths, people), Triplet(recipe)]
    own_terms = [OwnLoss(name, loss) for name, loss in (own or {}).items()]
    return list({term.name: term for term in [*terms, *own_terms]}.values())


class Identity(Term):
    """Equations 12 to 14: label-smoothed cross-entropy over the training people. Its classifiers serve only this."""

    def __init__(self, recipe: LossRecipe, widths: list[int], people: int) -> None:
        super().__init__("identity", recipe.identity)
        self.smoothing = recipe.smoothing
        self.classifiers = nn.ModuleList(Classifier(width, people, recipe.cosine_margin) for width in widths)

    @override
    def forward(self, outputs: Outputs, labels: Tensor) -> Tensor:
        losses = []
        for classifier, features in zip(self.classifiers, outputs.after_necks, strict=True):
            scores = classifier(features, labels)
            losses.append(F.cross_entropy(scores, labels, label_smoothing=self.smoothing))
        return torch.stack(losses).mean()


class Triplet(Term):
    """Equation 15, on each head's features at unit length."""

    def __init__(self, recipe: LossRecipe) -> None:
        super().__init__("triplet", recipe.triplet)
        self.margin = recipe.margin

    @override
    def forward(self, outputs: Outputs, labels: Tensor) -> Tensor:
        losses = [batch_hard_triplet(F.normalize(features), labels, self.margin) for features in outputs.features]
        return torch.stack(losses).mean()


class OwnLoss(Term):
    """Any `loss(embeddings, labels)`. It is given the whole embedding, N x D with rows of unit length."""

    def __init__(self, name: str, loss: Loss) -> None:
        super().__init__(name)
        if not isinstance(name, str) or not name.isidentifier() or name in RESERVED_NAMES:
            raise UserError(f"A loss cannot be named {name!r}. Use one word, other than {', '.join(RESERVED_NAMES)}.")
        if not callable(loss) or isinstance(loss, type):
            raise UserError(f"The loss '{name}' must be a function or an object that takes (embeddings, labels).")
        self.loss = loss

    @override
    def forward(self, outputs: Outputs, labels: Tensor) -> Tensor:
        value = self.loss(joined(outputs.after_necks), labels)
        if not isinstance(value, Tensor) or value.numel() != 1:
            raise UserError(f"The loss '{self.name}' must return a tensor of one number.")
        return value.float().reshape(())


class Classifier(nn.Module):
    """Equation 12's scores. With a `cosine_margin` they are scaled cosines, less the margin for the true class."""

    def __init__(self, width: int, people: int, cosine_margin: float | None) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.001 * torch.randn(people, width))
        self.cosine_margin = cosine_margin
        self.scale = max(16, 3.2 * math.log(people))  # more classes need sharper scores

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """N x width to N x people."""
        if self.cosine_margin is None:
            return F.linear(features, self.weight)
        cosines = F.linear(F.normalize(features), F.normalize(self.weight))
        is_true_class = labels[:, None] == torch.arange(len(self.weight), device=labels.device)
        return self.scale * (cosines - self.cosine_margin * is_true_class)


def batch_hard_triplet(features: Tensor, labels: Tensor, margin: float) -> Tensor:
    """Each image's farthest positive should be `margin` closer than its nearest negative."""
    features = features.float()
    lengths = features.square().sum(1)
    squared = lengths[:, None] + lengths - 2 * features @ features.T
    distances = squared.clamp_min(1e-12).sqrt()
    same = labels[:, None] == labels
    farthest_positive = distances.masked_fill(~same, 0).amax(1)
    nearest_negative = distances.masked_fill(same, torch.inf).amin(1)
    return (farthest_positive - nearest_negative + margin).relu().mean()
