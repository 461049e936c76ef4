"""Embeddings from raw images, preprocessed exactly as the training cache was."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import torch

from reidprep.cache.reader import Cache
from reidprep.console import track
from reidprep.errors import UserError, bullets
from reidprep.files import file_sha256
from reidprep.precision import exact_inference
from reidprep.preprocess.preprocessor import Preprocessor
from reidtrain.batches.loader import in_batches, read_ahead
from reidtrain.inference.model import Model
from reidtrain.inference.pictures import Picture, Source, as_pictures, lone_hdf5, pixels_of, unreadable

DECODING_THREADS = {"cuda": 8}


class Embedder:
    """Call it with images to get unit vectors. The dot product of two is their cosine similarity."""

    def __init__(self, model: Model) -> None:
        settings, weights = model.preprocessing, model.run.fcn
        if not weights.is_file() or file_sha256(weights) != settings.fcn_sha256:
            raise UserError(f"{weights} is missing, or is not the FCN that this model was trained with.")
        self.model = model
        self.preprocessor = Preprocessor(settings, weights).to(model.device).eval()

    @classmethod
    def load(cls, folder: str | Path, device: str | torch.device | None = None, flip: bool = False) -> Self:
        """Load a run folder. With `flip`, each vector is averaged with that of the mirrored image."""
        return cls(Model(folder, device, flip))

    def __call__(self, images: Source | Iterable[Source]) -> np.ndarray:
        """float32, N x D, for paths, folders, PIL images and uint8 RGB arrays of any size.

        A cache's path gives its train, query and gallery rows, in that order.
        """
        sources = as_pictures(images)
        if path := lone_hdf5(sources):
            with Cache(path) as cache:
                self.model.check(cache)
                return self.model.embed_splits(*cache.splits)
        return self.model.gather(self.batches(sources), len(sources))

    def batches(self, pictures: Sequence[Picture]) -> Iterator[np.ndarray]:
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
                rows = self.preprocessor(pixels.to(model.device))
            yield model.embed_rows(rows)
