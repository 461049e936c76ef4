"""How many jobs this machine can hold, found without loading torch or opening a CUDA context."""

import os
import subprocess

MAX_JOBS = 16  # each pays for importing torch
MEBIBYTES_PER_JOB = {"compact": 1024, "resnet50": 3072}  # a CUDA context, the FCN and a batch, with room to spare


def jobs_that_fit(cores: int, fcn: str, device: str | None) -> int:
    """One for each core, as far as the GPUs hold them. The jobs take the GPUs in turn."""
    kind, _, index = (device or "cuda").partition(":")
    free = _free_mebibytes() if kind == "cuda" else []
    if index.isdecimal():
        free = free[int(index) : int(index) + 1]
    room = len(free) * (min(free) // MEBIBYTES_PER_JOB[fcn]) if free else cores
    return max(1, min(cores, room, MAX_JOBS))


def _free_mebibytes() -> list[int]:
    command = ["nvidia-smi", "--query-gpu=memory.free", "--format=csv,noheader,nounits"]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible == "":
        return []
    if visible:
        command.append(f"--id={visible}")
    try:
        answer = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30)
        return [int(line) for line in answer.stdout.split()]
    except OSError, subprocess.SubprocessError, ValueError:
        return []
