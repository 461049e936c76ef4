"""Embeddings from raw images, preprocessed exactly as the training cache was."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import nn

from reidprep.cache.reader import Cache
from reidprep.preprocess.preprocessor import Preprocessor
from reidprep.settings import PREPROCESSING_VERSION
from reidprep.support.console import track
from reidprep.support.devices import DeviceName
from reidprep.support.errors import UserError, bullets
from reidprep.support.files import AnyPath, file_sha256
from reidprep.support.precision import exact_inference
from reidtrain.batches.batch import Batch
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
        settings, weights = model.preprocessing, model.run.fcn_file
        if settings.version > PREPROCESSING_VERSION:
            raise UserError(f"{model.run.folder} needs preprocessing version {settings.version}. Upgrade reidtrain.")
        if not weights.is_file() or file_sha256(weights) != settings.fcn_sha256:
            raise UserError(f"{weights} is missing, or is not the FCN that this model was trained with.")
        self.model = model
        self.preprocessor = Preprocessor(settings, weights).to(model.device).eval()

    @classmethod
    def load(
        cls, folder: AnyPath, device: DeviceName = None, flip: bool = False, network: nn.Module | None = None
    ) -> Self:
        """Load a run folder.

        Args:
            device: Such as "cpu" or "cuda:1". By default, a GPU that works, or else the CPU.
            flip: Average each vector with that of the mirrored image.
            network: The network again, if the run was trained with one of your own. A copy of it gets the weights.
        """
        return cls(Model(folder, device, flip, network))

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
            batch = Batch(*rows)
            vectors = model.embed_rows(batch)
            has_person = shows_person(found.area.cpu().numpy(), found.confidence.cpu().numpy())
            turned_over = (vectors * model.embed_rows(batch, upside_down=True)).sum(1) if upside_down else None
            yield Embedded(vectors, has_person, turned_over)
