"""CMC, mAP and mINP by the Market-1501 protocol."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from reidprep.errors import UserError
from reidtrain.retrieval.similarity import as_array, similarity_rows, unit_rows

CMC_RANKS = 50


@dataclass(frozen=True, eq=False)
class Metrics:
    """Fractions, over the queries that have a match. `cmc[k - 1]` is Rank-k."""

    cmc: np.ndarray = field(repr=False)
    mean_ap: float
    mean_inp: float
    skipped: int
    average_precisions: np.ndarray = field(repr=False)  # for each query; NaN where it was skipped
    first_ranks: np.ndarray = field(repr=False)  # of each query's best match, from 1; NaN likewise

    def as_dict(self) -> dict[str, float]:
        ranks = {f"rank{rank}": float(self.cmc[rank - 1]) for rank in (1, 5, 10)}
        counts = {"queries": len(self.first_ranks), "skipped_queries": self.skipped}
        return ranks | {"mAP": self.mean_ap, "mINP": self.mean_inp} | counts


def evaluate(
    query: Any,
    gallery: Any,
    query_ids: Any,
    gallery_ids: Any,
    query_cameras: Any = None,
    gallery_cameras: Any = None,
    rerank: bool = False,
) -> Metrics:
    """Rank the gallery for each query by cosine similarity. Takes arrays or tensors.

    Gallery images of the query's person on the query's camera are left out; without cameras, none are.
    A query with no match left is skipped. A tie between a right and a wrong image counts as wrong.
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
    scored = np.full((len(query), 3), np.nan)
    for index, scores in enumerate((reranked_rows if rerank else similarity_rows)(query, gallery)):
        own = rows_of.get(query_ids[index].item())
        if own is not None and len(matches := scores[own[gallery_cameras[own] != query_cameras[index]]]):
            scores[own] = -np.inf
            scored[index] = _score(matches, scores)

    valid = scored[~np.isnan(scored[:, 0])]
    if not len(valid):
        raise UserError("No query has a match: its person is not in the gallery, or only on the same camera.")
    cmc = (valid[:, 2:] <= np.arange(1, CMC_RANKS + 1)).mean(0)
    mean_ap, mean_inp, _ = valid.mean(0).tolist()
    return Metrics(cmc, mean_ap, mean_inp, len(query) - len(valid), scored[:, 0], scored[:, 2])


def rows_by_label(labels: np.ndarray) -> dict[Any, np.ndarray]:
    rows = defaultdict(list)
    for row, label in enumerate(labels.tolist()):
        rows[label].append(row)
    return {label: np.array(own) for label, own in rows.items()}


def _score(matches: np.ndarray, others: np.ndarray) -> tuple[float, float, int]:
    """One query's AP, INP and first rank, from the similarities of its matches and of the wrong images.

    Only the wrong images ahead of the worst match need sorting, and a good model leaves few there.
    """
    matches.sort()
    rivals = others.compress(others >= matches[0])
    rivals.sort()
    hits = np.arange(len(matches), 0, -1)
    ranks = hits + (len(rivals) - rivals.searchsorted(matches))
    return hits.dot(1 / ranks) / len(hits), hits[0] / ranks[0], ranks[-1]


def _labels(count: int, **columns: Any) -> list[np.ndarray]:
    arrays = {name: as_array(column) for name, column in columns.items()}
    for name, array in arrays.items():
        if array.shape != (count,):
            raise UserError(f"{name} must hold {count} labels, one for each embedding, and is {array.shape}.")
    return [array.astype(str) if array.dtype == object else array for array in arrays.values()]
