import math

import pytest
import torch
from pytorch_metric_learning.losses import CosFaceLoss
from torch.nn import functional as F

from helpers import objective_of, random_inputs, tiny_recipe
from reidtrain.recipes.schema import OptimiserRecipe
from reidtrain.training.losses import Classifier, batch_hard_triplet
from reidtrain.training.optimiser import Optimiser, rate_factor

LABELS = torch.tensor([0, 0, 1, 1])


def test_equation_15_worked_out_on_paper():
    points = torch.tensor([[0.0], [2.0], [3.0], [7.0]])  # hardest positive less negative: -1, 1, 3, -1
    assert batch_hard_triplet(points, LABELS, 0.3).item() == pytest.approx((1.3 + 3.3) / 4)


def test_equations_12_to_16_against_a_plain_loop():
    recipe = tiny_recipe(name="paper")
    objective, inputs = objective_of(recipe, 3).eval(), random_inputs()
    objective.terms[0].classifiers[0].weight.data.normal_()
    features = objective.network(inputs)[0].detach()
    identity = triplet = 0
    for feature, label in zip(features, LABELS, strict=True):
        scores = (objective.terms[0].classifiers[0].weight.detach() @ feature).exp()
        identity -= sum((0.9 * (k == label) + 0.1 / 3) * math.log(scores[k] / scores.sum()) for k in range(3)) / 4
        distances = torch.stack([(feature / feature.norm() - other / other.norm()).norm() for other in features])
        triplet += max(0, distances[label == LABELS].max() - distances[label != LABELS].min() + 0.3) / 4
    assert objective(inputs, LABELS, torch.arange(4))[0].item() == pytest.approx(
        float(0.3 * identity + 0.7 * triplet), abs=1e-3
    )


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


def test_the_half_cosine_is_torchs():
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 10)
    for epoch in range(5, 15):
        assert rate_factor(epoch, 15, OptimiserRecipe(warmup_epochs=5)) == pytest.approx(schedule.get_last_lr()[0])
        optimiser.step()
        schedule.step()


def test_the_cosine_margin_is_cosfaces():
    classifier, features = Classifier(width=6, people=300, cosine_margin=0.2), torch.randn(4, 6)
    reference = CosFaceLoss(num_classes=300, embedding_size=6, margin=0.2, scale=3.2 * math.log(300))
    (theirs,) = reference.parameters()
    theirs.data = classifier.weight.data
    torch.testing.assert_close(F.cross_entropy(classifier(features, LABELS), LABELS), reference(features, LABELS))


def test_sgd_worked_out_on_paper_with_rates_that_fall_with_depth():
    weights = torch.nn.ParameterList(torch.ones(1) for _ in range(4))
    recipe = OptimiserRecipe(name="sgd", rate=0.1, backbone_rate=0.01, layer_decay=0.5, frozen_layers=1, weight_decay=0)
    optimiser = Optimiser(weights, [[[weights[0]], [weights[1]], [weights[2]]]], recipe, torch.device("cpu"))
    for _ in range(2):
        optimiser.step(sum(weights).sum(), rate_factor=1)
    assert [weight.item() for weight in weights] == pytest.approx([1 - 2.9 * rate for rate in (0, 0.005, 0.01, 0.1)])
