"""Augmented batches with masks, edges and boxes, beside torchreid's images alone."""

from collections.abc import Iterator

import torch
from joblib import cpu_count
from torch.utils.data import DataLoader

from benchmarks.measure import Row, Setting, Work, measure, measure_peer
from benchmarks.peer import data_manager
from reidprep.cache.reader import Cache
from reidprep.support.devices import choose_device
from reidtrain import CacheDataset
from reidtrain.batches.augment import augment
from reidtrain.batches.loader import Loader
from reidtrain.batches.sampler import IdentitySampler
from reidtrain.recipes import load_recipe

RECIPE = load_recipe("paper", ["augment={shift: 0.08, swap_background: 0.5}"])
SIZE = (256, 128)


def rows(setting: Setting) -> Iterator[Row]:
    ours, theirs = measure(our_epoch, setting), measure_peer(their_epoch, setting)
    yield Row("Augmented batches at 256 x 128, an image", ours.per(ours.answer), theirs and theirs.per(theirs.answer))
    for workers in (0, min(cpu_count(), 8)):
        theirs = measure_peer(their_dataset, setting, workers, repeats=5)
        for as_floats in (False, True):
            ours = measure(our_dataset, setting, workers, as_floats, repeats=5)
            step = f"`CacheDataset` with {workers} workers{', and turned into floats' * as_floats}, an image"
            yield Row(step, ours.per(ours.answer), theirs and theirs.per(theirs.answer))


def our_dataset(setting: Setting, workers: int, as_floats: bool) -> Work:
    """torchreid's images come as floats. Ours come as bytes, to be converted on the device."""
    torch.set_num_threads(1)  # as in a worker; more would fight the workers for the cores
    dataset = CacheDataset(setting.cache, size=SIZE)
    sampler, start = IdentitySampler(dataset.labels), "fork" if workers else None  # as torchreid's workers start
    loader = DataLoader(dataset, batch_sampler=sampler, num_workers=workers, multiprocessing_context=start)
    return lambda: sum(len(batch["image"].float().div_(255) if as_floats else batch["image"]) for batch in loader)


def their_dataset(setting: Setting, workers: int) -> Work:
    torch.set_num_threads(1)
    loader = data_manager(setting, SIZE, 64, [], workers).train_loader
    return lambda: sum(len(batch["img"]) for batch in loader)


def our_epoch(setting: Setting) -> Work:
    split = Cache(setting.cache).train
    sampler = IdentitySampler(split["person_ids"], RECIPE.batches.people, RECIPE.batches.images)
    loader = Loader(split, choose_device())
    return lambda: sum(len(augment(batch, RECIPE.augment, SIZE).images) for batch in loader.batches(sampler.epoch(0)))


def their_epoch(setting: Setting) -> Work:
    transforms = ["random_flip", "random_crop", "color_jitter", "random_erase"]
    loader = data_manager(setting, SIZE, 64, transforms).train_loader
    return lambda: sum(len(batch["img"].to(choose_device())) for batch in loader)
