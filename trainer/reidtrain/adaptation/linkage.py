"""Average-linkage clustering in memory that grows with the number of rows, not with its square."""

import numpy as np

from reidprep.support.arrays import numbered_from_zero
from reidtrain.retrieval.similarity import similarity_blocks


def average_linkage(vectors: np.ndarray, least_similarity: float) -> np.ndarray:
    """Each row's cluster, from 0. Clusters are joined while their rows' mean dot product is `least_similarity` or more.

    That mean is the dot product of the two clusters' mean vectors. A joined cluster is never nearer to a third than
    both its halves were. So every two clusters that are each other's nearest can be joined at once, and only those
    whose nearest was joined need to look again.
    """
    count = len(vectors)
    means, sizes = vectors.copy(), np.ones(count, np.float32)
    clusters, nearest = np.arange(count), np.arange(count)  # a cluster goes by the number of its first row
    is_open = np.ones(count, bool)  # whether it may still be joined
    looking = np.arange(count)
    while len(looking):
        nearest[looking], similarities = _nearest_others(means, looking, np.flatnonzero(is_open))
        is_open[looking[similarities < least_similarity]] = False
        candidates = np.flatnonzero(is_open)
        partners = nearest[candidates]
        is_pair = is_open[partners] & (nearest[partners] == candidates) & (candidates < partners)
        kept, taken = candidates[is_pair], partners[is_pair]

        shares = sizes[taken] / (sizes[kept] + sizes[taken])
        means[kept] += shares[:, None] * (means[taken] - means[kept])
        sizes[kept] += sizes[taken]
        is_open[taken] = False
        renamed = np.arange(count)
        renamed[taken] = kept
        clusters = renamed[clusters]

        has_changed = ~is_open
        has_changed[kept] = True
        looking = np.flatnonzero(is_open & has_changed[nearest])
        if not len(looking) and len(kept):  # ties can leave a ring of clusters in which no two are each other's nearest
            looking = np.flatnonzero(is_open)
    return numbered_from_zero(clusters)


def _nearest_others(means: np.ndarray, looking: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `looking`, the nearest other of `candidates` and its similarity. Both are sorted."""
    own_columns = candidates.searchsorted(looking)
    nearest, similarities = [], []
    done = 0
    for block in similarity_blocks(means[looking], means[candidates]):
        rows = np.arange(len(block))
        block[rows, own_columns[done + rows]] = -np.inf
        columns = block.argmax(1)
        nearest.append(candidates[columns])
        similarities.append(block[rows, columns])
        done += len(block)
    return np.concatenate(nearest), np.concatenate(similarities)
