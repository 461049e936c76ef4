"""A whole run: check, train, store the model, score it and calibrate it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import torch

from reidprep.cache.reader import Cache
from reidprep.console import say
from reidprep.errors import UserError, bullets
from reidprep.files import locked, write_json
from reidprep.validation import differences
from reidtrain.inference.calibration import store_calibration
from reidtrain.inference.model import Model, save_model
from reidtrain.inference.scoring import HeldOut
from reidtrain.network.network import Network
from reidtrain.recipes.schema import Recipe
from reidtrain.runs import Run, new_folder, read_json
from reidtrain.training.loop import Trainer
from reidtrain.training.nuisance import learn_nuisance
from reidtrain.training.ranks import Ranks, joined_ranks

FREE_IN_FINE_TUNING = {"pretrained", "size", "dropout"}


def fit(cache: Cache, recipe: Recipe, out: Path | None, resume: bool = False) -> dict[str, float] | None:
    """The last epoch's scores; None if the cache has no test rows, and on every rank but the first."""
    if (people := len(np.unique(cache.train["person_ids"]))) < 2:
        raise UserError(f"Training needs at least 2 people, and {cache.path} has {people} in its train split.")
    with ExitStack() as until_scored:
        with joined_ranks() as ranks:
            run = Run(ranks.from_leader((out or new_folder(cache.path)) if ranks.leads else Path()))
            origin = {"cache contents": cache.content_id[:16], "processes": ranks.count}
            if ranks.leads:
                until_scored.enter_context(_holding(run))
                run.check(recipe, origin, resume)
            if not ranks.from_leader(run.model.exists()):
                network = _first_network(recipe, resuming=run.state.exists())
                if ranks.leads:
                    run.begin(recipe, origin)
                    say(f"Training on {len(cache.train):,} images of {people:,} people, into {run.folder}")
                _train(network, cache, recipe, run, ranks)
        return _score(run, cache) if ranks.leads else None


@contextmanager
def _holding(run: Run) -> Iterator[None]:
    """Keep other runs out of the folder, and leave no empty folder behind."""
    try:
        with locked(run.folder / "run", wait=False):
            yield
    except BlockingIOError:
        raise UserError(f"Another process is training in {run.folder}.") from None
    finally:
        if run.folder.is_dir() and not any(run.folder.iterdir()):
            run.folder.rmdir()


def _first_network(recipe: Recipe, resuming: bool) -> Network:
    torch.manual_seed(recipe.seed)
    needs_imagenet = recipe.model.pretrained and not resuming and not recipe.init
    network = Network(recipe.model, needs_imagenet)
    if recipe.init and not resuming:
        earlier = Model(recipe.init, "cpu")
        shapes = (model.model_dump(exclude=FREE_IN_FINE_TUNING) for model in (earlier.recipe, recipe.model))
        if changes := list(differences(next(shapes), next(shapes), (f"in {recipe.init}", "now"))):
            raise UserError(f"Fine-tuning keeps the network's shape. Undo this:{bullets(changes)}")
        network.load_state_dict(earlier.network.state_dict())
    return network


def _train(network: Network, cache: Cache, recipe: Recipe, run: Run, ranks: Ranks) -> None:
    Trainer(network, cache.train, recipe, run, ranks).train()
    if ranks.leads:
        nuisance = learn_nuisance(network, cache.train, ranks.device, recipe.seed) if recipe.whiten else None
        save_model(run, network, nuisance, cache)


def _score(run: Run, cache: Cache) -> dict[str, float] | None:
    if not len(cache.query):
        say(f"{cache.path} has no query and gallery images, so the model is neither scored nor calibrated.")
        return None
    if not run.metrics.exists():
        model = Model(run.folder)
        held_out = HeldOut.embed(model, cache)
        try:
            say(str(store_calibration(model, cache, held_out)))
        except UserError as too_few_people:
            say(str(too_few_people))
        write_json(run.metrics, held_out.score().as_dict())
    return read_json(run.metrics)
