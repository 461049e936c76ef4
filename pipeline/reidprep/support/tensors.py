"""The tensor conventions that the FCN, Canny and the re-identification network share."""

import torch
from torch import Tensor
from torch.nn import functional as F

from reidprep.support.images import Size

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def to_unit(pixels: Tensor) -> Tensor:
    """N x H x W x C uint8 to N x C x H x W floats in [0, 1], in the same order in memory."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)


def normalise(images: Tensor) -> Tensor:
    """RGB in [0, 1] to ImageNet's zero mean and unit variance."""
    channels = zip(images.unbind(1), IMAGENET_MEAN, IMAGENET_STD, strict=True)
    return torch.stack([(channel - mean) / std for channel, mean, std in channels], -1).permute(0, 3, 1, 2)


def resize(maps: Tensor, size: Size | torch.Size) -> Tensor:
    """Bilinear resizing of N x C x H x W maps. Those that have the size already are returned as they are."""
    if tuple(maps.shape[-2:]) == tuple(size):
        return maps
    return F.interpolate(maps, size=tuple(size), mode="bilinear")
