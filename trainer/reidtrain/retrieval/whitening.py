"""Within-person whitening (after Hatch et al., 2006): damp the directions in which one person's images differ.

Those directions carry pose, camera and light, and are much the same for people that the model has never seen.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

DIRECTIONS = 256


def nuisance_directions(vectors: Tensor, people: Tensor) -> Tensor:
    """N x D embeddings, and their people numbered from 0, to at most 256 x D rows for `whiten`."""
    counts = torch.bincount(people)
    centres = vectors.new_zeros(len(counts), vectors.shape[1]).index_add_(0, people, vectors) / counts[:, None]
    residuals = vectors - centres[people]
    _, spreads, directions = torch.svd_lowrank(residuals, min(DIRECTIONS, *residuals.shape), niter=4)
    caution = 5 + 400 / len(counts)  # a few people say little about everyone else
    floor = caution * residuals.square().sum() / vectors.shape[1] + 1e-12
    kept = (floor / (spreads.square() + floor)).sqrt()
    return (directions * (1 - kept).sqrt()).T


def whiten(vectors: Tensor, nuisance: Tensor) -> Tensor:
    """N x D to N x D, of unit length."""
    return F.normalize(vectors - vectors @ nuisance.T @ nuisance)
