"""Training time to the mAP that torchreid ends on, with ResNet-18 at the compact recipe's input size."""

import time
from collections.abc import Iterator
from dataclasses import replace

import timm
import torch

from benchmarks.measure import Row, Setting, Work, measure, measure_peer
from benchmarks.peer import data_manager
from reidprep.cache.reader import Cache
from reidtrain.recipes import load_recipe
from reidtrain.runs import Run
from reidtrain.training.fit import fit

RECIPE = load_recipe("compact")
ONCE = {"repeats": 1, "warm_up": False}


def rows(setting: Setting) -> Iterator[Row]:
    """Ours are whole runs, each with its own schedule, lengthened until one is good enough."""
    if not (theirs := measure_peer(their_run, setting, **ONCE)):
        return
    their_seconds, target = theirs.answer
    for epochs in range(2, RECIPE.epochs + 1):
        ours = measure(our_run, setting, epochs, **ONCE)
        our_seconds, reached = ours.answer
        if reached >= target:
            break
    note = f"mAP {reached:.3f} in {epochs} epochs; torchreid {target:.3f} in {RECIPE.epochs}"
    timings = replace(ours, seconds=our_seconds), replace(theirs, seconds=their_seconds)
    yield Row("Training to torchreid's final mAP on market_mini", *timings, note)


def our_run(setting: Setting, epochs: int) -> Work:
    def work() -> tuple[float, float]:
        run = Run(setting.scratch / f"run{epochs}")
        scores = fit(Cache(setting.cache), load_recipe("compact", [f"epochs={epochs}"]), run.folder)
        return sum(row["seconds"] for row in run.history()), scores["mAP"]

    return work


def their_run(setting: Setting) -> Work:
    import torchreid

    torch.manual_seed(0)
    data = data_manager(setting, RECIPE.model.size, 32, ["random_flip", "random_erase"])
    model = torchreid.models.build_model("resnet18", data.num_train_pids, "triplet", pretrained=False)
    model.load_state_dict(timm.create_model(RECIPE.model.backbone, True, num_classes=0).state_dict(), strict=False)
    model = model.cuda() if torch.cuda.is_available() else model
    optimiser = torchreid.optim.build_optimizer(model, "amsgrad", lr=3e-4)
    schedule = torchreid.optim.build_lr_scheduler(optimiser, "cosine", max_epoch=RECIPE.epochs)
    engine = torchreid.engine.ImageTripletEngine(data, model, optimiser, scheduler=schedule)

    def work() -> tuple[float, float]:
        start, engine.max_epoch = time.perf_counter(), RECIPE.epochs
        for engine.epoch in range(RECIPE.epochs):
            engine.train(print_freq=10**9)
        seconds, loaders = time.perf_counter() - start, data.test_loader["same"]
        engine.set_model_mode("eval")
        _, mean_ap = engine._evaluate("same", loaders["query"], loaders["gallery"], dist_metric="cosine")
        return seconds, float(mean_ap)

    return work
