"""Small things to do with rows of arrays."""

from typing import Any

import numpy as np


def evenly_spaced(count: int, wanted: int) -> np.ndarray:
    """Up to `wanted` row numbers out of `count`, evenly spaced, from the first to the last."""
    return np.linspace(0, count - 1, min(count, wanted)).astype(int)


def rows_by_label(labels: np.ndarray) -> dict[Any, np.ndarray]:
    """Each label's row numbers, in order. The labels are sorted."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts)[1:], strict=True))


def numbered_from_zero(labels: np.ndarray) -> np.ndarray:
    """Each row's label as its place among the sorted labels."""
    return np.unique(labels, return_inverse=True)[1]
