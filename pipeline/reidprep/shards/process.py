"""Step 2: give each shard the masks, edges and boxes that it lacks."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from reidprep.cache.writer import decode_map, encode_map
from reidprep.fcn.loading import load_fcn
from reidprep.preprocess.boxes import part_boxes
from reidprep.preprocess.edges import person_edges
from reidprep.preprocess.masks import segment
from reidprep.shards.manifest import Plan
from reidprep.shards.store import joined
from reidprep.support.console import track
from reidprep.support.devices import DeviceName, announce_device
from reidprep.support.files import locked
from reidprep.support.precision import exact_inference

BATCH_SIZES = {"cpu": 8, "cuda": 128, "mps": 32}


class ShardProcessor:
    """Works in float32, on one thread and at one batch size, so that a row never depends on its neighbours."""

    def __init__(self, plan: Plan, device: DeviceName = None, job: int = 1) -> None:
        """Unless `device` names one, the jobs take the GPUs in turn."""
        torch.set_num_threads(1)
        gpus = torch.cuda.device_count() if device in (None, "cuda") else 0
        if gpus > 1 and torch.cuda.is_available():
            torch.cuda.set_device((job - 1) % gpus)
        self.store, self.settings, self.device = plan.store, plan.preprocessing, announce_device(device)

    @cached_property
    def fcn(self) -> nn.Module:
        """Loaded only if a shard needs masks."""
        return load_fcn(self.settings.fcn, self.store.fcn_weights).to(self.device)

    def process_all(self, shards: list[str], label: str) -> None:
        """Process each shard in turn. One that another job is working on is waited for."""
        for shard in track(shards, label, len(shards)):
            with locked(self.store.folder / shard):
                self._process(shard)

    def _process(self, shard: str) -> None:
        store, settings = self.store, self.settings
        images = store.images.load(shard, "images")
        if not store.masks.has(shard):
            masks, area, confidence = self._in_batches(partial(segment, self.fcn, size=settings.mask_size), images)
            store.masks.save(shard, **_compressed(masks), mask_area=area, mask_confidence=confidence)
        else:
            masks = np.stack([decode_map(c.tobytes(), settings.mask_size) > 0 for c in store.masks.load_chunks(shard)])
        if not store.edges.has(shard):
            (edges,) = self._in_batches(lambda *batch: [person_edges(batch[0], batch[1], settings)], images, masks)
            store.edges.save(shard, **_compressed(edges))
        if not store.boxes.has(shard):
            boxes, empty = self._in_batches(partial(part_boxes, parts=settings.parts), masks)
            store.boxes.save(shard, part_boxes=boxes.astype(np.int16), empty_parts=empty.sum(1))

    @exact_inference()
    def _in_batches(self, step: Callable[..., Sequence[Tensor]], *columns: np.ndarray) -> list[np.ndarray]:
        count, size = len(columns[0]), BATCH_SIZES[self.device.type]
        results = []
        for start in range(0, count, size):
            rows = np.arange(start, start + size).clip(max=count - 1)  # the last batch repeats its last row
            outputs = step(*(torch.from_numpy(column[rows]).to(self.device) for column in columns))
            results.append([output.cpu().numpy() for output in outputs])
        return [np.concatenate(column)[:count] for column in zip(*results, strict=True)]


def _compressed(maps: np.ndarray) -> dict[str, np.ndarray]:
    return joined([encode_map(flags * np.uint8(255)) for flags in maps])
