import numpy as np
import pytest

from reidtrain import IdentitySampler


@pytest.mark.parametrize(
    "counts", [[1, 4, 40], [1, 1], [500, *[2] * 30], *np.random.default_rng(0).integers(1, 30, (5, 40))]
)
def test_every_batch_has_different_people_with_k_images_each(counts):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    sampler, people = IdentitySampler(labels, people=8), min(8, len(counts))
    for epoch in range(3):
        batches = sampler.epoch(epoch)
        assert batches.shape == (len(sampler), people * 4)
        for batch in batches:
            assert np.unique(labels[batch], return_counts=True)[1].tolist() == [4] * people


def test_an_epoch_shows_each_image_once_and_ranks_share_it():
    labels = np.repeat(np.arange(32), 8)
    shares = [IdentitySampler(labels, 8, process=(rank, 2)).epoch(0) for rank in (0, 1)]
    assert sorted(np.concatenate(shares).flatten()) == list(range(256))


def test_seed_and_epoch_decide():
    labels = np.repeat(np.arange(32), 8)
    first, again, later, other = (
        IdentitySampler(labels, 8, seed=s).epoch(e).tolist() for s, e in ((0, 0), (0, 0), (0, 1), (1, 0))
    )
    assert later != first == again != other


def test_each_pass_is_the_next_epoch_and_torchrun_decides_the_share(monkeypatch):
    labels = np.repeat(np.arange(32), 8)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    sampler, stated = IdentitySampler(labels, 8), IdentitySampler(labels, 8, process=(1, 2))
    assert [list(sampler), list(sampler)] == [stated.epoch(0).tolist(), stated.epoch(1).tolist()]
