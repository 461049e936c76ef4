"""Writing a cache: labels first, then pictures in any order, then previews and checksums."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path

import h5py
import numpy as np

from reidprep.cache import format as fmt
from reidprep.cache.checksums import seal
from reidprep.cache.format import Provenance
from reidprep.cache.reader import Split
from reidprep.cache.sheets import contact_sheet
from reidprep.support.arrays import evenly_spaced
from reidprep.support.images import Size

GZIP_LEVEL = 3
PREVIEW_ROWS = 18


def encode_map(pixels: np.ndarray) -> bytes:
    """One H x W mask or edge map as the chunk that the cache stores, so that shards compress in parallel."""
    return zlib.compress(pixels.tobytes(), GZIP_LEVEL)


def decode_map(chunk: bytes, size: Size) -> np.ndarray:
    """The inverse of `encode_map`."""
    return np.frombuffer(zlib.decompress(chunk), np.uint8).reshape(size)


class SplitWriter:
    """Fills one split's group. `labels` has a list for each of the format's `LABELS`."""

    def __init__(
        self, group: h5py.Group, labels: Mapping[str, list], storage_size: Size, preprocessing: Mapping
    ) -> None:
        self.group, count = group, len(labels["paths"])
        for name in fmt.LABELS:
            dtype = np.int64 if name.endswith("_ids") else h5py.string_dtype()
            group.create_dataset(name, data=np.array(labels[name], dtype))
        self.pictures = {
            "images": self._stack("images", count, (*storage_size, 3), gzip=False),
            "masks": self._stack("masks", count, preprocessing["mask_size"], gzip=True),
            "edges": self._stack("edges", count, preprocessing["mask_size"], gzip=True),
        }
        _mark_as_rgb(group["images"])
        self.numbers = {
            "part_boxes": np.zeros((count, preprocessing["parts"], 4), np.int16),
            "mask_area": np.zeros(count, np.float32),
            "mask_confidence": np.zeros(count, np.float32),
            "empty_parts": np.zeros(count, np.uint8),
        }

    def write(self, row: int, values: Mapping[str, np.ndarray]) -> None:
        """`values` has raw pixels for `images`, and chunks from `encode_map` for `masks` and `edges`."""
        for name, stack in self.pictures.items():
            stack.id.write_direct_chunk((row, 0, 0, 0)[: stack.ndim], values[name])
        for name, column in self.numbers.items():
            column[row] = values[name]

    def finish(self) -> None:
        """Write the numbers, once every row has been given."""
        for name, column in self.numbers.items():
            self.group.create_dataset(name, data=column)

    def _stack(self, name: str, count: int, shape: tuple[int, ...], gzip: bool) -> h5py.Dataset:
        layout = {"chunks": (1, *shape), "compression": GZIP_LEVEL if gzip else None} if count else {}
        return self.group.create_dataset(name, (count, *shape), np.uint8, **layout)


def finish_cache(file: h5py.File, path: Path, provenance: Provenance, fcn_weights: bytes) -> None:
    """Add the provenance, the FCN's weights, the previews and the checksums."""
    file.attrs.update({name: provenance[name] for name in fmt.TEXT_ATTRIBUTES})
    file.attrs.update({name: json.dumps(provenance[name]) for name in fmt.JSON_ATTRIBUTES})
    file.create_dataset(fmt.FCN_WEIGHTS, data=np.frombuffer(fcn_weights, np.uint8))
    for split in (Split(file[name], path) for name in fmt.SPLITS):
        if len(split):
            sheet = contact_sheet(split.rows(evenly_spaced(len(split), PREVIEW_ROWS)))
            _mark_as_rgb(file.create_dataset(f"preview/{split.name}", data=sheet, compression=GZIP_LEVEL))
    seal(file)


def _mark_as_rgb(dataset: h5py.Dataset) -> None:
    """The attributes of the HDF5 image specification. HDFView needs them as fixed-length strings."""
    marks = {"CLASS": "IMAGE", "IMAGE_VERSION": "1.2", "IMAGE_SUBCLASS": "IMAGE_TRUECOLOR"}
    for name, value in (marks | {"INTERLACE_MODE": "INTERLACE_PIXEL"}).items():
        dataset.attrs[name] = np.bytes_(value)
