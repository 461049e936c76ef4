"""Reading a cache. An open `Cache` keeps seeing the same rows, even if its path is rebuilt."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import h5py
import numpy as np

from reidprep.cache import format as fmt
from reidprep.cache.format import Provenance, Rows
from reidprep.support.files import digest
from reidprep.support.hdf5 import reading


class Split:
    """The train, query or gallery rows."""

    def __init__(self, group: h5py.Group, path: Path) -> None:
        self.name, self._path = group.name.lstrip("/"), path
        self._columns = {name: group[name] for name in fmt.COLUMNS}
        if len({len(column) for column in self._columns.values()}) > 1:
            raise ValueError(f"the data sets of {self.name} differ in length")

    def __len__(self) -> int:
        return len(self._columns["person_ids"])

    def __getitem__(self, name: str) -> np.ndarray:
        """A whole column of labels or statistics."""
        column = self._columns[name]
        with reading(self._path):
            return (column.asstr() if h5py.check_string_dtype(column.dtype) else column)[:]

    @property
    def nbytes(self) -> int:
        """The size of every row's pictures and boxes, uncompressed."""
        return sum(self._columns[name].nbytes for name in Rows._fields)

    def rows(self, indices: Sequence[int] | np.ndarray) -> Rows:
        """Rows are read one by one: h5py is far slower when given a list."""
        columns = [self._columns[name] for name in Rows._fields]
        rows = Rows(*(np.empty((len(indices), *column.shape[1:]), column.dtype) for column in columns))
        with reading(self._path):
            for column, array in zip(columns, rows, strict=True):
                for position, index in enumerate(indices):
                    array[position] = column[int(index)]
        return rows


class Cache:
    """An open cache. Use it in a `with` block.

    Attributes:
        train: Its train rows, and `query` and `gallery` likewise. `splits` has all three.
        provenance: Its root attributes, with those that hold JSON decoded.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.file = fmt.CACHE.open(self.path)
        with ExitStack() as on_failure, reading(self.path):
            on_failure.enter_context(self.file)
            self.provenance: Provenance = {name: self.file.attrs[name] for name in fmt.TEXT_ATTRIBUTES}
            self.provenance |= {name: json.loads(self.file.attrs[name]) for name in fmt.JSON_ATTRIBUTES}
            self.splits = [Split(self.file[name], self.path) for name in fmt.SPLITS]
            on_failure.pop_all()
        self.train, self.query, self.gallery = self.splits

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()

    @property
    def storage_size(self) -> tuple[int, int]:
        """The height and width of the stored images."""
        return self.file["train/images"].shape[1:3]

    @property
    def has_cameras(self) -> bool:
        """Whether the source said which camera took each image."""
        return any((split["camera_ids"] != fmt.NO_CAMERA).any() for split in self.splits)

    @property
    def content_id(self) -> str:
        """The same for any two caches whose rows are the same."""
        with reading(self.path):
            return digest([self.file[split][name].attrs[fmt.CHECKSUM] for split in fmt.SPLITS for name in fmt.COLUMNS])

    def fcn_weights(self) -> bytes:
        """The safetensors file of the FCN that made the masks."""
        with reading(self.path):
            return self.file[fmt.FCN_WEIGHTS][:].tobytes()
