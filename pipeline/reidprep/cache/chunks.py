"""Reading a cache's pictures without HDF5, whose open files can be neither pickled nor safely forked."""

import os
import zlib
from typing import Any, BinaryIO

import h5py
import numpy as np

from reidprep.cache.reader import Cache
from reidprep.cache.writer import decode_map
from reidprep.support.errors import UserError
from reidprep.support.hdf5 import reading

COMPRESSIONS = {"images": None, "masks": "gzip", "edges": "gzip"}


class ChunkReader:
    """Notes where each row of a split lies in the file, and then needs only the file's bytes.

    A forked copy goes on reading the same rows if the cache is rebuilt. A pickled one refuses to read others.
    """

    def __init__(self, cache: Cache, split: str) -> None:
        self._path = cache.path.absolute()
        self._identity = _identity(cache.file.id.get_vfd_handle())
        with reading(self._path):
            self._places = {
                name: self._chunk_places(cache.file[split][name], kind) for name, kind in COMPRESSIONS.items()
            }
            self._shapes = {name: cache.file[split][name].shape[1:] for name in COMPRESSIONS}
        self._file: BinaryIO | None = None
        self._open()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_file": None}

    def __del__(self) -> None:
        if file := getattr(self, "_file", None):
            file.close()

    def read(self, name: str, row: int) -> np.ndarray:
        """One row of `images`, `masks` or `edges`."""
        offset, size = self._places[name][row].tolist()
        chunk = os.pread((self._file or self._open()).fileno(), size, offset)
        try:
            if COMPRESSIONS[name]:
                return decode_map(chunk, self._shapes[name])
            return np.frombuffer(chunk, np.uint8).reshape(self._shapes[name]).copy()
        except zlib.error, ValueError:
            raise UserError(f"{self._path} is damaged. Delete it and prepare it again.") from None

    def _open(self) -> BinaryIO:
        file = self._path.open("rb", buffering=0)
        if _identity(file.fileno()) != self._identity:
            file.close()
            raise UserError(f"{self._path} has been rebuilt since the data set was made. Make the data set again.")
        self._file = file
        return file

    def _chunk_places(self, column: h5py.Dataset, compression: str | None) -> np.ndarray:
        """Each row's offset and size in bytes, N x 2."""
        places = np.zeros((len(column), 2), np.int64)
        if not len(column):
            return places
        filters = column.id.get_create_plist().get_nfilters()
        if column.chunks != (1, *column.shape[1:]) or column.compression != compression or filters != bool(compression):
            raise UserError(f"{self._path} has been repacked. Delete it and prepare it again.")

        def note(chunk: Any) -> None:
            places[chunk.chunk_offset[0]] = chunk.byte_offset, chunk.size

        column.id.chunk_iter(note)
        return places


def _identity(descriptor: int) -> tuple[int, ...]:
    status = os.fstat(descriptor)
    return status.st_ino, status.st_size, status.st_mtime_ns
