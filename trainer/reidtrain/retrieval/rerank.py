"""k-reciprocal re-ranking (Zhong et al., 2017), on sparse matrices. Memory grows with N, not N squared."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from reidtrain.retrieval.similarity import similarity_rows, top

K1, K2, ORIGINAL_WEIGHT = 20, 6, 0.3


def reranked_rows(query: np.ndarray, gallery: np.ndarray) -> Iterator[np.ndarray]:
    """For each query, a score for each gallery image: minus the blend of Jaccard and original distance."""
    everyone = np.concatenate([query, gallery])
    found = [(top(scores, K1 + 1), scores.min()) for scores in similarity_rows(everyone, everyone)]
    neighbours, farthest = (np.array(column) for column in zip(*found, strict=True))

    codes = _encode(everyone, _expanded_neighbours(neighbours), farthest)
    codes = (_adjacency(neighbours, K2) @ codes) / np.float32(min(K2, len(everyone)))
    holders = codes[len(query) :].T.tocsr()  # for each image, the gallery codes that include it

    for index, scores in enumerate(similarity_rows(query, gallery)):
        own = slice(*codes.indptr[index : index + 2])
        shared = holders[codes.indices[own]]
        smaller = np.minimum(shared.data, np.repeat(codes.data[own], np.diff(shared.indptr)))
        overlap = np.bincount(shared.indices, smaller, len(gallery)).astype(np.float32)
        jaccard = 1 - overlap / (2 - overlap)
        yield -((1 - ORIGINAL_WEIGHT) * jaccard + ORIGINAL_WEIGHT * _distance(scores, farthest[index]))


def _distance(similarity: np.ndarray, farthest: np.ndarray) -> np.ndarray:
    """Squared cosine distance, as a share of that to the farthest image."""
    return np.square((1 - similarity) / max(1 - farthest, 1e-12))


def _adjacency(neighbours: np.ndarray, k: int) -> csr_array:
    nearest = neighbours[:, :k]
    starts = np.arange(len(nearest) + 1) * nearest.shape[1]
    return csr_array((np.ones(nearest.size, np.float32), nearest.flatten(), starts), shape=(len(nearest),) * 2)


def _expanded_neighbours(neighbours: np.ndarray) -> csr_array:
    """Mutual neighbours, joined by each one's own closer circle if over two thirds of that is shared."""
    wide = _mutual_neighbours(neighbours, K1)
    close = _mutual_neighbours(neighbours, K1 // 2)
    in_common = wide @ close.T  # at (i, j): how many of j's close circle are in i's wide one
    joins = (in_common * wide).tocsr()  # only for those j that are in i's wide circle themselves
    circle_sizes = close.sum(1)[joins.indices]
    joins.data = (3 * joins.data > 2 * circle_sizes).astype(np.float32)
    return (wide + joins @ close).tocsr()


def _mutual_neighbours(neighbours: np.ndarray, k: int) -> csr_array:
    """1 at (i, j) if each is among the other's `k` nearest, not counting itself."""
    nearest = _adjacency(neighbours, k + 1)
    return nearest * nearest.T


def _encode(vectors: np.ndarray, members: csr_array, farthest: np.ndarray) -> csr_array:
    """Each image as weights over its expanded neighbours, which sum to 1 and fall with distance."""
    for index, vector in enumerate(vectors):
        own = slice(*members.indptr[index : index + 2])
        weights = np.exp(-_distance(vectors[members.indices[own]] @ vector, farthest[index]))
        members.data[own] = weights / weights.sum()
    return members
