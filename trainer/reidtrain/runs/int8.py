"""Weights at a quarter of their size: each row of a large matrix as whole numbers from -127 to 127, and a scale."""

import torch
from torch import Tensor

SCALE = "/scale"
SMALLEST = 2**17  # values. Smaller tensors would save little, and are often the sensitive ones


def packed(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The same weights, with each large one in int8 and its scales beside it.

    Values are rounded up or down at random, and so are right on average. Rounding to the nearest would undo all that
    adapting or fine-tuning a packed model has changed by less than half a step.
    """
    tensors, generator = dict(weights), torch.Generator().manual_seed(0)
    for name, weight in weights.items():
        if weight.is_floating_point() and weight.ndim > 1 and len(weight) > 1 and weight.numel() >= SMALLEST:
            largest = weight.abs().amax(list(range(1, weight.ndim)), keepdim=True)
            scales = (largest / 127).clamp_min(torch.finfo(torch.float32).tiny)
            dither = torch.rand(weight.shape, generator=generator).to(weight.device)
            tensors[name] = (weight / scales + dither).floor().clamp(-127, 127).to(torch.int8)
            tensors[name + SCALE] = scales
    return tensors


def unpacked(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Floats again. Tensors that were never packed pass unchanged."""
    weights = {name: tensor for name, tensor in tensors.items() if not name.endswith(SCALE)}
    for name, tensor in weights.items():
        if name + SCALE in tensors:
            weights[name] = tensor * tensors[name + SCALE]
    return weights
