"""What the network asks of a backbone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

STAGES = 4
REFUSALS = (RuntimeError, AssertionError, ValueError, TypeError, IndexError, ZeroDivisionError)  # how timm says no

type Steer = Callable[[int, Tensor], Tensor]
"""Takes a stage's number, from 0, and its N x C x h x w output, and gives what the next stage should read."""


class Features(NamedTuple):
    """What a backbone makes of some images."""

    maps: list[Tensor]  # for each stage, N x C x h x w
    summary: Tensor | None = None  # N x C: the class token, if there is one


class Backbone(nn.Module, ABC):
    """Pixels to a feature map for each stage.

    Attributes:
        widths: The channels of each stage's map.
        stride: Input pixels to a cell of the last map.
        steerable: The stages whose output can be changed on its way to the next. The last is never among them.
    """

    widths: list[int]
    stride: int
    steerable: list[int]
    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        """`mean` and `std` have a value for each input channel. They are stored with the weights."""
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32))
        self.register_buffer("std", torch.tensor(std, dtype=torch.float32))

    def scaled(self, pixels: Tensor) -> Tensor:
        """N x C x H x W values in [0, 1], as the weights expect them."""
        channels_last = pixels.permute(0, 2, 3, 1).contiguous()
        lines = channels_last.flatten(2)  # a CPU is far quicker along whole lines than along three channels
        width = pixels.shape[3]
        scaled = (lines - self.mean.repeat(width)) / self.std.repeat(width)
        return scaled.view_as(channels_last).permute(0, 3, 1, 2)

    @abstractmethod
    def forward(self, pixels: Tensor, steer: Steer | None = None, masks: Tensor | None = None) -> Features:
        """Features of N x C x H x W `pixels` in [0, 1]. `masks`, N x 1 x H x W, say where to look first."""

    @abstractmethod
    def layers(self) -> list[list[nn.Parameter]]:
        """Every parameter once, grouped by depth from the input, for rates that depend on depth."""
