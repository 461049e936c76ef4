import numpy as np
import pytest
import torch
from scipy.cluster.hierarchy import fcluster, linkage

from reidtrain.adaptation import space
from reidtrain.adaptation.grouping import at_most, find_groups, trusted_pairs
from reidtrain.adaptation.linkage import average_linkage
from reidtrain.adaptation.overlap import chance_of_strangers, rank_both_ways
from reidtrain.retrieval import similarity
from reidtrain.retrieval.similarity import unit_rows


def sightings(people, noise, seed=0, width=64):
    """A unit vector for each of `people`, who are numbers under 1,000."""
    looks = np.random.default_rng(0).normal(size=(1000, width))
    return unit_rows(looks[people] + np.random.default_rng([1, seed]).normal(0, noise, (len(people), width)), "")


def together(labels):
    return (labels[:, None] == labels) & (labels >= 0)


@pytest.mark.parametrize("seed", range(20))
def test_clusters_equal_scipys(seed, monkeypatch):
    monkeypatch.setattr(similarity, "BLOCK_VALUES", 500)
    rng = np.random.default_rng(seed)
    vectors = sightings(rng.integers(0, 20, rng.integers(2, 150)), rng.uniform(0.4, 1.5), seed, width=16)
    least = rng.uniform(0, 0.8)
    expected = fcluster(linkage(vectors, "average", "cosine"), 1 - least, "distance")
    np.testing.assert_array_equal(together(average_linkage(vectors, least)), together(expected))


def test_copies_of_a_frame_are_one_cluster_and_a_lone_row_is_its_own():
    people = np.repeat([0, 1, 2], [3000, 1, 40])
    np.testing.assert_array_equal(together(average_linkage(sightings(people, 0), 0.5)), together(people))
    assert average_linkage(sightings([0], 0), 0.5).tolist() == [0]


def test_rankings_equal_the_whole_matrix(monkeypatch):
    monkeypatch.setattr(similarity, "BLOCK_VALUES", 100)
    first, second = sightings(np.arange(30), 1), sightings(np.arange(10, 35), 1, seed=1)
    plain = first @ second.T
    expected = plain - np.sort(plain, 1)[:, -5:].mean(1, keepdims=True) / 2 - np.sort(plain, 0)[-5:].mean(0) / 2
    for ranking, scores in zip(rank_both_ways(first, second), (expected, expected.T), strict=True):
        np.testing.assert_allclose(ranking.scores, -np.sort(-scores)[:, :10], atol=1e-6)
        np.testing.assert_array_equal(ranking.groups[:, 0], scores.argmax(1))


@pytest.mark.parametrize("count", [12, 40, 300])
def test_strangers_seldom_pass_for_shared_people(count):
    ours, theirs = np.arange(count), np.arange(count, 2 * count)
    chances = [chance_of_strangers(sightings(ours, 9, seed), sightings(theirs, 9, seed + 99)) for seed in range(40)]
    assert np.mean(np.array(chances) < 0.02) <= 0.05
    assert chance_of_strangers(sightings(ours, 0.8), sightings(ours, 0.8, seed=1)) < 1e-4


def test_only_cameras_that_share_people_are_linked_and_groups_span_them():
    seen = [np.arange(0, 40), np.arange(20, 60), np.arange(30, 70), np.arange(100, 140), np.arange(5)]
    people = np.concatenate(seen).repeat(3)
    cameras = np.repeat(np.arange(5), [3 * len(own) for own in seen])
    vectors = sightings(people, 0.5, width=256)
    pairs = trusted_pairs(vectors, cameras)
    assert pairs == [(0, 1), (0, 2), (1, 2)]
    groups = find_groups(vectors, cameras, pairs)
    shared = (people >= 20) & (people < 60)
    np.testing.assert_array_equal(together(groups[shared]), together(people[shared]))
    assert (groups[cameras >= 3] == -1).all()


def test_a_draw_of_groups_keeps_each_whole():
    groups = np.array([-1, 0, 0, 1, 2, 2, 3, -1])
    kept = at_most(groups, 2, np.random.default_rng(0))
    assert set(kept) == {-1, 0, 1} and not (together(kept) & ~together(groups)).any()
    assert all(len(set(kept[groups == group])) == 1 for group in range(4))


@pytest.mark.parametrize("block", [4096, 64])
def test_the_space_takes_out_what_a_camera_adds(block, monkeypatch):
    monkeypatch.setattr(space, "BLOCK", block)
    monkeypatch.setattr(space, "NARROW", 32)
    people, cameras = np.tile(np.arange(60), 2), np.repeat([0, 1], 60)
    vectors = sightings(people, 0) + 3 * sightings(900 + cameras, 0)
    mapped = space.GroupingSpace(vectors, cameras, None)(vectors)
    assert mapped.shape[1] == (64 if block == 4096 else 32)
    torch.testing.assert_close(mapped[:60], mapped[60:], atol=1e-5, rtol=0)
