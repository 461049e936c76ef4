"""Augmented batches with masks, edges and boxes, beside torchreid's images alone."""

from collections.abc import Iterator

import numpy as np

from benchmarks.measure import Row, Setting, Work, measure, measure_peer
from benchmarks.peer import data_manager
from reidprep.cache.reader import Cache
from reidprep.devices import choose_device
from reidtrain.batches.augment import augment
from reidtrain.batches.loader import Loader
from reidtrain.batches.sampler import Sampler
from reidtrain.recipes import load_recipe

RECIPE = load_recipe("default")


def rows(setting: Setting) -> Iterator[Row]:
    ours, theirs = measure(our_epoch, setting), measure_peer(their_epoch, setting)
    yield Row("Augmented batches at 256 x 128, an image", ours.per(ours.answer), theirs and theirs.per(theirs.answer))


def our_epoch(setting: Setting) -> Work:
    split = Cache(setting.cache).train
    sampler = Sampler(np.unique(split["person_ids"], return_inverse=True)[1], RECIPE.batches, seed=0)
    loader = Loader(split, choose_device())
    return lambda: sum(
        len(augment(batch, RECIPE.augment, RECIPE.model.size).images) for batch in loader.batches(sampler.epoch(0))
    )


def their_epoch(setting: Setting) -> Work:
    transforms = ["random_flip", "random_crop", "color_jitter", "random_erase"]
    loader = data_manager(setting, RECIPE.model.size, 64, transforms).train_loader
    return lambda: sum(len(batch["img"].to(choose_device())) for batch in loader)
