import numpy as np
import pytest

from reidtrain.batches.sampler import Sampler
from reidtrain.recipes.schema import BatchRecipe

RECIPE = BatchRecipe(people=8, images=4)


@pytest.mark.parametrize(
    "counts", [[1, 4, 40], [1, 1], [500, *[2] * 30], *np.random.default_rng(0).integers(1, 30, (5, 40))]
)
def test_every_batch_has_different_people_with_k_images_each(counts):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    sampler, people = Sampler(labels, RECIPE, seed=0), min(8, len(counts))
    for epoch in range(3):
        batches = sampler.epoch(epoch)
        assert batches.shape == (sampler.steps, people * 4)
        for batch in batches:
            assert np.unique(labels[batch], return_counts=True)[1].tolist() == [4] * people


def test_an_epoch_shows_each_image_once_and_ranks_share_it():
    labels = np.repeat(np.arange(32), 8)
    shares = [Sampler(labels, RECIPE, 0, rank, 2).epoch(0) for rank in (0, 1)]
    assert sorted(np.concatenate(shares).flatten()) == list(range(256))


def test_seed_and_epoch_decide():
    labels = np.repeat(np.arange(32), 8)
    first, again, later, other = (
        Sampler(labels, RECIPE, s).epoch(e).tolist() for s, e in ((0, 0), (0, 0), (0, 1), (1, 0))
    )
    assert later != first == again != other
