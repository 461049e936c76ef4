"""The training loop. The network, the loss terms and the rows plug into it, and it knows nothing else of them."""

import numpy as np
import torch
from torch import Tensor

from reidtrain.batches.augment import augment
from reidtrain.batches.batch import Batch
from reidtrain.batches.loader import Loader
from reidtrain.batches.sampler import IdentitySampler
from reidtrain.recipes.schema import Recipe
from reidtrain.runs.folder import Run
from reidtrain.training.compiling import compile_if_possible
from reidtrain.training.objective import Objective
from reidtrain.training.optimiser import Optimiser, rate_factor
from reidtrain.training.processes import Processes
from reidtrain.training.progress import Progress
from reidtrain.training.recorder import Recorder
from reidtrain.training.rows import TrainingRows


class Trainer:
    """Trains an objective on some rows, carrying on from the run's saved state if it has one."""

    def __init__(
        self, objective: Objective, rows: TrainingRows, recipe: Recipe, run: Run, processes: Processes
    ) -> None:
        self.rows, self.recipe, self.processes, self.device = rows, recipe, processes, processes.device
        objective.network.place_on(self.device)
        self.objective = objective.to(self.device).train()
        self.optimiser = Optimiser(objective, objective.network.backbone_layers(), recipe.optimiser, self.device)
        self.loader = Loader(rows.source, self.device)
        sampler = self.sampler(rows.labels(0), recipe.batches.per_epoch or rows.steps)
        self.steps = len(sampler)
        progress = Progress(run, recipe.epochs, self.steps, sampler.people * sampler.images, processes)
        self.recorder = Recorder(objective, self.optimiser, self.loader, progress, recipe.save_seconds)
        if self.device.type == "cuda" and recipe.compile:
            compile_if_possible(objective, self.device)
        self.shared = processes.share(objective)

    def train(self) -> None:
        """Train every epoch that is left."""
        for epoch in self.recorder.epochs_left():
            self.epoch(epoch)
            self.loader.hold_on_device_if_room()  # only now is it known how much memory a step takes

    def epoch(self, epoch: int) -> None:
        """Train what is left of an epoch, and add its row to the log."""
        labels = self.rows.labels(epoch)
        indices = self.sampler(labels, self.steps).epoch(epoch)  # steps x batch size
        batch_rows = torch.from_numpy(indices).to(self.device)
        batch_labels = torch.from_numpy(labels[indices]).to(self.device)
        first = self.recorder.journal.steps
        for step, batch in enumerate(self.recorder.follow(self.loader.batches(indices[first:])), first):
            seed = np.random.SeedSequence([self.recipe.seed, epoch, step, self.processes.number])
            torch.manual_seed(seed.generate_state(1)[0])
            self.recorder.note(self.step(batch, batch_labels[step], batch_rows[step], self.rate_factor(epoch, step)))
        columns = self.rows.columns(self.objective.network, self.device) if self.processes.leads else {}
        self.recorder.close_epoch(rate=self.recipe.optimiser.rate * self.rate_factor(epoch, self.steps - 1), **columns)

    def step(self, batch: Batch, labels: Tensor, rows: Tensor, rate_factor: float) -> Tensor:
        """Learn from one batch, and return its readings. Nothing here waits for the device."""
        inputs = augment(batch, self.recipe.augment, self.recipe.model.size)
        loss, readings = self.shared(inputs, labels, rows)
        self.optimiser.step(loss, rate_factor)
        return readings

    def sampler(self, labels: np.ndarray, steps: int | None) -> IdentitySampler:
        """This process's batches of these labels."""
        batches, process = self.recipe.batches, (self.processes.number, self.processes.count)
        return IdentitySampler(labels, batches.people, batches.images, self.recipe.seed, steps, process)

    def rate_factor(self, epoch: int, step: int) -> float:
        """The share of the peak rates for this step."""
        return rate_factor(epoch + (step + 0.5) / self.steps, self.recipe.epochs, self.recipe.optimiser)
