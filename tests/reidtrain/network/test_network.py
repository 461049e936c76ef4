import pytest
import torch
from torch.nn import functional as F

from helpers import objective_of, random_inputs, tiny_recipe
from reidtrain.network.fusion import Fusion
from reidtrain.network.inputs import blanked, mirrored, resized
from reidtrain.network.local_heads import LocalHeads
from reidtrain.network.paper import PaperNetwork, generalised_mean
from reidtrain.recipes import load_recipe

SWITCHES = [[f"model.efem={efem}", f"model.irem={irem}"] for efem in (True, False) for irem in (True, False)]
LABELS = torch.tensor([0, 0, 1, 1])


def after_a_few_steps(recipe):
    """Gates start at zero weights, so the layers before them get a gradient only from the second step."""
    objective = objective_of(recipe)
    optimiser = torch.optim.Adam(objective.parameters(), 1e-2)
    for _ in range(4):
        optimiser.zero_grad()
        objective(random_inputs(), LABELS, torch.arange(4))[0].backward()
        optimiser.step()
    return objective


@pytest.mark.parametrize("name", ["default", "paper", "compact"])
@pytest.mark.parametrize("switches", SWITCHES, ids=str)
def test_every_parameter_gets_a_gradient(name, switches):
    objective = after_a_few_steps(tiny_recipe(*switches, name=name))
    assert [key for key, value in objective.named_parameters() if value.grad is None or not value.grad.any()] == []


@pytest.mark.parametrize("name", ["default", "paper"])
def test_the_embedding_depends_on_mask_edges_and_order_of_parts(name):
    network, inputs = after_a_few_steps(tiny_recipe(name=name)).network.eval(), random_inputs()
    plain = network.embed(inputs)
    torch.testing.assert_close(plain.norm(dim=1), torch.ones(4))
    for change in ({"masks": 1 - inputs.masks}, {"edges": 0 * inputs.edges}, {"boxes": inputs.boxes.flip(1)}):
        assert (network.embed(inputs._replace(**change)) - plain).abs().max() > 1e-6, change.keys()


def test_the_control_ignores_all_three():
    network, inputs = after_a_few_steps(tiny_recipe("model.blank_inputs=true")).network.eval(), random_inputs()
    assert torch.equal(network.embed(inputs), network.embed(random_inputs()._replace(images=inputs.images)))
    assert blanked(inputs).boxes[0, 1].tolist() == [0, 0.125, 1, 0.25]


def test_every_variant_of_the_ablation_has_the_same_embedding_width():
    networks = [PaperNetwork(tiny_recipe(*switches).model).eval() for switches in SWITCHES]
    assert {network.embed(random_inputs()).shape[1] for network in networks} == {sum(networks[0].widths)}


@pytest.mark.parametrize("parts", [1, 3, 5])
def test_any_number_of_parts(parts):
    assert PaperNetwork(tiny_recipe().model).eval().embed(random_inputs(parts=parts)).isfinite().all()


@torch.no_grad()
def test_the_papers_network_is_resnet50_and_resnet18_with_last_stride_1():
    efem = PaperNetwork(load_recipe("paper").model).efem
    maps = efem(random_inputs(2, (256, 128)))
    assert (maps.attended.shape, maps.edges.shape) == ((2, 2048, 16, 8), (2, 512, 16, 8))
    assert [attention.channel.weight.shape for attention in efem.attention.values()] == [
        (4 * edge, 2 * 5 * edge) for edge in (64, 128, 256, 512)
    ]


def test_equation_11_worked_out_on_paper():
    fusion = Fusion(3, 2, dropout=0.5).eval()
    fusion.project.weight.data = torch.tensor([[1.0, 2.0, 3.0], [-1.0, 0.0, -1.0]])
    assert fusion(torch.tensor([[1.0, 1.0]]), torch.tensor([[2.0]]))[0].tolist() == pytest.approx([9, 0], abs=1e-3)


@pytest.mark.parametrize("size", [(64, 32), (96, 48), (48, 64), (32, 16)])
def test_resizing_is_bilinear(size):
    inputs = random_inputs()
    torch.testing.assert_close(resized(inputs, size).images, F.interpolate(inputs.images, size, mode="bilinear"))


def test_mirroring_moves_the_boxes():
    assert mirrored(random_inputs()).boxes[0, 0, ::2].tolist() == pytest.approx([0.1, 0.8])


@pytest.mark.parametrize(("power", "expected"), [(1, 1.75), (3, ((1 + 8 + 216) / 4) ** (1 / 3))])
def test_gem_worked_out_on_paper(power, expected):
    maps = torch.tensor([1.0, 2.0, 6.0, -2.0]).view(1, 1, 2, 2)
    assert generalised_mean(maps, power).item() == pytest.approx(expected)


@pytest.mark.parametrize(("parts", "bands"), [(8, [0.5, 2.5, 4.5, 6.5]), (6, [0.5, 1.5, 3.5, 4.5]), (1, [0] * 4)])
def test_each_local_head_reads_its_own_band_of_parts(parts, bands):
    heads = LocalHeads(channels=1, width=1, count=4).eval()
    for _, projection in heads.heads:
        projection.weight.data.fill_(1)
    features = heads(torch.arange(float(parts)).view(1, parts, 1))
    assert [feature.item() for feature in features] == pytest.approx(bands, abs=1e-3)


@pytest.mark.parametrize(("channel", "read"), [("mask", "masks"), ("edges", "edges"), ("none", None)])
def test_the_fourth_channel_is_the_map_that_is_named(channel, read):
    recipe = tiny_recipe(f"model.fourth_channel={channel}", "model.efem=false", "model.irem=false")
    network, inputs = after_a_few_steps(recipe).network.eval(), random_inputs()
    for name in ("masks", "edges"):
        inverted = inputs._replace(**{name: 1 - getattr(inputs, name)})
        assert torch.equal(network.embed(inverted), network.embed(inputs)) == (name != read)


def test_the_controls_activation_maps_are_of_what_it_sees():
    network, inputs = after_a_few_steps(tiny_recipe("model.blank_inputs=true")).network.eval(), random_inputs()
    assert torch.equal(network.maps(inputs).attended, network.efem(blanked(inputs)).attended)
