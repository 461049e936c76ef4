"""Progress and remarks, on standard error: a bar in a terminal, a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")
SECONDS_BETWEEN_LOG_LINES = 10


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def printable(name: str) -> str:
    """A file name as valid Unicode, even if its bytes are not."""
    return name.encode(errors="backslashreplace").decode()


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def track(items: Iterable[T], label: str, total: int, detail: Callable[[], str] | None = None) -> Iterator[T]:
    """Yield `items`, showing how many are done and `detail()`, which by default is the time left."""
    from rich.console import Console  # slow to import, and quick commands show no progress
    from rich.progress import BarColumn, Progress, TextColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(12), TextColumn("{task.fields[text]}")
    start = logged = time.monotonic()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=total, text="")
        for done, item in enumerate(items, 1):
            yield item
            now = time.monotonic()
            left = (now - start) / done * (total - done)
            text = f"{done:,}/{total:,}  " + (detail() if detail else f"{duration(left)} left")
            bar.update(task, completed=done, text=text)
            if not console.is_terminal and now - logged > SECONDS_BETWEEN_LOG_LINES:
                say(f"{label} {text}")
                logged = now


def table(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> str:
    """Plain aligned columns. Those numbered in `left` are flush left, the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligns = [f"{'<' if index in left else '>'}{width}" for index, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, aligns)).rstrip() for row in rows)
