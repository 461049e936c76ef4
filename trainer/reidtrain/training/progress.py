"""What a run says while it trains: a forecast, the progress line, the log, and TensorBoard if it is installed."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec

from reidprep.support.console import duration, say, track, warn
from reidprep.support.files import write_csv
from reidtrain.runs.folder import History, Run, loss_columns
from reidtrain.training.processes import Processes

SECONDS_TO_JUDGE_SPEED = 10
MANY_HOURS = 4 * 3600


@dataclass
class Progress:
    """The voice of a run of `epochs` epochs, each of `steps` steps. Only the leader speaks."""

    run: Run
    epochs: int
    steps: int
    batch_size: int
    processes: Processes
    losses: dict[str, float] = field(default_factory=dict)  # the latest, for the progress line

    def __post_init__(self) -> None:
        self.images_per_step = self.batch_size * self.processes.count
        self.silent, self.on_cpu = not self.processes.leads, self.processes.device.type == "cpu"
        self._started = time.monotonic()
        self._first_step_ended = self._seconds_per_step = 0.0
        self._steps_timed = self._steps_left = 0
        self._has_forecast = False

    def follow[T](self, batches: Iterator[T], epoch: int, first_step: int) -> Iterator[T]:
        """Yield the batches that are left of an epoch, and time the work on each."""
        self._steps_left = (self.epochs - epoch) * self.steps - first_step
        label = f"Epoch {epoch + 1}/{self.epochs}"
        return batches if self.silent else track(batches, label, self.steps - first_step, self._after_step)

    def write_log(self, history: History) -> None:
        """Make log.csv hold just these rows."""
        if self.silent:
            return
        if history:
            write_csv(self.run.log_file, history)
        else:
            self.run.log_file.unlink(missing_ok=True)

    def log(self, history: History) -> None:
        """Report the epoch that has just ended."""
        if self.silent:
            return
        self.write_log(history)
        row = history[-1]
        summary = self._describe(row, row["images_per_second"])
        say(f"Epoch {row['epoch']}/{self.epochs}  {summary}  ({row['data_wait']:.0%} waiting for data)")
        if find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            with SummaryWriter(self.run.folder / "tensorboard", purge_step=int(row["epoch"])) as board:
                for name in row.keys() - {"epoch"}:
                    board.add_scalar(name, row[name], row["epoch"])

    def _after_step(self) -> str:
        """The first step warms up and may compile, so it counts only where a CPU is too slow to wait for another."""
        now = time.monotonic()
        self._steps_left -= 1
        if self._first_step_ended:
            self._steps_timed += 1
            seconds = now - self._first_step_ended
            self._seconds_per_step = seconds / self._steps_timed
            judged = seconds >= SECONDS_TO_JUDGE_SPEED or self._steps_timed >= self.steps
        else:
            self._first_step_ended = now
            self._seconds_per_step = now - self._started
            judged = self.on_cpu and self._seconds_per_step >= 2 * SECONDS_TO_JUDGE_SPEED
        if judged and not self._has_forecast:
            self._forecast()
        return self._describe(self.losses, self.images_per_step / max(self._seconds_per_step, 1e-9))

    def _forecast(self) -> None:
        self._has_forecast = True
        left = self._steps_left * self._seconds_per_step
        forecast = f"Training will take about {duration(left)}, and scoring as long as one or two more epochs."
        if self.on_cpu and left > MANY_HOURS:
            warn(f"{forecast} On a CPU, --recipe compact with its own number of epochs is the quick one.")
        else:
            say(forecast)

    def _describe(self, losses: dict[str, float], speed: float) -> str:
        parts = [f"{name} {losses[name]:.3f}" for name in [*loss_columns(losses), "validation_mAP"] if name in losses]
        left = duration(self._steps_left * self._seconds_per_step)
        return "  ".join([*parts, f"{speed:,.0f} images/s", f"{left} left"])
