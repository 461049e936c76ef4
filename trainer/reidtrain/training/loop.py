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
from reidtrain.training.compiling import compile_if_possible
from reidtrain.training.journal import Journal
from reidtrain.training.losses import READINGS, Objective
from reidtrain.training.optimiser import Optimiser, rate_factor
from reidtrain.training.processes import Processes
from reidtrain.training.progress import Progress

STEPS_BETWEEN_READINGS = 10  # a reading makes the host wait for the device
MIN_SPREAD = 1e-5


class Trainer:
    """Trains `network` on a split's rows, carrying on from the run's saved state if it has one."""

    def __init__(self, network: Network, split: Split, recipe: Recipe, run: Run, processes: Processes) -> None:
        self.recipe, self.run, self.processes, self.device = recipe, run, processes, processes.device
        people, self.labels = np.unique(split["person_ids"], return_inverse=True)
        self.sampler = Sampler(self.labels, recipe.batches, recipe.seed, processes.number, processes.count)
        self.loader = Loader(split, self.device)
        self.objective = Objective(network, len(people), recipe.loss)
        self.objective.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = Optimiser(self.objective, recipe.optimiser, self.device)
        self.journal = load_state(run.state, self.objective, self.optimiser) if run.state.exists() else Journal()
        if self.device.type == "cuda" and recipe.compile:
            compile_if_possible(self.objective, self.device)
        self.shared = processes.share(self.objective)
        images_per_step = self.sampler.people * self.sampler.images * processes.count
        self.progress = Progress(
            run,
            recipe.epochs,
            self.sampler.steps,
            images_per_step,
            silent=not processes.leads,
            on_cpu=self.device.type == "cpu",
        )
        self._last_timed = self._last_saved = time.perf_counter()

    def train(self) -> None:
        """Train every epoch that is left."""
        self.progress.write_log(self.journal.history)  # the log may have run ahead of the state
        self.objective.train()
        while self.journal.epoch < self.recipe.epochs:
            self.epoch(self.journal.epoch)
            self.progress.log(self.journal.history)
            self.loader.hold_on_device_if_room()  # only now is it known how much memory a step takes

    def epoch(self, epoch: int) -> None:
        """Train what is left of an epoch, and add its row to the journal."""
        steps, first = self.sampler.steps, self.journal.steps
        indices = self.sampler.epoch(epoch)
        labels = torch.from_numpy(self.labels[indices]).to(self.device)
        batches = self.progress.follow(self.loader.batches(indices[first:]), epoch, first)
        readings = []
        for step, rows in enumerate(batches, first):
            seed = np.random.SeedSequence([self.recipe.seed, epoch, step, self.processes.number])
            torch.manual_seed(seed.generate_state(1)[0])
            readings.append(self.step(rows, labels[step], self.rate_factor(epoch, step)))
            if step % STEPS_BETWEEN_READINGS == 0 or step == steps - 1:
                self.read(readings)
                readings.clear()
                self.save_if_due()
        self.keep_time()
        rate = self.recipe.optimiser.rate * self.rate_factor(epoch, steps - 1)
        self.journal.close_epoch(self.progress.images_per_step, rate=rate)

    def step(self, rows: list[Tensor], labels: Tensor, rate_factor: float) -> Tensor:
        """Learn from one batch, and return its readings. Nothing here waits for the device."""
        inputs = augment(rows, self.recipe.augment, self.recipe.model.size)
        loss, readings = self.shared(inputs, labels)
        self.optimiser.step(loss, rate_factor)
        return readings

    def rate_factor(self, epoch: int, step: int) -> float:
        """The share of the peak rates for this step."""
        return rate_factor(epoch + (step + 0.5) / self.sampler.steps, self.recipe.epochs, self.recipe.optimiser)

    def read(self, readings: list[Tensor]) -> None:
        """Record the mean of some steps' readings over all processes, which therefore stop together."""
        values = self.processes.mean(torch.stack(readings).mean(0))
        means = dict(zip(READINGS, values.tolist(), strict=True))
        if not math.isfinite(means["loss"]):
            raise self.stopped("the loss is not finite")
        if means["spread"] < MIN_SPREAD:
            raise self.stopped("a head's embeddings have collapsed to one point")
        self.journal.add(means, len(readings))
        self.progress.losses = means

    def save_if_due(self) -> None:
        """Save the state every so often, and after the run's last step."""
        finished = (self.journal.epoch + 1, self.journal.steps) == (self.recipe.epochs, self.sampler.steps)
        due = finished or time.perf_counter() - self._last_saved >= self.recipe.save_seconds
        if not (due and self.processes.leads):
            return
        if not torch.nn.utils.get_total_norm(self.optimiser.parameters, math.inf).isfinite():
            raise self.stopped("the weights are not finite")
        self.keep_time()
        save_state(self.run.state, self.objective, self.optimiser, self.journal)
        self._last_saved = time.perf_counter()

    def keep_time(self) -> None:
        """Give the journal every second since this was last called, whatever it went on."""
        now = time.perf_counter()
        self.journal.seconds += now - self._last_timed
        self.journal.seconds_waited += self.loader.seconds_waited
        self._last_timed, self.loader.seconds_waited = now, 0

    def stopped(self, cause: str) -> UserError:
        """The error that ends a run that has gone wrong."""
        kept = f" {self.run.state} keeps the last good state." if self.run.state.exists() else ""
        advice = "Start a new run with a lower optimiser.rate and optimiser.backbone_rate."
        return UserError(f"Training stopped in epoch {self.journal.epoch + 1}: {cause}.{kept} {advice}")
