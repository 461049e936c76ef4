"""Compiling a training step on a GPU, where the machine can."""

import torch
from torch import nn

from reidprep.support.console import say, warn


def compile_if_possible(module: nn.Module, device: torch.device) -> None:
    """Triton needs a C compiler and Python's headers, which slim containers lack. So try a tiny function first."""
    try:
        torch.compile(lambda x: x.sin() + 1)(torch.ones(8, device=device))
    except Exception as error:  # the compiler's failures share no narrower class
        cause = " ".join(str(error).strip().partition("\n\n")[0].split())
        warn(f"Training without compiling, which is slower, because torch.compile fails here: {cause}")
    else:
        say("Compiling the network. The first step takes longer than the rest.")
        module.compile()
