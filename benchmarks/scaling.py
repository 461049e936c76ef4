"""The commands from prepare to search, on a small source and on one 16 times as large, in three shapes.

The network is tiny, so that its time does not hide a step that grows faster than its input.
"""

import io
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from benchmarks.measure import ONCE, Row, Setting, Timing, command, measure
from reidprep.support.files import write_whole
from reidprep.synthetic import draw_pedestrian

SMALL, LARGE, DRAWINGS = 200, 3200, 100
SHAPES = {  # people for so many images, and each image's width and height
    "20 people": (lambda images: 20, (40, 100)),
    "4 images a person": (lambda images: images // 4, (64, 128)),
    "640 x 256 pixels": (lambda images: images // 10, (256, 640)),
}
TINY = "model={backbone: test_resnet, edge_backbone: test_resnet, pretrained: false, size: [64, 32]}"


def rows(setting: Setting) -> Iterator[Row]:
    for shape, (people, size) in SHAPES.items():
        small, large = (
            time_commands(write_source(setting.scratch / f"{shape} {count}", count, people(count), size))
            for count in (SMALL, LARGE)
        )
        for name in small:
            yield Row(f"`{name}`, {shape}: {SMALL} images; beside it, {LARGE:,}", small[name], large[name])


def write_source(folder: Path, count: int, people: int, size: tuple[int, int]) -> Path:
    """Drawings recur, with bytes of their own after the picture so that none is taken for a copy."""
    drawings = [io.BytesIO() for _ in range(DRAWINGS)]
    for number, drawing in enumerate(drawings):
        draw_pedestrian(number % 20, number)[0].resize(size).save(drawing, "JPEG")
    for number, (shot, person) in enumerate(product(range(count // people), range(people))):
        file = folder / f"images/{person}/c{shot % 2}_{shot}.jpg"
        write_whole(file, drawings[number % DRAWINGS].getvalue() + str(number).encode())
    return folder


def time_commands(folder: Path) -> dict[str, Timing]:
    images, cache, run, stored, page = (folder / name for name in ("images", "c.h5", "run", "e.h5", "page.html"))
    on_cache = "--model", run, "--cache", cache
    commands = {
        "reidprep prepare": [images, "--out", cache],
        "reidprep inspect": [cache, "--html", page],
        "reidprep verify": [cache],
        "reidtrain fit": ["--cache", cache, "--recipe=compact", "--set", TINY, "--epochs=1", "--out", run],
        "reidtrain evaluate": [*on_cache, "--rerank"],
        "reidtrain calibrate": on_cache,
        "reidtrain report": [*on_cache, "--out", page],
        "reidtrain embed": ["--model", run, cache, "--out", stored],
        "reidtrain search": ["--model", run, "--gallery", stored, images / "0", "--html", page],
    }
    return {name: measure(command, *name.split(), *arguments, **ONCE) for name, arguments in commands.items()}
