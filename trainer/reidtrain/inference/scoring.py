"""A model's embeddings of a cache's test rows, and their scores."""

from dataclasses import dataclass
from typing import Self

from reidprep.cache.reader import Cache
from reidprep.console import say, table
from reidprep.errors import UserError
from reidtrain.inference.model import Model
from reidtrain.retrieval.metrics import Metrics, evaluate
from reidtrain.retrieval.verdicts import Labelled

SCORE_NAMES = {"rank1": "Rank-1", "rank5": "Rank-5", "rank10": "Rank-10", "mAP": "mAP", "mINP": "mINP"}


@dataclass(frozen=True)
class HeldOut:
    query: Labelled
    gallery: Labelled

    @classmethod
    def embed(cls, model: Model, cache: Cache) -> Self:
        model.check(cache)
        if not len(cache.query):
            raise UserError(f"{cache.path} has no query and gallery images to score a model on.")
        cameras = "camera_ids"
        if not cache.has_cameras:
            say("There are no cameras, so only the query image itself is left out of its ranking.")
            cameras = "image_hashes"
        splits = cache.query, cache.gallery
        return cls(*(Labelled(model.embed_splits(split), split["person_ids"], split[cameras]) for split in splits))

    def score(self, rerank: bool = False) -> Metrics:
        q, g = self.query, self.gallery
        return evaluate(q.vectors, g.vectors, q.people, g.people, q.cameras, g.cameras, rerank)


def score_table(scores: dict[str, float]) -> str:
    text = table([list(SCORE_NAMES.values()), [f"{scores[key]:.2%}" for key in SCORE_NAMES]], left=())
    skipped = f"\n{scores['skipped_queries']:,} of {scores['queries']:,} queries had no match, and were skipped."
    return text + (skipped if scores["skipped_queries"] else "")
