"""The workflow's config, and the decisions that the rules leave to Python."""

import json
import sys
import time
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self
from uuid import uuid4

from pydantic import Field, PrivateAttr

from reidprep.settings import DataSet
from reidprep.shards.stamp import is_up_to_date
from reidprep.support.console import say
from reidprep.support.errors import UserError
from reidprep.support.validation import Settings
from reidprep.workflow.jobs import MAX_JOBS, jobs_that_fit

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]+$")]


class Config(Settings):
    """What `config/config.yaml` and `--config` may say about preparing."""

    raw: Path = Path("data/raw")  # sources are relative to this
    caches: Path = Path("data")
    datasets: dict[Name, DataSet]
    jobs: int | None = Field(None, ge=1)  # how many jobs share the shards; by default one a core
    device: str | None = None
    replace: bool = False  # whether a cache that holds another source may be started afresh

    _pending: dict[str, list[str]] = PrivateAttr(default_factory=dict)

    @classmethod
    def of_workflow(cls, values: dict[str, Any]) -> Self:
        """The checked config. A mistake ends Snakemake with a message, and no traceback."""
        try:
            return cls.checked(values, "The config has a mistake")
        except UserError as error:
            sys.exit(f"Error: {error}")

    @cached_property
    def invocation(self) -> str:
        """A name for this run's job files. No two runs share one, so none finds another's locks or leftovers."""
        return f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:6]}"

    def job_file(self, name: str, step: str) -> str:
        """The file that marks a step as done in this run."""
        return f"logs/{name}/{self.invocation}/{step}"

    def cache(self, name: str) -> Path:
        """Where a data set's cache goes."""
        return self.caches / f"{name}.h5"

    def dataset(self, name: str) -> DataSet:
        """A data set's settings, with its source under `raw`."""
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
        return jobs_that_fit(resources.cores or 1, self.datasets[name].fcn, self.device)

    def scan_arguments(self, name: str) -> list[str]:
        """Those settings as the arguments of `reidprep scan`."""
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
