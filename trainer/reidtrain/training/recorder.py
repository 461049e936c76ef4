"""The loop's bookkeeping: reading the losses, stopping a run that has gone wrong, keeping time and saving."""

import math
import time
from collections.abc import Iterator

import torch
from torch import Tensor

from reidprep.support.errors import UserError
from reidtrain.batches.batch import Batch
from reidtrain.batches.loader import Loader
from reidtrain.training.checkpoint import load_state, save_state
from reidtrain.training.journal import Journal
from reidtrain.training.objective import Objective
from reidtrain.training.optimiser import Optimiser
from reidtrain.training.progress import Progress

STEPS_BETWEEN_READINGS = 10  # a reading makes the host wait for the device
MIN_SPREAD = 1e-5


class Recorder:
    """Loads the run's state into `objective` and `optimiser` if it has one, and saves it every `save_seconds`."""

    def __init__(
        self, objective: Objective, optimiser: Optimiser, loader: Loader, progress: Progress, save_seconds: float
    ) -> None:
        self._objective, self._optimiser, self._loader = objective, optimiser, loader
        self._progress, self._processes, self._save_seconds = progress, progress.processes, save_seconds
        self._state = progress.run.state_file
        self.journal = load_state(self._state, objective, optimiser) if self._state.exists() else Journal()
        self._unread: list[Tensor] = []
        self._last_timed = self._last_saved = time.perf_counter()

    def epochs_left(self) -> range:
        """Their numbers, from 0. The log is cut back to the state, which it may have run ahead of."""
        self._progress.write_log(self.journal.history)
        return range(self.journal.epoch, self._progress.epochs)

    def follow(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """The batches that are left of the epoch, with progress shown."""
        return self._progress.follow(batches, self.journal.epoch, self.journal.steps)

    def note(self, readings: Tensor) -> None:
        """Take one step's readings. Every so often they are read, and the state is saved if that is due."""
        self._unread.append(readings)
        step = self.journal.steps + len(self._unread) - 1
        ends_epoch = step == self._progress.steps - 1
        if step % STEPS_BETWEEN_READINGS and not ends_epoch:
            return
        self._read()
        ends_run = ends_epoch and self.journal.epoch == self._progress.epochs - 1
        is_due = time.perf_counter() - self._last_saved >= self._save_seconds
        if self._processes.leads and (ends_run or is_due):
            self._save()

    def close_epoch(self, **columns: float) -> None:
        """Add the epoch's row to the log, with `columns` besides its readings and times."""
        self._keep_time()
        self.journal.close_epoch(self._progress.images_per_step, **columns)
        self._progress.log(self.journal.history)

    def _read(self) -> None:
        """The mean is over all processes, which therefore stop together."""
        values = self._processes.mean(torch.stack(self._unread).mean(0))
        means = dict(zip(self._objective.readings, values.tolist(), strict=True))
        if not math.isfinite(means["loss"]):
            raise self._stopped("the loss is not finite")
        if means["spread"] < MIN_SPREAD:
            raise self._stopped("a head's embeddings have collapsed to one point")
        self.journal.add(means, len(self._unread))
        self._progress.losses = means
        self._unread.clear()

    def _save(self) -> None:
        if not torch.nn.utils.get_total_norm(self._optimiser.parameters, math.inf).isfinite():
            raise self._stopped("the weights are not finite")
        self._keep_time()
        save_state(self._state, self._objective, self._optimiser, self.journal)
        self._last_saved = time.perf_counter()

    def _keep_time(self) -> None:
        """Give the journal every second since this was last called, whatever it went on."""
        now = time.perf_counter()
        self.journal.seconds += now - self._last_timed
        self.journal.seconds_waited += self._loader.seconds_waited
        self._last_timed, self._loader.seconds_waited = now, 0

    def _stopped(self, cause: str) -> UserError:
        kept = f" {self._state} keeps the last good state." if self._state.exists() else ""
        advice = "Start a new run with a lower optimiser.rate and optimiser.backbone_rate."
        return UserError(f"Training stopped in epoch {self.journal.epoch + 1}: {cause}.{kept} {advice}")
