"""Learning from another run's model: its embeddings as a loss term, and its backbone as a start."""

from collections.abc import Callable
from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reidprep.cache.reader import Cache
from reidprep.support.console import say
from reidtrain.backbones.transformer import Transformer
from reidtrain.inference.model import Model
from reidtrain.network.base import BuiltInNetwork, Network, joined
from reidtrain.network.inputs import resized
from reidtrain.recipes.schema import Recipe
from reidtrain.training.objective import Outputs, Term

type Answers = Callable[[Outputs], Tensor]  # the teacher's embeddings of a batch, N x D


def teach(student: Network, recipe: Recipe, caches: list[Cache], device: torch.device) -> Teacher:
    """The term of `recipe.teacher`. A new student also starts from the teacher's blocks, if they fit it."""
    assert recipe.teacher
    teacher = Model(recipe.teacher, device)
    if not recipe.init:
        _inherit_blocks(student, teacher.network)
    for cache in caches:
        teacher.check(cache)
    answers = _live_answers(teacher) if recipe.loss.live_teacher else _stored_answers(teacher, caches)
    return Teacher(answers, sum(student.widths), teacher.width, recipe.loss.teacher)


class Teacher(Term):
    """One minus the cosine between the teacher's embedding of a row and a linear map of the student's."""

    def __init__(self, answers: Answers, student_width: int, teacher_width: int, weight: float) -> None:
        super().__init__("teacher", weight)
        self.answers = answers
        self.project = nn.Linear(student_width, teacher_width)

    @override
    def forward(self, outputs: Outputs, labels: Tensor) -> Tensor:
        guesses = self.project(joined(outputs.after_necks))
        cosines = F.cosine_similarity(guesses, self.answers(outputs))
        return 1 - cosines.mean()


def _stored_answers(teacher: Model, caches: list[Cache]) -> Answers:
    """The teacher embeds each row once, unchanged, so a step costs no more than without it."""
    vectors = teacher.embed_splits(*(cache.train for cache in caches))
    stored = torch.from_numpy(vectors).to(teacher.device, torch.float16)
    return lambda outputs: stored[outputs.rows].float()


def _live_answers(teacher: Model) -> Answers:
    """The teacher embeds each batch as the student sees it, so the student never gets the same lesson twice."""
    teacher.network.compute_coarsely()

    @torch.compiler.disable
    @torch.no_grad()
    def answers(outputs: Outputs) -> Tensor:
        return teacher.embed(resized(outputs.inputs, teacher.recipe.size))

    return answers


def _inherit_blocks(student: Network, teacher: Network) -> None:
    if not (isinstance(student, BuiltInNetwork) and isinstance(teacher, BuiltInNetwork)):
        return
    ours, theirs = student.backbone, teacher.backbone
    is_same_model = student.recipe.backbone == teacher.recipe.backbone
    if is_same_model and isinstance(ours, Transformer) and isinstance(theirs, Transformer):
        say("The student starts from the teacher's blocks.")
        for block, taught in zip(ours.net.blocks, theirs.net.blocks, strict=False):
            block.load_state_dict(taught.state_dict())
