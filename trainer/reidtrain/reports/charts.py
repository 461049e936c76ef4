"""The geometry of line charts, which the template draws as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

LEFT, RIGHT, TOP, BOTTOM = 44, 388, 10, 200
TICKS = 5


@dataclass(frozen=True)
class Chart:
    """A chart's lines and ticks, in the SVG's coordinates."""

    title: str
    x_label: str
    lines: dict[str, list[tuple[float, float]]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def line_chart(title: str, x_label: str, series: Mapping[str, Sequence[float]]) -> Chart:
    """Each series has a value for x = 1, 2, 3 and so on."""
    values = np.array(list(series.values()))
    xs = np.arange(1, values.shape[1] + 1)
    y_ticks = _round_ticks(values.min(), values.max())
    x_ticks = [1, *(tick for tick in _round_ticks(0, xs[-1]) if 1 < tick <= xs[-1] and tick % 1 == 0)]

    def x(value: float) -> float:
        return round(float(np.interp(value, (1, max(2, xs[-1])), (LEFT, RIGHT))), 1)

    def y(value: float) -> float:
        return round(float(np.interp(value, (y_ticks[0], y_ticks[-1]), (BOTTOM, TOP))), 1)

    lines = {name: list(zip(map(x, xs), map(y, row), strict=True)) for name, row in zip(series, values, strict=True)}
    return Chart(title, x_label, lines, [(x(t), f"{t:g}") for t in x_ticks], [(y(t), f"{t:g}") for t in y_ticks])


def _round_ticks(low: float, high: float) -> np.ndarray:
    """Multiples of 1, 2 or 5 times a power of ten, which enclose the range."""
    low = min(low, high - 1e-2 * max(abs(high), 1))
    rough = (high - low) / TICKS
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough))
    step = steps[steps.searchsorted(rough)]
    return np.arange(np.floor(low / step), np.ceil(high / step - 1e-9) + 1) * step
