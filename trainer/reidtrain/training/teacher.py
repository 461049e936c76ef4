"""Learning from another run's model: its embeddings as a loss term, and its backbone as a start."""

from typing import override

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidprep.cache.reader import Cache
from reidprep.support.console import say
from reidtrain.backbones.transformer import Transformer
from reidtrain.inference.model import Model
from reidtrain.network.base import BuiltInNetwork, Network, joined
from reidtrain.recipes.schema import Recipe
from reidtrain.training.objective import Outputs, Term


def teach(student: Network, recipe: Recipe, caches: list[Cache], device: torch.device) -> Teacher:
    """The term of `recipe.teacher`. A new student also starts from the teacher's blocks, if they fit it."""
    assert recipe.teacher
    teacher = Model(recipe.teacher, device)
    if not recipe.init:
        _inherit_blocks(student, teacher.network)
    return Teacher(teacher, caches, sum(student.widths), recipe.loss.teacher)


class Teacher(Term):
    """One minus the cosine between the teacher's embedding of a row and a linear map of the student's.

    The teacher embeds each row once, unchanged, so a step costs no more than without it. The student sees the row
    augmented, and thereby learns to see through the changes.
    """

    targets: Tensor

    def __init__(self, teacher: Model, caches: list[Cache], student_width: int, weight: float) -> None:
        super().__init__("teacher", weight)
        for cache in caches:
            teacher.check(cache)
        vectors = teacher.embed_splits(*(cache.train for cache in caches))
        self.register_buffer("targets", torch.from_numpy(vectors.astype(np.float16)), persistent=False)
        self.project = nn.Linear(student_width, teacher.width)

    @override
    def forward(self, outputs: Outputs, labels: Tensor) -> Tensor:
        guesses = self.project(joined(outputs.after_necks))
        cosines = F.cosine_similarity(guesses, self.targets[outputs.rows].float())
        return 1 - cosines.mean()


def _inherit_blocks(student: Network, teacher: Network) -> None:
    if not (isinstance(student, BuiltInNetwork) and isinstance(teacher, BuiltInNetwork)):
        return
    ours, theirs = student.backbone, teacher.backbone
    is_same_model = student.recipe.backbone == teacher.recipe.backbone
    if is_same_model and isinstance(ours, Transformer) and isinstance(theirs, Transformer):
        say("The student starts from the teacher's blocks.")
        for block, taught in zip(ours.net.blocks, theirs.net.blocks, strict=False):
            block.load_state_dict(taught.state_dict())
