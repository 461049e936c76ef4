"""What the network sees, and how cache rows become it."""

from typing import NamedTuple

import torch
from torch import Tensor

from reidprep.support.images import Size
from reidprep.support.tensors import resize, to_unit
from reidtrain.batches.batch import Batch


class Inputs(NamedTuple):
    """The batch that a network is given. Every value lies in [0, 1], and all four are in step.

    Attributes:
        images: N x 3 x H x W, RGB.
        masks: N x 1 x H x W, 1 on the person.
        edges: N x 1 x H x W, 1 on the Canny edges within the mask.
        boxes: N x parts x 4, from head to foot: x1, y1, x2, y2, as shares of the width and height.
    """

    images: Tensor
    masks: Tensor
    edges: Tensor
    boxes: Tensor


def to_inputs(batch: Batch, size: Size) -> Inputs:
    """A cache's rows as floats, at `size`."""
    return resized(as_stored(batch), size)


def as_stored(batch: Batch) -> Inputs:
    """A cache's rows as floats, with images and masks each at their size in the cache."""
    height, width = batch.masks.shape[1:]
    x1, y1, x2, y2 = batch.boxes.float().unbind(-1)
    shares = torch.stack([x1 / width, y1 / height, x2 / width, y2 / height], -1)
    return Inputs(to_unit(batch.images), to_unit(batch.masks[..., None]), to_unit(batch.edges[..., None]), shares)


def resized(inputs: Inputs, size: Size) -> Inputs:
    """Bilinear resizing of images, masks and edges."""
    return Inputs(
        _resized_images(inputs.images, size), resize(inputs.masks, size), resize(inputs.edges, size), inputs.boxes
    )


def _resized_images(images: Tensor, size: Size) -> Tensor:
    """Across, and then down with each whole line as the channels of one pixel, which a CPU does twice as fast."""
    count, _, old_height, _ = images.shape
    height, width = size
    images = images.contiguous(memory_format=torch.channels_last)
    widened = resize(images, (old_height, width))  # N x 3 x h x W
    pixels = widened.permute(0, 2, 3, 1)  # N x h x W x 3, as they lie in memory
    lines = pixels.reshape(count, old_height, 1, width * 3).permute(0, 3, 1, 2)  # N x 3W x h x 1
    heightened = resize(lines, (height, 1))  # N x 3W x H x 1
    pixels = heightened.permute(0, 2, 3, 1).reshape(count, height, width, 3)
    return pixels.permute(0, 3, 1, 2)


def mirrored(inputs: Inputs) -> Inputs:
    """The same people, with left and right swapped."""
    boxes = mirrored_boxes(inputs.boxes, width=1)
    return Inputs(inputs.images.flip(-1), inputs.masks.flip(-1), inputs.edges.flip(-1), boxes)


def mirrored_boxes(boxes: Tensor, width: int) -> Tensor:
    """Boxes of x1, y1, x2, y2, as they lie in the mirror image of a frame of that `width`."""
    x1, y1, x2, y2 = boxes.unbind(-1)
    return torch.stack([width - x2, y1, width - x1, y2], -1)


def blanked(inputs: Inputs) -> Inputs:
    """The same images with whole-frame masks, no edges and even stripes: the ablation's control."""
    cuts = torch.linspace(0, 1, inputs.boxes.shape[1] + 1, device=inputs.boxes.device)
    top, bottom = cuts[:-1], cuts[1:]
    stripes = torch.stack([torch.zeros_like(top), top, torch.ones_like(top), bottom], -1)
    blank = torch.zeros_like(inputs.masks)
    return Inputs(inputs.images, blank + 1, blank, stripes.expand_as(inputs.boxes))
