"""Hybrid attention (equations 4 to 6)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class HybridAttention(nn.Module):
    """Channel attention from both branches, then spatial attention.

    As the paper writes it, the gates are sigmoids and only the spatial one reaches the output. If
    `centred`, both gates reach it, each is twice a sigmoid that starts at 1 so that pretrained features
    pass unchanged, and a batch norm on each gate's input keeps it from saturating.
    """

    def __init__(self, channels: int, edge_channels: int, centred: bool) -> None:
        super().__init__()
        self.centred = centred
        pooled = 2 * (channels + edge_channels)
        self.channel_norm = nn.BatchNorm1d(pooled) if centred else nn.Identity()
        self.channel = nn.Linear(pooled, channels)
        self.spatial_norm = nn.BatchNorm2d(2) if centred else nn.Identity()
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)
        if centred:
            for parameter in (*self.channel.parameters(), *self.spatial.parameters()):
                nn.init.zeros_(parameter)

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        """N x C x H x W image features and N x E x h x w edge features to N x C x H x W."""
        steered = features * self.channel_gate(features, edges)
        return (steered if self.centred else features) * self.spatial_gate(steered)

    def channel_gate(self, features: Tensor, edges: Tensor) -> Tensor:
        pooled = [pool(x, x.shape[2:]) for pool in (F.avg_pool2d, F.max_pool2d) for x in (features, edges)]
        return self._gate(self.channel(self.channel_norm(torch.cat(pooled, 1).flatten(1))))[:, :, None, None]

    def spatial_gate(self, features: Tensor) -> Tensor:
        cells = features.permute(0, 2, 3, 1)  # as they lie in memory
        pooled = torch.stack([cells.mean(3), cells.max(3).values], 3).permute(0, 3, 1, 2)
        return self._gate(self.spatial(self.spatial_norm(pooled)))

    def _gate(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() * (2 if self.centred else 1)
