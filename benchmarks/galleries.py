"""The commands that keep and search a stored gallery, on a small one and on one 100 times as large."""

from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

from benchmarks.measure import ONCE, Row, Setting, Timing, command, measure
from benchmarks.searching import unit_vectors
from reidprep.sources.tree import images_in
from reidtrain.galleries.format import BLANKS, blank_column, write_embeddings
from reidtrain.inference.model import Model

SMALL, LARGE = 1_000, 100_000


def rows(setting: Setting) -> Iterator[Row]:
    model = Model(setting.run)
    small, large = (time_commands(setting, model, count) for count in (SMALL, LARGE))
    for name in small:
        yield Row(f"`{name}` of one image, among {SMALL:,}; beside it, among {LARGE:,}", small[name], large[name])


def time_commands(setting: Setting, model: Model, count: int) -> dict[str, Timing]:
    gallery = setting.scratch / f"{count}.h5"
    write_gallery(gallery, model, count)
    image = images_in(setting.market / "query")[0]
    commands = {
        "embed --append": ["--model", setting.run, image, "--out", gallery],
        "search": ["--model", setting.run, image, "--gallery", gallery],
        "forget": [image, "--gallery", gallery],
    }
    return {name: measure(command, "reidtrain", *name.split(), *rest, **ONCE) for name, rest in commands.items()}


def write_gallery(path: Path, model: Model, count: int) -> None:
    columns = {name: blank_column(name, count) for name in BLANKS}
    columns["paths"][:] = [f"{row // 100}/{row}.jpg" for row in range(count)]
    columns["locations"][:] = [str(path.parent / name) for name in columns["paths"]]
    columns["image_hashes"][:] = [f"{row:032x}" for row in range(count)]
    block = unit_vectors(SMALL, seed=0, width=model.width)
    write_embeddings(path, model.fingerprint, model.width, columns, repeat(block, count // SMALL))
