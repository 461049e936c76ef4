"""A trained network, with everything needed to feed it as it was fed in training."""

from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from threading import Lock

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidprep.cache.reader import Cache, Split
from reidprep.settings import PinnedSettings
from reidprep.support.devices import DeviceName, choose_device
from reidprep.support.errors import UserError, bullets
from reidprep.support.files import AnyPath, as_path
from reidprep.support.precision import exact_inference
from reidprep.support.validation import differences
from reidtrain.batches.batch import Batch
from reidtrain.batches.embedding import embedded_batches, gather
from reidtrain.network.inputs import Inputs, mirrored, to_inputs
from reidtrain.retrieval.whitening import whiten
from reidtrain.runs.folder import find_run
from reidtrain.runs.model_file import build_network, read_model, short_hashes


class Model:
    """Computes in float32, so that embeddings from different machines and batches can be compared.

    The arguments are those of `Embedder.load`.
    """

    def __init__(
        self, folder: AnyPath, device: DeviceName = None, flip: bool = False, network: nn.Module | None = None
    ) -> None:
        self.name = as_path(folder, "The model")  # for messages: a folder, or "bundled"
        self.run, self.flip, self.device = find_run(self.name), flip, choose_device(device)
        stored = read_model(self.run)
        stored.require_network(network)
        self.recipe, self.storage_size, self.provenance = stored.recipe, stored.storage_size, stored.provenance
        self.fingerprint, self.seen = stored.fingerprint, stored.seen
        self.preprocessing = PinnedSettings.stored_in(self.provenance, self.run.folder)
        self.nuisance = None if stored.nuisance is None else stored.nuisance.to(self.device)
        with torch.random.fork_rng(devices=[]):  # the first weights are random, and the host's seed is not ours to use
            self.network = build_network(self.recipe, self.preprocessing.parts, deepcopy(network))
        stored.fill(self.network)
        self.network.place_on(self.device).eval()
        self._busy = Lock()  # a backbone serves one thread at a time

    @property
    def width(self) -> int:
        """The length of an embedding."""
        return sum(self.network.widths)

    def check(self, cache: Cache) -> None:
        """Refuse a cache whose masks, edges or boxes were made in another way than this model's were."""
        if not self.network.reads_masks:
            return
        ours = self.preprocessing.model_dump()
        theirs = PinnedSettings.stored_in(cache.provenance, cache.path).model_dump()
        if changes := list(differences(ours, theirs, ("in the model", "in the cache"))):
            raise UserError(
                f"{cache.path} was not preprocessed as {self.run.folder} expects. Prepare it with the model's "
                f"settings (its FCN weights are {self.run.fcn_file}):{bullets(changes)}"
            )

    def was_trained_on(self, image_hashes: np.ndarray) -> np.ndarray:
        """For each hash, whether that file was among the training images. Models before format 3 cannot tell."""
        return np.isin(short_hashes(image_hashes), self.seen.trained_on)

    def embed(self, inputs: Inputs) -> Tensor:
        """Unit vectors, N x `width`, whitened if the model is."""
        vectors = self.network.embed(inputs)
        if self.flip:
            vectors = F.normalize(vectors + self.network.embed(mirrored(inputs)))
        return vectors if self.nuisance is None else whiten(vectors, self.nuisance)

    def embed_rows(self, batch: Batch, upside_down: bool = False) -> np.ndarray:
        """The same for a cache's rows. With `upside_down`, the pixels are turned over within the masks."""
        if upside_down:
            batch = batch._replace(images=batch.images.flip(1))
        with self._busy, exact_inference():
            return self.embed(to_inputs(batch, self.recipe.size)).cpu().numpy()

    def split_batches(self, split: Split, rows: np.ndarray, upside_down: bool = False) -> Iterator[np.ndarray]:
        """The vectors of some of a split's rows, a batch at a time."""
        embed = partial(self.embed_rows, upside_down=upside_down)
        return embedded_batches(embed, split, rows, self.device, f"Embedding {split.name}")

    def embed_splits(self, *splits: Split) -> np.ndarray:
        """The vectors of every row of these splits."""
        batches = (batch for split in splits for batch in self.split_batches(split, np.arange(len(split))))
        return gather(batches, sum(map(len, splits)), self.width)
