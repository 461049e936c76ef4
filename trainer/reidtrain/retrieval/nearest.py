"""Exact nearest neighbours in a gallery that arrives in blocks."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from reidtrain.retrieval.similarity import similarity_blocks, top

FIRST_LOOK = 64  # times as many rows as are wanted, which set a floor that spares sorting the rest


class Nearest(NamedTuple):
    """What one pass over a gallery finds, for Q queries."""

    similarities: np.ndarray  # Q x count, best first
    positions: np.ndarray  # Q x count
    sampled: np.ndarray  # Q x S: the similarities at the positions of the sample
    suspects: np.ndarray  # the positions that gave the first query exactly 0, or no number, as damage would


def nearest(queries: np.ndarray, gallery: Iterable[np.ndarray], count: int, sample: np.ndarray) -> Nearest:
    """Each query's `count` best matches. The gallery holds at least that many, and every position in `sample`."""
    best = np.full((len(queries), count), -np.inf, np.float32)
    positions = np.zeros((len(queries), count), np.int64)
    sampled = np.zeros((len(queries), len(sample)), np.float32)
    suspects = []
    offset = 0
    for vectors in gallery:
        in_block = (sample >= offset) & (sample < offset + len(vectors))
        first = 0
        for block in similarity_blocks(queries, vectors):
            sampled[first : first + len(block), in_block] = block[:, sample[in_block] - offset]
            for query, row in enumerate(block, first):
                if query == 0:
                    suspects += (offset + np.flatnonzero((row == 0) | ~np.isfinite(row))).tolist()
                better = np.flatnonzero(row >= _floor(row, best[query]))
                merged = np.concatenate([best[query], row[better]])
                kept = top(merged, count)
                best[query] = merged[kept]
                positions[query] = np.concatenate([positions[query], offset + better])[kept]
            first += len(block)
        offset += len(vectors)
    return Nearest(best, positions, sampled, np.array(suspects, np.int64))


def _floor(row: np.ndarray, best: np.ndarray) -> float:
    """A similarity below which nothing in `row` can join the `best`."""
    count = len(best)
    if best[-1] > -np.inf or len(row) < FIRST_LOOK * count:
        return best[-1]
    return np.partition(row[: FIRST_LOOK * count], -count)[-count]
