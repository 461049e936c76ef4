"""A teacher, several caches and several models, each beside the plain command, on a small source and a large one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import reidprep
from benchmarks.measure import ONCE, Row, Setting, Timing, command, measure
from benchmarks.scaling import LARGE, SMALL, TINY, write_source


def rows(setting: Setting) -> Iterator[Row]:
    for count in (SMALL, LARGE):
        yield from rows_for(setting.scratch / str(count), count)


def rows_for(folder: Path, count: int) -> Iterator[Row]:
    first, second = (write_cache(folder / str(width), count, width) for width in (64, 60))
    teacher, student = folder / "teacher", folder / "student"
    fit = "fit", "--cache", first, "--recipe=compact", "--set", TINY, "--epochs=1"
    alone = timed(*fit, "--out", teacher)
    taught = timed(*fit, "--teacher", teacher, "--out", student)
    yield Row(f"`fit --teacher`, {count:,} images; beside it, with no teacher", taught, alone)

    joined = timed(*fit, "--cache", second, "--out", folder / "joined")
    yield Row(f"`fit` on two caches of {count:,} images; beside it, on one", joined, alone)

    evaluate = "evaluate", "--model", teacher, "--cache", first
    compared = timed(*evaluate, "--model", student, "--cache", second)
    yield Row(f"`evaluate`, two models on two caches of {count:,}; beside it, one on one", compared, timed(*evaluate))


def write_cache(folder: Path, count: int, width: int) -> Path:
    """Caches of different widths share no image."""
    write_source(folder, count, count // 10, (width, 128))
    return reidprep.prepare(folder / "images", folder / "cache.h5")


def timed(*arguments: Any) -> Timing:
    return measure(command, "reidtrain", *arguments, **ONCE)
