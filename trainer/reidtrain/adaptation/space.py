"""The space in which rows are grouped: what tells cameras apart is taken out of the embeddings."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from reidprep.support.arrays import evenly_spaced, rows_by_label
from reidtrain.retrieval.whitening import whiten

BLOCK = 4096  # rows
NARROW = 512  # the dimensions that are kept of a site with more rows than that


class GroupingSpace:
    """Takes each camera's mean off, and whitens as the model does. A large site's vectors are also made narrower.

    Args:
        vectors: The site's embeddings, from which the dimensions to keep are chosen.
        nuisance: The model's whitening.
    """

    def __init__(self, vectors: np.ndarray, cameras: np.ndarray, nuisance: Tensor | None) -> None:
        self._cameras = cameras
        self._nuisance = torch.empty(0, vectors.shape[1]) if nuisance is None else nuisance.cpu()
        self._basis = None
        if len(vectors) > BLOCK and vectors.shape[1] > NARROW:
            sample = self._centred(vectors, self._means(vectors), evenly_spaced(len(vectors), BLOCK))
            self._basis = torch.linalg.eigh(sample.T @ sample).eigenvectors[:, -NARROW:]

    def __call__(self, vectors: np.ndarray) -> Tensor:
        """N x D embeddings to unit vectors."""
        means = self._means(vectors)
        blocks = []
        for rows in np.split(np.arange(len(vectors)), range(BLOCK, len(vectors), BLOCK)):
            centred = self._centred(vectors, means, rows)
            blocks.append(centred if self._basis is None else F.normalize(centred @ self._basis))
        return torch.cat(blocks)

    def _means(self, vectors: np.ndarray) -> np.ndarray:
        samples = (rows[evenly_spaced(len(rows), BLOCK)] for rows in rows_by_label(self._cameras).values())
        return np.stack([vectors[rows].mean(0) for rows in samples])

    def _centred(self, vectors: np.ndarray, means: np.ndarray, rows: np.ndarray) -> Tensor:
        return whiten(torch.from_numpy(vectors[rows] - means[self._cameras[rows]]), self._nuisance)
