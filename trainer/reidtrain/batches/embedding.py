"""Running a cache's rows through whatever embeds them."""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from reidprep.support.console import track
from reidprep.support.precision import exact_inference
from reidtrain.batches.batch import Batch, RowSource
from reidtrain.batches.loader import Loader, in_batches
from reidtrain.network.base import Network
from reidtrain.network.inputs import mirrored, to_inputs


def embedded_batches(
    embed: Callable[[Batch], np.ndarray], source: RowSource, rows: np.ndarray, device: torch.device, label: str
) -> Iterator[np.ndarray]:
    """The vectors of some of `source`'s rows, a batch at a time, with progress shown under `label`."""
    indices = in_batches(rows, device)
    return map(embed, track(Loader(source, device).batches(indices), label, len(indices)))


def embed_in_training(
    network: Network,
    source: RowSource,
    rows: np.ndarray,
    device: torch.device,
    label: str,
    coarse: bool = False,
    mirror: bool = False,
) -> np.ndarray:
    """The same as one array, from a network that is not yet a stored model. It is left in the mode that it was in.

    Args:
        coarse: Compute at the precision of training, which is about twice as fast.
        mirror: Swap left and right in every image.
    """

    @exact_inference()
    def embed(batch: Batch) -> np.ndarray:
        inputs = to_inputs(batch, network.recipe.size)
        return network.embed(mirrored(inputs) if mirror else inputs).cpu().numpy()

    was_training = network.training
    network.eval()
    if coarse:
        network.compute_coarsely()
    vectors = gather(embedded_batches(embed, source, rows, device, label), len(rows), sum(network.widths))
    network.train(was_training)
    return vectors


def gather(batches: Iterator[np.ndarray], count: int, width: int) -> np.ndarray:
    """`count` vectors as one array, without holding them twice."""
    vectors = (vector for batch in batches for vector in batch)
    return np.fromiter(vectors, np.dtype((np.float32, width)), count)
