"""The last step of training: finding, on the training people, what whitening should damp."""

import numpy as np
import torch
from torch import Tensor

from reidprep.arrays import rows_by_label
from reidprep.cache.reader import Split
from reidprep.console import track
from reidprep.precision import exact_inference
from reidtrain.batches.loader import Loader, in_batches
from reidtrain.network.inputs import to_inputs
from reidtrain.network.network import Network
from reidtrain.retrieval.whitening import nuisance_directions

MAX_IMAGES, MAX_IMAGES_EACH = 8192, 64


@exact_inference()
def learn_nuisance(network: Network, split: Split, device: torch.device, seed: int) -> Tensor:
    rng, ids = np.random.default_rng(seed), split["person_ids"]
    groups = [rng.permutation(rows)[:MAX_IMAGES_EACH] for rows in rows_by_label(ids).values()]
    sample = np.concatenate([groups[person] for person in rng.permutation(len(groups))])[:MAX_IMAGES]
    indices = in_batches(sample, device)
    batches = track(Loader(split, device).batches(indices), "Whitening", len(indices))
    network.eval()
    vectors = torch.cat([network.embed(to_inputs(rows, network.recipe.size)).cpu() for rows in batches])
    torch.manual_seed(seed)
    return nuisance_directions(vectors, torch.from_numpy(np.unique(ids[sample], return_inverse=True)[1]))
