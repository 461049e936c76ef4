"""Choosing the device to compute on, and saying why a GPU was passed over."""

import warnings
from pathlib import Path

import torch

from reidprep.support.console import say, warn
from reidprep.support.errors import UserError

type DeviceName = str | torch.device | None

NVIDIA_DRIVER = Path("/dev/nvidiactl")


def choose_device(wanted: DeviceName = None) -> torch.device:
    """`wanted`, once it is known to work. Without it, a CUDA GPU that works, or else the CPU."""
    if wanted is not None:
        device = _parsed(wanted)
        if problem := _problem_with(device):
            raise UserError(f"The device {device} cannot be used: {problem}. Choose another with --device.")
        return device
    problem = _problem_with(torch.device("cuda"))
    if problem is None:
        return torch.device("cuda")
    if NVIDIA_DRIVER.exists() or torch.cuda.device_count():
        warn(f"Passing over the GPU: {problem}.")
    elif torch.backends.mps.is_available():
        warn("Passing over Apple's GPU, on which reidtrain is not tested. --device mps uses it.")
    return torch.device("cpu")


def announce_device(wanted: DeviceName = None) -> torch.device:
    """Choose a device as `choose_device` does, and say which it is."""
    device = choose_device(wanted)
    if device.type == "cuda":
        say(f"Computing on {device}, {torch.cuda.get_device_name(device)}.")
    elif device.type == "cpu":
        threads = torch.get_num_threads()
        say(f"Computing on the CPU, with {threads} thread{'s' if threads > 1 else ''}.")
    else:
        say(f"Computing on {device}.")
    return device


def _parsed(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda", "mps"):
        raise UserError(f"There is no device '{name}'. Choose cpu, cuda, cuda:1 and so on, or mps.")
    return device


def _problem_with(device: torch.device) -> str | None:
    if device.type == "cpu":
        return None
    if problem := _missing_cuda(device) if device.type == "cuda" else _missing_mps():
        return problem
    try:
        _run_a_kernel(device)
    except RuntimeError as error:  # such as a card that this build of torch has no kernels for
        return f"torch {torch.__version__} cannot compute on it ({_first_line(error)})"
    return None


def _missing_cuda(device: torch.device) -> str | None:
    if not torch.backends.cuda.is_built():
        return "this build of torch has no CUDA support"
    with warnings.catch_warnings(record=True, action="always") as complaints:  # such as a driver that is too old
        available = torch.cuda.is_available()
    if not available:
        return _first_line(complaints[0].message) if complaints else "CUDA sees no GPU"
    count = torch.cuda.device_count()
    return f"the last GPU is cuda:{count - 1}" if (device.index or 0) >= count else None


def _missing_mps() -> str | None:
    return None if torch.backends.mps.is_available() else "torch finds no Apple GPU"


def _run_a_kernel(device: torch.device) -> None:
    torch.ones(1, device=device).add(1).item()


def _first_line(message: object) -> str:
    return str(message).partition("\n")[0].rstrip(".")
