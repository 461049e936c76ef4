"""Whole training epochs beside torchreid's, for the same backbone: `default` on a GPU, and `compact` on a CPU."""

from collections.abc import Iterator

import torch

from benchmarks.measure import ONCE, Row, Setting, Work, measure, measure_peer
from benchmarks.peer import engine
from reidprep.cache.reader import Cache
from reidprep.devices import choose_device
from reidtrain.network.network import Network
from reidtrain.recipes import load_recipe
from reidtrain.runs import Run
from reidtrain.training.loop import Trainer
from reidtrain.training.processes import Processes

NAME, OPTIONS = ("default", {}) if torch.cuda.is_available() else ("compact", ONCE)
RECIPE = load_recipe(NAME)


def rows(setting: Setting) -> Iterator[Row]:
    ours, theirs = measure(our_epoch, setting, **OPTIONS), measure_peer(their_epoch, setting, **OPTIONS)
    images, waited = ours.answer
    note = f"{images / ours.seconds:,.0f} images/s, {waited:.1%} of the time waiting for data"
    yield Row(f"Training `{NAME}`, an image", ours.per(images), theirs and theirs.per(theirs.answer), note)


def our_epoch(setting: Setting) -> Work:
    split, ranks = Cache(setting.cache).train, Processes(choose_device())
    trainer = Trainer(Network(RECIPE.model), split, RECIPE, Run(setting.scratch), ranks)
    images = trainer.progress.steps * trainer.progress.images_per_step

    def work() -> tuple[int, float]:
        trainer.epoch(0)
        trainer.loader.hold_on_device_if_room()
        return images, trainer.journal.history.pop()["data_wait"]

    return work


def their_epoch(setting: Setting) -> Work:
    trainer = engine(setting, RECIPE)

    def work() -> int:
        trainer.train(print_freq=10**9)
        return (trainer.batch_idx + 1) * trainer.train_loader.batch_size

    return work
