"""The tensor conventions that the FCN, Canny and the re-identification network share."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import functional as F

from reidprep.images import Size

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def to_unit(pixels: Tensor) -> Tensor:
    """N x H x W x C uint8 to N x C x H x W floats in [0, 1], in the same order in memory."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)


def normalise(images: Tensor) -> Tensor:
    """RGB in [0, 1] to ImageNet's zero mean and unit variance."""
    channels = zip(images.unbind(1), IMAGENET_MEAN, IMAGENET_STD, strict=True)
    return torch.stack([(channel - mean) / std for channel, mean, std in channels], -1).permute(0, 3, 1, 2)


def resize(maps: Tensor, size: Size | torch.Size) -> Tensor:
    if tuple(maps.shape[-2:]) == tuple(size):
        return maps
    return F.interpolate(maps, size=tuple(size), mode="bilinear")


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@torch.compiler.assume_constant_result  # asking CUDA would break the compiled graph
def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16 natively. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled and has_fast_bfloat16(device))


@contextmanager
def exact_inference() -> Iterator[None]:
    """No gradients, and true float32: by default, a GPU's convolutions round to TensorFloat-32."""
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield
