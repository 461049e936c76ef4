"""Activation maps (the paper's figure 8): where the last stage's features are strongest."""

import numpy as np
import torch
from PIL import Image, ImageOps

from reidprep.cache.format import Rows
from reidtrain.batches.batch import Batch
from reidtrain.inference.model import Model
from reidtrain.network.base import BuiltInNetwork
from reidtrain.network.inputs import to_inputs


@torch.inference_mode()
def activation_maps(model: Model, rows: Rows) -> list[Image.Image]:
    """Each image beside its map. The scale runs from dark to light, so it reads without colour."""
    inputs = to_inputs(Batch(*(torch.from_numpy(column).to(model.device) for column in rows)), model.recipe.size)
    assert isinstance(model.network, BuiltInNetwork)
    energy = model.network.last_map(inputs).square().sum(1)
    levels = 255 * energy / energy.amax((1, 2), keepdim=True).clamp_min(1e-12)
    return [_beside(*pair) for pair in zip(rows.images, levels.byte().cpu().numpy(), strict=True)]


def _beside(pixels: np.ndarray, levels: np.ndarray) -> Image.Image:
    image = Image.fromarray(pixels)
    smooth = Image.fromarray(levels).resize(image.size, Image.Resampling.BICUBIC)
    heat = ImageOps.colorize(smooth, black="#05031a", mid="#c8413c", white="#fffcb0")
    return Image.fromarray(np.hstack([pixels, np.asarray(Image.blend(image.convert("L").convert("RGB"), heat, 0.7))]))
