"""The last step of training: finding, on the training people, what whitening should damp."""

import numpy as np
import torch
from torch import Tensor

from reidprep.support.arrays import numbered_from_zero, rows_by_label
from reidtrain.batches.batch import RowSource
from reidtrain.batches.embedding import embed_in_training
from reidtrain.network.base import Network
from reidtrain.retrieval.whitening import nuisance_directions

MAX_IMAGES, MAX_IMAGES_EACH = 8192, 64


def learn_nuisance(network: Network, source: RowSource, labels: np.ndarray, device: torch.device, seed: int) -> Tensor:
    """The directions for `whiten`, from a sample of the rows whose label is not negative."""
    rng = np.random.default_rng(seed)
    groups = [rng.permutation(rows)[:MAX_IMAGES_EACH] for label, rows in rows_by_label(labels).items() if label >= 0]
    sample = np.concatenate([groups[person] for person in rng.permutation(len(groups))])[:MAX_IMAGES]
    vectors = embed_in_training(network, source, sample, device, "Whitening", coarse=True)
    torch.manual_seed(seed)
    return nuisance_directions(torch.from_numpy(vectors), torch.from_numpy(numbered_from_zero(labels[sample])))
