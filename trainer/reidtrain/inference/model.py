"""A trained network, with everything needed to feed it as it was fed in training."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from threading import Lock

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from reidprep.cache.reader import Cache, Split
from reidprep.console import track
from reidprep.devices import DeviceName, choose_device
from reidprep.errors import UserError, bullets
from reidprep.files import AnyPath, write_whole
from reidprep.precision import exact_inference
from reidprep.settings import Preprocessing
from reidprep.validation import differences
from reidtrain.batches.loader import Loader, in_batches
from reidtrain.migration import current_recipe
from reidtrain.network.inputs import Inputs, mirrored, to_inputs
from reidtrain.network.network import Network
from reidtrain.recipes.schema import ModelRecipe
from reidtrain.retrieval.whitening import whiten
from reidtrain.runs import Run
from reidtrain.tensor_files import read_tensors, write_tensors

KIND = "reidtrain model"


def save_model(run: Run, network: Network, nuisance: Tensor | None, trained_on: np.ndarray, cache: Cache) -> None:
    """Store the network with its whitening, the `short_hashes` of its training images, and the cache's FCN."""
    about = {
        "model": network.recipe.model_dump(),
        "storage_size": cache.storage_size,
        # A model is passed around, and these two may name people and files.
        "cache": cache.provenance | {"remarks": [], "selection": cache.provenance["selection"] | {"skipped": []}},
    }
    tensors = network.state_dict() | {"trained_on": torch.from_numpy(np.unique(trained_on))}
    if nuisance is not None:
        tensors["nuisance"] = nuisance
    write_whole(run.fcn, cache.fcn_weights())
    write_tensors(run.model, KIND, tensors, about)


def short_hashes(image_hashes: np.ndarray) -> np.ndarray:
    """The first 60 bits of each, which is enough to know an image again."""
    return np.array([int(text[:15], 16) for text in image_hashes], np.int64)


class Model:
    """Computes in float32, so that embeddings from different machines and batches can be compared."""

    def __init__(self, folder: AnyPath, device: DeviceName = None, flip: bool = False) -> None:
        self.run, self.flip = Run(Path(folder)), flip
        self.device = choose_device(device)
        if not self.run.model.is_file():
            advice = "Finish it with `reidtrain fit --resume`." if self.run.recipe.exists() else "Give a run folder."
            raise UserError(f"{folder} has no {self.run.model.name}. {advice}")
        weights, about, self.fingerprint = read_tensors(self.run.model, KIND)
        self.provenance = about["cache"]
        self.preprocessing = Preprocessing.stored_in(self.provenance, folder)
        self.storage_size: tuple[int, int] = tuple(about["storage_size"])
        self.recipe = ModelRecipe.checked(current_recipe(about)["model"], f"{folder} needs a newer release")
        with torch.random.fork_rng(devices=[]):  # the first weights are random, and the host's seed is not ours to use
            self.network = Network(self.recipe)
        self._busy = Lock()  # a backbone serves one thread at a time
        self.trained_on = weights.pop("trained_on", torch.empty(0, dtype=torch.int64)).numpy()
        self.nuisance = weights.pop("nuisance").to(self.device) if "nuisance" in weights else None
        self.network.load_state_dict(weights)
        self.network.to(self.device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    @property
    def width(self) -> int:
        return self.network.embedding_width

    def check(self, cache: Cache) -> None:
        """Refuse a cache whose masks, edges or boxes were made in another way than this model's were."""
        ours, theirs = (
            self.preprocessing.model_dump(),
            Preprocessing.stored_in(cache.provenance, cache.path).model_dump(),
        )
        if changes := list(differences(ours, theirs, ("in the model", "in the cache"))):
            raise UserError(
                f"{cache.path} was not preprocessed as {self.run.folder} expects. Prepare it with the model's "
                f"settings (its FCN weights are {self.run.fcn}):{bullets(changes)}"
            )

    def was_trained_on(self, image_hashes: np.ndarray) -> np.ndarray:
        """For each hash, whether that file was among the training images. Models before format 3 cannot tell."""
        return np.isin(short_hashes(image_hashes), self.trained_on)

    def embed(self, inputs: Inputs) -> Tensor:
        vectors = self.network.embed(inputs)
        if self.flip:
            vectors = F.normalize(vectors + self.network.embed(mirrored(inputs)))
        return vectors if self.nuisance is None else whiten(vectors, self.nuisance)

    def embed_rows(self, rows: Sequence[Tensor], upside_down: bool = False) -> np.ndarray:
        """N x D for rows as a cache holds them. With `upside_down`, the pixels are turned over within the masks."""
        if upside_down:
            rows = [rows[0].flip(1), *rows[1:]]
        with self._busy, exact_inference():
            return self.embed(to_inputs(rows, self.recipe.size)).cpu().numpy()

    def split_batches(self, split: Split, rows: np.ndarray, upside_down: bool = False) -> Iterator[np.ndarray]:
        """The vectors of some of a split's rows, a batch at a time."""
        indices = in_batches(rows, self.device)
        for batch in track(Loader(split, self.device).batches(indices), f"Embedding {split.name}", len(indices)):
            yield self.embed_rows(batch, upside_down)

    def embed_splits(self, *splits: Split) -> np.ndarray:
        """The vectors of every row of these splits, N x D."""
        batches = (batch for split in splits for batch in self.split_batches(split, np.arange(len(split))))
        return self.gather(batches, sum(map(len, splits)))

    def gather(self, batches: Iterator[np.ndarray], count: int) -> np.ndarray:
        vectors = (vector for batch in batches for vector in batch)
        return np.fromiter(vectors, np.dtype((np.float32, self.width)), count)
