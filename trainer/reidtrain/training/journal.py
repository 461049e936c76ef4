"""How far a run has come: the finished epochs' rows of the log, and the sums of the epoch under way."""

from dataclasses import dataclass, field

from reidtrain.runs.folder import History


@dataclass
class Journal:
    """It is saved with the weights, so an epoch that was cut off still gets a whole row."""

    history: History = field(default_factory=list)
    steps: int = 0
    sums: dict[str, float] = field(default_factory=dict)  # of each reading, over those steps
    seconds: float = 0
    seconds_waited: float = 0  # for data

    @property
    def epoch(self) -> int:
        """The epoch under way, from 0."""
        return len(self.history)

    def add(self, means: dict[str, float], steps: int) -> None:
        """Count `steps` more steps, whose readings had these means."""
        self.steps += steps
        for name, mean in means.items():
            self.sums[name] = self.sums.get(name, 0) + mean * steps

    def close_epoch(self, images_per_step: int, **columns: float) -> None:
        """Turn the sums into a row of the log, with `columns` besides, and start the next epoch."""
        row = {
            "epoch": self.epoch + 1,
            **{name: total / self.steps for name, total in self.sums.items()},
            **columns,
            "images_per_second": self.steps * images_per_step / self.seconds,
            "data_wait": self.seconds_waited / self.seconds,
            "seconds": self.seconds,
        }
        self.history.append(row)
        self.steps, self.sums, self.seconds, self.seconds_waited = 0, {}, 0, 0
