"""What follows training: scoring the stored model on each cache, and calibrating it on the first that allows it."""

from typing import Any

import torch
from torch import nn

from reidprep.cache.reader import Cache
from reidprep.support.console import say, warn
from reidprep.support.errors import UserError
from reidprep.support.files import write_json
from reidprep.support.hdf5 import DamagedFile
from reidtrain.inference.calibration import store_calibration
from reidtrain.inference.model import Model
from reidtrain.inference.scoring import HeldOut
from reidtrain.recipes.schema import Recipe
from reidtrain.runs.folder import Run


def score_run(run: Run, caches: list[Cache], recipe: Recipe, device: torch.device, own: nn.Module | None) -> None:
    """Write `metrics.json` if it is not there yet. A cache that cannot be scored is passed over, with the reason."""
    if "intervals" in run.metrics:
        return
    model = Model(run, device, network=own)
    by_cache = {}
    for cache in caches:
        if scores := _scores(model, cache, calibrate=not run.calibration_file.exists()):
            by_cache[str(cache.path)] = scores | _before_tuning(recipe, cache, device, own)
    if by_cache:
        first = next(iter(by_cache.values()))
        write_json(run.metrics_file, first | ({"caches": by_cache} if len(caches) > 1 else {}))


def _scores(model: Model, cache: Cache, calibrate: bool) -> dict[str, Any] | None:
    try:
        held_out = HeldOut.embed(model, cache)
        scores = held_out.score().as_dict()
    except DamagedFile:
        raise
    except UserError as cannot_score:
        warn(f"{model.run.folder} is not scored on {cache.path}. {cannot_score}")
        return None
    if calibrate:
        try:
            say(str(store_calibration(model, cache, held_out)))
        except UserError as too_few_people:
            warn(str(too_few_people))
    return scores


def _before_tuning(recipe: Recipe, cache: Cache, device: torch.device, own: nn.Module | None) -> dict[str, Any]:
    if not recipe.init:
        return {}
    try:
        earlier = Model(recipe.init, device, network=own)
    except UserError as gone:
        warn(f"There is no score from before tuning. {gone}")
        return {}
    scores = _scores(earlier, cache, calibrate=False)
    return {"before": scores} if scores else {}
