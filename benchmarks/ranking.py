"""Evaluation and re-ranking on generated embeddings, beside torchreid with its compiled evaluator."""

from collections.abc import Iterator

import numpy as np

import reidtrain
from benchmarks.measure import ONCE, Row, Setting, Work, agreement, measure, measure_peer

MARKET, MSMT17 = (3_368, 15_913, 750), (11_659, 82_161, 3_060)  # queries, gallery, people
MSMT17_PART = (5_000, *MSMT17[1:])  # as much as torchreid can hold in 16 GB


def rows(_: Setting) -> Iterator[Row]:
    for sizes, rerank, options in ((MARKET, False, {}), (MSMT17_PART, False, ONCE), (MARKET, True, ONCE)):
        ours, theirs = (
            measure(our_scores, sizes, rerank, **options),
            measure_peer(their_scores, sizes, rerank, **options),
        )
        note = f"mAP {ours.answer[0]:.2f}; {agreement(ours, theirs, 1e-3 if rerank else 1e-5)}"
        yield Row(_name(sizes, rerank), ours, theirs, note)
    for rerank in (False, True):
        yield Row(_name(MSMT17, rerank), measure(our_scores, MSMT17, rerank, **ONCE))


def _name(sizes: tuple[int, int, int], rerank: bool) -> str:
    return f"{'Re-ranking' if rerank else 'Evaluation'}, {sizes[0]:,} x {sizes[1]:,}"


def embeddings(queries: int, gallery: int, people: int) -> list[np.ndarray]:
    """512-wide vectors scattered round each person's centre, then ids and cameras."""
    rng, count = np.random.default_rng(0), queries + gallery
    ids = rng.integers(people, size=count)
    vectors = 2.3 * rng.standard_normal((count, 512), np.float32)
    vectors += rng.standard_normal((people, 512), np.float32)[ids]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return [part for column in (vectors, ids, rng.integers(6, size=count)) for part in np.split(column, [queries])]


def our_scores(sizes: tuple[int, int, int], rerank: bool) -> Work:
    arguments = embeddings(*sizes)

    def work() -> list[float]:
        metrics = reidtrain.evaluate(*arguments, rerank=rerank)
        return [metrics.mean_ap, *metrics.cmc[[0, 4, 9]]]

    return work


def their_scores(sizes: tuple[int, int, int], rerank: bool) -> Work:
    import torch
    from torchreid import metrics, utils

    if not metrics.rank.IS_CYTHON_AVAI:
        raise RuntimeError("torchreid's evaluator is not compiled, so the comparison would be unfair.")
    query, gallery, *labels = embeddings(*sizes)

    def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return metrics.compute_distance_matrix(torch.from_numpy(a), torch.from_numpy(b), "cosine").numpy()

    def work() -> list[float]:
        matrix = distances(query, gallery)
        if rerank:
            matrix = utils.re_ranking(matrix, distances(query, query), distances(gallery, gallery))
        cmc, mean_ap = metrics.evaluate_rank(matrix, *labels)
        return [mean_ap, *cmc[[0, 4, 9]]]

    return work
