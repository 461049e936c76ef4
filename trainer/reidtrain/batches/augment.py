"""Augmentation of whole batches, on their own device. Mask, edges and boxes stay in step with the image."""

import torch
from torch import Tensor

from reidtrain.network.inputs import Inputs
from reidtrain.recipes.schema import AugmentRecipe

ERASED_AREA = (0.02, 0.4)
ERASED_LOG_ASPECT = 1.2
GREY = 0.45


def augment(inputs: Inputs, recipe: AugmentRecipe) -> Inputs:
    if recipe.swap_background:
        inputs = swap_backgrounds(inputs, recipe.swap_background)
    if recipe.jitter:
        inputs = jitter_colours(inputs, recipe.jitter)
    return erase(flip_and_shift(inputs, recipe.flip, recipe.shift), recipe.erase)


def swap_backgrounds(inputs: Inputs, chance: float) -> Inputs:
    """Stand some people in front of an image from the other half of the batch."""
    kept = inputs.masks.maximum((_uniform(inputs) >= chance).float())
    others = inputs.images.roll(len(inputs.images) // 2, 0)
    return inputs._replace(images=torch.lerp(others, inputs.images, kept))


def jitter_colours(inputs: Inputs, strength: float) -> Inputs:
    """Brightness and contrast. Hue is left alone, because colour tells people apart."""
    brightness, contrast = (_uniform(inputs, 1 - strength, 1 + strength) for _ in range(2))
    mean = inputs.images.mean((1, 2, 3), keepdim=True)
    images = torch.addcmul(brightness * (1 - contrast) * mean, inputs.images, brightness * contrast)
    return inputs._replace(images=images.clamp_(0, 1))


def flip_and_shift(inputs: Inputs, flip: float, shift: float) -> Inputs:
    """Mirror some images, and move each by whole pixels, up to `shift` of the width. The gap is black."""
    count, _, height, width = inputs.images.shape
    device, reach = inputs.images.device, round(shift * width)
    flipped = _uniform(inputs)[:, 0] < flip
    dx, dy = torch.randint(-reach, reach + 1, (2, count, 1, 1), device=device)

    x, y = torch.arange(width, device=device) - dx, torch.arange(height, device=device)[:, None] - dy
    inside = ((x >= 0) & (x < width) & (y >= 0) & (y < height))[:, None]
    x = torch.where(flipped, width - 1 - x, x).clamp(0, width - 1)
    first_row = torch.arange(count, device=device)[:, None, None] * height
    source = ((first_row + y.clamp(0, height - 1)) * width + x).flatten()

    def move(maps: Tensor) -> Tensor:
        pixels = maps.permute(0, 2, 3, 1).reshape(count * height * width, -1).squeeze(1).index_select(0, source)
        return pixels.view(count, height, width, -1).permute(0, 3, 1, 2).mul_(inside)

    xs, ys = inputs.boxes[..., 0::2], inputs.boxes[..., 1::2]
    xs, ys = torch.where(flipped, 1 - xs.flip(-1), xs) + dx / width, ys + dy / height
    boxes = torch.stack([xs, ys], -1).flatten(2).clamp(0, 1)
    return Inputs(move(inputs.images), move(inputs.masks), move(inputs.edges), boxes)


def erase(inputs: Inputs, chance: float) -> Inputs:
    """Paint a rectangle of some images grey, and clear the edges under it (Zhong et al., 2020)."""
    height, width = inputs.images.shape[2:]
    area = _uniform(inputs, *ERASED_AREA) * (_uniform(inputs) < chance) * height * width
    aspect = _uniform(inputs, -ERASED_LOG_ASPECT, ERASED_LOG_ASPECT).exp()

    def span(length: Tensor, side: int) -> Tensor:
        offsets = torch.arange(side, device=length.device) - _uniform(inputs) * (side - length).clamp_min(0)
        return (offsets >= 0) & (offsets < length)

    covered = span((area * aspect).sqrt(), height).mT & span((area / aspect).sqrt(), width)
    return inputs._replace(images=torch.where(covered, GREY, inputs.images), edges=inputs.edges * ~covered)


def _uniform(inputs: Inputs, low: float = 0, high: float = 1) -> Tensor:
    """A number for each image, N x 1 x 1 x 1."""
    return inputs.images.new_empty(len(inputs.images), 1, 1, 1).uniform_(low, high)
