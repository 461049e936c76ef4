"""The processes of one run: a single one, or as many as `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed, nn

from reidprep.support.devices import DeviceName, announce_device, choose_device
from reidprep.support.errors import UserError


@dataclass(frozen=True)
class Processes:
    """This process's device and number, from 0, among `count`."""

    device: torch.device
    number: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader writes, reports and evaluates."""
        return self.number == 0

    def from_leader[T](self, value: T) -> T:
        """The leader's `value`, in every process."""
        values = [value]
        if self.count > 1:
            distributed.broadcast_object_list(values)
        return values[0]

    def mean(self, values: Tensor) -> Tensor:
        """The mean of every process's `values`."""
        if self.count > 1:
            distributed.all_reduce(values)
        return values / self.count

    def share(self, module: nn.Module) -> nn.Module:
        """`module`, with its gradients averaged over the processes. Some backbones have weights that never run."""
        return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True) if self.count > 1 else module


@contextmanager
def joined_processes(wanted: DeviceName) -> Iterator[Processes]:
    """Join the other processes, if there are any. Each takes a GPU of its own."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(announce_device(wanted))
        return
    device = choose_device(wanted)
    if device.type == "cuda":
        if device.index is not None:
            raise UserError("Under torchrun, each process takes its own GPU. Choose them with CUDA_VISIBLE_DEVICES.")
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    device = announce_device(device)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    joined_by_host = distributed.is_initialized()
    if not joined_by_host:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    yield Processes(device, distributed.get_rank(), distributed.get_world_size())
    # Not after a failure: NCCL would wait here for the others. This process exits instead, and torchrun ends them.
    if not joined_by_host:
        distributed.destroy_process_group()
