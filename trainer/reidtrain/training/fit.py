"""A whole run: check, train, store the model, score it and calibrate it."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from torch import nn

from reidprep.cache.reader import Cache
from reidprep.support.devices import DeviceName
from reidprep.support.errors import UserError
from reidprep.support.files import AnyPath, as_path, as_paths
from reidtrain.batches.joined import JoinedRows
from reidtrain.recipes.schema import Recipe
from reidtrain.runs.folder import Run, latest_folder, new_folder
from reidtrain.runs.model_file import save_model
from reidtrain.training.beginning import choose_recipe, first_network, images_seen
from reidtrain.training.ending import score_run
from reidtrain.training.losses import Loss, loss_terms
from reidtrain.training.nuisance import learn_nuisance
from reidtrain.training.objective import Objective
from reidtrain.training.processes import Processes, joined_processes
from reidtrain.training.rows import LabelledRows
from reidtrain.training.running import train
from reidtrain.training.teacher import teach


def fit(
    cache: AnyPath | Iterable[AnyPath],
    recipe: AnyPath | None = None,
    *,
    out: AnyPath | None = None,
    resume: bool = False,
    device: DeviceName = None,
    network: nn.Module | None = None,
    losses: Mapping[str, Loss] | None = None,
    **settings: Any,
) -> Run:
    """Train a model, score its last epoch on each cache's test people, and calibrate its verdicts.

    Args:
        cache: A cache, or several. Their people are kept apart.
        recipe: "default", "vit", "fast", "compact", "paper" or a YAML file. By default, that of the run that is
            resumed or fine-tuned, or else "default".
        out: The run folder. By default, a new one under `runs/`.
        resume: Carry on with the run in `out`, or with the cache's latest under `runs/`.
        device: Such as "cpu" or "cuda:1". By default, a GPU that works, or else the CPU.
        network: Your own module in place of the paper's, which is trained in place. It takes a batch with the fields
            `images`, `masks`, `edges` and `boxes`, and returns an N x D tensor, or a list or dict of them.
        losses: Further terms by name, each a callable of (embeddings, labels).
        settings: Changes to the recipe, such as `epochs=5`, `init="runs/market"`, `teacher="runs/vit"` or
            `model={"efem": False}`.

    Returns:
        The run, with its `folder`, `metrics` and `history()`.

    Example:
        >>> run = fit("data/mine.h5", recipe="compact", epochs=5, losses={"circle": CircleLoss()})
        >>> run.metrics["mAP"]
    """
    paths = as_paths(cache, "cache")
    if not paths:
        raise UserError("fit needs at least one cache.")
    if not isinstance(losses, Mapping | None):
        raise UserError('losses must be a dict of names, such as {"circle": CircleLoss()}.')
    folder = None if out is None else as_path(out, "out")
    if resume and folder is None:
        folder = latest_folder(paths[0])
    chosen = choose_recipe(recipe, settings, folder if resume else None, has_own_network=network is not None)
    with ExitStack() as stack:
        caches = [stack.enter_context(Cache(path)) for path in paths]
        return fit_recipe(caches, chosen, folder, resume, device, network, losses)


def fit_recipe(
    caches: list[Cache],
    recipe: Recipe,
    out: Path | None,
    resume: bool,
    device: DeviceName = None,
    own_network: nn.Module | None = None,
    own_losses: Mapping[str, Loss] | None = None,
) -> Run:
    """`fit`, once the caches are open and the recipe is settled. Every process but the leader returns early."""
    source = JoinedRows(caches)
    rows = LabelledRows(source, recipe.validation_share)
    with ExitStack() as until_scored:
        until_scored.enter_context(torch.random.fork_rng(devices=[]))  # the host's seed is not ours to change
        with joined_processes(device) as processes:
            run = Run(processes.from_leader((out or new_folder(caches[0].path)) if processes.leads else Path()))
            origin = _origin(caches, processes, own_network, own_losses)
            if processes.leads:
                until_scored.enter_context(run.held())
                run.check(recipe, origin, resume)
            is_trained = processes.from_leader(run.model_file.exists())
            if not is_trained:
                network = first_network(recipe, caches[0], own_network, resuming=run.state_file.exists())
                terms = loss_terms(recipe.loss, network.widths, rows.people, own_losses)
                if recipe.teacher:
                    terms.append(teach(network, recipe, caches, processes.device))
                objective = Objective(network, terms)
                train(objective, rows, recipe, run, origin, processes)
        if not processes.leads:
            return run
        if not is_trained:
            labels = rows.labels(recipe.epochs - 1)
            nuisance = learn_nuisance(network, source, labels, processes.device, recipe.seed) if recipe.whiten else None
            save_model(run, network, nuisance, images_seen(source, recipe), caches[0], source.storage_size)
        score_run(run, caches, recipe, processes.device, own_network)
    return run


def _origin(
    caches: list[Cache], processes: Processes, own_network: nn.Module | None, own_losses: Mapping[str, Loss] | None
) -> dict[str, Any]:
    """What must be the same, besides the recipe, for a run to be resumed. The names are only ever compared."""
    origin: dict[str, Any] = {
        "cache contents": " ".join(cache.content_id[:16] for cache in caches),
        "processes": processes.count,
    }
    if own_network is not None:
        origin["network passed from Python"] = type(own_network).__name__
    if own_losses:
        origin["losses passed from Python"] = [str(name) for name in own_losses]
    return origin
