"""Remarks and progress, through the logger `reidtrain`: a bar in a terminal, a line now and then in a log.

They go to standard error until the host program sets up logging of its own. To silence all but warnings:

    logging.getLogger("reidtrain").setLevel(logging.WARNING)
"""

import logging
import sys
import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

SECONDS_BETWEEN_LOG_LINES = 10

logger = logging.getLogger("reidtrain")


class _UnlessHandledElsewhere(logging.Handler):
    """Prints a message that no handler of the host program will see."""

    def emit(self, record: logging.LogRecord) -> None:
        if not (logger.propagate and (logging.root.handlers or logger.handlers != [self])):
            print(record.getMessage(), file=sys.stderr, flush=True)


logger.addHandler(_UnlessHandledElsewhere())
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


@contextmanager
def speaking_only_to_stderr() -> Iterator[None]:
    """For commands, in which a library may have set up logging that nobody asked for."""
    before, logger.propagate = logger.propagate, False
    try:
        yield
    finally:
        logger.propagate = before


def say(message: str) -> None:
    """Tell the user how the work is going."""
    logger.info("%s", message)


def warn(message: str) -> None:
    """Tell the user something that they should know even with progress silenced."""
    logger.warning("%s", message)


def printable(name: str) -> str:
    """A file name as valid Unicode, even if its bytes are not."""
    return name.encode(errors="backslashreplace").decode()


def duration(seconds: float) -> str:
    """Such as `1:05:09`, or `2 days, 1:05:09`."""
    return str(timedelta(seconds=round(seconds)))


def track[T](items: Iterable[T], label: str, total: int, detail: Callable[[], str] | None = None) -> Iterator[T]:
    """Yield `items`, showing how many are done and `detail()`, which by default is the time left."""
    from rich.console import Console  # slow to import, and quick commands show no progress
    from rich.progress import BarColumn, Progress, TextColumn

    console = Console(stderr=True, force_jupyter=False)
    draws_bar = sys.stderr.isatty() and console.is_terminal and logger.isEnabledFor(logging.INFO)
    columns = TextColumn("{task.description}", markup=False), BarColumn(12), TextColumn("{task.fields[text]}")
    start = logged = time.monotonic()
    with Progress(*columns, console=console, transient=True, disable=not draws_bar) as bar:
        task = bar.add_task(label, total=total, text="")
        for done, item in enumerate(items, 1):
            yield item
            now = time.monotonic()
            left = (now - start) / done * (total - done)
            text = f"{done:,}/{total:,}  " + (detail() if detail else f"{duration(left)} left")
            bar.update(task, completed=done, text=text)
            if not draws_bar and now - logged > SECONDS_BETWEEN_LOG_LINES:
                say(f"{label} {text}")
                logged = now


def table(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> str:
    """Plain aligned columns. Those numbered in `left` are flush left, the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligns = [f"{'<' if index in left else '>'}{width}" for index, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, aligns, strict=True)).rstrip() for row in rows)
