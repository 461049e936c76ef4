"""A linear layer that is quicker at float32 inference on a CPU."""

from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class QuickLinear(nn.Linear):
    """Sends float32 products to oneDNN. torch would send them to MKL, which runs at half speed on AMD processors."""

    @override
    def forward(self, input: Tensor) -> Tensor:
        suits_onednn = input.is_cpu and input.dtype == torch.float32 and torch.backends.mkldnn.is_available()
        suits_onednn = suits_onednn and not torch.is_autocast_enabled("cpu")
        if torch.compiler.is_compiling() or not (suits_onednn and torch.is_inference_mode_enabled()):
            return super().forward(input)
        return F.linear(input.contiguous().to_mkldnn(), self.weight, self.bias).to_dense()


def quicken(network: nn.Module) -> None:
    """Turn each plain linear layer into a `QuickLinear`, with the same weights under the same names."""
    for module in network.modules():
        if type(module) is nn.Linear:
            module.__class__ = QuickLinear
