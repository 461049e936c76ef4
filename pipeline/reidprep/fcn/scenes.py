"""Scenes with person masks, laid out as Penn-Fudan is, and the crops that train and score a segmenter."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from reidprep.fcn.networks import CROP_SIZE
from reidprep.support.errors import UserError
from reidprep.support.images import is_image_name, open_image, to_rgb
from reidprep.support.tensors import to_unit

Crop = tuple[np.ndarray, np.ndarray]  # H x W x 3 pixels and an H x W mask, both uint8
MIN_SCORED_HEIGHT = 100


@dataclass(frozen=True)
class Person:
    """One labelled person in a scene."""

    scene: Image.Image
    mask: Image.Image  # 255 on this person alone
    everyone: Image.Image  # 255 on every person in the scene
    box: tuple[int, int, int, int]

    @property
    def height(self) -> int:
        """Of their box, in pixels."""
        return self.box[3] - self.box[1]

    def crop(self, scale: float = 1.05, aspect: float = 0.4, shift: tuple[float, float] = (0, 0)) -> Crop:
        """A window `scale` times the person's height, `shift` heights off centre. The defaults are scored."""
        left, top, right, bottom = self.box
        x, y = (left + right) / 2 + shift[0] * self.height, (top + bottom) / 2 + shift[1] * self.height
        return self._window(self.mask, x, y, scale * self.height, aspect)

    def random_crop(self, rng: np.random.Generator) -> Crop:
        """Mostly as a detector would cut, sometimes loose or cut off, and now and then of nobody."""
        kind = rng.random()
        if kind < 0.08:
            x, y = rng.uniform(0.1, 0.9, 2) * self.scene.size
            pixels, mask = self._window(self.everyone, x, y, self.scene.height * rng.uniform(0.2, 0.6), 0.45)
            if not mask.any():
                return pixels, mask
        if kind < 0.35:
            shift = rng.normal(0, 0.06), rng.normal(0, 0.12)
            return self.crop(rng.uniform(0.65, 1.6), rng.uniform(0.33, 0.55), shift)
        return self.crop(rng.uniform(0.95, 1.2), rng.uniform(0.35, 0.5), (rng.normal(0, 0.02), rng.normal(0, 0.02)))

    def _window(self, mask: Image.Image, x: float, y: float, height: float, aspect: float) -> Crop:
        window = x - height * aspect / 2, y - height / 2, x + height * aspect / 2, y + height / 2
        return to_rgb(self.scene.crop(window), CROP_SIZE), to_rgb(mask.crop(window), CROP_SIZE)[..., 0]


def stack(crops: list[Crop]) -> tuple[Tensor, Tensor]:
    """Images, N x 3 x H x W, and masks, N x 1 x H x W, both in [0, 1]."""
    pixels, masks = (torch.from_numpy(np.stack(column)) for column in zip(*crops, strict=True))
    return to_unit(pixels), masks[:, None] / 255


def read_people(folder: Path) -> tuple[list[Person], list[Person]]:
    """The people to train on, and those to score on: every fourth scene, from the first, is held out."""
    scenes = sorted(path for path in folder.glob("PNGImages/[!.]*") if is_image_name(path.name))
    training = [person for index, path in enumerate(scenes) if index % 4 for person in _people_in(path)]
    scored = [person for path in scenes[::4] for person in _people_in(path) if person.height >= MIN_SCORED_HEIGHT]
    if not training or not scored:
        raise UserError(
            f"{folder} needs at least two scenes as PNGImages/NAME.png, each with PedMasks/NAME_mask.png, "
            f"and a person {MIN_SCORED_HEIGHT} pixels tall in the first."
        )
    return training, scored


def _people_in(path: Path) -> list[Person]:
    mask_path = path.parent.with_name("PedMasks") / f"{path.stem}_mask.png"
    try:
        scene, labels = Image.fromarray(to_rgb(open_image(path))), np.asarray(open_image(mask_path))
    except UserError as error:
        raise UserError(f"{path} or {mask_path}: {error}") from None
    if labels.shape != scene.size[::-1]:
        raise UserError(f"{mask_path} must have one channel and the size of {path}.")
    everyone = Image.fromarray(labels > 0)
    masks = (Image.fromarray(labels == label) for label in np.unique(labels) if label)
    return [Person(scene, mask, everyone, box) for mask in masks if (box := mask.getbbox())]
