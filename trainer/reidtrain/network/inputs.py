"""What the network sees, and how cache rows become it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from reidprep.images import Size
from reidprep.tensors import resize, to_unit


class Inputs(NamedTuple):
    """Every value lies in [0, 1]."""

    images: Tensor  # N x 3 x H x W
    masks: Tensor  # N x 1 x H x W
    edges: Tensor  # N x 1 x H x W
    boxes: Tensor  # N x parts x 4: x1, y1, x2, y2, as shares of the width and height


def to_inputs(rows: Sequence[Tensor], size: Size) -> Inputs:
    """`rows` holds images, masks, edges and part boxes, as in a cache."""
    return resized(as_stored(rows), size)


def as_stored(rows: Sequence[Tensor]) -> Inputs:
    """The rows as floats, with images and masks each at their size in the cache."""
    images, masks, edges, boxes = rows
    height, width = masks.shape[1:]
    x1, y1, x2, y2 = boxes.float().unbind(-1)
    shares = torch.stack([x1 / width, y1 / height, x2 / width, y2 / height], -1)
    return Inputs(to_unit(images), to_unit(masks[..., None]), to_unit(edges[..., None]), shares)


def resized(inputs: Inputs, size: Size) -> Inputs:
    # Across, and then down with each whole line as the channels of one pixel, which a CPU does twice as fast.
    count, _, height, _ = inputs.images.shape
    across = resize(inputs.images.contiguous(memory_format=torch.channels_last), (height, size[1]))
    lines = across.permute(0, 2, 3, 1).reshape(count, height, 1, -1).permute(0, 3, 1, 2)
    images = resize(lines, (size[0], 1)).permute(0, 2, 3, 1).reshape(count, *size, 3).permute(0, 3, 1, 2)
    return Inputs(images, resize(inputs.masks, size), resize(inputs.edges, size), inputs.boxes)


def mirrored(inputs: Inputs) -> Inputs:
    x1, y1, x2, y2 = inputs.boxes.unbind(-1)
    boxes = torch.stack([1 - x2, y1, 1 - x1, y2], -1)
    return Inputs(inputs.images.flip(-1), inputs.masks.flip(-1), inputs.edges.flip(-1), boxes)


def blanked(inputs: Inputs) -> Inputs:
    """The same images with whole-frame masks, no edges and even stripes: the ablation's control."""
    cuts = torch.linspace(0, 1, inputs.boxes.shape[1] + 1, device=inputs.boxes.device)
    top, bottom = cuts[:-1], cuts[1:]
    stripes = torch.stack([torch.zeros_like(top), top, torch.ones_like(top), bottom], -1)
    blank = torch.zeros_like(inputs.masks)
    return Inputs(inputs.images, blank + 1, blank, stripes.expand_as(inputs.boxes))
