"""Training time to the mAP that torchreid ends on, with ResNet-18 at the compact recipe's input size."""

import time
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.measure import ONCE, Row, Setting, Work, measure, measure_peer
from benchmarks.peer import engine
from reidprep.cache.reader import Cache
from reidtrain.recipes import load_recipe
from reidtrain.runs import Run
from reidtrain.training.fit import fit

RECIPE = load_recipe("compact")


def rows(setting: Setting) -> Iterator[Row]:
    """Ours are whole runs, whitening included, each with its own schedule, lengthened until one is good enough."""
    if not (theirs := measure_peer(their_run, setting, **ONCE)):
        return
    their_seconds, target = theirs.answer
    for epochs in range(1, RECIPE.epochs + 1):
        ours = measure(our_run, setting, epochs, **ONCE)
        our_seconds, reached = ours.answer
        if reached >= target:
            break
    note = f"mAP {reached:.3f} in {epochs} epochs; torchreid {target:.3f} in {RECIPE.epochs}"
    timings = replace(ours, seconds=our_seconds), replace(theirs, seconds=their_seconds)
    yield Row("Training to torchreid's final mAP on market_mini", *timings, note)


def our_run(setting: Setting, epochs: int) -> Work:
    def work() -> tuple[float, float]:
        run, start = Run(setting.scratch / f"run{epochs}"), time.time()
        scores = fit(Cache(setting.cache), load_recipe("compact", [f"epochs={epochs}"]), run.folder)
        return run.model.stat().st_mtime - start, scores["mAP"]

    return work


def their_run(setting: Setting) -> Work:
    trainer = engine(setting, RECIPE)

    def work() -> tuple[float, float]:
        start = time.perf_counter()
        for trainer.epoch in range(RECIPE.epochs):
            trainer.train(print_freq=10**9)
        seconds, loaders = time.perf_counter() - start, trainer.test_loader["same"]
        trainer.set_model_mode("eval")
        _, mean_ap = trainer._evaluate("same", loaders["query"], loaders["gallery"], dist_metric="cosine")
        return seconds, float(mean_ap)

    return work
