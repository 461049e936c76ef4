"""The page that `reidtrain report` writes."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from reidprep.cache.reader import Cache
from reidprep.cache.summary import facts
from reidprep.support.arrays import evenly_spaced
from reidprep.support.pages import write_page
from reidtrain.inference.calibration import load_calibration
from reidtrain.inference.model import Model
from reidtrain.inference.scoring import HeldOut, interval_text
from reidtrain.reports.activations import activation_maps
from reidtrain.reports.charts import Chart, line_chart
from reidtrain.retrieval.intervals import intervals
from reidtrain.retrieval.metrics import SCORE_NAMES, Metrics
from reidtrain.retrieval.similarity import top
from reidtrain.runs.folder import loss_columns

QUERIES_SHOWN, MATCHES_SHOWN, MAPS_SHOWN, RANKS_PLOTTED = 6, 10, 12, 20


def write_report(model: Model, cache: Cache, out: Path) -> None:
    """Score `model` on `cache`, and show the scores, curves, ranked lists and activation maps."""
    held_out = HeldOut.embed(model, cache)
    metrics = held_out.score()
    scored = np.flatnonzero(metrics.scored)
    worst_first = scored[np.argsort(metrics.average_precisions[scored], kind="stable")]
    recipe = model.run.read_recipe() if model.run.recipe_file.exists() else model.recipe
    write_page(
        out,
        "reidtrain",
        "report.html",
        title=f"{model.run.folder.absolute().name} on {cache.path.name}",
        scores=metrics.as_dict(),
        score_names=SCORE_NAMES,
        interval_text=interval_text,
        has_cameras=cache.has_cameras,
        calibration=load_calibration(model),
        charts=_charts(model, metrics),
        typical=_ranked_lists(cache, held_out, metrics, scored[evenly_spaced(len(scored), QUERIES_SHOWN)]),
        worst=_ranked_lists(cache, held_out, metrics, worst_first[:QUERIES_SHOWN]),
        activations=activation_maps(model, cache.query.rows(evenly_spaced(len(cache.query), MAPS_SHOWN))),
        cameras=_by_camera(cache.query["camera_names"][scored], metrics, scored),
        recipe=_flattened(recipe.model_dump(mode="json")),
        provenance=[("model", model.fingerprint), ("trained on", model.provenance["dataset"]), *facts(cache)],
    )


def _charts(model: Model, metrics: Metrics) -> Iterator[Chart]:
    if history := model.run.history():
        losses = {name: [row[name] for row in history] for name in loss_columns(history[0])}
        yield line_chart("Training loss", "epoch", losses)
        if "validation_mAP" in history[0]:
            curve = [100 * row["validation_mAP"] for row in history]
            yield line_chart("Validation", "epoch", {"mAP of the training people held out": curve})
    found = (100 * metrics.cmc[: min(RANKS_PLOTTED, metrics.most_wrong)]).tolist()
    yield line_chart("CMC", "rank", {"% of queries matched by this rank": found})


def _ranked_lists(cache: Cache, held_out: HeldOut, metrics: Metrics, queries: np.ndarray) -> Iterator[dict[str, Any]]:
    query, gallery = held_out.query, held_out.gallery
    query_paths, gallery_paths = cache.query["paths"], cache.gallery["paths"]
    for index in queries:
        right = gallery.people == query.people[index]
        counted = np.flatnonzero(~right | (gallery.views != query.views[index]))
        similarities = gallery.vectors @ query.vectors[index]
        best = counted[top(similarities[counted], MATCHES_SHOWN)]
        pictures = cache.gallery.rows(best).images
        yield {
            "path": query_paths[index],
            "pixels": cache.query.rows([index]).images[0],
            "precision": metrics.average_precisions[index],
            "first_rank": int(metrics.first_ranks[index]),
            "matches": zip(pictures, gallery_paths[best], similarities[best], right[best], strict=True),
        }


def _by_camera(cameras: np.ndarray, metrics: Metrics, scored: np.ndarray) -> list[list[str]]:
    rows = [["query camera", "queries", "Rank-1", "mAP"]]
    for camera in sorted(set(cameras), key=lambda name: (len(name), name)):
        own = scored[cameras == camera]
        scores = np.stack([metrics.first_ranks[own] == 1, metrics.average_precisions[own]], 1)
        ranges = intervals(scores, metrics.people[own])
        cells = [f"{mean:.1%} ({interval_text(ends)})" for mean, ends in zip(scores.mean(0), ranges, strict=True)]
        rows.append([camera, f"{len(own):,}", *cells])
    return rows


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        yield from _flattened(value, f"{key}.") if isinstance(value, Mapping) else [(prefix + key, value)]
