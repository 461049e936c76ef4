"""Person masks (equation 1)."""

from typing import NamedTuple

from torch import Tensor, nn

from reidprep.cache.format import MIN_MASK_AREA
from reidprep.support.images import Size
from reidprep.support.tensors import resize, to_unit


class Segmentation(NamedTuple):
    """What the FCN made of some images."""

    masks: Tensor  # N x H x W, boolean; the whole frame where the FCN found nobody
    area: Tensor  # N, the share of the frame that the FCN marked
    confidence: Tensor  # N, the IoU that the FCN's own probabilities predict for its mask


def segment(fcn: nn.Module, pixels: Tensor, size: Size) -> Segmentation:
    """Segment N x h x w x 3 uint8 pixels."""
    logits = fcn(to_unit(pixels))
    found = resize(logits, size)[:, 0] > 0
    area = found.float().mean((1, 2))
    chance, inside = logits.sigmoid(), (logits > 0).float()
    confidence = (chance * inside).sum((1, 2, 3)) / chance.maximum(inside).sum((1, 2, 3)).clamp_min(1)
    return Segmentation(found | (area < MIN_MASK_AREA)[:, None, None], area, confidence)
