"""The embeddings file, format version 1. docs/using-a-model.md describes it for users."""

import os
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path
from typing import Self

import h5py
import numpy as np

from reidprep.support.console import printable
from reidprep.support.errors import UserError, bullets
from reidprep.support.hdf5 import Hdf5Format, reading

EMBEDDINGS = Hdf5Format("an embeddings file made by `reidtrain embed`", marker="embeddings_version", version=1)
BLOCK_BYTES = 256 * 2**20
ROWS_IN_ONE_READ = 64  # h5py is slow with one row, and slow again with a long list
LENGTH_TOLERANCE = 2e-4

# Each column beside `embeddings`, and what stands in for it where a file or a row has none.
BLANKS = {
    "paths": "",
    "locations": "",
    "image_hashes": "",
    "has_person": True,
    "person_ids": -1,
    "camera_ids": -1,
    "splits": "",
}
CACHE_COLUMNS = ("person_ids", "camera_ids", "splits")

type Columns = dict[str, np.ndarray]


def blank_column(name: str, count: int) -> np.ndarray:
    """A column that says nothing."""
    return np.full(count, BLANKS[name], object if isinstance(BLANKS[name], str) else None)


def write_embeddings(out: Path, model: str, width: int, columns: Columns, blocks: Iterable[np.ndarray]) -> None:
    """Replace `out`, once the new file is whole. `blocks` may fill in `has_person` as it is consumed."""
    with EMBEDDINGS.create(out) as file:
        file.attrs["model"] = model
        file.attrs["relative_to"] = printable(str(Path.cwd()))
        file.attrs["written_in"] = printable(str(out.resolve().parent))
        from_a_cache = any(columns["splits"])
        for name, column in columns.items():
            if name in CACHE_COLUMNS and not from_a_cache:
                continue
            if column.dtype == object:
                encoded = np.array([os.fsencode(text) for text in column], object)
                file.create_dataset(name, data=encoded, dtype=h5py.string_dtype())
            else:
                file.create_dataset(name, data=column)
        # The vectors go last, since their lengths show if the end of the file is lost.
        vectors = file.create_dataset("embeddings", (len(columns["paths"]), width), np.float32)
        written = 0
        for block in blocks:
            vectors[written : written + len(block)] = block
            written += len(block)
        file["has_person"][:] = columns["has_person"]


class StoredEmbeddings:
    """An open embeddings file. Use it in a `with` block.

    Attributes:
        model: The fingerprint of the model that made it.
        width: The length of each vector.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._file = path, EMBEDDINGS.open(path)
        with reading(path):
            attributes = self._file.attrs
            self.model, self._relative_to = str(attributes["model"]), str(attributes["relative_to"])
            self._written_in = str(attributes.get("written_in", self._relative_to))
            self._vectors = self._file["embeddings"]
            count, self.width = self._vectors.shape
            self._columns = {name: self._file[name] for name in BLANKS if name == "paths" or name in self._file}
            if any(len(column) != count for column in self._columns.values()):
                raise ValueError("its data sets differ in length")
        self._folder = printable(str(path.resolve().parent))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._vectors)

    def read(self, name: str, rows: np.ndarray | None = None) -> np.ndarray:
        """A whole column, or its values at `rows`, which ascend."""
        if name not in self._columns or (rows is not None and not len(rows)):
            return blank_column(name, len(self if rows is None else rows))
        column = self._columns[name]
        with reading(self.path):
            column = column.asstr(errors="surrogateescape") if column.dtype == object else column
            if rows is None:
                values = column[:]
            else:
                values = np.concatenate([column[list(few)] for few in batched(rows, ROWS_IN_ONE_READ, strict=False)])
            if name == "paths" and (values == "").any():
                raise ValueError("a path is missing")
        return values

    def columns(self) -> Columns:
        """Every column, with the locations as they are now."""
        columns = {name: self.read(name) for name in BLANKS}
        rows = zip(columns["locations"], columns["paths"], columns["splits"], strict=True)
        columns["locations"] = np.array([self.locate(*row) for row in rows], object)
        return columns

    def locate(self, location: str, path: str, split: str) -> str:
        """Where a row's image is now. If this file has moved, its images may have moved with it."""
        if not location:
            if split:  # from a cache, in a file too old to say which
                return ""
            location = os.path.normpath(Path(self._relative_to, path))
        if self._folder == self._written_in:
            return location
        within_cache = f"/{split}/{path}" if split else ""
        file = location.removesuffix(within_cache)
        moved = Path(os.path.normpath(Path(self._folder, os.path.relpath(file, self._written_in))))
        has_moved = moved.exists() or (moved.parent.exists() and not Path(file).parent.exists())
        return f"{moved}{within_cache}" if has_moved else location

    def take(self, rows: np.ndarray) -> np.ndarray:
        """The vectors of these rows."""
        vectors, offset = np.zeros((len(rows), self.width), self._vectors.dtype), self._vectors.id.get_offset()
        descriptor = self._file.id.get_vfd_handle()
        with reading(self.path):
            for vector, row in zip(vectors, rows.tolist(), strict=True):
                if offset is None:
                    vector[:] = self._vectors[row]
                else:  # far quicker than h5py for single rows
                    os.preadv(descriptor, [vector], offset + row * vector.nbytes)
        return self.checked(vectors)

    def blocks(self) -> Iterator[np.ndarray]:
        """Every vector, mapped from the open file, which spares a copy, unless the user has since compressed it."""
        vectors, offset = self._vectors, self._vectors.id.get_offset()
        row_bytes = self.width * vectors.dtype.itemsize
        step = max(1, BLOCK_BYTES // row_bytes)
        with reading(self.path), os.fdopen(self._file.id.get_vfd_handle(), "rb", closefd=False) as file:
            for start in range(0, len(self), step):
                count = min(step, len(self) - start)
                if offset is None:
                    yield vectors[start : start + count]
                else:
                    yield np.memmap(file, vectors.dtype, "r", offset + start * row_bytes, (count, self.width))

    def blocks_of(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The vectors of `rows`, which ascend, a block at a time."""
        first = 0
        for block in self.blocks():
            own = rows[(rows >= first) & (rows < first + len(block))]
            yield self.checked(block[own - first])
            first += len(block)

    def checked(self, vectors: np.ndarray) -> np.ndarray:
        """Some of this file's `vectors`, once it is certain that each still has unit length."""
        with reading(self.path), np.errstate(all="ignore"):
            if not (np.abs(np.einsum("ij,ij->i", vectors, vectors) - 1) < LENGTH_TOLERANCE).all():
                raise ValueError("some of its vectors have been overwritten")
        return vectors

    def refuse_if_added_to(self) -> None:
        """Rewriting the file would drop a data set that the user has put in it."""
        if added := sorted(set(self._file) - {"embeddings", *BLANKS}):
            raise UserError(f"{self.path} has data sets that reidtrain did not write. Move them out:{bullets(added)}")

    def require_model(self, fingerprint: str, folder: Path) -> None:
        """Refuse the vectors of any other model."""
        if self.model != fingerprint:
            raise UserError(
                f"{self.path} was made by another model ({self.model[:12]}) than {folder} ({fingerprint[:12]}), "
                "so their vectors cannot be compared. Embed the gallery again."
            )
