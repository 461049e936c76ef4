"""The embeddings file, format version 1. docs/using-a-model.md describes it for users."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import h5py
import numpy as np

from reidprep.cache.reader import Cache
from reidprep.console import printable
from reidprep.errors import UserError
from reidprep.hdf5 import FileKind, reading
from reidtrain.inference.embedder import Embedder
from reidtrain.inference.model import Model

EMBEDDINGS = FileKind("an embeddings file made by `reidtrain embed`", marker="embeddings_version", version=1)
BLOCK_BYTES = 256 * 2**20


def store_images(out: Path, embedder: Embedder, files: list[Path]) -> int:
    paths = [printable(file.as_posix()) for file in files]
    return _write(out, embedder.model, embedder.batches(files), {"paths": np.array(paths, object)})


def store_cache(out: Path, model: Model, cache: Cache, names: Iterable[str]) -> int:
    model.check(cache)
    splits = [split for split in cache.splits if split.name in names]
    labels = {name: np.concatenate([split[name] for split in splits]) for name in ("paths", "person_ids", "camera_ids")}
    labels["splits"] = np.repeat(np.array([split.name for split in splits], object), [len(split) for split in splits])
    return _write(out, model, model.split_batches(splits), labels)


def _write(out: Path, model: Model, batches: Iterable[np.ndarray], labels: Mapping[str, np.ndarray]) -> int:
    with EMBEDDINGS.create(out) as file:
        file.attrs.update(model=model.fingerprint, relative_to=printable(str(Path.cwd())))
        for name, column in labels.items():
            file.create_dataset(name, data=column, dtype=h5py.string_dtype() if column.dtype == object else None)
        vectors, count = file.create_dataset("embeddings", (len(labels["paths"]), model.width), np.float32), 0
        for batch in batches:
            vectors[count : count + len(batch)] = batch
            count += len(batch)
    return count


class StoredEmbeddings:
    """An open embeddings file, as a sequence of paths with their vectors."""

    def __init__(self, file: h5py.File, model: Model) -> None:
        self.path = path = Path(file.filename)
        with reading(path):
            maker, self.relative_to = file.attrs["model"], Path(file.attrs["relative_to"])
            self._vectors, self._paths = file["embeddings"], file["paths"].asstr()
        if maker != model.fingerprint:
            raise UserError(
                f"{path} was made by another model ({maker[:12]}) than {model.run.folder} "
                f"({model.fingerprint[:12]}), so their vectors cannot be compared. Embed the gallery again."
            )

    def __len__(self) -> int:
        return len(self._vectors)

    def __getitem__(self, row: int) -> str:
        with reading(self.path):
            return self._paths[row]

    def blocks(self) -> Iterator[np.ndarray]:
        """Mapped from the open file, which spares a copy, unless the user has since compressed it."""
        vectors, width = self._vectors, self._vectors.shape[1]
        row_bytes, offset = width * vectors.dtype.itemsize, vectors.id.get_offset()
        step = max(1, BLOCK_BYTES // row_bytes)
        with reading(self.path), os.fdopen(vectors.file.id.get_vfd_handle(), "rb", closefd=False) as file:
            for start in range(0, len(self), step):
                rows = min(step, len(self) - start)
                if offset is None:
                    yield vectors[start : start + rows]
                else:
                    yield np.memmap(file, vectors.dtype, "r", offset + start * row_bytes, (rows, width))
