"""People at other sites, and Market-1501's own under other conditions, for the accuracy benchmarks."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from reidprep.cache.reader import Cache
from reidprep.support.images import open_image, to_rgb

CUHK03_PEOPLE = 400
SIZE = (128, 64)


class Site(NamedTuple):
    pixels: np.ndarray  # N x 128 x 64 x 3
    people: np.ndarray
    cameras: np.ndarray
    is_query: np.ndarray

    def take(self, rows: np.ndarray) -> Site:
        return Site(*(column[rows] for column in self))

    def half(self, tested: bool) -> Site:
        """Every other person: from the first for choosing settings, and from the second for testing."""
        return self.take(np.isin(self.people, np.unique(self.people)[int(tested) :: 2]))


def viper(raw: Path) -> Site:
    files = sorted(raw.glob("VIPeR_m/*.png"))
    return _site(files, [int(file.stem[:4]) for file in files], [int(file.stem[4:]) for file in files])


def cuhk03(raw: Path) -> Site:
    files = sorted(raw.glob("cuhk03-part/detected/train/*.jpg"))
    files = [file for file in files if int(file.stem[:4]) < CUHK03_PEOPLE]
    return _site(files, [int(file.stem[:4]) for file in files], [1 + int(file.stem[5:]) // 5 for file in files])


def home(path: Path) -> Site:
    """A cache's query and gallery rows."""
    with Cache(path) as cache:
        splits = cache.query, cache.gallery
        pixels = np.concatenate([split.rows(range(len(split))).images for split in splits])
        people, cameras = (np.concatenate([split[name] for split in splits]) for name in ("person_ids", "camera_ids"))
        return Site(pixels, people, cameras, np.arange(len(people)) < len(cache.query))


def _site(files: list[Path], people: list[int], cameras: list[int]) -> Site:
    if not files:
        raise FileNotFoundError("A site is missing. data/README.md says where each belongs.")
    pixels = np.stack([to_rgb(open_image(file), SIZE) for file in files])
    return Site(pixels, np.array(people), np.array(cameras), np.array(cameras) == min(cameras))


def _each(change: Callable[[Image.Image], Image.Image]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda pixels: np.stack([to_rgb(change(Image.fromarray(image)), SIZE) for image in pixels])


CONDITIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "greyscale": _each(lambda image: image.convert("L")),
    "a quarter of the light": lambda pixels: pixels // 4,
    "shrunk to 16 x 8": _each(lambda image: image.resize((8, 16), Image.Resampling.BILINEAR)),
    "channels swapped": lambda pixels: pixels[..., ::-1].copy(),
    "a warm cast": lambda pixels: (pixels * np.array([1.2, 1, 0.75])).clip(0, 255).astype(np.uint8),
}
