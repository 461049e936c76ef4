"""Exact nearest neighbours in a gallery that arrives in blocks."""

from collections.abc import Iterable

import numpy as np

from reidtrain.retrieval.similarity import similarity_blocks, top


def nearest(queries: np.ndarray, gallery: Iterable[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """The similarities and positions of each query's `count` best matches. The gallery holds at least that many."""
    scores = np.full((len(queries), count), -np.inf, np.float32)
    positions = np.zeros((len(queries), count), np.int64)
    offset = 0
    for vectors in gallery:
        first = 0
        for block in similarity_blocks(queries, vectors):
            for row in np.flatnonzero(block.max(1) > scores[first : first + len(block), -1]):
                query = first + row
                better = np.flatnonzero(block[row] > scores[query, -1])
                merged = np.concatenate([scores[query], block[row, better]])
                kept = top(merged, count)
                scores[query], positions[query] = (
                    merged[kept],
                    np.append(positions[query], offset + better)[kept],
                )
            first += len(block)
        offset += len(vectors)
    return scores, positions
