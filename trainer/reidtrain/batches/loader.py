"""Getting rows from the cache to the device while the device works on the rows before."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from reidtrain.batches.batch import Batch, RowSource

READ_AHEAD = 3
RESIDENT_SHARE = 0.5  # of the memory that a step leaves free on a GPU, the most that the training rows may take
CPU_BATCH, GPU_BATCH = 16, 256


def read_ahead[T, R](read: Callable[[T], R], requests: Iterable[T], threads: int = 1) -> Iterator[R]:
    """`map(read, requests)`, kept a few results ahead by other threads."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[R]] = deque()
        for request in requests:
            pending.append(pool.submit(read, request))
            if len(pending) >= threads + READ_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_batches[S: (list, np.ndarray)](items: S, device: torch.device) -> list[S]:
    """Slices of the size that suits inference on `device`."""
    size = GPU_BATCH if device.type == "cuda" else CPU_BATCH
    return [items[start : start + size] for start in range(0, len(items), size)]


def spare_memory(device: torch.device) -> int:
    """The bytes that are free on a GPU. A CPU has none to spare, since the system already caches the file."""
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


class Loader:
    """Batches of uint8 rows. One thread reads one open file, so a rebuilt cache cannot disturb a run."""

    def __init__(self, source: RowSource, device: torch.device) -> None:
        self.source, self.device = source, device
        self.seconds_waited = 0.0
        self._copies = torch.cuda.Stream(device) if device.type == "cuda" else None
        self._resident: list[Tensor] = []

    def hold_on_device_if_room(self) -> None:
        """Call this after some steps: torch keeps the memory that they took, so what is free is really spare."""
        if not self._resident and self.source.nbytes < RESIDENT_SHARE * spare_memory(self.device):
            self.hold_on_device()

    def hold_on_device(self) -> None:
        """Copy every row to the device once, and serve later batches from there."""
        blocks = in_batches(np.arange(len(self.source)), self.device)
        for block, rows in zip(blocks, self._streamed(blocks), strict=True):
            if not self._resident:
                self._resident = [column.new_empty(len(self.source), *column.shape[1:]) for column in rows]
            for whole, column in zip(self._resident, rows, strict=True):
                whole[block[0] : block[-1] + 1] = column

    def batches(self, indices: np.ndarray | list[np.ndarray]) -> Iterator[Batch]:
        """A batch for each array of row numbers."""
        source = self._gathered(np.asarray(indices)) if self._resident else self._streamed(indices)
        asked = time.perf_counter()
        for rows in source:
            self.seconds_waited += time.perf_counter() - asked
            yield rows
            asked = time.perf_counter()

    def _gathered(self, indices: np.ndarray) -> Iterator[Batch]:
        for batch in torch.from_numpy(indices).to(self.device):
            yield Batch(*(column[batch] for column in self._resident))

    def _streamed(self, indices: Iterable[np.ndarray]) -> Iterator[Batch]:
        for rows in read_ahead(self._read, indices):
            if self._copies:  # the copy ran on its own stream, and the compute stream now takes the rows over
                compute = torch.cuda.current_stream(self.device)
                compute.wait_stream(self._copies)
                for column in rows:
                    column.record_stream(compute)
            yield rows

    def _read(self, indices: np.ndarray) -> Batch:
        rows = [torch.from_numpy(column) for column in self.source.rows(indices)]
        if not self._copies:
            return Batch(*(column.to(self.device) for column in rows))
        with torch.cuda.device(self.device), torch.cuda.stream(self._copies):
            return Batch(*(column.pin_memory().to(self.device, non_blocking=True) for column in rows))
