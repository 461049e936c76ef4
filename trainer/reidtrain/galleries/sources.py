"""What `embed` is given: image files or a cache's rows, listed first and embedded only where that is needed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import override

import numpy as np

from reidprep.cache.reader import Cache
from reidprep.support.console import printable, track
from reidprep.support.errors import UserError
from reidprep.support.images import MAX_FILE_BYTES, image_hash
from reidtrain.galleries.format import BLANKS, Columns, blank_column
from reidtrain.galleries.locations import are_within, location_of
from reidtrain.inference.embedder import Embedded, Embedder
from reidtrain.inference.model import Model
from reidtrain.inference.pictures import files_at
from reidtrain.inference.presence import split_shows_person


class Source(ABC):
    """Rows for a gallery.

    Attributes:
        model: What embeds them.
        columns: Everything about them that is known without embedding.
    """

    model: Model
    columns: Columns

    @abstractmethod
    def embed(self, rows: np.ndarray) -> Iterator[Embedded]:
        """These rows, which ascend, in batches."""

    @abstractmethod
    def covers(self, locations: np.ndarray) -> np.ndarray:
        """For each location, whether this source says if an image is still there."""


class ImageFiles(Source):
    """Image files, and the images below folders. One that is named twice counts once."""

    def __init__(self, embedder: Embedder, paths: Sequence[Path]) -> None:
        self._embedder, self.model = embedder, embedder.model
        self._scopes = [location_of(path) for path in paths]
        self._folders_of_files = {str(Path(scope).parent) for scope in self._scopes if Path(scope).is_file()}
        files: dict[str, Path] = {}
        for path, scope in zip(paths, self._scopes, strict=True):
            for file in files_at(path):
                files.setdefault(str(scope / file.relative_to(path)), file)
        self._files = list(files.values())
        self.columns = {name: blank_column(name, len(files)) for name in BLANKS}
        self.columns["paths"][:] = [printable(file.as_posix()) for file in self._files]
        self.columns["locations"][:] = list(files)
        self.columns["image_hashes"][:] = [_hash(file) for file in track(self._files, "Hashing", len(files))]

    @override
    def embed(self, rows: np.ndarray) -> Iterator[Embedded]:
        return self._embedder.batches([self._files[row] for row in rows])

    def covers(self, locations: np.ndarray) -> np.ndarray:
        """A shell's `photos/*.jpg` cannot name a deleted file, so one that has gone from beside these counts too."""
        covered = are_within(locations, self._scopes)
        for row in np.flatnonzero(~covered) if self._folders_of_files else ():
            file = Path(locations[row])
            covered[row] = str(file.parent) in self._folders_of_files and not file.exists()
        return covered


class CacheRows(Source):
    """The rows of some of a cache's splits."""

    def __init__(self, model: Model, cache: Cache, names: Sequence[str]) -> None:
        model.check(cache)
        self.model = model
        self._splits = [split for split in cache.splits if split.name in names]
        home = location_of(cache.path)
        self._scopes = [f"{home}/{name}" for name in names]
        stored = ("paths", "image_hashes", "person_ids", "camera_ids")
        columns = {name: np.concatenate([split[name] for split in self._splits]) for name in stored}
        columns["splits"] = np.array([split.name for split in self._splits for _ in range(len(split))], object)
        rows = zip(columns["splits"], columns["paths"], strict=True)
        columns["locations"] = np.array([f"{home}/{split}/{path}" for split, path in rows], object)
        columns["has_person"] = np.concatenate([split_shows_person(split) for split in self._splits])
        self.columns = columns

    @override
    def embed(self, rows: np.ndarray) -> Iterator[Embedded]:
        first = 0
        for split in self._splits:
            own = rows[(rows >= first) & (rows < first + len(split))]
            done = 0
            for vectors in self.model.split_batches(split, own - first):
                yield Embedded(vectors, self.columns["has_person"][own[done : done + len(vectors)]])
                done += len(vectors)
            first += len(split)

    @override
    def covers(self, locations: np.ndarray) -> np.ndarray:
        return are_within(locations, self._scopes)


def _hash(file: Path) -> str:
    if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{file} is not a regular file of at most {MAX_FILE_BYTES // 2**20} MiB.")
    return image_hash(file.read_bytes())
