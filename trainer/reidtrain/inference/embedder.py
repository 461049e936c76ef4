"""Embeddings from raw images, preprocessed exactly as the training cache was."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import torch

from reidprep.cache.reader import Cache
from reidprep.console import track
from reidprep.devices import DeviceName
from reidprep.errors import UserError, bullets
from reidprep.files import file_sha256
from reidprep.precision import exact_inference
from reidprep.preprocess.preprocessor import Preprocessor
from reidprep.settings import PREPROCESSING_VERSION
from reidtrain.batches.loader import in_batches, read_ahead
from reidtrain.inference.model import Model
from reidtrain.inference.pictures import Picture, Source, as_pictures, lone_hdf5, pixels_of, unreadable
from reidtrain.inference.presence import shows_person

DECODING_THREADS = {"cuda": 8}


class Embedded(NamedTuple):
    """Some images' embeddings, and what a verdict needs to know besides."""

    vectors: np.ndarray  # N x D
    has_person: np.ndarray  # N
    upside_down: np.ndarray | None = None  # N: each image's similarity to itself turned over


class Embedder:
    """Call it with images to get unit vectors. The dot product of two is their cosine similarity.

    Example:
        >>> embed = Embedder.load("runs/market")
        >>> first, second = embed(["a.jpg", "b.jpg"])
        >>> first @ second
    """

    def __init__(self, model: Model) -> None:
        settings, weights = model.preprocessing, model.run.fcn
        if settings.version > PREPROCESSING_VERSION:
            raise UserError(f"{model.run.folder} needs preprocessing version {settings.version}. Upgrade reidtrain.")
        if not weights.is_file() or file_sha256(weights) != settings.fcn_sha256:
            raise UserError(f"{weights} is missing, or is not the FCN that this model was trained with.")
        self.model = model
        self.preprocessor = Preprocessor(settings, weights).to(model.device).eval()

    @classmethod
    def load(cls, folder: str | os.PathLike[str], device: DeviceName = None, flip: bool = False) -> Self:
        """Load a run folder.

        Args:
            device: Such as "cpu" or "cuda:1". By default, a GPU that works, or else the CPU.
            flip: Average each vector with that of the mirrored image.
        """
        return cls(Model(folder, device, flip))

    def __call__(self, images: Source | Iterable[Source], bgr: bool = False) -> np.ndarray:
        """float32, N x D, for paths, folders, PIL images and uint8 arrays of any size.

        Arrays are RGB, or blue first as in OpenCV if `bgr`. A cache's path gives its train, query and gallery rows.
        """
        pictures = as_pictures(images, bgr)
        if path := lone_hdf5(pictures):
            with Cache(path) as cache:
                self.model.check(cache)
                return self.model.embed_splits(*cache.splits)
        return self.model.gather((batch.vectors for batch in self.batches(pictures)), len(pictures))

    def describe(self, pictures: Sequence[Picture], upside_down: bool = False) -> Embedded:
        """`batches`, joined."""
        count = len(pictures)
        whole = Embedded(np.empty((count, self.model.width), np.float32), np.empty(count, bool), np.zeros(count))
        done = 0
        for batch in self.batches(pictures, upside_down):
            for column, values in zip(whole, batch, strict=True):
                if column is not None and values is not None:
                    column[done : done + len(values)] = values
            done += len(batch.vectors)
        return whole

    def batches(self, pictures: Sequence[Picture], upside_down: bool = False) -> Iterator[Embedded]:
        """Files are all read once first, so that a broken one does not end a long job near its end."""
        model = self.model
        groups = in_batches(list(pictures), model.device)
        threads = DECODING_THREADS.get(model.device.type, 1)
        checked = track(read_ahead(unreadable, groups, threads), "Checking", len(groups))
        if problems := list(chain.from_iterable(checked)):
            raise UserError(f"These images cannot be read. Replace or remove them:{bullets(problems, limit=None)}")

        def decode(group: Sequence[Picture]) -> torch.Tensor:
            return torch.from_numpy(np.stack([pixels_of(picture, model.storage_size) for picture in group]))

        for pixels in track(read_ahead(decode, groups, threads), "Embedding", len(groups)):
            with exact_inference():
                rows, found = self.preprocessor.with_segmentation(pixels.to(model.device))
            vectors = model.embed_rows(rows)
            has_person = shows_person(found.area.cpu().numpy(), found.confidence.cpu().numpy())
            turned_over = (vectors * model.embed_rows(rows, upside_down=True)).sum(1) if upside_down else None
            yield Embedded(vectors, has_person, turned_over)
