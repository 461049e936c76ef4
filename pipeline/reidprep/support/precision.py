"""How precisely to compute: as coarsely as the hardware does well in training, and in true float32 for answers."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@torch.compiler.assume_constant_result  # asking CUDA would break the compiled graph
def training_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it, since emulating it is slow. Older GPUs have float16 instead."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device, enabled: bool = True) -> torch.autocast:
    """Compute in `training_dtype`. Scale the loss with `loss_scaler`."""
    dtype = training_dtype(device) if enabled else torch.float32
    if dtype == torch.float32:
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, dtype)


def loss_scaler(device: torch.device) -> torch.amp.GradScaler:
    """Keeps small gradients from vanishing in float16. At any other precision it does nothing."""
    return torch.amp.GradScaler(device.type, enabled=training_dtype(device) == torch.float16)


@contextmanager
def exact_inference() -> Iterator[None]:
    """No gradients, and true float32, whatever the host program has asked for. Its settings are put back."""
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    families = [cudnn, mkldnn]
    operations = [backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
    with ExitStack() as stack:
        # From the general to the particular, so that a setting which only inherits its value is never touched.
        for kernels in [backends, *families, *operations]:
            stack.enter_context(_in_true_float32(kernels))
        for device_type in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        with torch.inference_mode():
            yield


@contextmanager
def _in_true_float32(kernels: Any) -> Iterator[None]:
    before = kernels.fp32_precision
    if before == "ieee":
        yield
        return
    kernels.fp32_precision = "ieee"
    try:
        yield
    finally:
        kernels.fp32_precision = before
