"""What a tracker needs: a frame's boxes embedded, and a graph exported."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.embedding import bare_networks
from benchmarks.measure import ONCE, Row, Setting, Work, command, measure
from reidtrain import Embedder

FRAME = (1080, 1920, 3)


def rows(setting: Setting) -> Iterator[Row]:
    bare = measure(bare_networks, setting.run, repeats=1)
    bare = bare.per(bare.answer)
    for count in (1, 100):
        timing = measure(boxes, setting.run, count).per(count)
        yield Row(f"`Embedder.boxes`, {count} in a frame, a box; beside it, the bare networks", timing, bare)
    export = ["export", "--model", setting.run, "--for", "boxmot", "--out", setting.scratch / "people.onnx"]
    yield Row("`reidtrain export --for boxmot`", measure(command, "reidtrain", *export, **ONCE))


def boxes(run: Path, count: int) -> Work:
    """People from 60 to 500 pixels tall, in a frame from OpenCV."""
    rng = np.random.default_rng(0)
    frame = rng.integers(256, size=FRAME, dtype=np.uint8)
    corners = rng.uniform(0, (1700, 580), (count, 2))
    sizes = rng.uniform(60, 500, (count, 1)) * (0.4, 1)
    xyxy = np.hstack([corners, corners + sizes])
    embed = Embedder.load(run)
    return lambda: embed.boxes(frame, xyxy, bgr=True).shape
