"""Augmentation of whole batches, on their own device. Mask, edges and boxes stay in step with the image.

It all happens before the resize to the network's size: stored images often have a quarter of the pixels.
"""

import torch
from torch import Tensor
from torchvision.transforms.v2.functional import rgb_to_grayscale

from reidprep.support.images import Size
from reidprep.support.tensors import resize
from reidtrain.batches.batch import Batch
from reidtrain.network.inputs import Inputs, as_stored, mirrored_boxes, resized
from reidtrain.recipes.schema import AugmentRecipe

ERASED_AREA = (0.02, 0.4)
ERASED_LOG_ASPECT = 1.2
GREY = 0.45


def augment(batch: Batch, recipe: AugmentRecipe, size: Size) -> Inputs:
    """A cache's rows as a network's inputs at `size`, each changed at random."""
    inputs = as_stored(flip_and_shift(batch, recipe.flip, recipe.shift))
    if recipe.swap_background:
        inputs = swap_backgrounds(inputs, recipe.swap_background)
    if recipe.jitter:
        inputs = jitter_colours(inputs, recipe.jitter)
    if recipe.tint:
        inputs = tint(inputs, recipe.tint)
    if recipe.grey:
        inputs = take_colour_away(inputs, recipe.grey)
    return resized(erase(inputs, recipe.erase), size)


def flip_and_shift(batch: Batch, flip: float, shift: float) -> Batch:
    """Mirror some rows, and move each by whole pixels, up to `shift` of the width. The gap is black."""
    count, height, width, _ = batch.images.shape
    mask_height, mask_width = batch.masks.shape[1:]
    device = batch.images.device
    flipped = torch.rand(count, 1, 1, device=device) < flip
    reach = round(shift * width)
    dx, dy = torch.randint(-reach, reach + 1, (2, count, 1, 1), device=device)
    mask_dx = (dx * mask_width / width).round().long()
    mask_dy = (dy * mask_height / height).round().long()

    images = _moved(batch.images.permute(0, 3, 1, 2), flipped, dx, dy).permute(0, 2, 3, 1)
    masks = _moved(batch.masks[:, None], flipped, mask_dx, mask_dy)[:, 0]
    edges = _moved(batch.edges[:, None], flipped, mask_dx, mask_dy)[:, 0]
    boxes = torch.where(flipped, mirrored_boxes(batch.boxes, mask_width), batch.boxes)
    xs = (boxes[..., 0::2] + mask_dx).clamp(0, mask_width)
    ys = (boxes[..., 1::2] + mask_dy).clamp(0, mask_height)
    return Batch(images, masks, edges, torch.stack([xs, ys], -1).flatten(2))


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
    """Scale red, green and blue apart, as another camera's white balance would."""
    gains = inputs.images.new_empty(len(inputs.images), 3, 1, 1).uniform_(1 - strength, 1 + strength)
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
    device = maps.device

    from_x = torch.arange(width, device=device) - dx  # N x 1 x W: the column that each one is copied from
    from_x = torch.where(flipped, width - 1 - from_x, from_x)[:, None]  # N x 1 x 1 x W
    column_exists = (from_x >= 0) & (from_x < width)
    maps = maps.gather(3, from_x.clamp(0, width - 1).expand_as(maps))
    maps.mul_(column_exists.byte())

    from_y = torch.arange(height, device=device) - dy  # N x 1 x H
    line_exists = (from_y >= 0) & (from_y < height)
    first_lines = torch.arange(count * channels, device=device).view(count, channels, 1) * height
    from_lines = first_lines + from_y.clamp(0, height - 1)  # N x C x H, counted through the whole batch
    lines = maps.view(-1, width).index_select(0, from_lines.flatten())  # whole lines copy far faster than pixels
    return lines.view_as(maps).mul_(line_exists.byte()[..., None])


def _uniform(inputs: Inputs, low: float = 0, high: float = 1) -> Tensor:
    """A number for each image, N x 1 x 1 x 1."""
    return inputs.images.new_empty(len(inputs.images), 1, 1, 1).uniform_(low, high)
