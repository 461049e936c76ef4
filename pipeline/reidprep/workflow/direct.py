"""The workflow's three steps for one source, run directly: from anywhere, and from Python."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from joblib import cpu_count

from reidprep.settings import DataSet
from reidprep.shards.assemble import assemble
from reidprep.shards.manifest import read_plan
from reidprep.shards.scan import scan
from reidprep.shards.stamp import is_up_to_date
from reidprep.support.console import say
from reidprep.support.errors import UserError
from reidprep.support.files import AnyPath, as_path
from reidprep.workflow.jobs import jobs_that_fit

DECODING_THREADS = 4
ERROR = "Error: "


def prepare(
    source: AnyPath,
    out: AnyPath,
    *,
    replace: bool = False,
    cores: int | None = None,
    device: str | None = None,
    **settings: Any,
) -> Path:
    """Build or update a cache, and return its path. Only what has changed is done again.

    Args:
        source: A folder, a zip or a CSV.
        out: The cache to write.
        replace: Start the cache afresh, even if it holds another source.
        cores: How many to use. By default, all.
        device: Such as "cpu" or "cuda:1". By default, the GPUs that work, or else the CPU.
        settings: Any setting of a data set, such as `pattern` or `parts`.

    Example:
        >>> cache = prepare("photos", "data/mine.h5", pattern="{camera}/{person}/*", parts=6)
    """
    dataset = DataSet.checked({"source": as_path(source, "source"), **settings}, "The settings have a mistake")
    cache, cores = as_path(out, "out"), max(1, cores or cpu_count())
    if is_up_to_date(dataset, cache):
        say(f"{cache} is up to date.")
        return cache
    with TemporaryDirectory(prefix="reidprep-") as scratch:
        manifest = Path(scratch, "manifest.jsonl")
        scan(dataset, cache, manifest, min(cores, DECODING_THREADS), replace)
        plan = read_plan(manifest)
        unprocessed = sum(not plan.store.is_processed(shard) for shard in plan.shards)
        device = device and str(device)
        _process(manifest, min(unprocessed, jobs_that_fit(cores, dataset.fcn, device)), device)
        assemble(manifest)
    return cache


def _process(manifest: Path, jobs: int, device: str | None) -> None:
    """Each job is a process of its own, as in the workflow. If one fails or is interrupted, the others are ended."""
    command = [sys.executable, "-P", "-m", "reidprep", "process", str(manifest), f"--of={jobs}"]
    command += [f"--device={device}"] if device else []
    with ExitStack() as stack:
        listeners = stack.enter_context(ThreadPoolExecutor(max(1, jobs)))
        endings = []
        for job in range(1, jobs + 1):
            process = subprocess.Popen([*command, f"--job={job}"], stderr=subprocess.PIPE, text=True)
            stack.callback(process.terminate)
            endings.append(listeners.submit(_relay, process))
        for ending in endings:
            ending.result()


def _relay(process: subprocess.Popen[str]) -> None:
    """Pass on what a job says, and raise what it fails with."""
    with process:
        assert process.stderr is not None
        for line in process.stderr:
            if line.startswith(ERROR):
                raise UserError((line.removeprefix(ERROR) + process.stderr.read()).strip())
            say(line.rstrip())
    if process.returncode:
        raise UserError(f"A job ended with status {process.returncode}. If memory ran out, use fewer cores.")
