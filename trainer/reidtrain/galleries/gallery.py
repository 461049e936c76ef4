"""What a search looks through: folders of images and embeddings files, alone or together."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import override

import numpy as np

from reidprep.support.console import printable
from reidprep.support.errors import UserError
from reidtrain.galleries.format import StoredEmbeddings
from reidtrain.galleries.locations import location_of
from reidtrain.galleries.origins import Origin
from reidtrain.inference.embedder import Embedder
from reidtrain.inference.pictures import files_at, is_hdf5_name


class Gallery(ABC):
    """Embedded images, numbered from 0."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def blocks(self) -> Iterator[np.ndarray]:
        """Every vector, a block at a time."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> np.ndarray:
        """The vectors of these rows. Damage to any of them is an error."""

    @abstractmethod
    def has_person(self) -> np.ndarray:
        """For each row, whether it shows somebody."""

    @abstractmethod
    def origins(self, rows: np.ndarray) -> list[Origin]:
        """The name of each of `rows`, which ascend, and where to find its picture."""


class InMemory(Gallery):
    """Vectors that were embedded just now, from the files at `paths`."""

    def __init__(self, vectors: np.ndarray, has_person: np.ndarray, paths: Sequence[Path]) -> None:
        self._vectors, self._has_person, self._paths = vectors, has_person, paths

    def __len__(self) -> int:
        return len(self._vectors)

    @override
    def blocks(self) -> Iterator[np.ndarray]:
        yield self._vectors

    @override
    def take(self, rows: np.ndarray) -> np.ndarray:
        return self._vectors[rows]

    @override
    def has_person(self) -> np.ndarray:
        return self._has_person

    @override
    def origins(self, rows: np.ndarray) -> list[Origin]:
        return [Origin(printable(str(self._paths[row])), str(self._paths[row].absolute())) for row in rows]


class Stored(Gallery):
    """An embeddings file."""

    def __init__(self, file: StoredEmbeddings) -> None:
        self._file = file
        if len(file):
            self.take(np.array([len(file) - 1]))  # a copy that was cut short is wrong at its end

    def __len__(self) -> int:
        return len(self._file)

    @override
    def blocks(self) -> Iterator[np.ndarray]:
        return self._file.blocks()

    @override
    def take(self, rows: np.ndarray) -> np.ndarray:
        return self._file.take(rows)

    @override
    def has_person(self) -> np.ndarray:
        return self._file.read("has_person")

    @override
    def origins(self, rows: np.ndarray) -> list[Origin]:
        columns = (self._file.read(name, rows) for name in ("paths", "locations", "image_hashes", "splits"))
        origins = []
        for vector, path, location, image_hash, split in zip(self.take(rows), *columns, strict=True):
            file = self._file.locate(location, path, split).removesuffix(f"/{split}/{path}")
            origins.append(Origin(path, file, image_hash, split, None if image_hash else vector))
        return origins


class Joined(Gallery):
    """Several galleries, one after another."""

    def __init__(self, parts: Sequence[Gallery]) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *map(len, parts)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    @override
    def blocks(self) -> Iterator[np.ndarray]:
        for part in self._parts:
            yield from part.blocks()

    @override
    def take(self, rows: np.ndarray) -> np.ndarray:
        order = np.argsort(rows)
        taken = np.concatenate([part.take(own) for part, own in self._shares(rows[order])])
        return taken[np.argsort(order)]

    @override
    def has_person(self) -> np.ndarray:
        return np.concatenate([part.has_person() for part in self._parts])

    @override
    def origins(self, rows: np.ndarray) -> list[Origin]:
        return [origin for part, own in self._shares(rows) for origin in part.origins(own)]

    def _shares(self, rows: np.ndarray) -> Iterator[tuple[Gallery, np.ndarray]]:
        """Each part with those of `rows` that it holds, by its own numbers."""
        for part, start in zip(self._parts, self._starts, strict=False):
            yield part, rows[(rows >= start) & (rows < start + len(part))] - start


@contextmanager
def open_gallery(embedder: Embedder, paths: Sequence[Path]) -> Iterator[Gallery]:
    """The embeddings files among `paths`, followed by the images at the others, which are embedded now."""
    distinct = {location_of(path): path for path in paths}.values()
    with ExitStack() as stack:
        parts: list[Gallery] = []
        for path in filter(is_hdf5_name, distinct):
            file = stack.enter_context(StoredEmbeddings(path))
            file.require_model(embedder.model.fingerprint, embedder.model.name)
            parts.append(Stored(file))
        files = list(dict.fromkeys(file for path in distinct if not is_hdf5_name(path) for file in files_at(path)))
        if files:
            embedded = embedder.describe(files)
            parts.append(InMemory(embedded.vectors, embedded.has_person, files))
        if not any(map(len, parts)):
            raise UserError(f"There are no embeddings in {' and '.join(map(str, paths)) or 'an empty list'}.")
        yield parts[0] if len(parts) == 1 else Joined(parts)
