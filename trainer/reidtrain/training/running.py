"""Starting the loop, for `fit` and `adapt` alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from reidprep.support.console import say
from reidprep.support.errors import UserError
from reidtrain.recipes.schema import Recipe
from reidtrain.runs.folder import Run
from reidtrain.training.loop import Trainer
from reidtrain.training.objective import Objective
from reidtrain.training.processes import Processes
from reidtrain.training.rows import LEFT_OUT, TrainingRows


def train(
    objective: Objective, rows: TrainingRows, recipe: Recipe, run: Run, origin: dict[str, Any], processes: Processes
) -> None:
    """Train what is left of `run`. `origin` is what must be the same, besides the recipe, for it to be resumed."""
    labels = rows.labels(0)
    images, people = (labels != LEFT_OUT).sum(), labels.max() + 1
    with _watching_the_gpu(recipe):
        trainer = Trainer(objective, rows, recipe, run, processes)
        if processes.leads:
            run.begin(recipe, origin)
            say(f"Training on {images:,} images of {people:,} people, into {run.folder}")
        trainer.train()
    objective.zero_grad()


@contextmanager
def _watching_the_gpu(recipe: Recipe) -> Iterator[None]:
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
