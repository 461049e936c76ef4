"""From embeddings and cameras to groups, each of which is taken for one person."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import csr_array
from scipy.stats import iqr

from reidprep.support.arrays import evenly_spaced, numbered_from_zero, rows_by_label
from reidtrain.adaptation.linkage import average_linkage
from reidtrain.adaptation.overlap import CameraPair, overlapping_pairs, rank_both_ways
from reidtrain.retrieval.similarity import unit_rows
from reidtrain.training.rows import LEFT_OUT

SAME_PERSON = 0.48  # the least mean similarity of two clusters of one camera that are joined
ROUGHLY_SAME = 0.35  # the same, where it matters more that nobody is split than that nobody is mixed up
USUAL_SPREAD = 0.125  # the deviation of strangers' similarities, up to which those two hold as they are
SAMPLE = 512

type Sighting = tuple[int, int]  # a camera, and one of its clusters


def trusted_pairs(vectors: np.ndarray, cameras: np.ndarray) -> list[CameraPair]:
    """The pairs of cameras that saw some of the same people. The vectors have each camera's mean taken off."""
    centres = {}
    for camera, rows in rows_by_label(cameras).items():
        own = vectors[rows]
        centres[camera] = centres_of(own, _clusters(own, ROUGHLY_SAME))
    return overlapping_pairs(centres)


def find_groups(vectors: np.ndarray, cameras: np.ndarray, pairs: list[CameraPair]) -> np.ndarray:
    """Each row's group, from 0; or `LEFT_OUT` if only one camera seems to have seen that person.

    Each camera's rows are clustered by themselves. Clusters of a pair of cameras are then linked if each is the
    other's best.
    """
    rows_of = rows_by_label(cameras)
    clusters, centres = {}, {}
    for camera in {camera for pair in pairs for camera in pair}:
        own = vectors[rows_of[camera]]
        clusters[camera] = _clusters(own, SAME_PERSON)
        centres[camera] = centres_of(own, clusters[camera])

    group_of_cluster = {camera: np.full(len(own), LEFT_OUT) for camera, own in centres.items()}
    for number, sightings in enumerate(_joined(_links(centres, pairs))):
        for camera, cluster in sightings:
            group_of_cluster[camera][cluster] = number
    groups = np.full(len(vectors), LEFT_OUT)
    for camera, own_clusters in clusters.items():
        groups[rows_of[camera]] = group_of_cluster[camera][own_clusters]
    return groups


def centres_of(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each label from 0, the direction of its rows' mean. Rows that are `LEFT_OUT` count for none."""
    rows = np.flatnonzero(labels != LEFT_OUT)
    ones = np.ones(len(rows), np.float32)
    members = csr_array((ones, (labels[rows], rows)), (labels.max() + 1, len(vectors)))
    return unit_rows(members @ vectors, "The groups' centres")


def at_most(groups: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The same labels, with all but `count` random groups left out."""
    is_kept = np.isin(groups, rng.permutation(groups.max() + 1)[:count])
    kept = np.full(len(groups), LEFT_OUT)
    kept[is_kept] = numbered_from_zero(groups[is_kept])
    return kept


def _clusters(vectors: np.ndarray, least_similarity: float) -> np.ndarray:
    """One camera's clusters. A model whose strangers are often alike by chance is held to a higher similarity."""
    sample = vectors[evenly_spaced(len(vectors), SAMPLE)]
    spread = iqr(sample @ sample.T, scale="normal")
    strictness = np.sqrt(max(1, spread / USUAL_SPREAD))
    return average_linkage(vectors, np.tanh(strictness * np.arctanh(least_similarity)))


def _links(centres: dict[int, np.ndarray], pairs: list[CameraPair]) -> list[tuple[Sighting, Sighting]]:
    """The clusters that are each other's best, the surest first."""
    scored = []
    for first, second in pairs:
        forth, back = rank_both_ways(centres[first], centres[second])
        partners = forth.groups[:, 0]
        is_mutual = back.groups[partners, 0] == np.arange(len(partners))
        for cluster in np.flatnonzero(is_mutual).tolist():
            scored.append((forth.scores[cluster, 0], (first, cluster), (second, int(partners[cluster]))))
    return [(one, other) for _, one, other in sorted(scored, reverse=True)]


def _joined(links: list[tuple[Sighting, Sighting]]) -> list[set[Sighting]]:
    """Follow the links, except those that would give a group two clusters of one camera."""
    groups = DisjointSet(sighting for link in links for sighting in link)
    for link in links:
        cameras, other_cameras = ({camera for camera, _ in groups.subset(sighting)} for sighting in link)
        if cameras.isdisjoint(other_cameras):
            groups.merge(*link)
    return [group for group in groups.subsets() if len(group) > 1]
