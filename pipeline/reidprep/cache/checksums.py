"""Checksums of every data set's values, and of the provenance and the list of data sets."""

import hashlib
from collections.abc import Iterator

import h5py

from reidprep.cache.format import CHECKSUM
from reidprep.support.console import track
from reidprep.support.files import digest
from reidprep.support.hdf5 import DAMAGE

BLOCK_BYTES = 8 * 2**20


def seal(file: h5py.File) -> None:
    """Give every data set, and the file itself, its checksum."""
    for name in track(names := _dataset_names(file), "Checksums", len(names)):
        file[name].attrs[CHECKSUM] = _of_values(file[name])
    file.attrs[CHECKSUM] = _of_root(file)


def damaged(file: h5py.File) -> Iterator[str]:
    """A line for each thing that no longer matches its checksum."""
    try:
        names = _dataset_names(file)
        if file.attrs.get(CHECKSUM) != _of_root(file):
            yield "the provenance or the list of data sets has changed"
    except DAMAGE as error:
        yield f"the file's index cannot be read ({error})"
        return
    for name in track(names, "Verifying", len(names)):
        try:
            if file[name].attrs.get(CHECKSUM) != _of_values(file[name]):
                yield f"{name} does not match its checksum"
        except DAMAGE:
            yield f"{name} cannot be read"


def _dataset_names(file: h5py.File) -> list[str]:
    names: list[str] = []
    file.visititems(lambda name, item: names.append(name) if isinstance(item, h5py.Dataset) else None)
    return sorted(names)


def _of_root(file: h5py.File) -> str:
    attributes = {name: str(value) for name, value in file.attrs.items() if name != CHECKSUM}
    return digest(attributes, [(name, file[name].shape, file[name].dtype.str) for name in _dataset_names(file)])


def _of_values(dataset: h5py.Dataset) -> str:
    """SHA-256 of the values in row order. Each variable-length string ends with a zero byte."""
    checksum = hashlib.sha256()
    step = max(1, BLOCK_BYTES * len(dataset) // max(1, dataset.nbytes))
    for start in range(0, len(dataset), step):
        block = dataset[start : start + step]
        checksum.update(b"".join(text + b"\0" for text in block) if block.dtype == object else block)
    return checksum.hexdigest()
