"""Running a cache's rows through whatever embeds them."""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from reidprep.support.console import track
from reidprep.support.precision import exact_inference
from reidtrain.batches.batch import Batch, RowSource
from reidtrain.batches.loader import Loader, in_batches
from reidtrain.network.base import Network
from reidtrain.network.inputs import to_inputs


def embedded_batches(
    embed: Callable[[Batch], np.ndarray], source: RowSource, rows: np.ndarray, device: torch.device, label: str
) -> Iterator[np.ndarray]:
    """The vectors of some of `source`'s rows, a batch at a time, with progress shown under `label`."""
    indices = in_batches(rows, device)
    return map(embed, track(Loader(source, device).batches(indices), label, len(indices)))


def embed_in_training(
    network: Network, source: RowSource, rows: np.ndarray, device: torch.device, label: str
) -> np.ndarray:
    """The same as one array, from a network that is not yet a stored model. It is left in the mode that it was in."""

    @exact_inference()
    def embed(batch: Batch) -> np.ndarray:
        return network.embed(to_inputs(batch, network.recipe.size)).cpu().numpy()

    was_training = network.training
    network.eval()
    vectors = np.concatenate(list(embedded_batches(embed, source, rows, device, label)))
    network.train(was_training)
    return vectors
