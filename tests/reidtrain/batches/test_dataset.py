import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from helpers import contents, prepare
from reidtrain import CacheDataset, IdentitySampler, UserError


def test_an_item_is_the_caches_row_at_one_size(cache):
    stored, rows = contents(cache), CacheDataset(cache, "train")
    item = rows[17]
    enlarged = np.asarray(Image.fromarray(stored["train/images"][17]).resize((128, 256), Image.Resampling.BILINEAR))
    np.testing.assert_allclose(item["image"].permute(1, 2, 0) / 255, enlarged / 255, atol=1.1 / 255)
    np.testing.assert_array_equal(item["mask"][0] * 255, stored["train/masks"][17])
    np.testing.assert_array_equal(item["edges"][0] * 255, stored["train/edges"][17])
    np.testing.assert_array_equal(item["boxes"], stored["train/part_boxes"][17])
    assert (item["label"], item["camera"]) == (2, stored["train/camera_ids"][17])
    assert sorted(set(rows.labels)) == list(range(12)) and len(list(rows)) == 72


@pytest.mark.parametrize("transform", [None, v2.RandomHorizontalFlip(1)], ids=["plain", "flipped"])
def test_the_boxes_stay_on_the_mask(cache, transform):
    item = CacheDataset(cache, size=(128, 96), transform=transform)[3]
    ys, xs = item["mask"][0].nonzero().T
    extent = [*item["boxes"][:, :2].amin(0), *item["boxes"][:, 2:].amax(0)]
    assert item["image"].shape == (3, 128, 96)
    np.testing.assert_allclose(extent, [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], atol=1.5)


def test_query_and_gallery_number_their_people_alike(few, tmp_path):
    (few / "0001/c2_001.jpg").unlink()
    (few / "0001/c3_002.jpg").unlink()
    prepare(few, cache := tmp_path / "c.h5", "test_share=1")
    assert CacheDataset(cache, "query").labels.tolist() == [1, 2, 3]
    assert CacheDataset(cache, "gallery").labels.tolist() == [0, 1, 1, 2, 2, 3, 3]


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize("start", ["fork", "forkserver", "spawn"])
def test_workers_give_the_same_batches_however_they_start(cache, start):
    rows = CacheDataset(cache, size=(64, 32))
    alone = list(DataLoader(rows, batch_sampler=IdentitySampler(rows.labels, people=4)))
    sampler = IdentitySampler(rows.labels, people=4)
    torch.testing.assert_close(
        list(DataLoader(rows, batch_sampler=sampler, num_workers=1, multiprocessing_context=start)), alone
    )
    assert len(pickle.dumps(rows)) < 200 * len(rows)


def test_a_rebuilt_cache_is_never_read_with_the_old_labels(few, tmp_path):
    prepare(few, cache := tmp_path / "c.h5")
    rows = CacheDataset(cache)
    before, pickled = rows[0], pickle.dumps(rows)
    prepare(few, cache, "seed=3")
    torch.testing.assert_close(rows[0], before)
    with pytest.raises(UserError, match="has been rebuilt"):
        pickle.loads(pickled)[0]
