"""Opening and writing versioned HDF5 files, with failures that name the file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import h5py

from reidprep.support.errors import UserError
from reidprep.support.files import replacing
from reidprep.support.formats import Format

DAMAGE = (OSError, KeyError, RuntimeError, TypeError, ValueError)  # what h5py raises on a broken file


class DamagedFile(UserError):
    """A file that was once of our format, or may have been."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever h5py raises within the block into a message about `path`."""
    try:
        yield
    except UserError:
        raise
    except DAMAGE as error:
        raise DamagedFile(f"{path} is damaged or incomplete ({error}). Delete it and make it afresh.") from None


@dataclass(frozen=True)
class Hdf5Format(Format):
    """A format kept in HDF5. `marker` names the root attribute that holds its version."""

    marker: str

    def open(self, path: Path) -> h5py.File:
        """Open a file of this format for reading, or say what else it is."""
        if not path.is_file():
            raise UserError(
                f"{path} {'is a folder' if path.is_dir() else 'does not exist'}; expected {self.description}."
            )
        try:
            file = _open_unlocked(path)
            found = str(file.attrs.get(self.marker))
        except PermissionError:
            raise UserError(f"{path}: permission denied.") from None
        except DAMAGE:
            if h5py.is_hdf5(path) or not path.stat().st_size:
                raise DamagedFile(f"{path} is truncated or damaged. Copy it again, or make it afresh.") from None
            raise UserError(f"{path} is not {self.description}.") from None
        try:
            self.readable_version(path, found)
        except UserError:
            file.close()
            raise
        return file

    def check_replaceable(self, path: Path, even_if_damaged: bool = False) -> None:
        """An output may take the place of an earlier one of its kind. A damaged file may be of any kind."""
        if not path.exists() or (path.is_file() and not path.stat().st_size):
            return
        try:
            self.open(path).close()
        except DamagedFile:
            if not even_if_damaged:
                raise DamagedFile(f"{path} is a damaged HDF5 file. Delete it, or add --replace.") from None
        except UserError as error:
            raise UserError(f"{error} It will not be replaced: choose another --out.") from None

    @contextmanager
    def create(self, path: Path) -> Iterator[h5py.File]:
        """A new file that takes the place of `path` only once it is whole."""
        self.check_replaceable(path, even_if_damaged=True)
        with replacing(path) as partial:
            file = h5py.File(_unbuffered(partial))
            try:
                file.attrs[self.marker] = self.version
                yield file
                file.flush()
            except BaseException as error:
                with suppress(*DAMAGE):
                    file.close()
                if number := re.search(r"errno = (\d+)", str(error)):
                    raise OSError(int(number[1]), os.strerror(int(number[1])), str(path)) from None
                raise
            file.close()


def _open_unlocked(path: Path) -> h5py.File:
    """A lock would fail on some file systems. But if this process has the file open already, HDF5 wants it alike."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError:
        return h5py.File(path, "r")


def _unbuffered(path: Path) -> h5py.h5f.FileID:
    """HDF5 would empty its buffers as objects are collected, where a full disk could not raise an error."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)
    access.set_sieve_buf_size(0)
    access.set_cache(0, 0, 0, 0)
    return h5py.h5f.create(os.fsencode(path), h5py.h5f.ACC_TRUNC, fapl=access)
