"""What a run learns from: rows, and their labels, which are asked for afresh at each epoch."""

from abc import ABC, abstractmethod
from typing import override

import numpy as np
import torch

from reidprep.support.arrays import numbered_from_zero, rows_by_label
from reidprep.support.errors import UserError
from reidtrain.batches.batch import RowSource
from reidtrain.batches.embedding import embed_in_training
from reidtrain.batches.joined import JoinedRows
from reidtrain.network.base import Network
from reidtrain.retrieval.metrics import evaluate

LEFT_OUT = -1
MAX_VALIDATION_IMAGES, MAX_VALIDATION_IMAGES_EACH = 2048, 16


class TrainingRows(ABC):
    """The rows of a run.

    Attributes:
        source: Where their pictures are read from.
        people: How many different labels there may be.
        steps: How many steps an epoch has, if not as many as show each image once.
    """

    source: RowSource
    people: int
    steps: int | None = None

    @abstractmethod
    def labels(self, epoch: int) -> np.ndarray:
        """Each row's label in this epoch, counted from 0; or `LEFT_OUT`."""

    def columns(self, network: Network, device: torch.device) -> dict[str, float]:
        """Any columns to add to the log after an epoch."""
        return {}


class LabelledRows(TrainingRows):
    """The people of one cache or several, less a `validation_share` of them, who are scored after each epoch."""

    def __init__(self, source: JoinedRows, validation_share: float = 0) -> None:
        self.source, self._people, self._views = source, source.people, source.views
        held_out = _held_out(source, validation_share) if validation_share else []
        is_trained = ~np.isin(source.people, source.people[[rows[0] for rows in held_out]])
        self._labels = np.full(len(source), LEFT_OUT)
        self._labels[is_trained] = numbered_from_zero(source.people[is_trained])
        self.people = int(self._labels.max(initial=LEFT_OUT)) + 1
        if self.people < 2:
            raise UserError(f"Training needs at least 2 people, and the train rows leave {self.people}.")
        samples = [rows[:MAX_VALIDATION_IMAGES_EACH] for rows in held_out]
        self._validation = np.concatenate([np.empty(0, int), *samples])[:MAX_VALIDATION_IMAGES]

    @override
    def labels(self, epoch: int) -> np.ndarray:
        return self._labels

    @override
    def columns(self, network: Network, device: torch.device) -> dict[str, float]:
        """Each held-out image is a query, and all of them are the gallery."""
        rows = self._validation
        if not len(rows):
            return {}
        vectors = embed_in_training(network, self.source, rows, device, "Validating")
        people, views = self._people[rows], self._views[rows]
        return {"validation_mAP": evaluate(vectors, vectors, people, people, views, views).mean_ap}


def _held_out(source: JoinedRows, share: float) -> list[np.ndarray]:
    """The rows of each person to hold out, with two views first. They are the same for every seed."""
    rng = np.random.default_rng(0)
    everyone = [rng.permutation(rows) for rows in rows_by_label(source.people).values()]
    findable = [rows for rows in everyone if len(set(source.views[rows])) > 1]
    count = min(round(share * len(everyone)), len(findable))
    if count < 2:
        raise UserError(
            f"validation_share={share} would hold out {count} of {len(everyone):,} people. A score needs at least 2, "
            "each seen by two cameras, or in two images where there are no cameras."
        )
    chosen = []
    for index in rng.permutation(len(findable))[:count]:
        rows = findable[index]
        other_view = int(np.argmax(source.views[rows] != source.views[rows[0]]))
        rows[[1, other_view]] = rows[[other_view, 1]]
        chosen.append(rows)
    return chosen
