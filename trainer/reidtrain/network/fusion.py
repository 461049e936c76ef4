"""Feature fusion (equation 11)."""

import torch
from torch import Tensor, nn


class Fusion(nn.Module):
    """Concatenate, project, activate, drop out. Without the batch norm, training collapses."""

    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, width, bias=False)
        self.norm = nn.BatchNorm1d(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, *features: Tensor) -> Tensor:
        """Features that are N x `inputs` side by side, to N x `width`."""
        return self.dropout(self.norm(self.project(torch.cat(features, 1))).relu())
