"""P x K batches: P different people, K images of each."""

import heapq

import numpy as np

from reidtrain.recipes.schema import BatchRecipe


class Sampler:
    """Each person's images are cut into groups of K, and the people are dealt into P lanes of equal load.

    A batch takes one group from each lane, so its people always differ and every image has a positive
    and a negative. Every epoch has the same length, and depends only on the seed and its number.
    """

    def __init__(self, labels: np.ndarray, recipe: BatchRecipe, seed: int, rank: int = 0, ranks: int = 1) -> None:
        """`labels` numbers the people from 0. Each rank gets its own share of the batches."""
        counts = np.bincount(labels)
        self.rows_of = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
        self.groups_of = np.maximum(1, (counts + recipe.images // 2) // recipe.images)
        self.people, self.images = min(recipe.people, len(counts)), recipe.images
        self.seed, self.rank, self.ranks = seed, rank, ranks
        self.steps = recipe.per_epoch or max(1, round(self.groups_of.sum() / self.people / ranks))

    def epoch(self, number: int) -> np.ndarray:
        """Row numbers, steps x (P K)."""
        rng = np.random.default_rng([self.seed, number])
        lanes: list[list[np.ndarray]] = [[] for _ in range(self.people)]
        loads = [(0, lane) for lane in range(self.people)]
        for person in rng.permutation(len(self.rows_of)):
            groups = np.resize(rng.permutation(self.rows_of[person]), (self.groups_of[person], self.images))
            load, lane = loads[0]
            heapq.heapreplace(loads, (load + len(groups), lane))
            lanes[lane].append(groups)
        shape = self.steps * self.ranks, self.images
        batches = np.hstack([np.resize(rng.permutation(np.concatenate(lane)), shape) for lane in lanes])
        return batches[self.rank :: self.ranks]
