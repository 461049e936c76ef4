"""Embeddings from raw images, preprocessed exactly as the training cache was."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from reidprep.cache.reader import Cache
from reidprep.fcn.weights import BUNDLED
from reidprep.preprocess.masks import Segmentation, segment
from reidprep.settings import PREPROCESSING_VERSION
from reidprep.support.console import track
from reidprep.support.devices import DeviceName
from reidprep.support.errors import UserError, bullets
from reidprep.support.files import AnyPath, file_sha256
from reidprep.support.precision import exact_inference
from reidtrain.batches.batch import Batch
from reidtrain.batches.embedding import gather
from reidtrain.batches.loader import in_batches, read_ahead
from reidtrain.inference.boxes import crops_of
from reidtrain.inference.model import Model
from reidtrain.inference.pictures import Picture, Source, as_pictures, lone_hdf5, pixels_of, unreadable
from reidtrain.inference.presence import shows_person

if TYPE_CHECKING:
    from reidprep.preprocess.preprocessor import Preprocessor

DECODING_THREADS = {"cuda": 8}


class Embedded(NamedTuple):
    """Some images' embeddings, and what a verdict needs to know besides."""

    vectors: np.ndarray  # N x D
    has_person: np.ndarray  # N
    upside_down: np.ndarray | None = None  # N: each image's similarity to itself turned over


class Embedder:
    """Call it with images to get unit vectors. The dot product of two is their cosine similarity.

    Example:
        >>> embed = Embedder.load("bundled")
        >>> first, second = embed(["a.jpg", "b.jpg"])
        >>> first @ second
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.preprocessor = _preprocessor_of(model) if model.network.reads_masks else None

    @classmethod
    def load(
        cls, folder: AnyPath, device: DeviceName = None, flip: bool = False, network: nn.Module | None = None
    ) -> Self:
        """Load a run folder, or "bundled" for the model that comes with the package.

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
        vectors = (batch.vectors for batch in self.batches(pictures))
        return gather(vectors, len(pictures), self.model.width)

    def boxes(self, frame: Source, xyxy: Any, bgr: bool = False) -> np.ndarray:
        """float32, N x D: a row for each of a detector's boxes, in order.

        A box is cut to the frame, and its corners may come in either order. A box with no pixel in the frame gets a
        row of zeros, which is like nobody.

        Args:
            frame: A path, a PIL image or a uint8 array.
            xyxy: N x 4, as an array, a tensor or a list: x1, y1, x2, y2, in pixels. Further columns are passed over.
            bgr: Whether an array has blue first, as OpenCV's do.
        """
        pictures = as_pictures(frame, bgr)
        if len(pictures) != 1:
            raise UserError(f"boxes takes one frame, and was given {len(pictures)}.")
        (picture,) = pictures
        pixels = picture if isinstance(picture, np.ndarray) else pixels_of(picture, None)
        crops = crops_of(pixels, xyxy)
        has_pixels = np.array([crop is not None for crop in crops], bool)
        vectors = np.zeros((len(crops), self.model.width), np.float32)
        vectors[has_pixels] = self([crop for crop in crops if crop is not None])
        return vectors

    def describe(self, pictures: Sequence[Picture], as_queries: bool = False) -> Embedded:
        """`batches`, joined."""
        count = len(pictures)
        whole = Embedded(np.empty((count, self.model.width), np.float32), np.empty(count, bool), np.zeros(count))
        done = 0
        for batch in self.batches(pictures, as_queries):
            for column, values in zip(whole, batch, strict=True):
                if column is not None and values is not None:
                    column[done : done + len(values)] = values
            done += len(batch.vectors)
        return whole

    def batches(self, pictures: Sequence[Picture], as_queries: bool = False) -> Iterator[Embedded]:
        """Files are all read once first, so that a broken one does not end a long job near its end.

        Args:
            as_queries: Also find what a verdict needs to know about a query. That includes whether it shows anybody,
                for which even a model that reads only pixels has to ask the FCN. Otherwise it takes that for granted.
        """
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
                batch, found = self.preprocess(pixels.to(model.device))
                if found is None and as_queries:
                    found = segment(self._packaged_fcn, batch.images, model.storage_size)
            vectors = model.embed_rows(batch)
            has_person = np.ones(len(vectors), bool)
            if found is not None:
                has_person = shows_person(found.area.cpu().numpy(), found.confidence.cpu().numpy())
            turned_over = (vectors * model.embed_rows(batch, upside_down=True)).sum(1) if as_queries else None
            yield Embedded(vectors, has_person, turned_over)

    def preprocess(self, pixels: Tensor) -> tuple[Batch, Segmentation | None]:
        """N x h x w x 3 uint8 pixels as a cache's rows, and what the FCN made of them if the model needs it."""
        if self.preprocessor is None:
            return Batch.of_images(pixels), None
        rows, found = self.preprocessor.with_segmentation(pixels)
        return Batch(*rows), found

    @cached_property
    def _packaged_fcn(self) -> nn.Module:
        from reidprep.fcn.loading import load_fcn

        return load_fcn("compact", BUNDLED).to(self.model.device)


def _preprocessor_of(model: Model) -> Preprocessor:
    from reidprep.preprocess.preprocessor import Preprocessor  # a model that reads only pixels never loads the FCN

    settings, weights = model.preprocessing, model.run.fcn_file
    if settings.version > PREPROCESSING_VERSION:
        raise UserError(f"{model.run.folder} needs preprocessing version {settings.version}. Upgrade reidtrain.")
    if not weights.is_file() or file_sha256(weights) != settings.fcn_sha256:
        raise UserError(f"{weights} is missing, or is not the FCN that this model was trained with.")
    return Preprocessor(settings, weights, model.network.reads_edges).to(model.device).eval()
