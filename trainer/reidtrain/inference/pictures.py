"""The things that users pass as images, as RGB pixels."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from reidprep.errors import UserError
from reidprep.images import Size, open_image, to_rgb
from reidprep.sources.tree import images_in

Picture = Path | Image.Image | np.ndarray
Source = str | os.PathLike[str] | Image.Image | np.ndarray


def as_pictures(sources: Source | Iterable[Source]) -> list[Picture]:
    """One source or many. A folder stands for the images below it, in name order."""
    single = isinstance(sources, str | os.PathLike | Image.Image) or getattr(sources, "ndim", 4) in (2, 3)
    pictures: list[Picture] = []
    for source in [sources] if single else sources:  # type: ignore[union-attr]
        if isinstance(source, str | os.PathLike):
            pictures += files_at(Path(source))
        elif isinstance(source, Image.Image):
            pictures.append(source)
        elif isinstance(source, np.ndarray):
            pictures.append(_checked(source))
        else:
            raise UserError(f"An image is a path, a PIL image or a numpy array, not a {type(source).__name__}.")
    return pictures


def files_at(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    return images_in(path) if path.is_dir() else [path]


def lone_hdf5(pictures: Sequence[Picture]) -> Path | None:
    """The path, if a cache or an embeddings file was given in place of images."""
    files = [file for file in pictures if isinstance(file, Path) and file.suffix.lower() in (".h5", ".hdf5")]
    if files and len(pictures) > 1:
        raise UserError(f"Give {files[0]} on its own, without other files.")
    return files[0] if files else None


def pixels_of(picture: Picture, size: Size | None) -> np.ndarray:
    if isinstance(picture, np.ndarray):
        return to_rgb(Image.fromarray(picture), size)
    if isinstance(picture, Image.Image):
        return to_rgb(ImageOps.exif_transpose(picture), size)
    try:
        return to_rgb(open_image(picture), size)
    except UserError as error:
        raise UserError(f"{picture}: {error}") from None


def unreadable(pictures: Iterable[Picture]) -> list[str]:
    """A line for each file that cannot be decoded."""
    problems = []
    for file in (picture for picture in pictures if isinstance(picture, Path)):
        try:
            open_image(file)
        except UserError as error:
            problems.append(f"{file}: {error}")
    return problems


def _checked(array: np.ndarray) -> np.ndarray:
    if array.dtype != np.uint8:
        raise UserError(f"An image array must be uint8, from 0 to 255, and this one is {array.dtype}.")
    if array.ndim == 3 and array.shape[0] in (1, 3) and array.shape[2] > 4:
        raise UserError(f"An array of shape {array.shape} is channels-first. Pass array.transpose(1, 2, 0).")
    if array.shape[2:] not in ((), (3,), (4,)) or array.ndim < 2 or not array.size:
        raise UserError(f"An image array must be height x width x 3, and this one is {array.shape}.")
    return array
