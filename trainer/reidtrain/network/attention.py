"""Hybrid attention (equations 4 to 6)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidtrain.recipes.schema import Attention

GENTLE_SLOPE = 0.1


class HybridAttention(nn.Module):
    """Channel attention from both branches steers spatial attention, which reweights the image's features.

    Forms:
        paper: the gates are sigmoids.
        gentle: each gate is twice a sigmoid that starts at 1, so that pretrained features pass unchanged, and has a
            batch norm on its input. The channel gate moves ten times more slowly. No gradient flows through the
            gates back into the image's features, which spares most of their cost.

    Stored models may have a third form, `centred`: gates as in gentle, but at full speed and with gradients, and both
    of them reach the output.
    """

    def __init__(self, channels: int, edge_channels: int, form: Attention) -> None:
        super().__init__()
        self.form, pooled = form, 2 * (channels + edge_channels)
        self.channel_norm = nn.Identity() if form == "paper" else nn.BatchNorm1d(pooled)
        self.channel = nn.Linear(pooled, channels)
        self.spatial_norm = nn.Identity() if form == "paper" else nn.BatchNorm2d(2)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)
        if form != "paper":
            for parameter in (*self.channel.parameters(), *self.spatial.parameters()):
                nn.init.zeros_(parameter)

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        """N x C x H x W image features and N x E x h x w edge features to N x C x H x W."""
        seen = features.detach() if self.form == "gentle" else features
        weights = self.channel_gate(seen, edges)
        gated = features * self.spatial_gate(seen, weights)
        return gated * weights[:, :, None, None] if self.form == "centred" else gated

    def channel_gate(self, features: Tensor, edges: Tensor) -> Tensor:
        """Equation 4: a weight for each of the image's channels, N x C, from both branches' means and maxima."""
        pooled = [pool(x, x.shape[2:]) for pool in (F.avg_pool2d, F.max_pool2d) for x in (features, edges)]
        logits = self.channel(self.channel_norm(torch.cat(pooled, 1).flatten(1)))
        return self._gate(GENTLE_SLOPE * logits if self.form == "gentle" else logits)

    def spatial_gate(self, features: Tensor, weights: Tensor) -> Tensor:
        """From each cell's mean and maximum of features times weights. That product is too large to differentiate."""
        channels, height, width = features.shape[1:]
        cells = features.flatten(2).mT  # N x HW x C, as they lie in memory
        weighted_sums = weights[:, None] @ cells.mT  # N x 1 x HW
        mean = weighted_sums[:, 0] / channels

        products = cells.detach() * weights.detach()[:, None]
        strongest = products.max(2).indices  # N x HW: each cell's channel with the largest product
        strongest_features = cells.gather(2, strongest[..., None])[..., 0]
        peak = strongest_features * weights.gather(1, strongest)

        pooled = torch.stack([mean, peak], 2).unflatten(1, (height, width))  # N x H x W x 2
        logits = self.spatial(self.spatial_norm(pooled.permute(0, 3, 1, 2)))
        return self._gate(logits)

    def _gate(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() * (1 if self.form == "paper" else 2)
