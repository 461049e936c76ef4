"""The train rows of one cache or several, as one source of batches."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from reidprep.cache.format import MAX_TRAINED_SHARE, NO_CAMERA, NO_PERSON, Rows
from reidprep.cache.reader import Cache
from reidprep.settings import PinnedSettings
from reidprep.support.arrays import numbered_from_zero
from reidprep.support.errors import UserError, bullets
from reidprep.support.images import to_rgb
from reidprep.support.validation import differences


class JoinedRows:
    """Each cache's rows in turn. Images are resized to the largest of the caches' storage sizes.

    Attributes:
        people: Each row's person, counted from 0, with each cache's people kept apart.
        views: For each row, a number that is the same for one camera; or, without cameras, for one image's copies.
        hashes: Each row's image hash.
    """

    def __init__(self, caches: Sequence[Cache]) -> None:
        _check(caches)
        self._splits = [cache.train for cache in caches]
        self._starts = np.cumsum([0, *map(len, self._splits)])
        self.storage_size = max(cache.storage_size for cache in caches)
        self.hashes = np.concatenate([split["image_hashes"] for split in self._splits])
        people, views = [], []
        for start, split in zip(self._starts, self._splits, strict=False):
            has_cameras = (split["camera_ids"] != NO_CAMERA).any()
            people.append(start + numbered_from_zero(split["person_ids"]))
            views.append(start + numbered_from_zero(split["camera_ids" if has_cameras else "image_hashes"]))
        self.people, self.views = numbered_from_zero(np.concatenate(people)), np.concatenate(views)

    def __len__(self) -> int:
        return int(self._starts[-1])

    @property
    def nbytes(self) -> int:
        """The size of every row together, once resized."""
        return len(self) * sum(column.nbytes for column in self.rows([0]))

    def rows(self, indices: Sequence[int] | np.ndarray) -> Rows:
        """These rows, in this order."""
        if len(self._splits) == 1:
            return self._splits[0].rows(indices)
        return Rows(*map(np.concatenate, zip(*map(self._row, indices), strict=True)))

    def _row(self, index: int) -> Rows:
        owner = self._starts.searchsorted(index, "right") - 1
        row = self._splits[owner].rows([index - self._starts[owner]])
        return row._replace(images=to_rgb(Image.fromarray(row.images[0]), self.storage_size)[None])


def _check(caches: Sequence[Cache]) -> None:
    first = caches[0]
    seen: dict[str, Cache] = {}
    for cache in caches:
        if (cache.train["person_ids"] == NO_PERSON).any():
            raise UserError(
                f"{cache.path} is unlabelled, and fit needs to know who is in each image. To fit a model to these "
                f"cameras without labels, use `reidtrain adapt --model RUN --cache {cache.path}`."
            )
        ours, theirs = (PinnedSettings.stored_in(each.provenance, each.path).model_dump() for each in (first, cache))
        if changes := list(differences(ours, theirs, (f"in {first.path}", f"in {cache.path}"))):
            raise UserError(f"Caches that train together must be prepared with the same settings:{bullets(changes)}")
        hashes = cache.train["image_hashes"]
        shared = [seen[image_hash] for image_hash in hashes if image_hash in seen]
        if len(shared) > MAX_TRAINED_SHARE * len(hashes):
            raise UserError(
                f"{cache.path} shares {len(shared):,} training images with {shared[0].path}, so one person would be "
                "taken for two. Give only one of them."
            )
        seen |= dict.fromkeys(hashes, cache)
