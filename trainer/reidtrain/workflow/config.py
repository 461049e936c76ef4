"""What the workflow's config may say about training, beside what it says about preparing."""

from pathlib import Path

from pydantic import Field

from reidprep.workflow.config import Config


class TrainingConfig(Config):
    """The settings of `train_NAME`, `adapt_NAME` and `ablate_NAME`."""

    runs: Path = Path("runs")
    recipe: str = "default"
    model: str = "runs/market"  # the one to adapt
    set: list[str] = []
    seeds: list[int] = Field([0, 1], min_length=1)
    control: bool = False
