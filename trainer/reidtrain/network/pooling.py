"""From a feature map to one vector."""

import torch
from torch import Tensor
from torch.nn import functional as F


def generalised_mean(maps: Tensor, power: float) -> Tensor:
    """GeM pooling, N x C x h x w to N x C: the mean at power 1, and nearer the positive maximum above it."""
    if power == 1:
        return F.avg_pool2d(maps, maps.shape[2:]).flatten(1).float()
    if maps.dtype == torch.float16:  # its powers would overflow
        maps = maps.float()
    means = F.avg_pool2d(maps.relu().pow(power), maps.shape[2:]).flatten(1)
    return means.float().clamp_min(1e-6**power).pow(1 / power)
