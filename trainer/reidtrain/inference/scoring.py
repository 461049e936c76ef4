"""A model's embeddings of a cache's test rows, and their scores."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from reidprep.cache.format import MAX_TRAINED_SHARE
from reidprep.cache.reader import Cache
from reidprep.support.console import say, table, warn
from reidprep.support.errors import UserError, bullets
from reidtrain.inference.model import Model
from reidtrain.retrieval.calibrate import Labelled
from reidtrain.retrieval.metrics import SCORE_NAMES, Metrics, evaluate


@dataclass(frozen=True)
class HeldOut:
    """A cache's query and gallery rows, as one model sees them."""

    query: Labelled
    gallery: Labelled

    @staticmethod
    def check(model: Model, cache: Cache) -> None:
        """Refuse unless `cache` has test rows that `model` can read and was not trained on."""
        model.check(cache)
        if not len(cache.query):
            raise UserError(f"{cache.path} has no query and gallery images to score a model on.")
        _refuse_training_images(model, cache)

    @classmethod
    def embed(cls, model: Model, cache: Cache) -> Self:
        """Check the test rows, and embed them."""
        cls.check(model, cache)
        views = "camera_ids"
        if not cache.has_cameras:
            say("There are no cameras, so only the query image itself is left out of its ranking.")
            views = "image_hashes"
        query, gallery = (
            Labelled(model.embed_splits(split), split["person_ids"], split[views])
            for split in (cache.query, cache.gallery)
        )
        return cls(query, gallery)

    def score(self, rerank: bool = False) -> Metrics:
        """Rank the gallery for each query."""
        query, gallery = self.query, self.gallery
        return evaluate(
            query.vectors, gallery.vectors, query.people, gallery.people, query.views, gallery.views, rerank
        )


def score_table(scores: dict[str, Any]) -> str:
    """What `metrics.json` holds, for a terminal."""
    if "caches" in scores:
        return "\n\n".join(f"{cache}\n{score_table(own)}" for cache, own in scores["caches"].items())
    rows = [["", *SCORE_NAMES.values()]]
    versions = {"before tuning": scores["before"], "after tuning": scores} if "before" in scores else {"score": scores}
    for name, version in versions.items():
        values = ["-" if version[key] is None else f"{version[key]:.2%}" for key in SCORE_NAMES]
        rows.append([name, *values])
        rows.append(["  95% interval", *(interval_text(version["intervals"].get(key)) for key in SCORE_NAMES)])
    lines = [
        table(rows),
        f"The intervals are resampled over the {scores['people']:,} people of {scores['queries']:,} queries.",
    ]
    if scores["skipped_queries"]:
        lines.append(f"{scores['skipped_queries']:,} of {scores['queries']:,} queries had no match, and were skipped.")
    if "-" in values:
        lines.append("A dash stands where the gallery has too few wrong images for a query to fail.")
    return "\n".join(lines)


def interval_text(interval: tuple[float, float] | None) -> str:
    """Such as `66.4 to 100.0`, in points."""
    return "" if interval is None else f"{100 * interval[0]:.1f} to {100 * interval[1]:.1f}"


def _refuse_training_images(model: Model, cache: Cache) -> None:
    splits = cache.query, cache.gallery
    paths = np.concatenate([split["paths"] for split in splits])
    seen = paths[model.was_trained_on(np.concatenate([split["image_hashes"] for split in splits]))]
    overlap = f"{model.name} was trained on {len(seen):,} of the {len(paths):,} test images in {cache.path}"
    if len(seen) > MAX_TRAINED_SHARE * len(paths):
        raise UserError(f"{overlap}, so its scores there would mean nothing. Use other people:{bullets(seen, 5)}")
    if len(seen):
        warn(f"{overlap}:{bullets(seen, 5)}")
