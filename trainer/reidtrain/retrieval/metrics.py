"""CMC, mAP and mINP by the Market-1501 protocol."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from reidprep.support.arrays import rows_by_label
from reidprep.support.errors import UserError
from reidtrain.retrieval.intervals import Interval, intervals
from reidtrain.retrieval.similarity import as_array, similarity_rows, unit_rows

CMC_RANKS = 50
RANKS = {"rank1": 1, "rank5": 5, "rank10": 10}
SCORE_NAMES = {"rank1": "Rank-1", "rank5": "Rank-5", "rank10": "Rank-10", "mAP": "mAP", "mINP": "mINP"}


@dataclass(frozen=True, eq=False)
class Metrics:
    """Scores as fractions, over the queries that have both a right and a wrong image to choose from.

    Attributes:
        cmc: `cmc[k - 1]` is Rank-k, the share of queries with a right image among their first k.
        mean_ap: The mean of the queries' average precisions.
        mean_inp: The mean of the precisions at each query's last right image.
        skipped: How many queries could not be scored.
        average_precisions: For each query; NaN where it was skipped, as in the next two.
        last_precisions: Each query's precision at its last right image.
        first_ranks: Of each query's best right image, from 1.
        people: Each query's person.
        most_wrong: The most wrong images that any query had to choose from.
    """

    cmc: np.ndarray = field(repr=False)
    mean_ap: float
    mean_inp: float
    skipped: int
    average_precisions: np.ndarray = field(repr=False)
    last_precisions: np.ndarray = field(repr=False)
    first_ranks: np.ndarray = field(repr=False)
    people: np.ndarray = field(repr=False)
    most_wrong: int = field(repr=False)

    @property
    def scored(self) -> np.ndarray:
        """For each query, whether it counts."""
        return ~np.isnan(self.first_ranks)

    def by_query(self) -> dict[str, np.ndarray]:
        """Each score of each query that counts. Rank-k is left out if no query had k wrong images to put first."""
        ranks = {name: self.first_ranks <= rank for name, rank in RANKS.items() if rank <= self.most_wrong}
        columns = ranks | {"mAP": self.average_precisions, "mINP": self.last_precisions}
        return {name: column[self.scored].astype(float) for name, column in columns.items()}

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """A 95% interval for each score, resampled over people."""
        columns = self.by_query()
        return dict(zip(columns, intervals(np.stack([*columns.values()], 1), self.people[self.scored]), strict=True))

    def as_dict(self) -> dict[str, Any]:
        """What `metrics.json` holds. A score that could not have fallen short is None."""
        columns = self.by_query()
        return {
            **{name: float(columns[name].mean()) if name in columns else None for name in SCORE_NAMES},
            "queries": len(self.first_ranks),
            "skipped_queries": self.skipped,
            "people": len(np.unique(self.people[self.scored])),
            "intervals": {name: list(interval) for name, interval in self.intervals.items()},
        }


def evaluate(
    query: Any,
    gallery: Any,
    query_ids: Any,
    gallery_ids: Any,
    query_cameras: Any = None,
    gallery_cameras: Any = None,
    rerank: bool = False,
) -> Metrics:
    """Rank the gallery for each query by cosine similarity, and score the rankings.

    Gallery images of the query's person on the query's camera are left out; without cameras, none are. A query with
    no right image left, or no wrong one, is skipped. A tie between a right and a wrong image counts as wrong.

    Args:
        query: Q x D embeddings, as an array or a tensor. `gallery` is G x D.
        query_ids: Q people, as numbers or as names. `gallery_ids` has G, and the cameras are alike.
        rerank: Apply k-reciprocal re-ranking first.
    """
    query, gallery = unit_rows(query, "query"), unit_rows(gallery, "gallery")
    if query.shape[1] != gallery.shape[1]:
        raise UserError(f"query has {query.shape[1]} columns, and gallery has {gallery.shape[1]}.")
    if query_cameras is None and gallery_cameras is None:
        query_cameras, gallery_cameras = np.zeros(len(query)), np.ones(len(gallery))
    query_ids, query_cameras = _labels(len(query), query_ids=query_ids, query_cameras=query_cameras)
    gallery_ids, gallery_cameras = _labels(len(gallery), gallery_ids=gallery_ids, gallery_cameras=gallery_cameras)

    for ours, theirs in ((query_ids, gallery_ids), (query_cameras, gallery_cameras)):
        if (ours.dtype.kind == "U") != (theirs.dtype.kind == "U"):
            raise UserError("Query and gallery labels must both be numbers or both be names.")

    if rerank:
        from reidtrain.retrieval.rerank import reranked_rows  # scipy is slow to import

    rows_of = rows_by_label(gallery_ids)
    if len(rows_of) == 1:
        raise UserError("The gallery holds only one person, so no answer could be wrong and there is no score to give.")
    results = np.full((len(query), 3), np.nan)
    most_wrong = 0
    for index, scores in enumerate((reranked_rows if rerank else similarity_rows)(query, gallery)):
        own = rows_of.get(query_ids[index].item())
        if own is None:
            continue
        from_other_cameras = own[gallery_cameras[own] != query_cameras[index]]
        if len(from_other_cameras):
            matches = scores[from_other_cameras]
            scores[own] = -np.inf
            results[index] = _score(matches, scores)
            most_wrong = max(most_wrong, len(gallery) - len(own))

    precisions, last_precisions, first_ranks = results.T
    scored = ~np.isnan(first_ranks)
    if not scored.any():
        raise UserError("No query has a match: its person is not in the gallery, or only on the same camera.")
    return Metrics(
        cmc=(first_ranks[scored, None] <= np.arange(1, CMC_RANKS + 1)).mean(0),
        mean_ap=float(precisions[scored].mean()),
        mean_inp=float(last_precisions[scored].mean()),
        skipped=int((~scored).sum()),
        average_precisions=precisions,
        last_precisions=last_precisions,
        first_ranks=first_ranks,
        people=query_ids,
        most_wrong=most_wrong,
    )


def _score(matches: np.ndarray, others: np.ndarray) -> tuple[float, float, int]:
    """One query's AP, INP and first rank, from the similarities of its matches and of the wrong images.

    Only the wrong images ahead of the worst match need sorting, and a good model leaves few there.
    """
    matches.sort()  # so the worst comes first, here and below
    rivals = others.compress(others >= matches[0])
    rivals.sort()
    rivals_ahead = len(rivals) - rivals.searchsorted(matches)
    hits_so_far = np.arange(len(matches), 0, -1)
    ranks = hits_so_far + rivals_ahead
    precisions = hits_so_far / ranks
    return precisions.sum() / len(precisions), precisions[0], ranks[-1]


def _labels(count: int, **columns: Any) -> list[np.ndarray]:
    arrays = {name: as_array(column) for name, column in columns.items()}
    for name, array in arrays.items():
        if array.shape != (count,):
            raise UserError(f"{name} must hold {count} labels, one for each embedding, and is {array.shape}.")
    return [array.astype(str) if array.dtype == object else array for array in arrays.values()]
