"""Commands that should answer at once."""

from collections.abc import Iterator
from functools import partial

from benchmarks.measure import Row, Setting, command, measure


def rows(setting: Setting) -> Iterator[Row]:
    yield Row("`reidtrain --help`", measure(command, "reidtrain", "--help"))
    yield Row("A usage error", measure(partial(command, status=2), "reidtrain", "fit"))
    yield Row("`reidprep inspect`", measure(command, "reidprep", "inspect", setting.cache))
