"""A trained network, with everything needed to feed it as it was fed in training."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from threading import Lock

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from reidprep.cache.reader import Cache, Split
from reidprep.console import track
from reidprep.devices import choose_device
from reidprep.errors import UserError, bullets
from reidprep.files import write_whole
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


def save_model(run: Run, network: Network, nuisance: Tensor | None, cache: Cache) -> None:
    about = {
        "model": network.recipe.model_dump(),
        "storage_size": cache.storage_size,
        "cache": cache.provenance,
    }
    write_whole(run.fcn, cache.fcn_weights())
    write_tensors(run.model, KIND, network.state_dict() | ({} if nuisance is None else {"nuisance": nuisance}), about)


class Model:
    """Computes in float32, so that embeddings from different machines and batches can be compared."""

    def __init__(self, folder: str | Path, device: str | torch.device | None = None, flip: bool = False) -> None:
        self.run, self.flip = Run(Path(folder)), flip
        self.device = choose_device(device)
        if not self.run.model.is_file():
            advice = "Finish it with `reidtrain fit --resume`." if self.run.recipe.exists() else "Give a run folder."
            raise UserError(f"{folder} has no {self.run.model.name}. {advice}")
        weights, about, self.fingerprint = read_tensors(self.run.model, KIND)
        self.provenance = about["cache"]
        self.preprocessing = Preprocessing.checked(self.provenance["preprocessing"], f"{folder} needs a newer release")
        self.storage_size: tuple[int, int] = tuple(about["storage_size"])
        self.recipe = ModelRecipe.checked(current_recipe(about)["model"], f"{folder} needs a newer release")
        with torch.random.fork_rng(devices=[]):  # the first weights are random, and the host's seed is not ours to use
            self.network = Network(self.recipe)
        self._busy = Lock()  # a backbone serves one thread at a time
        self.nuisance = weights.pop("nuisance").to(self.device) if "nuisance" in weights else None
        self.network.load_state_dict(weights)
        self.network.to(self.device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    @property
    def width(self) -> int:
        return self.network.embedding_width

    def check(self, cache: Cache) -> None:
        ours, theirs = self.provenance["preprocessing"], cache.provenance["preprocessing"]
        if changes := list(differences(ours, theirs, ("in the model", "in the cache"))):
            raise UserError(
                f"{cache.path} was not preprocessed as {self.run.folder} expects. Prepare it with the model's "
                f"settings (its FCN weights are {self.run.fcn}):{bullets(changes)}"
            )

    def embed(self, inputs: Inputs) -> Tensor:
        vectors = self.network.embed(inputs)
        if self.flip:
            vectors = F.normalize(vectors + self.network.embed(mirrored(inputs)))
        return vectors if self.nuisance is None else whiten(vectors, self.nuisance)

    def embed_rows(self, rows: Sequence[Tensor]) -> np.ndarray:
        with self._busy, exact_inference():
            return self.embed(to_inputs(rows, self.recipe.size)).cpu().numpy()

    def split_batches(self, splits: Iterable[Split]) -> Iterator[np.ndarray]:
        for split in splits:
            indices = in_batches(np.arange(len(split)), self.device)
            batches = Loader(split, self.device).batches(indices)
            yield from map(self.embed_rows, track(batches, f"Embedding {split.name}", len(indices)))

    def embed_splits(self, *splits: Split) -> np.ndarray:
        return self.gather(self.split_batches(splits), sum(map(len, splits)))

    def gather(self, batches: Iterator[np.ndarray], count: int) -> np.ndarray:
        vectors = (vector for batch in batches for vector in batch)
        return np.fromiter(vectors, np.dtype((np.float32, self.width)), count)
