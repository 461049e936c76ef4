"""A whole run: check, train, store the model, score it and calibrate it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from reidprep.cache.format import NO_PERSON
from reidprep.cache.reader import Cache
from reidprep.console import say, warn
from reidprep.devices import DeviceName
from reidprep.errors import UserError, bullets
from reidprep.files import locked, write_json
from reidprep.hdf5 import DamagedFile
from reidprep.validation import differences
from reidtrain.inference.calibration import store_calibration
from reidtrain.inference.model import Model, save_model, short_hashes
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
) -> dict[str, Any] | None:
    """The last epoch's scores; None if the cache has no test rows, and in every process but the first."""
    if (cache.train["person_ids"] == NO_PERSON).any():
        raise UserError(f"{cache.path} is unlabelled, and fit needs to know who is in each image.")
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
                trained_on = _training_images(cache, recipe)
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
            save_model(run, network, nuisance, trained_on, cache)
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


def _training_images(cache: Cache, recipe: Recipe) -> np.ndarray:
    """A fine-tuned model has seen the earlier model's images too."""
    hashes = short_hashes(cache.train["image_hashes"])
    if recipe.init and Run(Path(recipe.init)).model.exists():
        hashes = np.concatenate([Model(recipe.init, "cpu").trained_on, hashes])
    return hashes


def _score(run: Run, cache: Cache, device: torch.device) -> dict[str, Any] | None:
    if run.metrics.exists() and "intervals" in (stored := read_json(run.metrics)):
        return stored
    model = Model(run.folder, device)
    try:
        held_out = HeldOut.embed(model, cache)
        scores = held_out.score().as_dict()
    except DamagedFile:
        raise
    except UserError as cannot_score:
        warn(f"The model is trained, but neither scored nor calibrated. {cannot_score}")
        return None
    if not run.calibration.exists():
        try:
            say(str(store_calibration(model, cache, held_out)))
        except UserError as too_few_people:
            warn(str(too_few_people))
    write_json(run.metrics, scores)
    return scores
