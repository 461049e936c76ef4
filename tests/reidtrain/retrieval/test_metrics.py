import numpy as np
import pytest
import torch

import reidtrain
from reidtrain.retrieval import similarity
from reidtrain.retrieval.nearest import nearest
from reidtrain.retrieval.rerank import reranked_rows


def clustered(seed, queries=30, gallery=150, people=14):
    rng = np.random.default_rng(seed)
    ids, centres = rng.integers(people, size=queries + gallery), rng.normal(size=(people, 16))
    vectors = (centres[ids] + rng.normal(size=(len(ids), 16))) * rng.uniform(0.5, 9, (len(ids), 1))
    ids[0] = 99
    return [part for column in (vectors, ids, rng.integers(3, size=len(ids))) for part in np.split(column, [queries])]


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def plain_scores(scores, query_ids, gallery_ids, query_cameras, gallery_cameras):
    for row, person, camera in zip(scores, query_ids, query_cameras, strict=True):
        order = [g for g in np.argsort(-row) if (gallery_ids[g], gallery_cameras[g]) != (person, camera)]
        if ranks := [rank for rank, g in enumerate(order, 1) if gallery_ids[g] == person]:
            average_precision = np.mean([hits / rank for hits, rank in enumerate(ranks, 1)])
            yield average_precision, len(ranks) / ranks[-1], ranks[0] <= 1, ranks[0] <= 5, ranks[0] <= 10


def plain_reranking(query, gallery):
    """Zhong et al., 2017, with sets and dense arrays."""
    everyone = np.concatenate([query, gallery])
    distance = (1 - everyone @ everyone.T) ** 2
    distance /= distance.max(1, keepdims=True)
    order = distance.argsort(1)

    def mutual(i, k):
        return {j for j in order[i, : k + 1] if i in order[j, : k + 1]}

    codes = np.zeros_like(distance)
    for i in range(len(everyone)):
        wide = mutual(i, 20)
        members = list(wide.union(*(c for j in wide if len((c := mutual(j, 10)) & wide) > 2 / 3 * len(c))))
        codes[i, members] = np.exp(-distance[i, members]) / np.exp(-distance[i, members]).sum()
    codes = codes[order[:, :6]].mean(1)
    q, g = codes[: len(query), None], codes[None, len(query) :]
    jaccard = 1 - np.minimum(q, g).sum(2) / np.maximum(q, g).sum(2)
    return -(0.7 * jaccard + 0.3 * distance[: len(query), len(query) :])


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(similarity, "BLOCK_VALUES", 1000)


def test_scores_worked_out_on_paper():
    angles = np.radians([5, 10, 20, 30, 40])  # same camera, wrong, right, wrong, right
    gallery = np.stack([np.cos(angles), np.sin(angles)], 1)
    metrics = reidtrain.evaluate([[1, 0]], gallery, ["al"], ["al", "bo", "al", "bo", "al"], [1], [1, 1, 2, 2, 2])
    assert (metrics.mean_ap, metrics.mean_inp) == (0.5, 0.5)
    assert metrics.cmc[:10].tolist() == [0] + [1] * 9


@pytest.mark.parametrize("rerank", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_scores_match_a_plain_loop(seed, rerank):
    query, gallery, *labels = clustered(seed)
    scores = plain_reranking(unit(query), unit(gallery)) if rerank else unit(query) @ unit(gallery).T
    expected = list(plain_scores(scores, *labels))
    metrics = reidtrain.evaluate(*map(torch.tensor, (query, gallery, *labels)), rerank=rerank)
    assert [metrics.mean_ap, metrics.mean_inp, *metrics.cmc[[0, 4, 9]]] == pytest.approx(np.mean(expected, 0), abs=1e-5)
    assert metrics.skipped == 30 - len(expected) > 0


@pytest.mark.parametrize("gallery", [1, 4, 25, 150])
def test_reranked_distances_match_the_dense_method_at_any_size(gallery):
    query, gallery = (unit(vectors).astype(np.float32) for vectors in clustered(0, 3, gallery)[:2])
    np.testing.assert_allclose(list(reranked_rows(query, gallery)), plain_reranking(query, gallery), atol=1e-5)


@pytest.mark.parametrize("rerank", [False, True])
def test_a_collapsed_embedding_does_not_score_well(rerank):
    metrics = reidtrain.evaluate(np.ones((1, 4)), np.ones((40, 4)), [0], range(40), rerank=rerank)
    assert metrics.cmc[0] == 0


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, np.full((30, 16), np.nan), "NaN"),
        (0, np.ones((30, 5)), "5 columns"),
        (1, np.ones((0, 16)), "at least one row"),
        (2, np.arange(29), "query_ids must hold 30"),
        (2, np.arange(100, 130), "No query has a match"),
        (4, None, "query_cameras must hold 30"),
        (4, ["0"] * 30, "both be numbers or both be names"),
    ],
)
def test_bad_input_is_named(position, value, message):
    arguments = clustered(0)
    arguments[position] = value
    with pytest.raises(ValueError, match=message):
        reidtrain.evaluate(*arguments)


@pytest.mark.parametrize(("blocks", "count"), [(1, 1), (7, 10), (150, 10), (3, 150)])
def test_nearest_is_exact_whatever_the_blocks(blocks, count):
    query, gallery = (unit(vectors).astype(np.float32) for vectors in clustered(1)[:2])
    scores, positions, sampled, _ = nearest(query, np.array_split(gallery, blocks), count, np.array([0, 77, 149]))
    np.testing.assert_allclose(sampled, query @ gallery[[0, 77, 149]].T, atol=1e-6)
    expected = torch.tensor(query @ gallery.T).topk(count)
    np.testing.assert_array_equal(positions, expected.indices)
    np.testing.assert_allclose(scores, expected.values, atol=1e-6)
