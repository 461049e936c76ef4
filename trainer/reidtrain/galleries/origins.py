"""Finding again the very picture that a gallery's row was embedded from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reidprep.cache.reader import Cache
from reidprep.support.errors import UserError
from reidprep.support.images import Size, image_hash
from reidtrain.inference.embedder import Embedder
from reidtrain.inference.pictures import pixels_of

SAME_IMAGE = 0.999
NOT_FOUND, CHANGED = "File not found", "Changed since it was embedded"


@dataclass(frozen=True, eq=False)
class Origin:
    """A row's name, and the image file that it came from, or the cache if `split` is given.

    A hash, or else the vector, tells whether the picture has changed.
    """

    name: str
    file: str
    image_hash: str = ""
    split: str = ""
    vector: np.ndarray | None = None

    def picture(self, embedder: Embedder, size: Size) -> np.ndarray | str:
        """The pixels at `size`, or a few words on why they cannot be shown."""
        if not Path(self.file).is_file():
            return "Cache not found" if self.split else NOT_FOUND
        try:
            pixels = self._from_cache() if self.split else self._from_file(embedder)
        except UserError, OSError:
            pixels = None
        return CHANGED if pixels is None else pixels_of(pixels, size)

    def _from_cache(self) -> np.ndarray | None:
        with Cache(self.file) as cache:
            for split in sorted(cache.splits, key=lambda split: split.name != self.split):
                rows = np.flatnonzero(split["image_hashes"] == self.image_hash)
                if len(rows):
                    return split.rows(rows[:1]).images[0]
        return None

    def _from_file(self, embedder: Embedder) -> np.ndarray | None:
        file = Path(self.file)
        if self.image_hash and image_hash(file.read_bytes()) != self.image_hash:
            return None
        if self.vector is not None and embedder(file)[0] @ self.vector < SAME_IMAGE:
            return None
        return pixels_of(file, None)
