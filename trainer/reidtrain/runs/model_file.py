"""The model file: a network's weights, its whitening, and what it was trained on. It never names code to import."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from reidprep.cache.reader import Cache
from reidprep.support.errors import UserError
from reidprep.support.files import write_whole
from reidprep.support.images import Size
from reidtrain.network.base import Network
from reidtrain.network.own import OwnNetwork
from reidtrain.network.paper import PaperNetwork
from reidtrain.network.pixels import PixelNetwork
from reidtrain.recipes.schema import ModelRecipe
from reidtrain.runs.folder import Run
from reidtrain.runs.int8 import packed, unpacked
from reidtrain.runs.migration import current_recipe
from reidtrain.runs.tensor_files import MODEL, load_weights, read_tensors, write_tensors


class Seen(NamedTuple):
    """The `short_hashes` of the images that a model has learnt from."""

    trained_on: np.ndarray  # all of them
    adapted_on: np.ndarray  # those whose labels it found by itself, and so may have learnt wrongly

    def joined(self, other: Seen) -> Seen:
        """What either has seen."""
        return Seen(np.union1d(self.trained_on, other.trained_on), np.union1d(self.adapted_on, other.adapted_on))


@dataclass(frozen=True, eq=False)
class StoredModel:
    """What a model file holds."""

    run: Run
    fingerprint: str
    recipe: ModelRecipe
    has_own_network: bool
    storage_size: Size
    provenance: dict[str, Any]  # of the first cache that it was trained on
    weights: dict[str, Tensor]
    nuisance: Tensor | None
    seen: Seen

    def require_network(self, own: nn.Module | None) -> None:
        """Refuse unless a network is given just when the run was trained with one."""
        if self.has_own_network and own is None:
            raise UserError(
                f"{self.run.folder} was trained with a network of your own, whose code it does not hold. From Python, "
                "pass that network again, as in Embedder.load(folder, network=MyNetwork())."
            )
        if own is not None and not self.has_own_network:
            raise UserError(f"{self.run.folder} was trained with reidtrain's network. Leave out `network`.")

    def fill(self, network: Network) -> None:
        """Load the weights into `network`."""
        load_weights(network, self.weights, self.run.model_file)


def build_network(recipe: ModelRecipe, parts: int, own: nn.Module | None, pretrained: bool = False) -> Network:
    """The network that `recipe` describes, unless there is one of the user's `own`."""
    if own is not None:
        return OwnNetwork(own, recipe, parts)
    return PixelNetwork(recipe, pretrained) if recipe.pixels_only else PaperNetwork(recipe, pretrained)


def save_model(
    run: Run, network: Network, nuisance: Tensor | None, seen: Seen, cache: Cache, storage_size: Size
) -> None:
    """Store the network with its whitening, the images that it has seen, and the cache's FCN."""
    selection = cache.provenance["selection"] | {"skipped": []}
    about = {
        "model": network.recipe.model_dump(),
        "own_network": isinstance(network, OwnNetwork),
        "storage_size": storage_size,
        "cache": cache.provenance | {"remarks": [], "selection": selection},  # less what may name people and files
    }
    tensors = packed(network.state_dict()) if network.recipe.precision == "int8" else network.state_dict()
    tensors |= {name: torch.from_numpy(np.unique(hashes)) for name, hashes in seen._asdict().items()}
    if nuisance is not None:
        tensors["nuisance"] = nuisance
    if network.reads_masks:
        write_whole(run.fcn_file, cache.fcn_weights())
    write_tensors(run.model_file, MODEL, tensors, about)


def read_model(run: Run) -> StoredModel:
    """The model in a run folder, of this release or an earlier one."""
    if not run.model_file.is_file():
        advice = "Finish it with `reidtrain fit --resume`." if run.recipe_file.exists() else "Give a run folder."
        raise UserError(f"{run.folder} has no {run.model_file.name}. {advice}")
    weights, about, fingerprint = read_tensors(run.model_file, MODEL)
    nuisance = weights.pop("nuisance", None)
    seen = Seen(*(weights.pop(name, torch.empty(0, dtype=torch.int64)).numpy() for name in Seen._fields))
    return StoredModel(
        run=run,
        fingerprint=fingerprint,
        recipe=ModelRecipe.checked(current_recipe(about)["model"], f"{run.folder} needs a newer release"),
        has_own_network=about.get("own_network", False),
        storage_size=tuple(about["storage_size"]),
        provenance=about["cache"],
        weights=unpacked(weights),
        nuisance=nuisance,
        seen=seen,
    )


def short_hashes(image_hashes: Iterable[str]) -> np.ndarray:
    """The first 60 bits of each, which is enough to know an image again."""
    return np.array([int(text[:15], 16) for text in image_hashes], np.int64)
