"""A cache as a PyTorch data set, for someone else's training code."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.data import Dataset
from torchvision import tv_tensors

from reidprep.cache.chunks import ChunkReader
from reidprep.cache.format import NO_PERSON, SPLITS
from reidprep.cache.reader import Cache
from reidprep.support.arrays import numbered_from_zero
from reidprep.support.errors import UserError
from reidprep.support.files import AnyPath, as_path
from reidprep.support.images import Size

type Item = dict[str, Any]


class CacheDataset(Dataset[Item]):
    """One split of a cache. Each item is a dict, whose pictures and boxes are at one size and in step.

    | Key | Value |
    |---|---|
    | `image` | uint8, 3 x H x W, RGB. Divide a batch by 255 once it is on the device |
    | `mask`, `edges` | uint8, 1 x H x W, 0 or 1 |
    | `boxes` | float32, parts x 4, from head to foot: x1, y1, x2, y2 in pixels |
    | `label` | The person, counted from 0; -1 in an unlabelled cache. Query and gallery share one numbering |
    | `camera` | As the cache numbers it; -1 if there is none |

    Rows are read from the file as they are asked for, so workers hold no copy, however they are started.

    Args:
        cache: The cache's path.
        split: "train", "query" or "gallery".
        size: The height and width H and W. By default, those of the cache's masks.
        transform: Applied to each item. Transforms from `torchvision.transforms.v2` keep all four in step.

    Attributes:
        labels: Every row's label, and `cameras` its camera.

    Example:
        >>> rows = CacheDataset("data/market.h5", "train", transform=v2.RandomHorizontalFlip())
        >>> rows[0]["image"].shape
        torch.Size([3, 256, 128])
    """

    def __init__(
        self,
        cache: AnyPath,
        split: str = "train",
        size: Size | None = None,
        transform: Callable[[Item], Item] | None = None,
    ) -> None:
        if split not in SPLITS:
            raise UserError(f"There is no split {split!r}. Choose from {', '.join(SPLITS)}.")
        with Cache(as_path(cache, "cache")) as opened:
            rows = opened.splits[SPLITS.index(split)]
            self.labels, self.cameras = _labels(opened, split), rows["camera_ids"]
            self._boxes = rows["part_boxes"]
            self._pictures = ChunkReader(opened, split)
            stored_height, stored_width = opened.file[split]["masks"].shape[1:]
        self.size = tuple(size or (stored_height, stored_width))
        if len(self.size) != 2 or min(self.size) < 1:
            raise UserError(f"size must be a height and a width, and is {size}.")
        self._box_scale = np.array([self.size[1] / stored_width, self.size[0] / stored_height] * 2, np.float32)
        self.transform = transform

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Item:
        image = torch.from_numpy(self._pictures.read("images", index)).permute(2, 0, 1)
        mask, edges = (torch.from_numpy(self._pictures.read(name, index) & 1)[None] for name in ("masks", "edges"))
        item = {
            "image": torch.from_numpy(np.ascontiguousarray(self._resized(image, "bilinear").numpy())),
            "mask": self._resized(mask, "nearest-exact"),
            "edges": self._resized(edges, "nearest-exact"),
            "boxes": torch.from_numpy(self._boxes[index] * self._box_scale),
            "label": int(self.labels[index]),
            "camera": int(self.cameras[index]),
        }
        return item if self.transform is None else self.transform(self._marked(item))

    def _resized(self, picture: Tensor, mode: str) -> Tensor:
        if picture.shape[1:] == self.size:
            return picture
        return F.interpolate(picture[None], self.size, mode=mode, antialias=mode == "bilinear")[0]

    def _marked(self, item: Item) -> Item:
        """torchvision tells images, masks and boxes apart by their types."""
        return item | {
            "image": tv_tensors.Image(item["image"]),
            "mask": tv_tensors.Mask(item["mask"]),
            "edges": tv_tensors.Mask(item["edges"]),
            "boxes": tv_tensors.BoundingBoxes(item["boxes"], format="XYXY", canvas_size=self.size),
        }


def _labels(cache: Cache, split: str) -> np.ndarray:
    if split == "train":
        people = cache.train["person_ids"]
        return np.where(people == NO_PERSON, NO_PERSON, numbered_from_zero(people))
    labels = numbered_from_zero(np.concatenate([cache.query["person_ids"], cache.gallery["person_ids"]]))
    return labels[: len(cache.query)] if split == "query" else labels[len(cache.query) :]
