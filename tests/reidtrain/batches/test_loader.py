import time

import numpy as np
import pytest
import torch

from helpers import contents
from reidprep.cache.format import Rows
from reidtrain.batches.loader import Loader

INDICES = np.array([[5, 0, 5], [71, 2, 9]] * 4)


@pytest.mark.parametrize("resident", [False, True])
def test_batches_are_the_caches_rows(cache, train_split, resident):
    loader, stored = Loader(train_split, torch.device("cpu")), contents(cache)
    if resident:
        loader.hold_on_device()
    for indices, rows in zip(INDICES, loader.batches(INDICES), strict=True):
        np.testing.assert_equal([c.numpy() for c in rows], [stored[f"train/{name}"][indices] for name in Rows._fields])


def test_waiting_for_a_slow_disk_is_counted(train_split, monkeypatch):
    read = train_split.rows
    monkeypatch.setattr(train_split, "rows", lambda indices: time.sleep(0.05) or read(indices))
    loader = Loader(train_split, torch.device("cpu"))
    list(loader.batches(INDICES))
    assert loader.seconds_waited > 0.2
