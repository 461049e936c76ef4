"""The rows of a cache that a model can be adapted on. Their person labels, if they have any, are never read."""

from collections.abc import Sequence

import numpy as np

from reidprep.cache.format import NO_CAMERA, Rows
from reidprep.cache.reader import Cache
from reidprep.support.arrays import numbered_from_zero
from reidprep.support.console import say
from reidprep.support.errors import UserError
from reidtrain.inference.presence import split_shows_person

MAX_CAMERAS = 200


class Unsound(UserError):
    """The groups cannot be trusted, so training on them might give a worse model."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause} Adapting could then make the model worse, so no model was written. Use the one that you have."
        )


class Site:
    """A cache's train rows that show somebody, and whose camera is known.

    Attributes:
        cameras: Each row's camera, counted from 0.
        camera_names: What the source called each of those.
        paths: Each row's path, and `hashes` its image hash.
    """

    def __init__(self, cache: Cache) -> None:
        self.name, self._split = cache.path, cache.train
        if not len(cache.train):
            raise UserError(f"{cache.path} has no train rows to adapt on.")
        cameras = cache.train["camera_ids"]
        if len(set(cameras) - {NO_CAMERA}) < 2:
            raise Unsound(
                f"adapt learns from people whom two cameras saw, and {cache.path} names fewer than two cameras. If its "
                "images come from several, prepare it with a --pattern such as '{camera}/*'. Without that, the groups "
                "cannot be checked."
            )
        has_person = split_shows_person(cache.train)
        if not has_person.any():
            raise UserError(f"The segmenter found nobody in the train rows of {cache.path}. Give crops of one person.")
        if not has_person.all():
            say(f"{(~has_person).sum():,} of {len(has_person):,} images show nobody, and are left out.")
        self._rows = np.flatnonzero(has_person & (cameras != NO_CAMERA))
        self.cameras = numbered_from_zero(cameras[self._rows])
        first_of_each = self._rows[np.unique(self.cameras, return_index=True)[1]]
        self.camera_names = cache.train["camera_names"][first_of_each]
        if len(self.camera_names) > MAX_CAMERAS:
            raise UserError(f"{cache.path} has {len(self.camera_names):,} cameras. adapt takes up to {MAX_CAMERAS}.")
        self.paths, self.hashes = (cache.train[column][self._rows] for column in ("paths", "image_hashes"))

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def nbytes(self) -> int:
        """The size of every row together."""
        return self._split.nbytes * len(self) // len(self._split)

    def rows(self, indices: Sequence[int] | np.ndarray) -> Rows:
        """These rows, in this order."""
        return self._split.rows(self._rows[indices])
