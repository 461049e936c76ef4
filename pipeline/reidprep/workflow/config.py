"""The workflow's config, and the decisions that the rules leave to Python."""

import json
import sys
import time
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self
from uuid import uuid4

from pydantic import Field, PrivateAttr

from reidprep.console import say
from reidprep.errors import UserError
from reidprep.settings import DataSet
from reidprep.shards.stamp import is_up_to_date
from reidprep.validation import Settings
from reidprep.workflow.gpus import jobs_that_fit

MAX_JOBS = 16  # each pays for importing torch
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]+$")]


class Config(Settings):
    raw: Path = Path("data/raw")  # sources are relative to this
    caches: Path = Path("data")
    datasets: dict[Name, DataSet]
    jobs: int | None = Field(None, ge=1)  # how many jobs share the shards; by default one a core
    device: str | None = None
    replace: bool = False  # whether a cache that holds another source may be started afresh

    # For `train_NAME` and `ablate_NAME`.
    runs: Path = Path("runs")
    recipe: str = "default"
    set: list[str] = []
    seeds: list[int] = Field([0, 1], min_length=1)
    control: bool = False

    # `reidprep prepare --out` may name any file.
    out: Path | None = None

    _pending: dict[str, list[str]] = PrivateAttr(default_factory=dict)

    @classmethod
    def of_workflow(cls, values: dict[str, Any]) -> Self:
        try:
            return cls.checked(values, "The config has a mistake")
        except UserError as error:
            sys.exit(f"Error: {error}")

    @cached_property
    def invocation(self) -> str:
        """A name for this run's job files. No two runs share one, so none finds another's locks or leftovers."""
        return f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:6]}"

    def job_file(self, name: str, step: str) -> str:
        return f"logs/{name}/{self.invocation}/{step}"

    def cache(self, name: str) -> Path:
        return self.out or self.caches / f"{name}.h5"

    def dataset(self, name: str) -> DataSet:
        dataset = self.datasets[name]
        return dataset.model_copy(update={"source": self.raw / dataset.source})

    @property
    def device_options(self) -> list[str]:
        """What to add to each command that computes."""
        return [f"--device={self.device}"] if self.device else []

    def job_count(self, name: str, resources: Any) -> int:
        """One job for each that a cluster may run at once; or else for each core, as far as the GPUs hold them."""
        if self.jobs:
            return self.jobs
        if resources.nodes:
            return min(resources.nodes, MAX_JOBS)
        room = jobs_that_fit(self.datasets[name].fcn, self.device) or MAX_JOBS
        return min(resources.cores or 1, room, MAX_JOBS)

    def scan_arguments(self, name: str) -> list[str]:
        values = self.dataset(name).model_dump(mode="json", exclude_defaults=True, exclude={"where_to_get"})
        source = Path(values.pop("source")).absolute()
        settings = [f"--set={key}={json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]
        return [str(source), f"--out={self.cache(name)}", *settings, *["--replace"] * self.replace]

    def pending(self, name: str, resources: Any) -> list[str]:
        """The job file to ask for so that the cache is up to date; none if it already is.

        The cache itself is never a rule's output, because Snakemake deletes outputs before it remakes them.
        """
        if name not in self._pending:
            try:
                fresh = is_up_to_date(self.dataset(name), self.cache(name))
            except (UserError, OSError) as error:
                sys.exit(f"Error: {error}")
            if fresh:
                say(f"{self.cache(name)} is up to date.")
            self._pending[name] = (
                [] if fresh else [self.job_file(name, f"assembled-from-{self.job_count(name, resources)}")]
            )
        return self._pending[name]
