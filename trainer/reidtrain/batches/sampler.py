"""P x K batches: P different people, K images of each."""

import heapq
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import distributed

from reidprep.support.arrays import rows_by_label
from reidprep.support.errors import UserError
from reidtrain.retrieval.similarity import as_array


class IdentitySampler:
    """A `batch_sampler` for a `DataLoader`, in which every image has a positive and a negative.

    Each person's images are cut into groups, and the people are dealt into lanes of equal load. A batch takes one
    group from each lane, so its people always differ. Each pass is a new epoch, which shows about every image once
    and depends only on the seed and its number. Under torchrun, each process gets its own share of the batches.

    Args:
        labels: The person of each row. Rows with a negative label are left out.
        people: How many different people a batch has, if there are that many.
        images: How many images it has of each. A person with fewer has some repeated.
        batches: How many batches an epoch has in each process, if not as many as show each image once.
        process: This process's number and how many there are, if not as torchrun says.

    Example:
        >>> rows = CacheDataset("data/market.h5")
        >>> loader = DataLoader(rows, batch_sampler=IdentitySampler(rows.labels, people=16, images=4))
    """

    def __init__(
        self,
        labels: Any,
        people: int = 16,
        images: int = 4,
        seed: int = 0,
        batches: int | None = None,
        process: tuple[int, int] | None = None,
    ) -> None:
        labels = as_array(labels)
        if labels.ndim != 1 or labels.dtype.kind not in "iu" or not (labels >= 0).any():
            raise UserError("labels must hold a whole number for each row, and at least one row must be labelled.")
        if people < 1 or images < 1:
            raise UserError(f"A batch cannot have {people} people with {images} images each.")
        self._rows_of = [rows for label, rows in rows_by_label(labels).items() if label >= 0]
        self._groups_of = [max(1, (len(rows) + images // 2) // images) for rows in self._rows_of]
        self.people, self.images, self.seed = min(people, len(self._rows_of)), images, seed
        self._process, self._processes = process or _this_process()
        self._batches = batches or max(1, round(sum(self._groups_of) / self.people / self._processes))
        self._next_epoch = 0

    def __len__(self) -> int:
        return self._batches

    def __iter__(self) -> Iterator[list[int]]:
        batches = self.epoch(self._next_epoch)
        self._next_epoch += 1
        yield from batches.tolist()

    def set_epoch(self, number: int) -> None:
        """Make the next pass this epoch, as when a run is resumed."""
        self._next_epoch = number

    def epoch(self, number: int) -> np.ndarray:
        """One epoch's row numbers, batches x (people x images)."""
        rng = np.random.default_rng([self.seed, number])
        lanes: list[list[np.ndarray]] = [[] for _ in range(self.people)]
        loads = [(0, lane) for lane in range(self.people)]
        for person in rng.permutation(len(self._rows_of)):
            groups = np.resize(rng.permutation(self._rows_of[person]), (self._groups_of[person], self.images))
            load, lane = loads[0]
            heapq.heapreplace(loads, (load + len(groups), lane))
            lanes[lane].append(groups)
        shape = self._batches * self._processes, self.images
        batches = np.hstack([np.resize(rng.permutation(np.concatenate(lane)), shape) for lane in lanes])
        return batches[self._process :: self._processes]


def _this_process() -> tuple[int, int]:
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
