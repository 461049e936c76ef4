"""Features of a few bands of the body, each with a loss of its own. They are not in the paper."""

from math import ceil, floor

from torch import Tensor, nn


class LocalHeads(nn.Module):
    """Averages neighbouring parts into `count` bands, and projects each band."""

    def __init__(self, channels: int, width: int, count: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(nn.BatchNorm1d(channels), nn.Linear(channels, width, bias=False)) for _ in range(count)
        )

    def forward(self, parts: Tensor) -> list[Tensor]:
        """N x parts x C to `count` features, each N x width. With fewer parts than bands, bands share a part."""
        step = parts.shape[1] / max(1, len(self.heads))
        bands = (parts[:, floor(index * step) : ceil((index + 1) * step)] for index in range(len(self.heads)))
        return [head(band.mean(1)) for head, band in zip(self.heads, bands, strict=True)]
