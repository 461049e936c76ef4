"""Canny edges inside the mask (equations 2 and 3)."""

from kornia.color import rgb_to_grayscale
from kornia.filters import canny
from torch import Tensor

from reidprep.settings import PreprocessSettings
from reidprep.support.tensors import normalise, resize, to_unit


def person_edges(pixels: Tensor, masks: Tensor, parameters: PreprocessSettings) -> Tensor:
    """N x h x w x 3 uint8 pixels and N x H x W boolean masks to N x H x W boolean edges.

    The thresholds are absolute, and apply to ImageNet-normalised pixels: in [0, 1], most contours are lost.
    """
    grey = resize(rgb_to_grayscale(normalise(to_unit(pixels))).contiguous(), masks.shape[-2:])
    _, edges = canny(grey, parameters.canny_low, parameters.canny_high, parameters.canny_kernel)
    return (edges[:, 0] > 0) & masks
