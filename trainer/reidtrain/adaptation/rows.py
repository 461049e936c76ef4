"""A site's rows, with labels that the network finds afresh at each epoch."""

from typing import override

import numpy as np
import torch
from torch.nn import functional as F

from reidtrain.adaptation.centres import Centres
from reidtrain.adaptation.grouping import at_most, find_groups, trusted_pairs
from reidtrain.adaptation.overlap import DEPTH
from reidtrain.adaptation.site import Site, Unsound
from reidtrain.adaptation.space import GroupingSpace
from reidtrain.batches.embedding import embed_in_training
from reidtrain.inference.model import Model
from reidtrain.network.base import Network
from reidtrain.recipes.schema import Recipe
from reidtrain.training.rows import LEFT_OUT, TrainingRows

MIN_GROUPS = 10
MAX_GROUPS = 2048  # in an epoch. If more are found, each epoch draws its own
MAX_IMAGES_EACH = 12  # of a group, in an epoch
MEMORY = 0.5  # the weight of the earlier epochs' embeddings, which have not yet learnt the groups' mistakes


class FoundRows(TrainingRows):
    """Finds the first groups at once, and raises `Unsound` if they cannot be trusted.

    Attributes:
        term: The loss term that holds the groups.
        pairs: The cameras between which groups are linked. They are chosen before any training could bias the choice.
        first_groups: How many groups the model found before any training.
    """

    source: Site

    def __init__(self, site: Site, model: Model, recipe: Recipe) -> None:
        self.source, self._model, self._seed = site, model, recipe.seed
        self.people = min(MAX_GROUPS, len(site) // 2)
        vectors = self._embed(epoch=0)
        self._space = GroupingSpace(vectors, site.cameras, model.nuisance)
        memory = self._space(vectors)
        self.pairs = trusted_pairs(memory.numpy(), site.cameras)
        if not self.pairs:
            raise Unsound(
                f"In {site.name}, the best matches between cameras stand out no more than strangers would. The cameras "
                f"may share few people or none, or may each have seen fewer than {DEPTH}."
            )
        self.term = Centres(recipe.loss, model.network.widths, self.people, len(site.camera_names), memory)
        self._regroup(0, vectors)

        labels = self.labels(0)
        sizes = np.bincount(labels[labels != LEFT_OUT])
        self.first_groups = len(sizes)
        images = int(sizes.clip(max=MAX_IMAGES_EACH).sum())
        self.steps = max(1, round(images / recipe.batches.people / recipe.batches.images))

    @override
    def labels(self, epoch: int) -> np.ndarray:
        if epoch != self.term.epoch:
            vectors = self._embed(epoch)
            memory = self._space(vectors).lerp_(self.term.memory.cpu(), MEMORY)
            self.term.memory.copy_(F.normalize(memory, out=memory))
            self._regroup(epoch, vectors)
        return self.term.labels.cpu().numpy().copy()

    @override
    def columns(self, network: Network, device: torch.device) -> dict[str, float]:
        return {"groups": int(self.term.labels.max()) + 1}

    def _embed(self, epoch: int) -> np.ndarray:
        """Every other epoch sees the mirror images, so that the memory averages over both."""
        model, rows = self._model, np.arange(len(self.source))
        return embed_in_training(
            model.network, self.source, rows, model.device, "Grouping", coarse=True, mirror=epoch % 2 == 1
        )

    def _regroup(self, epoch: int, vectors: np.ndarray) -> None:
        site = self.source
        groups = find_groups(self.term.memory.cpu().numpy(), site.cameras, self.pairs)
        if groups.max() + 1 < MIN_GROUPS:
            raise Unsound(f"In {site.name}, fewer than {MIN_GROUPS} people seem to have been seen by two cameras.")
        labels = at_most(groups, self.people, np.random.default_rng([self._seed, epoch]))
        self.term.hold(epoch, labels, vectors, site.cameras)
