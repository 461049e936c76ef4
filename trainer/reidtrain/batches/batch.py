"""A cache's rows on a device, and what a loader reads them from."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from torch import Tensor

from reidprep.cache.format import Rows


class Batch(NamedTuple):
    """Rows as a cache holds them."""

    images: Tensor  # N x h x w x 3, uint8
    masks: Tensor  # N x H x W, 0 or 255
    edges: Tensor  # N x H x W, 0 or 255
    boxes: Tensor  # N x parts x 4: x1, y1, x2, y2, in the masks' pixels

    @classmethod
    def of_images(cls, images: Tensor) -> Self:
        """For a network that reads only pixels: the other columns are blank, and as small as can be."""
        blank = images.new_zeros(images.shape[0], 1, 1)
        return cls(images, blank, blank, blank.expand(-1, 1, 4))


class RowSource(Protocol):
    """A cache's split, or several joined."""

    def __len__(self) -> int: ...

    @property
    def nbytes(self) -> int:
        """The size of every row together."""

    def rows(self, indices: Sequence[int] | np.ndarray) -> Rows:
        """These rows, in this order."""
