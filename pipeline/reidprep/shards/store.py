"""The folder of shards beside a cache.

A shard is a fixed group of images, named after their contents. Each layer (images, masks, edges, boxes)
has a folder named after everything that its values depend on, with a file for each shard. So a file
that exists is never stale, and a change of one parameter leaves the other layers in use.
"""

import stat
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from reidprep.settings import PinnedSettings
from reidprep.support.errors import UserError
from reidprep.support.files import digest, replacing
from reidprep.support.images import DECODING_VERSION, Size

LIBRARIES = ("reidtrain", "pillow", "torch", "torchvision", "timm", "kornia", "h5py", "numpy")

type Places = dict[str, tuple[str, int]]  # an image's hash to its shard and its position there


def library_versions() -> dict[str, str]:
    """The installed version of each library that a cache records."""
    return {name: version(name) for name in LIBRARIES}


@dataclass(frozen=True)
class Layer:
    """One kind of result under one set of settings, with a file of named columns for each shard."""

    folder: Path

    def file(self, shard: str) -> Path:
        """Where a shard is, or would be."""
        return self.folder / f"{shard}.npz"

    def has(self, shard: str) -> bool:
        """Whether this layer is done for a shard."""
        return self.file(shard).exists()

    def shards(self) -> list[str]:
        """The names of the shards that it is done for."""
        return sorted(file.stem for file in self.folder.glob("*.npz"))

    def save(self, shard: str, **columns: Any) -> None:
        """Write a shard's columns, whole or not at all."""
        with replacing(self.file(shard)) as partial, partial.open("wb") as stream:
            np.savez(stream, **columns)

    def columns(self, shard: str) -> list[str]:
        """The names of a shard's columns."""
        with self._open(shard) as columns:
            return list(columns)

    def load(self, shard: str, name: str) -> np.ndarray:
        """One column of a shard."""
        with self._open(shard) as columns:
            return columns[name]

    def load_chunks(self, shard: str) -> list[np.ndarray]:
        """A shard's compressed maps, as `joined` stored them."""
        return np.split(self.load(shard, "chunks"), self.load(shard, "ends")[:-1])

    @contextmanager
    def _open(self, shard: str) -> Iterator[Any]:
        file = self.file(shard)
        try:
            with np.load(file) as columns:
                yield columns
        except FileNotFoundError:
            raise UserError(f"The shard {file} has gone since the scan. Run again.") from None
        except zipfile.BadZipFile, EOFError, KeyError, ValueError:
            file.unlink()
            raise UserError(f"The shard {file} was damaged, and has been removed. Run again.") from None


def joined(chunks: Sequence[bytes]) -> dict[str, np.ndarray]:
    """Chunks of different lengths as the two columns that `Layer.load_chunks` reads."""
    return {"chunks": np.frombuffer(b"".join(chunks), np.uint8), "ends": np.cumsum([len(c) for c in chunks])}


class Store:
    """The layers that belong to one cache's current settings."""

    def __init__(
        self, cache: Path, storage_size: Size, preprocessing: PinnedSettings, libraries: dict[str, str]
    ) -> None:
        self.cache = cache
        self.folder = cache.with_name(f"{cache.stem}.shards")
        self.fcn_weights = self.folder / f"fcn-{preprocessing.fcn_sha256[:16]}.safetensors"
        p = preprocessing
        self.images = self._layer("images", p.version, DECODING_VERSION, storage_size, libraries["pillow"])
        self.masks = self._layer("masks", self.images.folder.name, p.fcn, p.fcn_sha256, p.mask_size, libraries["torch"])
        canny = p.canny_low, p.canny_high, p.canny_kernel, libraries["kornia"]
        self.edges = self._layer("edges", self.masks.folder.name, canny)
        self.boxes = self._layer("boxes", self.masks.folder.name, p.parts)
        self.layers = [self.images, self.masks, self.edges, self.boxes]

    def create(self) -> None:
        """Make the folder. It holds the same pictures as the cache, so whoever may not read that may not enter."""
        self.folder.mkdir(parents=True, exist_ok=True)
        readers = self.cache.stat().st_mode if self.cache.exists() else 0o444
        barred = (0 if readers & stat.S_IRGRP else stat.S_IRWXG) | (0 if readers & stat.S_IROTH else stat.S_IRWXO)
        if (mode := stat.S_IMODE(self.folder.stat().st_mode)) & barred:
            self.folder.chmod(mode & ~barred)

    def is_processed(self, shard: str) -> bool:
        """Whether a shard has its masks, edges and boxes."""
        return all(layer.has(shard) for layer in (self.masks, self.edges, self.boxes))

    def _layer(self, name: str, *depends_on: Any) -> Layer:
        return Layer(self.folder / f"{name}-{digest(*depends_on)[:16]}")
