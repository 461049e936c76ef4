"""Average-linkage clustering in memory that grows with the number of rows, not with its square."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from reidprep.support.arrays import numbered_from_zero
from reidtrain.retrieval.similarity import similarity_blocks

COPIES = 0.99  # clusters this alike are joined all at once, or each copy of a frame would take a pass of its own


def average_linkage(vectors: np.ndarray, least_similarity: float) -> np.ndarray:
    """Each row's cluster, from 0. Clusters are joined while their rows' mean dot product is `least_similarity` or more.

    That mean is the dot product of the two clusters' mean vectors. A joined cluster is never nearer to a third than
    both its halves were. So every two clusters that are each other's nearest can be joined at once, and only those
    whose nearest was joined need to look again.
    """
    count = len(vectors)
    means, sizes = vectors.copy(), np.ones(count, np.float32)
    clusters = np.arange(count)  # a cluster goes by the number of its first row
    nearest, similarities = np.arange(count), np.zeros(count, np.float32)
    candidates = looking = np.arange(count)
    while True:
        nearest[looking], similarities[looking] = _nearest_others(means, looking, candidates)
        candidates = candidates[similarities[candidates] >= least_similarity]
        if len(candidates) < 2:
            return numbered_from_zero(clusters)

        joins = (nearest[nearest[candidates]] == candidates) | (similarities[candidates] >= COPIES)
        joins[similarities[candidates].argmax()] = True  # rounding can leave no two that are each other's nearest
        joining = candidates[joins]
        renamed = _first_of_each_component(joining, nearest[joining], count)
        clusters = renamed[clusters]

        parts = np.union1d(joining, nearest[joining])
        joined, owners = np.unique(renamed[parts], return_inverse=True)
        weights = csr_array((sizes[parts], (owners, np.arange(len(parts)))))
        sizes[joined] = weights.sum(1)
        means[joined] = weights @ means[parts] / sizes[joined, None]
        candidates = candidates[renamed[candidates] == candidates]
        looking = candidates[np.isin(nearest[candidates], parts)]


def _first_of_each_component(starts: np.ndarray, ends: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` nodes, the lowest node that these edges connect it to."""
    edges = csr_array((np.ones(len(starts)), (starts, ends)), (count, count))
    components = connected_components(edges, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]


def _nearest_others(means: np.ndarray, looking: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of `looking`, the nearest other of `candidates` and its similarity. Both are sorted."""
    own_columns = candidates.searchsorted(looking)
    nearest, similarities = [np.empty(0, int)], [np.empty(0, np.float32)]
    done = 0
    for block in similarity_blocks(means[looking], means[candidates]):
        rows = np.arange(len(block))
        block[rows, own_columns[done + rows]] = -np.inf
        columns = block.argmax(1)
        nearest.append(candidates[columns])
        similarities.append(block[rows, columns])
        done += len(block)
    return np.concatenate(nearest), np.concatenate(similarities)
