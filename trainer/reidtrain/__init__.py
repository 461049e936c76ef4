"""Person re-identification: train on a cache, then embed, search and evaluate.

`recipes` say how `training` feeds `batches` to a `network` on its `backbones`, and the result is kept in `runs`.
`inference` puts a run to work, `galleries` and `retrieval` search with it, and `reports` show the outcome.
"""

from typing import TYPE_CHECKING

from reidprep.support.errors import UserError
from reidprep.support.exports import lazy_exports

if TYPE_CHECKING:
    from reidtrain.adaptation.adapt import adapt
    from reidtrain.batches.dataset import CacheDataset
    from reidtrain.batches.sampler import IdentitySampler
    from reidtrain.exporting.export import export
    from reidtrain.galleries.search import search
    from reidtrain.inference.calibration import calibrate
    from reidtrain.inference.comparison import compare
    from reidtrain.inference.embedder import Embedder
    from reidtrain.network.inputs import Inputs
    from reidtrain.retrieval.metrics import Metrics, evaluate
    from reidtrain.runs.folder import Run
    from reidtrain.training.fit import fit

__all__ = [
    "CacheDataset",
    "Embedder",
    "IdentitySampler",
    "Inputs",
    "Metrics",
    "Run",
    "UserError",
    "adapt",
    "calibrate",
    "compare",
    "evaluate",
    "export",
    "fit",
    "search",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "CacheDataset": "reidtrain.batches.dataset",
        "Embedder": "reidtrain.inference.embedder",
        "IdentitySampler": "reidtrain.batches.sampler",
        "Inputs": "reidtrain.network.inputs",
        "Metrics": "reidtrain.retrieval.metrics",
        "Run": "reidtrain.runs.folder",
        "adapt": "reidtrain.adaptation.adapt",
        "calibrate": "reidtrain.inference.calibration",
        "compare": "reidtrain.inference.comparison",
        "evaluate": "reidtrain.retrieval.metrics",
        "export": "reidtrain.exporting.export",
        "fit": "reidtrain.training.fit",
        "search": "reidtrain.galleries.search",
    },
)
