import torch
from torch.nn import functional as F
from torchvision.ops import roi_align

from helpers import random_inputs
from reidtrain.network.irem import IREM, pool_parts


def test_a_part_worked_out_on_paper():
    features = torch.tensor([[1.0, 1.0], [5.0, 5.0]]).view(1, 1, 2, 2)
    mask = torch.tensor([[1.0, 1.0], [0.0, 0.0]]).view(1, 1, 2, 2)
    whole_frame = torch.tensor([[[0.0, 0.0, 1.0, 1.0]]])
    assert pool_parts(features, torch.ones_like(mask), whole_frame).item() == 3
    assert pool_parts(features, mask, whole_frame).item() == 0.5


def test_parts_are_roi_align_of_features_times_mask():
    inputs, features = random_inputs(3, (128, 64)), torch.randn(3, 6, 8, 4)
    boxes = inputs.boxes + torch.rand_like(inputs.boxes) * 0.04
    person = features * F.interpolate(inputs.masks, (8, 4), mode="area")
    expected = roi_align(person, list(boxes * torch.tensor([4, 8, 4, 8])), 1, sampling_ratio=4, aligned=True)
    torch.testing.assert_close(pool_parts(features, inputs.masks, boxes), expected.view(3, 8, 6))


def plain_gru(gru, sequence, name):
    """Equation 10 as cuDNN arranges it: z keeps the old state, and r acts after the matrix."""
    w, u, b, c = (getattr(gru, f"{kind}_{name}") for kind in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"))
    h = torch.zeros(gru.hidden_size)
    for x in sequence:
        (xr, xz, xn), (hr, hz, hn) = (w @ x + b).chunk(3), (u @ h + c).chunk(3)
        r, z = torch.sigmoid(xr + hr), torch.sigmoid(xz + hz)
        h = (1 - z) * torch.tanh(xn + r * hn) + z * h
        yield h


@torch.no_grad()
def test_equation_10_through_four_layers_in_both_directions():
    irem, parts = IREM(6, 5).eval(), torch.randn(2, 8, 6)
    sequence = list(parts[1])
    for layer in range(4):
        down = list(plain_gru(irem.gru, sequence, f"l{layer}"))
        up = list(plain_gru(irem.gru, sequence[::-1], f"l{layer}_reverse"))
        sequence = [torch.cat(pair) for pair in zip(down, up[::-1], strict=True)]
    torch.testing.assert_close(irem(parts)[1], torch.cat([down[-1], up[-1]]), atol=1e-5, rtol=1e-4)
