"""Timing one side of a comparison, in a process of its own so that its peak memory is its own."""

import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import click
import psutil

Work = Callable[[], Any]
EXISTING = click.Path(exists=True, path_type=Path)
ONCE = {"repeats": 1, "warm_up": False}


@dataclass(frozen=True)
class Setting:
    """What the benchmarks run on."""

    market: Path  # the Market-1501 folder
    cache: Path  # market_mini
    run: Path  # any trained model
    scratch: Path


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int  # resident, summed over its processes, sampled ten times a second
    answer: Any = None

    def per(self, items: int) -> Timing:
        return Timing(self.seconds / items, self.peak_bytes, self.answer)


@dataclass(frozen=True)
class Row:
    step: str
    ours: Timing
    theirs: Timing | None = None
    note: str = ""

    def __str__(self) -> str:
        ratio = f"{self.theirs.seconds / self.ours.seconds:.2f}" if self.theirs else ""
        return f"| {self.step} | {_cell(self.ours)} | {_cell(self.theirs)} | {ratio} | {self.note} |"


def measure(set_up: Callable[..., Work], *arguments: Any, repeats: int = 3, warm_up: bool = True) -> Timing:
    """The median time of the function that `set_up(*arguments)` returns."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        job, peak = pool.submit(_time, set_up, arguments, repeats, warm_up), 0
        while not wait([job], timeout=0.1).done:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(child.memory_info().rss for child in psutil.Process().children(recursive=True)))
    seconds, answer = job.result()
    return Timing(seconds, peak, answer)


def measure_peer(set_up: Callable[..., Work], *arguments: Any, **options: Any) -> Timing | None:
    return measure(set_up, *arguments, **options) if find_spec("torchreid") else None


def command(module: str, *arguments: Any, status: int = 0) -> Work:
    def run() -> str:
        result = subprocess.run([sys.executable, "-m", module, *map(str, arguments)], capture_output=True, text=True)
        if result.returncode != status:
            raise RuntimeError(result.stderr)
        return result.stdout

    return run


def agreement(ours: Timing, theirs: Timing | None, tolerance: float) -> str:
    if theirs is None:
        return "torchreid is not installed"
    gap = max(abs(a - b) for a, b in zip(ours.answer, theirs.answer, strict=True))
    if not gap <= tolerance:
        raise RuntimeError(f"The answers differ: {ours.answer} and {theirs.answer}")
    return f"answers differ by {gap:.0e}"


def _time(set_up: Callable[..., Work], arguments: tuple, repeats: int, warm_up: bool) -> tuple[float, Any]:
    with redirect_stdout(sys.stderr):
        work, seconds = set_up(*arguments), []
        for _ in range(warm_up + repeats):
            start = time.perf_counter()
            answer = work()
            if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
                torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
    return median(seconds[warm_up:]), answer


def _cell(timing: Timing | None) -> str:
    if timing is None:
        return ""
    time_taken = f"{timing.seconds:.3g} s" if timing.seconds >= 0.1 else f"{1000 * timing.seconds:.3g} ms"
    return f"{time_taken}, {timing.peak_bytes / 1e9:.1f} GB"
