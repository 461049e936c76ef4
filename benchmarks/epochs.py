"""Whole training epochs beside torchreid's, for the same backbone: `default` on a GPU, and `compact` on a CPU."""

from collections.abc import Iterator

import torch

from benchmarks.measure import ONCE, Row, Setting, Work, measure, measure_peer
from benchmarks.peer import engine
from benchmarks.training import trainer_of
from reidtrain.recipes import load_recipe

NAME, OPTIONS = ("default", {}) if torch.cuda.is_available() else ("compact", ONCE)
RECIPE = load_recipe(NAME)


def rows(setting: Setting) -> Iterator[Row]:
    ours, theirs = measure(our_epoch, setting, **OPTIONS), measure_peer(their_epoch, setting, **OPTIONS)
    images, waited = ours.answer
    note = f"{images / ours.seconds:,.0f} images/s, {waited:.1%} of the time waiting for data"
    yield Row(f"Training `{NAME}`, an image", ours.per(images), theirs and theirs.per(theirs.answer), note)


def our_epoch(setting: Setting) -> Work:
    trainer = trainer_of(RECIPE.model_copy(update={"save_seconds": 10**6}), setting)
    images = trainer.steps * RECIPE.batches.people * RECIPE.batches.images

    def work() -> tuple[int, float]:
        trainer.epoch(trainer.recorder.journal.epoch)
        trainer.loader.hold_on_device_if_room()
        return images, trainer.recorder.journal.history[-1]["data_wait"]

    return work


def their_epoch(setting: Setting) -> Work:
    trainer = engine(setting, RECIPE)

    def work() -> int:
        trainer.train(print_freq=10**9)
        return (trainer.batch_idx + 1) * trainer.train_loader.batch_size

    return work
