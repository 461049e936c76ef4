"""Person re-identification: train on a cache, then embed, search and evaluate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reidprep.errors import UserError
    from reidtrain.inference.embedder import Embedder
    from reidtrain.retrieval.metrics import Metrics, evaluate

__all__ = ["Embedder", "Metrics", "UserError", "evaluate"]

_HOMES = {
    "Embedder": "reidtrain.inference.embedder",
    "Metrics": "reidtrain.retrieval.metrics",
    "UserError": "reidprep.errors",
    "evaluate": "reidtrain.retrieval.metrics",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `reidtrain --help` does not wait for torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'reidtrain' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
