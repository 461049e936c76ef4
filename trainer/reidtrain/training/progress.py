"""What a run says while it trains: the progress line, the per-epoch log, and TensorBoard if installed."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TypeVar

from reidprep.console import duration, say, track
from reidprep.files import write_csv
from reidtrain.runs import History, Run

T = TypeVar("T")
DAY = 24 * 3600
SECONDS_TO_JUDGE_SPEED = 15


@dataclass
class Progress:
    run: Run
    epochs: int
    steps: int  # in an epoch
    images_per_step: int
    silent: bool
    losses: dict[str, float] = field(default_factory=dict)  # the latest, for the progress line

    def __post_init__(self) -> None:
        self._first_step_ended = self._seconds_per_step = 0.0
        self._steps_timed = self._steps_left = 0
        self._warned = False

    def follow(self, batches: Iterator[T], epoch: int) -> Iterator[T]:
        self._steps_left = (self.epochs - epoch) * self.steps
        label = f"Epoch {epoch + 1}/{self.epochs}"
        return batches if self.silent else track(batches, label, self.steps, self._after_step)

    def write_log(self, history: History) -> None:
        if not self.silent:
            write_csv(self.run.log, history)

    def log(self, history: History) -> None:
        if self.silent:
            return
        self.write_log(history)
        row = history[-1]
        summary = self._describe(row, row["images_per_second"])
        say(f"Epoch {row['epoch']}/{self.epochs}  {summary}  ({row['data_wait']:.0%} waiting for data)")
        if find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            with SummaryWriter(self.run.folder / "tensorboard") as board:
                for name in row.keys() - {"epoch"}:
                    board.add_scalar(name, row[name], row["epoch"])

    def _after_step(self) -> str:
        """The first step, which warms up and may compile, is left out of the timing."""
        now = time.monotonic()
        self._steps_left -= 1
        if not self._first_step_ended:
            self._first_step_ended = now
            return ""
        self._steps_timed += 1
        elapsed = now - self._first_step_ended
        self._seconds_per_step = elapsed / self._steps_timed
        left = self._steps_left * self._seconds_per_step
        if left > DAY and elapsed > SECONDS_TO_JUDGE_SPEED and not self._warned:
            say(f"On this hardware the run will take about {left / DAY:.1f} days. For a CPU, use --recipe compact.")
            self._warned = True
        return self._describe(self.losses, self.images_per_step / max(self._seconds_per_step, 1e-9))

    def _describe(self, losses: dict[str, float], speed: float) -> str:
        parts = [f"{name} {losses[name]:.3f}" for name in ("loss", "identity", "triplet") if name in losses]
        left = duration(self._steps_left * self._seconds_per_step)
        return "  ".join([*parts, f"{speed:,.0f} images/s", f"{left} left"])
