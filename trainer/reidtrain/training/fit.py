"""A whole run: check, train, store the model, score it and calibrate it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import torch

from reidprep.cache.reader import Cache
from reidprep.console import say
from reidprep.devices import DeviceName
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
from reidtrain.training.processes import joined_processes

FREE_IN_FINE_TUNING = {"pretrained", "backbone_weights", "size", "dropout", "drop_path", "patch_share"}


def fit(
    cache: Cache, recipe: Recipe, out: Path | None, resume: bool = False, device: DeviceName = None
) -> dict[str, float] | None:
    """The last epoch's scores; None if the cache has no test rows, and in every process but the first."""
    if (people := len(np.unique(cache.train["person_ids"]))) < 2:
        raise UserError(f"Training needs at least 2 people, and {cache.path} has {people} in its train split.")
    with ExitStack() as until_scored:
        with joined_processes(device) as processes:
            run = Run(processes.from_leader((out or new_folder(cache.path)) if processes.leads else Path()))
            origin = {"cache contents": cache.content_id[:16], "processes": processes.count}
            if processes.leads:
                until_scored.enter_context(_holding(run))
                run.check(recipe, origin, resume)
            network = None
            if not processes.from_leader(run.model.exists()):
                network = _first_network(recipe, resuming=run.state.exists())
                with _training_on_gpu(recipe):
                    trainer = Trainer(network, cache.train, recipe, run, processes)
                    if processes.leads:
                        run.begin(recipe, origin)
                        say(f"Training on {len(cache.train):,} images of {people:,} people, into {run.folder}")
                    trainer.train()
                del trainer  # and with it the optimiser's memory
        if not processes.leads:
            return None
        if network:
            nuisance = learn_nuisance(network, cache.train, processes.device, recipe.seed) if recipe.whiten else None
            save_model(run, network, nuisance, cache)
        return _score(run, cache, processes.device)


@contextmanager
def _training_on_gpu(recipe: Recipe) -> Iterator[None]:
    """Let cuDNN search for its fastest kernels meanwhile, and say what to lower if memory runs out."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        yield
    except torch.OutOfMemoryError:
        people = recipe.batches.people
        raise UserError(
            f"The device ran out of memory for a batch of {people * recipe.batches.images} images. Start a new run "
            f"with --set batches.people={max(2, people // 2)}, or with a smaller model.size."
        ) from None
    finally:
        torch.backends.cudnn.benchmark = before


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
    network = Network(recipe.model, pretrained=not resuming and not recipe.init)
    if recipe.init and not resuming:
        earlier = Model(recipe.init, "cpu")
        shape_before = earlier.recipe.model_dump(exclude=FREE_IN_FINE_TUNING)
        shape_now = recipe.model.model_dump(exclude=FREE_IN_FINE_TUNING)
        if changes := list(differences(shape_before, shape_now, (f"in {recipe.init}", "now"))):
            raise UserError(f"Fine-tuning keeps the network's shape. Undo this:{bullets(changes)}")
        try:
            network.load_state_dict(earlier.network.state_dict())
        except RuntimeError:
            size = list(earlier.recipe.size)
            raise UserError(f"The backbone in {recipe.init} is tied to its size. Keep model.size at {size}.") from None
    return network


def _score(run: Run, cache: Cache, device: torch.device) -> dict[str, float] | None:
    if not len(cache.query):
        say(f"{cache.path} has no query and gallery images, so the model is neither scored nor calibrated.")
        return None
    if not run.metrics.exists():
        model = Model(run.folder, device)
        held_out = HeldOut.embed(model, cache)
        try:
            say(str(store_calibration(model, cache, held_out)))
        except UserError as too_few_people:
            say(str(too_few_people))
        write_json(run.metrics, held_out.score().as_dict())
    return read_json(run.metrics)
