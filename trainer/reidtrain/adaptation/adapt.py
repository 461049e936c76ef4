"""A whole run of adapting: check the groups, train on them, and store the model with a page of what it found."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from reidprep.cache.reader import Cache
from reidprep.support.console import say
from reidprep.support.devices import DeviceName, announce_device
from reidprep.support.errors import UserError
from reidprep.support.files import AnyPath, as_path
from reidprep.support.validation import merge
from reidtrain.adaptation.rows import FoundRows
from reidtrain.adaptation.site import Site
from reidtrain.batches.loader import Loader
from reidtrain.inference.calibration import carry_calibration_over
from reidtrain.inference.model import Model
from reidtrain.network.base import is_on_a_transformer
from reidtrain.network.inputs import to_inputs
from reidtrain.recipes import changed
from reidtrain.recipes.schema import Recipe
from reidtrain.reports.groups import write_groups_page
from reidtrain.runs.folder import Run, latest_folder, new_folder
from reidtrain.runs.model_file import Seen, save_model, short_hashes
from reidtrain.training.ending import score_run
from reidtrain.training.losses import Triplet
from reidtrain.training.nuisance import learn_nuisance
from reidtrain.training.objective import Objective
from reidtrain.training.processes import Processes
from reidtrain.training.running import train

# What adapting changes in the model's own recipe. Its rates follow from that recipe's, which suit its backbone.
CHANGES = {
    "epochs": 10,
    "seed": 0,
    "teacher": None,
    "validation_share": 0,
    "batches": {"people": 16, "images": 2, "per_epoch": None},
    "augment": {"shift": 0.2, "jitter": 0.3, "swap_background": 0.9},
    "optimiser": {"warmup_epochs": 0.5},
}
ENOUGH_GROUPS = 120  # with fewer, the model moves only part of the way to what it learnt
LEAST_TRUST_TO_WHITEN = 0.5  # a model that stays nearer to its old weights keeps their whitening
TRANSFORMER_SLOWING = 4  # at its own rate, a few hundred images make it forget what it knew about other people
NORM_BATCHES, NORM_BATCH_SIZE = 4, 64
MODEL_ADAPTED = "model adapted"


def adapt(
    model: AnyPath,
    cache: AnyPath,
    *,
    out: AnyPath | None = None,
    resume: bool = False,
    device: DeviceName = None,
    network: nn.Module | None = None,
    **settings: Any,
) -> Run:
    """Fit a model to new cameras from a cache's train rows, without reading their person labels.

    If the groups that it finds cannot be trusted, it raises `UserError` and writes no model.

    Args:
        model: The run folder of the model to start from, or "bundled".
        cache: A cache whose rows name at least two cameras, which saw some of the same people.
        out: The new run folder. By default, a new one under `runs/`.
        resume: Carry on with the run in `out`, or with the cache's latest under `runs/`.
        device: Such as "cpu" or "cuda:1". By default, a GPU that works, or else the CPU.
        network: The network again, if the model was trained with one of your own.
        settings: Changes to the recipe, such as `epochs=12` or `seed=1`.

    Example:
        >>> run = adapt("bundled", "data/site.h5", out="runs/site")
        >>> embed = Embedder.load(run)
    """
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UserError("adapt runs in one process. Start it without torchrun.")
    model, path = as_path(model, "model"), as_path(cache, "cache")
    folder = None if out is None else as_path(out, "out")
    if resume and folder is None:
        folder = latest_folder(path)
    with Cache(path) as opened, torch.random.fork_rng(devices=[]):  # the host's seed is not ours to change
        site = Site(opened)
        earlier = Model(model, announce_device(device), network=network)
        earlier.check(opened)
        recipe = _recipe(earlier, model, settings, folder if resume else None)
        origin = {"cache contents": opened.content_id[:16], MODEL_ADAPTED: earlier.fingerprint[:16]}
        run = Run(folder or new_folder(path))
        with run.held():
            run.check(recipe, origin, resume)
            if not run.model_file.exists():
                _adapt(earlier, site, opened, recipe, run, origin)
            run.state_file.unlink(missing_ok=True)  # it holds the embeddings of the site's people
            if len(opened.query):
                score_run(run, [opened], recipe, earlier.device, network)
            if not run.calibration_file.exists():
                carry_calibration_over(earlier, run, path.name)
    return run


def _recipe(earlier: Model, name: Path, settings: dict[str, Any], to_resume: Path | None) -> Recipe:
    if fixed := settings.keys() & {"init", "teacher", "validation_share"}:
        raise UserError(f"adapt cannot change the setting '{min(fixed)}'.")
    if to_resume and Run(to_resume).recipe_file.exists():
        return changed(Run(to_resume).read_recipe(), settings)
    if not earlier.run.recipe_file.exists():
        raise UserError(f"adapt takes its rates from {earlier.run.recipe_file}, which is missing. Copy the whole run.")
    trained_with = earlier.run.read_recipe()
    rate = trained_with.optimiser.backbone_rate
    is_lowered_already = MODEL_ADAPTED in earlier.run.origin
    if is_on_a_transformer(earlier.network) and not is_lowered_already:
        rate /= TRANSFORMER_SLOWING
    changes = merge(CHANGES, {"init": str(name), "optimiser": {"backbone_rate": rate}})
    return changed(trained_with, merge(changes, settings))


def _adapt(model: Model, site: Site, cache: Cache, recipe: Recipe, run: Run, origin: dict[str, Any]) -> None:
    """Train `model`'s network in place, and store it in `run`."""
    network = model.network
    before = {name: value.clone() for name, value in network.state_dict().items() if value.is_floating_point()}
    torch.manual_seed(recipe.seed)
    _measure_norms_afresh(model, site)
    rows = FoundRows(site, model, recipe)
    say(f"{len(site):,} images gave {rows.first_groups:,} groups that more than one camera saw.")
    objective = Objective(network, [rows.term, Triplet(recipe.loss)])
    train(objective, rows, recipe, run, origin, Processes(model.device))

    trust = min(1, rows.first_groups / ENOUGH_GROUPS)
    weights = network.state_dict()
    for name, value in before.items():
        weights[name].lerp_(value, 1 - trust)
    labels = rows.labels(recipe.epochs - 1)
    nuisance = model.nuisance
    if trust >= LEAST_TRUST_TO_WHITEN and recipe.whiten:
        nuisance = learn_nuisance(network, site, labels, model.device, recipe.seed)
    write_groups_page(site, labels, rows.pairs, run.groups_file)
    hashes = short_hashes(site.hashes)
    save_model(run, network, nuisance, model.seen.joined(Seen(hashes, hashes)), cache, cache.storage_size)


@torch.no_grad()
def _measure_norms_afresh(model: Model, site: Site) -> None:
    """Give each batch norm the site's statistics, which makes the first groups much better."""
    norms = [module for module in model.network.modules() if isinstance(module, nn.modules.batchnorm._BatchNorm)]
    momenta = [norm.momentum for norm in norms]
    sample = np.random.default_rng(0).permutation(len(site))[: NORM_BATCHES * NORM_BATCH_SIZE]
    batches = np.array_split(sample, max(1, len(sample) // NORM_BATCH_SIZE))
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None  # a plain mean over the batches
    model.network.train()
    for batch in Loader(site, model.device).batches(batches):
        model.network.embed(to_inputs(batch, model.recipe.size))
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.momentum = momentum
