"""The training loop."""

import math
import time

import numpy as np
import torch
from torch import Tensor

from reidprep.cache.reader import Split
from reidprep.errors import UserError
from reidtrain.batches.augment import augment
from reidtrain.batches.loader import Loader
from reidtrain.batches.sampler import Sampler
from reidtrain.network.network import Network
from reidtrain.recipes.schema import Recipe
from reidtrain.runs import Run
from reidtrain.training.checkpoint import load_state, save_state
from reidtrain.training.losses import READINGS, Objective
from reidtrain.training.optimiser import build_optimiser, rate_factor
from reidtrain.training.progress import Progress
from reidtrain.training.ranks import Ranks

STEPS_BETWEEN_READINGS = 10  # a reading makes the host wait for the device
MIN_SPREAD = 1e-4


class Trainer:
    def __init__(self, network: Network, split: Split, recipe: Recipe, run: Run, ranks: Ranks) -> None:
        self.recipe, self.run, self.ranks = recipe, run, ranks
        people, self.labels = np.unique(split["person_ids"], return_inverse=True)
        self.sampler = Sampler(self.labels, recipe.batches, recipe.seed, ranks.rank, ranks.count)
        self.loader = Loader(split, ranks.device)
        if self.loader.fits_on_device():
            self.loader.hold_on_device()
        torch.backends.cudnn.benchmark = True
        self.objective = Objective(network, len(people), recipe.loss)
        self.objective.to(ranks.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = build_optimiser(self.objective, recipe.optimiser)
        self.history = load_state(run.state, self.objective, self.optimiser) if run.state.exists() else []
        if ranks.device.type == "cuda" and recipe.compile:
            self.objective.compile()
        self.shared = ranks.share(self.objective)
        images_per_step = self.sampler.people * self.sampler.images * ranks.count
        self.progress = Progress(run, recipe.epochs, self.sampler.steps, images_per_step, silent=not ranks.leads)

    def train(self) -> None:
        if self.history:
            self.progress.write_log(self.history)  # a kill may have come between the state and the log
        self.objective.train()
        for epoch in range(len(self.history), self.recipe.epochs):
            self.history.append(self.epoch(epoch))
            if self.ranks.leads:
                save_state(self.run.state, self.objective, self.optimiser, self.history)
            self.progress.log(self.history)

    def epoch(self, epoch: int) -> dict[str, float]:
        torch.manual_seed(np.random.SeedSequence([self.recipe.seed, epoch, self.ranks.rank]).generate_state(1)[0])
        indices = self.sampler.epoch(epoch)
        labels = torch.from_numpy(self.labels[indices]).to(self.ranks.device)
        readings = torch.zeros(len(indices), len(READINGS), device=self.ranks.device)
        started, self.loader.seconds_waited = time.perf_counter(), 0

        for step, rows in enumerate(self.progress.follow(self.loader.batches(indices), epoch)):
            factor = rate_factor(epoch + (step + 0.5) / len(indices), self.recipe.epochs, self.recipe.optimiser)
            readings[step] = self.step(rows, labels[step], factor)
            if step % STEPS_BETWEEN_READINGS == 0:
                self.progress.losses = self.read(readings[max(0, step - STEPS_BETWEEN_READINGS) : step + 1], epoch)

        losses, seconds = self.read(readings, epoch), time.perf_counter() - started
        if not torch.nn.utils.get_total_norm(list(self.objective.parameters()), math.inf).isfinite():
            raise self.stopped("the weights are not finite", epoch)
        return {
            "epoch": epoch + 1,
            **losses,
            "rate": self.optimiser.param_groups[0]["lr"],
            "images_per_second": indices.size * self.ranks.count / seconds,
            "data_wait": self.loader.seconds_waited / seconds,
            "seconds": seconds,
        }

    def step(self, rows: list[Tensor], labels: Tensor, factor: float) -> Tensor:
        """Nothing here waits for the device."""
        inputs = augment(rows, self.recipe.augment, self.recipe.model.size)
        loss, readings = self.shared(inputs, labels)
        self.optimiser.zero_grad()
        loss.backward()
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak_rate"] * factor
        self.optimiser.step()
        return readings

    def read(self, readings: Tensor, epoch: int) -> dict[str, float]:
        """The mean of some steps' readings over all ranks, which therefore stop together."""
        means = dict(zip(READINGS, self.ranks.mean(readings.mean(0)).tolist(), strict=True))
        if not math.isfinite(means["loss"]):
            raise self.stopped("the loss is not finite", epoch)
        if means["spread"] < MIN_SPREAD:
            raise self.stopped("the embedding has collapsed to one point", epoch)
        return means

    def stopped(self, cause: str, epoch: int) -> UserError:
        kept = f" {self.run.state} keeps the state after epoch {epoch}." if epoch else ""
        advice = "Start a new run with a lower optimiser.rate and optimiser.backbone_rate."
        return UserError(f"Training stopped in epoch {epoch + 1}: {cause}.{kept} {advice}")
