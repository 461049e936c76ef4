"""Cosine similarity, in blocks of bounded size."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from reidprep.support.errors import UserError

BLOCK_VALUES = 2**25  # 128 MiB of similarities


def as_array(values: Any) -> np.ndarray:
    """An array from an array, a list, or a tensor on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    return np.asarray(values)


def unit_rows(vectors: Any, name: str) -> np.ndarray:
    """float32 rows of length 1. Rows that are so already are not copied."""
    array = as_array(vectors)
    if array.ndim != 2 or not array.size:
        raise UserError(f"{name} must be N x D with at least one row, and is {array.shape}.")
    squares = np.einsum("ij,ij->i", array, array, dtype=np.float64)
    if not np.isfinite(squares).all():
        raise UserError(f"{name} holds NaN or infinite values.")
    if array.dtype == np.float32 and np.abs(squares - 1).max() < 1e-6:
        return array
    lengths = np.sqrt(np.where(squares > 0, squares, 1))[:, None]
    return np.divide(array, lengths, out=np.empty(array.shape, np.float32), casting="same_kind")


def similarity_blocks(queries: np.ndarray, gallery: np.ndarray) -> Iterator[np.ndarray]:
    """Rows of `queries @ gallery.T`, a block at a time. Each block overwrites the one before."""
    step = max(1, BLOCK_VALUES // len(gallery))
    buffer = np.empty((min(step, len(queries)), len(gallery)), np.float32)
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        yield np.matmul(block, gallery.T, out=buffer[: len(block)])


def similarity_rows(queries: np.ndarray, gallery: np.ndarray) -> Iterator[np.ndarray]:
    """Each query's similarities to the gallery. A row is valid only until its block is overwritten."""
    for block in similarity_blocks(queries, gallery):
        yield from block


def top(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` highest scores in one row, best first. Ties go to the earlier position."""
    cut = len(scores) - min(count, len(scores))
    candidates = np.flatnonzero(scores >= np.partition(scores, cut)[cut])
    return candidates[np.argsort(-scores[candidates], kind="stable")[:count]]
