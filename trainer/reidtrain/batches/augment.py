"""Augmentation of whole batches, on their own device. Mask, edges and boxes stay in step with the image.

It all happens before the resize to the network's size: stored images often have a quarter of the pixels.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.transforms.v2.functional import rgb_to_grayscale

from reidprep.images import Size
from reidprep.tensors import resize
from reidtrain.network.inputs import Inputs, as_stored, resized
from reidtrain.recipes.schema import AugmentRecipe

ERASED_AREA = (0.02, 0.4)
ERASED_LOG_ASPECT = 1.2
GREY = 0.45


def augment(rows: Sequence[Tensor], recipe: AugmentRecipe, size: Size) -> Inputs:
    """`rows` holds images, masks, edges and part boxes, as in a cache."""
    inputs = as_stored(flip_and_shift(rows, recipe.flip, recipe.shift))
    if recipe.swap_background:
        inputs = swap_backgrounds(inputs, recipe.swap_background)
    if recipe.jitter:
        inputs = jitter_colours(inputs, recipe.jitter)
    if recipe.tint:
        inputs = tint(inputs, recipe.tint)
    if recipe.grey:
        inputs = take_colour_away(inputs, recipe.grey)
    return resized(erase(inputs, recipe.erase), size)


def flip_and_shift(rows: Sequence[Tensor], flip: float, shift: float) -> list[Tensor]:
    """Mirror some rows, and move each by whole pixels, up to `shift` of the width. The gap is black."""
    images, masks, edges, boxes = rows
    (count, height, width, _), device = images.shape, images.device
    flipped, reach = torch.rand(count, 1, 1, device=device) < flip, round(shift * width)
    dx, dy = torch.randint(-reach, reach + 1, (2, count, 1, 1), device=device)
    mask_dx, mask_dy = (dx * masks.shape[2] / width).round().long(), (dy * masks.shape[1] / height).round().long()

    xs, ys = boxes[..., 0::2], boxes[..., 1::2]
    xs = (torch.where(flipped, masks.shape[2] - xs.flip(-1), xs) + mask_dx).clamp(0, masks.shape[2])
    ys = (ys + mask_dy).clamp(0, masks.shape[1])
    return [
        _moved(images.permute(0, 3, 1, 2), flipped, dx, dy).permute(0, 2, 3, 1),
        *(_moved(maps[:, None], flipped, mask_dx, mask_dy)[:, 0] for maps in (masks, edges)),
        torch.stack([xs, ys], -1).flatten(2),
    ]


def swap_backgrounds(inputs: Inputs, chance: float) -> Inputs:
    """Stand some people in front of an image from the other half of the batch."""
    kept = resize(inputs.masks, inputs.images.shape[2:]).maximum((_uniform(inputs) >= chance).float())
    others = inputs.images.roll(len(inputs.images) // 2, 0)
    return inputs._replace(images=others.lerp_(inputs.images, kept))


def jitter_colours(inputs: Inputs, strength: float) -> Inputs:
    """Brightness and contrast. Hue is left alone, because colour tells people apart."""
    brightness, contrast = (_uniform(inputs, 1 - strength, 1 + strength) for _ in range(2))
    mean = inputs.images.mean((1, 2, 3), keepdim=True)
    images = (inputs.images * (brightness * contrast)).add_(brightness * (1 - contrast) * mean)
    return inputs._replace(images=images.clamp_(0, 1))


def tint(inputs: Inputs, strength: float) -> Inputs:
    """Scale red, green and blue apart, as cameras with different white balances do."""
    gains = torch.cat([_uniform(inputs, 1 - strength, 1 + strength) for _ in range(3)], 1)
    return inputs._replace(images=(inputs.images * gains).clamp_(0, 1))


def take_colour_away(inputs: Inputs, chance: float) -> Inputs:
    """Turn some images grey, so that the network has to learn shape and texture too."""
    greyed = (_uniform(inputs) < chance).float()
    return inputs._replace(images=inputs.images.lerp(rgb_to_grayscale(inputs.images), greyed))


def erase(inputs: Inputs, chance: float) -> Inputs:
    """Paint a rectangle of some images grey, and clear the edges under it, in place (Zhong et al., 2020)."""
    height, width = inputs.images.shape[2:]
    area = _uniform(inputs, *ERASED_AREA) * (_uniform(inputs) < chance) * height * width
    aspect = _uniform(inputs, -ERASED_LOG_ASPECT, ERASED_LOG_ASPECT).exp()
    tall, wide = (area * aspect).sqrt() / height, (area / aspect).sqrt() / width
    top, left = (_uniform(inputs) * (1 - share).clamp_min(0) for share in (tall, wide))

    def span(start: Tensor, share: Tensor, side: int) -> Tensor:
        offsets = (torch.arange(side, device=start.device) + 0.5) / side - start
        return ((offsets >= 0) & (offsets < share)).float()

    for maps, paint in ((inputs.images, GREY), (inputs.edges, 0)):
        maps.lerp_(maps.new_full((), paint), span(top, tall, maps.shape[2]).mT * span(left, wide, maps.shape[3]))
    return inputs


def _moved(maps: Tensor, flipped: Tensor, dx: Tensor, dy: Tensor) -> Tensor:
    """N x C x H x W maps, each mirrored if `flipped`, and then moved right by `dx` and down by `dy`."""
    count, channels, height, width = maps.shape
    x, y = torch.arange(width, device=maps.device) - dx, torch.arange(height, device=maps.device) - dy
    x = torch.where(flipped, width - 1 - x, x)[:, None]
    maps = maps.gather(3, x.clamp(0, width - 1).expand_as(maps)).mul_(((x >= 0) & (x < width)).byte())
    first_rows = torch.arange(count * channels, device=maps.device).view(count, channels, 1) * height
    lines = maps.view(-1, width).index_select(0, (first_rows + y.clamp(0, height - 1)).flatten())
    return lines.view_as(maps).mul_(((y >= 0) & (y < height)).byte()[..., None])


def _uniform(inputs: Inputs, low: float = 0, high: float = 1) -> Tensor:
    """A number for each image, N x 1 x 1 x 1."""
    return inputs.images.new_empty(len(inputs.images), 1, 1, 1).uniform_(low, high)
