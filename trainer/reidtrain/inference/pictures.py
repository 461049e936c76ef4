"""The things that users pass as images, as RGB pixels."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from reidprep.sources.tree import images_in
from reidprep.support.errors import UserError
from reidprep.support.images import Size, open_image, to_rgb, upright

type Picture = Path | np.ndarray  # a file, or its pixels as H x W, H x W x 3 or H x W x 4
type Source = str | os.PathLike[str] | Image.Image | np.ndarray


def as_pictures(sources: Source | Iterable[Source], bgr: bool = False) -> list[Picture]:
    """One source or many. A folder stands for the images below it, in name order.

    With `bgr`, arrays have blue first, as OpenCV's do. An error gives the position of the source at fault.
    """
    is_one_array = getattr(sources, "ndim", 4) in (2, 3)
    is_one = is_one_array or isinstance(sources, str | bytes) or not isinstance(sources, Iterable)
    pictures: list[Picture] = []
    for position, source in enumerate([sources] if is_one else sources):  # type: ignore[arg-type]
        try:
            pictures += _pictures_of(source, bgr)
        except UserError as error:
            raise UserError(str(error) if is_one else f"The image at position {position}: {error}") from None
    return pictures


def files_at(path: Path) -> list[Path]:
    """A file, or the images below a folder."""
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    return images_in(path) if path.is_dir() else [path]


def is_hdf5_name(path: Path) -> bool:
    """Whether a path stands for a cache or an embeddings file, and not for images."""
    return path.suffix.lower() in (".h5", ".hdf5") and not path.is_dir()


def lone_hdf5(pictures: Sequence[Picture]) -> Path | None:
    """The path, if a cache or an embeddings file was given in place of images."""
    files = [file for file in pictures if isinstance(file, Path) and is_hdf5_name(file)]
    if files and len(pictures) > 1:
        raise UserError(f"Give {files[0]} on its own, without other files.")
    return files[0] if files else None


def pixels_of(picture: Picture, size: Size | None) -> np.ndarray:
    """H x W x 3 uint8 RGB, at `size`."""
    if isinstance(picture, np.ndarray):
        return to_rgb(Image.fromarray(picture), size)
    try:
        return to_rgb(open_image(picture), size)
    except UserError as error:
        raise UserError(f"{picture}: {error}") from None


def unreadable(pictures: Iterable[Picture]) -> list[str]:
    """A line for each file that cannot be decoded."""
    problems = []
    for file in (picture for picture in pictures if isinstance(picture, Path)):
        try:
            pixels_of(file, None)
        except UserError as error:
            problems.append(str(error))
    return problems


def checked_array(array: np.ndarray, bgr: bool) -> np.ndarray:
    """`array` with red first, once it is certain to be an image."""
    if array.dtype != np.uint8:
        raise UserError(f"An image array must be uint8, from 0 to 255, and this one is {array.dtype}.")
    if array.ndim == 3 and array.shape[0] in (1, 3) and array.shape[2] > 4:
        raise UserError(f"An array of shape {array.shape} is channels-first. Pass array.transpose(1, 2, 0).")
    if array.shape[2:] not in ((), (3,), (4,)) or array.ndim < 2 or not array.size:
        raise UserError(f"An image array must be height x width x 3, and this one is {array.shape}.")
    if bgr and array.ndim == 3:
        return array[..., ::-1] if array.shape[2] == 3 else array[..., [2, 1, 0, 3]]
    return array


def _pictures_of(source: object, bgr: bool) -> Sequence[Picture]:
    if isinstance(source, str | os.PathLike):
        return files_at(Path(source))
    if isinstance(source, Image.Image):
        return [to_rgb(upright(source))]
    if isinstance(source, np.ndarray):
        return [checked_array(source, bgr)]
    raise UserError(f"An image is a path, a PIL image or a numpy array, not a {type(source).__name__}.")
