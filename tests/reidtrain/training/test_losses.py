import math

import pytest
import torch

from helpers import random_inputs, tiny_recipe
from reidtrain.network.network import Network
from reidtrain.recipes.schema import OptimiserRecipe
from reidtrain.training.losses import Objective, batch_hard_triplet
from reidtrain.training.optimiser import rate_factor

LABELS = torch.tensor([0, 0, 1, 1])


def test_equation_15_worked_out_on_paper():
    points = torch.tensor([[0.0], [2.0], [3.0], [7.0]])  # hardest positive less negative: -1, 1, 3, -1
    assert batch_hard_triplet(points, LABELS, 0.3).item() == pytest.approx((1.3 + 3.3) / 4)


def test_equations_12_to_16_against_a_plain_loop():
    recipe = tiny_recipe(name="paper")
    objective, inputs = Objective(Network(recipe.model), 3, recipe.loss).eval(), random_inputs()
    objective.classifiers[0].weight.data.normal_()
    features = objective.network(inputs)[0].detach()
    identity = triplet = 0
    for feature, label in zip(features, LABELS, strict=True):
        scores = (objective.classifiers[0].weight.detach() @ feature).exp()
        identity -= sum((0.9 * (k == label) + 0.1 / 3) * math.log(scores[k] / scores.sum()) for k in range(3)) / 4
        distances = torch.stack([(feature / feature.norm() - other / other.norm()).norm() for other in features])
        triplet += max(0, distances[label == LABELS].max() - distances[label != LABELS].min() + 0.3) / 4
    assert objective(inputs, LABELS)[0].item() == pytest.approx(float(0.3 * identity + 0.7 * triplet), abs=1e-3)


@pytest.mark.parametrize("features", [torch.ones(4, 8), torch.zeros(4, 8), 6e4 * torch.rand(4, 8)])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_identical_or_huge_embeddings_give_a_finite_loss_and_gradient(features, dtype):
    features = features.to(dtype).requires_grad_()
    loss = batch_hard_triplet(features, LABELS, 0.3)
    loss.backward()
    assert loss.isfinite() and features.grad.isfinite().all()


def test_equation_17_warms_up_then_follows_a_quarter_cosine():
    recipe = OptimiserRecipe(warmup_epochs=5, decay="quarter_cosine")
    assert [rate_factor(epoch, 80, recipe) for epoch in (1, 5, 55, 80)] == pytest.approx([0.2, 1, 0.5, 0])
