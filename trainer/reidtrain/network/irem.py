"""The inter-part relationship extraction module (section 4.4)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import roi_align

from reidprep.support.tensors import resize

GRU_LAYERS = 4
SAMPLES = 4  # for ROI Align, along each side of a box


def pool_parts(features: Tensor, masks: Tensor, boxes: Tensor) -> Tensor:
    """Features times mask, then a 1 x 1 ROI Align on each box: N x C x h x w to N x parts x C.

    ROI Align is linear, so it runs on one-hot maps to find each cell's weight, and a matrix product applies
    the weights. That spares its slow backward pass over all C channels.
    """
    height, width = features.shape[2:]
    x1, y1, x2, y2 = boxes.flatten(0, 1).unbind(1)
    regions = torch.stack([torch.zeros_like(x1), x1 * width, y1 * height, x2 * width, y2 * height], 1)
    cells = torch.eye(height * width, device=boxes.device).view(1, -1, height, width)
    weights = roi_align(cells, regions, 1, sampling_ratio=SAMPLES, aligned=True).view(
        -1, boxes.shape[1], height * width
    )
    cell = round(masks.shape[2] / height)
    person = F.avg_pool2d(resize(masks, (cell * height, cell * width)), cell).flatten(2)
    return ((weights * person).to(features.dtype) @ features.flatten(2).mT).float()


class IREM(nn.Module):
    """Reads the part vectors from head to foot and back with a four-layer GRU (equation 10)."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(channels)
        self.gru = nn.GRU(channels, width, GRU_LAYERS, batch_first=True, bidirectional=True)

    def forward(self, parts: Tensor) -> Tensor:
        """N x parts x C to the last layer's final state in both directions, N x 2 width."""
        _, hidden = self.gru(self.norm(parts.mT).mT)
        return torch.cat([hidden[-2], hidden[-1]], 1)
